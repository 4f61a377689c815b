//go:build browser && cluster

package browser

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

var create = metav1.CreateOptions{}

// tenant makes a namespace, and gives the token of an account that may use its workflows and read their logs.
func tenant(t *testing.T, kube kubernetes.Interface, name string) string {
	ctx, core, named := t.Context(), kube.CoreV1(), metav1.ObjectMeta{Name: "person"}
	succeeds := func(_ any, err error) { require.NoError(t, err) }
	succeeds(core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, create))
	t.Cleanup(func() {
		require.NoError(t, core.Namespaces().Delete(context.Background(), name, metav1.DeleteOptions{}))
	})
	succeeds(core.ServiceAccounts(name).Create(ctx, &corev1.ServiceAccount{ObjectMeta: named}, create))
	succeeds(kube.RbacV1().Roles(name).Create(ctx, &rbacv1.Role{ObjectMeta: named, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"argoproj.io"}, Resources: []string{"workflows"}, Verbs: []string{"*"}},
		{APIGroups: []string{""}, Resources: []string{"pods/log"}, Verbs: []string{"get"}},
	}}, create))
	succeeds(kube.RbacV1().RoleBindings(name).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: named, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: named.Name},
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Name: named.Name, Namespace: name}},
	}, create))
	// Wakeline remembers a refusal, and a binding takes a moment to count.
	harness.Eventually(t, "the account has its rights, and the namespace its own", func() bool {
		review, err := kube.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               "system:serviceaccount:" + name + ":person",
				ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Group: "argoproj.io", Resource: "workflows", Namespace: name},
			},
		}, create)
		require.NoError(t, err)
		_, err = core.ServiceAccounts(name).Get(ctx, "default", metav1.GetOptions{})
		return review.Status.Allowed && err == nil
	})
	issued, err := core.ServiceAccounts(name).CreateToken(ctx, named.Name, &authenticationv1.TokenRequest{}, create)
	require.NoError(t, err)
	return issued.Status.Token
}

func TestOnAClusterAKubernetesTokenSignsInToTwoReplicasOverTLS(t *testing.T) {
	const database = "host=127.0.0.1 user=wakeline dbname="
	name := "test" + strings.ToLower(rand.Text()[:8])
	postgrestest.Exec(t, database+"postgres", "CREATE DATABASE "+name)
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	require.NoError(t, err)
	kube := kubernetes.NewForConfigOrDie(config)
	token := tenant(t, kube, name)
	certFile, keyFile := filepath.Join(t.TempDir(), "tls.crt"), filepath.Join(t.TempDir(), "tls.key")
	transport := harness.WriteCertificate(t, certFile, keyFile)
	var replicas []*harness.Server
	for range 2 {
		address := fmt.Sprint("127.0.0.1:", harness.FreePort(t))
		replicas = append(replicas, harness.StartFor(t, &client.Client{Server: "https://" + address, Token: "test", Namespace: name, Transport: transport},
			"serve", "--database-url", database+name, "--kubeconfig", os.Getenv("KUBECONFIG"), "--registry-mirror", "http://127.0.0.1:5000",
			"--listen", address, "--tls-cert", certFile, "--tls-key", keyFile))
	}
	limits := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "limits"}, Data: map[string]string{"jobs": "1"}}
	_, err = kube.CoreV1().ConfigMaps(name).Create(t.Context(), limits, create)
	require.NoError(t, err)
	const job = `{kind: Workflow, metadata: {name: %s}, spec: {entrypoint: main, podGC: {strategy: OnPodCompletion, deleteDelayDuration: 0s}, %s
		templates: [{name: main, container: {image: %q, command: [sh, -c, %q]}}]}}`
	const semaphore = "synchronization: {semaphores: [{configMapKeyRef: {name: limits, key: jobs}}]},"
	server := replicas[0]
	server.Apply(fmt.Sprintf(job, "ticking", semaphore, "busybox:1", "for n in $(seq 999); do echo line $n; sleep 0.2; done"))
	server.Until(events.KindWorkflow, "ticking", harness.Has[events.LockAcquired](1))
	server.Apply(fmt.Sprintf(job, "queued", semaphore, "busybox:1", "echo had its turn"))
	server.Apply(fmt.Sprintf(job, "stuck", "", "missing-image", "true"))
	server.Until(events.KindWorkflow, "ticking", harness.Has[events.PodRunning](1))

	b := openTab(t, server.Server, chromedp.IgnoreCertErrors)
	b.signIn(token, "/locks")
	b.sees(".lock", "1 of 1 held")
	b.sees(".lock > div:last-child a", "queued")

	b.site = replicas[1].Server
	page := "/workflows/" + name + "/"
	b.open(page + "ticking?tab=logs")
	b.sees(".log", "line 1")
	b.sees(".log", fmt.Sprint("line ", evaluate[int](b, `document.querySelector(".log").childElementCount`)+3))
	b.confirm("#terminate")
	server.Until(events.KindWorkflow, "queued", harness.Has[events.PodDeleted](1))
	b.open(page + "queued?node=queued")
	b.sees("#panel .log", "had its turn")
	server.Until(events.KindWorkflow, "stuck", harness.Has[events.PodWaiting](1))
	b.open(page + "stuck")
	b.sees("#summary .waits", "missing-image")
}
