//go:build cluster

package cluster

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/tests/harness"
)

const ownCRDs = "../../deploy/helm/wakeline/definitions"

var defining sync.Once

// defineKinds leaves alone the definitions that are there, since other tests may be using them.
func defineKinds(t *testing.T) {
	defining.Do(func() {
		_, _ = run("", "kubectl", "create", "-f", ownCRDs) // It fails for those that exist.
		// Discovery follows the condition Established, and kubectl needs it.
		harness.Eventually(t, "the kinds are served", func() bool {
			_, err := run("", "kubectl", "get", "workflows,cronworkflows,workflowtemplates,clusterworkflowtemplates,workfloweventbindings,notifiers")
			return err == nil
		})
	})
}

func hasOwnDefinitions(t *testing.T) bool {
	said, err := run("", "kubectl", "get", "crd/workflows.argoproj.io", "-o", "jsonpath={.spec.versions[0].schema.openAPIV3Schema.description}")
	require.NoError(t, err, said)
	return strings.Contains(said, "Wakeline")
}

// bridged is a Wakeline with a bridge, which has the rights that the manual lists and only in its own namespace.
type bridged struct {
	fixture
	arguments []string
	// instance is empty on Wakeline's own definitions.
	instance string
}

func setUpBridge(t *testing.T, arguments ...string) bridged {
	t.Parallel()
	return startBridge(t, arguments...)
}

// startBridge is for a test that must run alone. Later arguments replace the usual ones.
func startBridge(t *testing.T, arguments ...string) bridged {
	defineKinds(t)
	name := "bridge" + strings.ToLower(rand.Text()[:8])
	postgrestest.Exec(t, database+"postgres", "CREATE DATABASE "+name)
	b := bridged{fixture: fixture{Server: &harness.Server{T: t}, kube: kubernetes.NewForConfigOrDie(kubeConfig(t))}}
	if !hasOwnDefinitions(t) {
		b.instance = "wakeline"
	}
	b.makeNamespace(t, name)
	b.arguments = append([]string{
		"serve", "--bridge", "--namespaces", name, "--database-url", database + name, "--kubeconfig", limitedKubeconfig(t, name),
		"--registry-mirror", "http://127.0.0.1:5000", "--instance-id", b.instance,
	}, arguments...)
	b.Server = b.replica(name)
	return b
}

func (b bridged) replica(namespace string) *harness.Server {
	port := harness.FreePort(b.T)
	return harness.Start(b.T, port, namespace, append([]string{"--listen", fmt.Sprint("127.0.0.1:", port)}, b.arguments...)...)
}

func (b bridged) withoutBridge() *harness.Server {
	b.arguments = append(slices.Clone(b.arguments), "--bridge=false")
	return b.replica(b.Namespace)
}

func limitedKubeconfig(t *testing.T, namespace string) string {
	manual, err := os.ReadFile("../../docs/kubectl.md")
	require.NoError(t, err)
	_, rights, _ := strings.Cut(string(manual), "## Rights")
	rules := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(rights, 2)
	const forPods = "- {apiGroups: ['', policy], resources: [namespaces, pods, pods/log, events, configmaps, secrets, serviceaccounts, persistentvolumeclaims, poddisruptionbudgets], verbs: ['*']}\n"
	for kind, granted := range map[string]string{"Role": rules[0][1] + forPods, "ClusterRole": rules[1][1]} {
		manifests := fmt.Sprintf(`apiVersion: rbac.authorization.k8s.io/v1
kind: %[1]s
metadata: {name: %[2]s}
rules:
%[3]s---
{apiVersion: rbac.authorization.k8s.io/v1, kind: %[1]sBinding, metadata: {name: %[2]s}, roleRef: {kind: %[1]s, name: %[2]s}, subjects: [{kind: User, name: %[2]s}]}`,
			kind, namespace, granted)
		said, err := run(manifests, "kubectl", "--namespace", namespace, "create", "-f-")
		require.NoError(t, err, said)
	}
	t.Cleanup(func() {
		said, err := run("", "kubectl", "delete", "clusterrole,clusterrolebinding", namespace)
		require.NoError(t, err, said)
	})
	awaitRight(t, namespace, authorizationv1.ResourceAttributes{Verb: "list", Resource: "pods", Namespace: namespace})
	awaitRight(t, namespace, authorizationv1.ResourceAttributes{
		Verb: "get", Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions", Name: "workflows.argoproj.io",
	})
	config, err := clientcmd.LoadFromFile(os.Getenv("KUBECONFIG"))
	require.NoError(t, err)
	require.NoError(t, clientcmdapi.FlattenConfig(config))
	config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo].Impersonate = namespace
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(*config, path))
	return path
}

func run(stdin, program string, arguments ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	command := exec.CommandContext(ctx, program, arguments...)
	command.Stdin = strings.NewReader(stdin)
	command.Env = append(os.Environ(), "ARGO_TOKEN=") // Argo's CLI would give it to Kubernetes, in place of the kubeconfig's.
	said, err := command.CombinedOutput()
	return string(said), err
}

