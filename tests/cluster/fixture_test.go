//go:build cluster

package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

const (
	workflows = events.KindWorkflow
	crons     = events.KindCron
	database  = "host=127.0.0.1 user=wakeline dbname="
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

type fixture struct {
	*harness.Server
	kube kubernetes.Interface
}

func kubeConfig(t *testing.T) *rest.Config {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	require.NoError(t, err)
	config.QPS = -1
	return config
}

// setUp runs the test in parallel with the others. Later arguments replace the usual ones.
func setUp(t *testing.T, arguments ...string) fixture {
	t.Parallel()
	return setUpAlone(t, arguments...)
}

// setUpAlone is for a test that compares times more closely than a busy machine keeps them.
func setUpAlone(t *testing.T, arguments ...string) fixture {
	name := "test" + strings.ToLower(rand.Text()[:8])
	postgrestest.Exec(t, database+"postgres", "CREATE DATABASE "+name)
	f := fixture{kube: kubernetes.NewForConfigOrDie(kubeConfig(t))}
	f.makeNamespace(t, name)
	host, port := freeAddress(t)
	f.Server = harness.Start(t, port, name, append([]string{
		"serve", "--database-url", database + name, "--kubeconfig", os.Getenv("KUBECONFIG"), "--registry-mirror", "http://127.0.0.1:5000",
		"--listen", fmt.Sprintf("127.0.0.1:%d,%s:%[1]d", port, host), "--callback-url", fmt.Sprintf("http://%s:%d", host, port),
	}, arguments...)...)
	return f
}

// freeAddress is one that pods can reach. Its port is free on loopback too.
func freeAddress(t *testing.T) (host string, port int) {
	host, port = os.Getenv("TESTCLUSTER_HOST"), harness.FreePort(t)
	for harness.IsTaken(host, port) { // The S3 server listens at this address alone, on a port in the harness's range.
		port = harness.FreePort(t)
	}
	return host, port
}

func (f fixture) makeNamespace(t *testing.T, name string) {
	namespaces := f.kube.CoreV1().Namespaces()
	_, err := namespaces.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, namespaces.Delete(context.Background(), name, metav1.DeleteOptions{})) })
	harness.Eventually(t, "the namespace has its service account", func() bool {
		_, err := f.kube.CoreV1().ServiceAccounts(name).Get(t.Context(), "default", metav1.GetOptions{})
		return err == nil
	})
}

// awaitRight waits for the API server's cache of roles and bindings.
func awaitRight(t *testing.T, user string, right authorizationv1.ResourceAttributes) {
	reviews := kubernetes.NewForConfigOrDie(kubeConfig(t)).AuthorizationV1().SubjectAccessReviews()
	question := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: &right}}
	harness.Eventually(t, user+" may "+right.Verb+" "+right.Resource, func() bool {
		review, err := reviews.Create(t.Context(), question, metav1.CreateOptions{})
		require.NoError(t, err)
		return review.Status.Allowed
	})
}

// withSilentWatch gives the arguments for an API server whose watches open and then say nothing.
func withSilentWatch(t *testing.T) []string {
	return withProxy(t, func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Query().Get("watch") != "true" {
			return false
		}
		w.Header().Set("Content-Type", "application/json")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		return true
	})
}

// withProxy gives the arguments for an API server that gets only the requests which intercept has not answered.
func withProxy(t *testing.T, intercept func(http.ResponseWriter, *http.Request) (answered bool)) []string {
	config := kubeConfig(t)
	target, err := url.Parse(config.Host)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(config)
	require.NoError(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !intercept(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil,
		"{clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: c, context: {cluster: c}}], current-context: c}", server.URL), 0o600))
	return []string{"--kubeconfig", path}
}

func (f fixture) kubectl(stdin string, arguments ...string) {
	command := exec.Command("kubectl", append([]string{"--namespace", f.Namespace}, arguments...)...)
	command.Stdin = strings.NewReader(stdin)
	said, err := command.CombinedOutput()
	require.NoError(f.T, err, "%s", said)
}

func (f fixture) pods(workflow string) []corev1.Pod {
	list, err := f.kube.CoreV1().Pods(f.Namespace).List(f.T.Context(), metav1.ListOptions{LabelSelector: spec.LabelWorkflow + "=" + workflow})
	require.NoError(f.T, err)
	return list.Items
}

// budget gives nil if there is none of that name.
func (f fixture) budget(name string) *policyv1.PodDisruptionBudget {
	list, err := f.kube.PolicyV1().PodDisruptionBudgets(f.Namespace).List(f.T.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + name})
	require.NoError(f.T, err)
	if len(list.Items) == 0 {
		return nil
	}
	return &list.Items[0]
}

func (f fixture) deletePod(name string, grace int64) {
	require.NoError(f.T, f.kube.CoreV1().Pods(f.Namespace).Delete(f.T.Context(), name, metav1.DeleteOptions{GracePeriodSeconds: &grace}))
}

func (f fixture) evict(name string) error {
	return f.kube.PolicyV1().Evictions(f.Namespace).Evict(f.T.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: name}})
}

// explanation is all that `explain` says, as text.
func (f fixture) explanation(kind events.Kind, name string) string {
	explanation, err := f.Explain(f.T.Context(), kind, name)
	require.NoError(f.T, err)
	return fmt.Sprintf("%+v", explanation.Waits)
}

// onePod is a workflow of one step. settings and template are lines of the spec and of the template, in flow style.
func onePod(name, settings, template string) string {
	return fmt.Sprintf("{kind: Workflow, metadata: {name: %s}, spec: {entrypoint: main, %s templates: [{name: main, %s}]}}", name, settings, template)
}

func shell(script string) string {
	return fmt.Sprintf("container: {image: 'busybox:1', command: [sh, -c, %q]}", script)
}

func testcluster(t *testing.T, arguments ...string) {
	said, err := exec.Command(os.Getenv("TESTCLUSTER"), arguments...).CombinedOutput()
	require.NoError(t, err, "%s", said)
}