func (b bridged) says(stdin, program, line string) string {
	b.T.Helper()
	said, err := run(stdin, program, append(strings.Fields(line), "--namespace", b.Namespace)...)
	require.NoError(b.T, err, "%s %s: %s", program, line, said)
	return said
}

// versioned gives a manifest in flow style what Kubernetes and Argo's CLI need.
func versioned(manifest string) string {
	return "apiVersion: argoproj.io/v1alpha1\n" + strings.NewReplacer(", metadata: {name", "\nmetadata: {name", ", metadata: {generateName", "\nmetadata: {generateName").
		Replace(strings.Replace(manifest[1:len(manifest)-1], "}, spec: ", "}\nspec: ", 1)) + "\n"
}

func labelled(manifest, instance string) string {
	if instance == "" {
		return manifest
	}
	return strings.Replace(manifest, "}, spec: ", fmt.Sprintf(", labels: {%s: %s}}, spec: ", pod.LabelInstanceID, instance), 1)
}

func (b bridged) apply(manifests ...string) {
	b.T.Helper()
	for i := range manifests {
		manifests[i] = versioned(labelled(manifests[i], b.instance))
	}
	b.says(strings.Join(manifests, "---\n"), "kubectl", "apply -f-")
}

// mirror is a Workflow's shape, which has room for what the tests read of the other kinds.
type mirror struct{ projections.Workflow }

func (m mirror) condition(kind string) string {
	for _, condition := range m.Status.Conditions {
		if condition.Type == kind {
			return condition.Message
		}
	}
	return ""
}

// waitingAt gives the display names of the Suspend nodes that wait, in order.
func (m mirror) waitingAt() (names []string) {
	for _, node := range m.Status.Nodes {
		if node.IsWaiting() {
			names = append(names, node.DisplayName)
		}
	}
	slices.Sort(names)
	return names
}

func (m mirror) has(text string) bool { return strings.Contains(string(m.Spec), text) }

func (b bridged) objects(kind events.Kind) map[string]mirror {
	body, err := b.kube.Discovery().RESTClient().Get().AbsPath("apis/argoproj.io/v1alpha1").Namespace(b.Namespace).
		Resource(string(kind) + "s").DoRaw(b.T.Context())
	require.NoError(b.T, err)
	var list struct{ Items []mirror }
	require.NoError(b.T, json.Unmarshal(body, &list))
	byName := map[string]mirror{}
	for _, item := range list.Items {
		byName[item.Metadata.Name] = item
	}
	return byName
}

func (b bridged) await(kind events.Kind, name, what string, holds func(mirror) bool) (found mirror) {
	b.T.Helper()
	harness.Eventually(b.T, fmt.Sprintf("the %s %s %s", kind, name, what), func() (exists bool) {
		found, exists = b.objects(kind)[name]
		return exists && holds(found)
	})
	return found
}

func (b bridged) awaitMirrored(kind events.Kind, name string) mirror {
	b.T.Helper()
	return b.await(kind, name, "stands for a stream", func(m mirror) bool { return m.Metadata.Annotations["wakeline.io/uid"] != "" })
}

func (b bridged) awaitPhase(name string, phase events.Phase) mirror {
	b.T.Helper()
	return b.await(workflows, name, "is "+string(phase), func(m mirror) bool { return m.Status.Phase == phase })
}

func (b bridged) awaitCondition(kind events.Kind, name, condition string) string {
	b.T.Helper()
	return b.await(kind, name, "has the condition "+condition, func(m mirror) bool { return m.condition(condition) != "" }).condition(condition)
}

func (b bridged) awaitGone(kind events.Kind, name string) {
	b.T.Helper()
	harness.Eventually(b.T, name+" has gone", func() bool { _, exists := b.objects(kind)[name]; return !exists })
}

// waiting is a workflow that needs no pod, and runs until it is resumed.
func waiting(name, settings string) string { return onePod(name, settings, "suspend: {}") }

// brief is a workflow that needs no pod, and succeeds at once.
func brief(name, settings string) string { return onePod(name, settings, "suspend: {duration: '0'}") }

func asKind(kind events.Kind, manifest string) string {
	return strings.Replace(manifest, "kind: Workflow,", "kind: "+string(kind)+",", 1)
}

func fromTemplate(name, template string) string {
	return fmt.Sprintf("{kind: Workflow, metadata: {name: %s}, spec: {workflowTemplateRef: {name: %s}}}", name, template)
}

func cronOf(name, schedule string) string {
	return fmt.Sprintf("{kind: CronWorkflow, metadata: {name: %s}, spec: {schedules: [%q], workflowSpec: {entrypoint: main, templates: [{name: main, suspend: {}}]}}}", name, schedule)
}
