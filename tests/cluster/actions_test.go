//go:build cluster

package cluster

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/tests/harness"
)

// fromActionsPage gives the block of YAML in docs/actions.md that holds text.
func fromActionsPage(t *testing.T, text string) string {
	page, err := os.ReadFile("../../docs/actions.md")
	require.NoError(t, err)
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		if strings.Contains(block[1], text) {
			return block[1]
		}
	}
	require.FailNow(t, "the page has no such example", text)
	return ""
}

func (f fixture) allowConfigMaps(verbs string) {
	f.kubectl("", "create", "role", "maps", "--resource=configmaps", "--verb="+verbs)
	f.kubectl("", "create", "rolebinding", "maps", "--role=maps", "--serviceaccount="+f.Namespace+":default")
	verb, _, _ := strings.Cut(verbs, ",")
	awaitRight(f.T, "system:serviceaccount:"+f.Namespace+":default",
		authorizationv1.ResourceAttributes{Verb: verb, Resource: "configmaps", Namespace: f.Namespace})
}

func (f fixture) configMaps(selector string) map[string]map[string]string {
	list, err := f.kube.CoreV1().ConfigMaps(f.Namespace).List(f.T.Context(), metav1.ListOptions{LabelSelector: selector})
	require.NoError(f.T, err)
	data := map[string]map[string]string{}
	for _, item := range list.Items {
		data[item.Name] = item.Data
	}
	return data
}

func (f fixture) mainLog(pod string) string {
	log, _ := f.kube.CoreV1().Pods(f.Namespace).GetLogs(pod, &corev1.PodLogOptions{Container: "main"}).DoRaw(f.T.Context())
	return string(log)
}

// endOf runs a workflow of one step, and gives that step.
func (f fixture) endOf(name, template string) *projections.Node {
	f.Apply(onePod(name, "", template))
	status, _ := f.Finish(name)
	return harness.Node(f.T, status, name)
}

func (f fixture) parametersOf(node *projections.Node) map[string]string {
	require.Equal(f.T, events.Succeeded, node.Phase, node.Message)
	values := map[string]string{}
	for _, parameter := range node.Outputs.Parameters {
		values[parameter.Name] = parameter.Value
	}
	return values
}

func configMapText(name, data string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, labels: {of: test}}\ndata: {%s}\n", name, data)
}

func TestEachResourceActionInARestrictedNamespace(t *testing.T) {
	f := setUp(t)
	f.allowConfigMaps("*")
	f.kubectl("", "label", "namespace", f.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	type maps = map[string]map[string]string
	for i, step := range []struct {
		fields, manifest string
		want             maps
	}{
		{"action: create", configMapText("a", "k: '$(HOSTNAME) $$'") + "---\n" + configMapText("b", ""), maps{"a": {"k": "$(HOSTNAME) $$"}, "b": nil}},
		{"action: replace, flags: [--force]", configMapText("a", "k: new"), maps{"a": {"k": "new"}, "b": nil}},
		{"action: apply, flags: [--request-timeout=1m]", configMapText("b", "k: applied"), maps{"a": {"k": "new"}, "b": {"k": "applied"}}},
		{"action: patch", configMapText("a", "k: one") + "---\n" + configMapText("b", "k: two"), maps{"a": {"k": "one"}, "b": {"k": "two"}}},
		{"action: patch, mergeStrategy: merge, flags: [configmap, a]", "data: {k: merged}", maps{"a": {"k": "merged"}, "b": {"k": "two"}}},
		{"action: patch, mergeStrategy: json, flags: [cm/b]", "- {op: remove, path: /data}", maps{"a": {"k": "merged"}, "b": nil}},
		{"action: delete", configMapText("b", "") + "---\n" + configMapText("absent", ""), maps{"a": {"k": "merged"}}},
	} {
		f.parametersOf(f.endOf(fmt.Sprint("step-", i), fmt.Sprintf("resource: {%s, manifest: %q}", step.fields, step.manifest)))
		require.Equal(t, step.want, f.configMaps("of=test"), step.fields)
	}
	assert.Equal(t, map[string]string{"names": "a", "value": "merged", "absent": "none"}, f.parametersOf(f.endOf("get", `
		resource: {action: get, flags: [configmaps, -l, of=test]}, outputs: {parameters: [
		{name: names, valueFrom: {jsonPath: '{.items[*].metadata.name}'}}, {name: value, valueFrom: {jqFilter: '.items[0].data.k'}},
		{name: absent, valueFrom: {jsonPath: '{.items[0].data.other}', default: none}}]}`)))
}

func TestAManifestComesFromAnArtifactOrIsLarge(t *testing.T) {
	f := setUp(t)
	f.allowConfigMaps("create")
	f.parametersOf(f.endOf("from", fmt.Sprintf(`inputs: {artifacts: [{name: m, path: /tmp/m.yaml, raw: {data: %q}}]},
		resource: {action: create, setOwnerReference: true, manifestFrom: {artifact: {name: m}}}`, configMapText("from", "k: v"))))
	large := incompressibleText(500 << 10)
	f.parametersOf(f.endOf("large", fmt.Sprintf("resource: {action: create, manifest: %q}", configMapText("large", "k: "+large))))
	assert.Equal(t, map[string]map[string]string{"from": {"k": "v"}, "large": {"k": large}}, f.configMaps("of=test"))
}

func incompressibleText(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text())
	}
	return text.String()
}

func TestAResourceStepHasOnlyItsAccountsRights(t *testing.T) {
	f := setUp(t)
	node := f.endOf("denied", fmt.Sprintf("resource: {action: create, manifest: %q}, outputs: {parameters: [{name: n, valueFrom: {jqFilter: .kind}}]}",
		configMapText("a", "")))
	assert.Equal(t, events.Failed, node.Phase)
	assert.Contains(t, node.Message, fmt.Sprintf(
		`User "system:serviceaccount:%s:default" cannot create resource "configmaps" in API group "" in the namespace "%[1]s"`, f.Namespace))
	assert.Empty(t, f.configMaps("of=test"))
}

func TestConditionsAreAwaitedAcrossAKill(t *testing.T) {
	f := setUp(t)
	f.allowConfigMaps("create,get")
	names := []string{"good", "bad", "gone", "stopped"}
	for _, name := range names {
		f.Apply(onePod(name, "", fmt.Sprintf(`resource: {action: create, manifest: %q, successCondition: 'data.state == good',
			failureCondition: 'data.state in (bad)'}, outputs: {parameters: [{name: state, valueFrom: {jsonPath: '{.data.state}'}}]}`, configMapText(name, ""))))
	}
	for _, name := range names {
		f.awaitLogged(name, "waiting for data.state==good")
	}
	f.Kill()
	f.kubectl("", "patch", "configmap", "good", "--patch", `{"data": {"state": "good"}}`)
	f.kubectl("", "patch", "configmap", "bad", "--patch", `{"data": {"state": "bad"}}`)
	f.kubectl("", "delete", "configmap", "gone")
	f.Restart()
	_, err := f.Act(t.Context(), workflows, "stopped", "terminate")
	require.NoError(t, err)

	status, _ := f.Finish("good")
	assert.Equal(t, map[string]string{"state": "good"}, f.parametersOf(harness.Node(t, status, "good")))
	for name, reason := range map[string]string{
		"bad":     "failure condition 'data.state in (bad)' evaluated true",
		"gone":    "the resource has been deleted while its status was still being checked",
		"stopped": "Terminate",
	} {
		status, _ := f.Finish(name)
		assert.Equal(t, events.Failed, status.Phase)
		assert.Contains(t, status.Message, reason)
	}
}

func TestTheResourceExamplesJobGoesWithItsWorkflow(t *testing.T) {
	f := setUp(t)
	f.kubectl(fromActionsPage(t, "kind: RoleBinding"), "apply", "--filename", "-")
	example, err := os.ReadFile("../../examples/resource.yaml")
	require.NoError(t, err)
	name := f.Apply(string(example)).Metadata.Name
	status, _ := f.Finish(name)
	outputs := f.parametersOf(harness.Node(t, status, name))
	assert.JSONEq(t, `{"succeeded": 1, "failed": 0}`, outputs["counts"])
	jobs := f.kube.BatchV1().Jobs(f.Namespace)
	_, err = jobs.Get(t.Context(), outputs["job"], metav1.GetOptions{})
	require.NoError(t, err)

	require.NoError(t, f.Delete(t.Context(), workflows, name))
	harness.Eventually(t, "the Job is gone", func() bool {
		list, err := jobs.List(t.Context(), metav1.ListOptions{})
		return err == nil && len(list.Items) == 0
	})
}

// serveToPods gives the URL of a server that pods can reach.
func serveToPods(t *testing.T, handler http.HandlerFunc) string {
	listener, err := net.Listen("tcp", os.Getenv("TESTCLUSTER_HOST")+":0")
	require.NoError(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

func TestAnHTTPStepIsSentOnceAcrossAKill(t *testing.T) {
	f := setUp(t)
	f.kubectl("", "create", "secret", "generic", "api", "--from-literal=token=Bearer s3cr3t")
	body, answer := incompressibleText(600<<10), incompressibleText(200<<10)+"\n"
	received, killed := make(chan string, 8), make(chan struct{})
	url := serveToPods(t, func(w http.ResponseWriter, r *http.Request) {
		sent, _ := io.ReadAll(r.Body)
		received <- fmt.Sprintf("%s %s %x", r.Method, r.Header.Get("Authorization"), sha256.Sum256(sent))
		select {
		case <-killed:
			fmt.Fprint(w, answer)
		case <-t.Context().Done():
		}
	})
	request := func(key string) string {
		return fmt.Sprintf("http: {method: POST, url: %q, body: %s, headers: [{name: Authorization, valueFrom: {secretKeyRef: {name: api, key: %s}}}]}", url, body, key)
	}
	assert.Contains(t, f.endOf("keyless", request("other")).Message, "secret 'api' is not found, or does not have the key 'other'")

	f.Apply(onePod("post", "", request("token")))
	harness.Eventually(t, "the request has come", func() bool { return len(received) > 0 })
	f.Kill()
	close(killed)
	workers := f.pods("post")
	require.Len(t, workers, 1)
	assert.NotContains(t, f.mainLog(workers[0].Name), "s3cr3t")
	f.Restart()
	status, history := f.Finish("post")
	require.Equal(t, events.Succeeded, status.Phase, status.Message)
	assert.Equal(t, answer, *harness.Node(t, status, "post").Outputs.Result)
	assert.Equal(t, fmt.Sprintf("POST Bearer s3cr3t %x", sha256.Sum256([]byte(body))), <-received)
	assert.Empty(t, received)
	f.awaitNoRunningPod("post")
	seen, err := json.Marshal([]any{history, workers, f.logs("post")})
	require.NoError(t, err)
	assert.NotContains(t, string(seen), "s3cr3t")
}

func TestThePagesDataTemplateListsABucket(t *testing.T) {
	f := setUp(t)
	f.kubectl("", "create", "secret", "generic", "s3", "--from-literal=access=admin", "--from-literal=secret=password")
	f.kubectl("", "create", "configmap", "artifact-repositories", fmt.Sprintf(`--from-literal=s3=s3: {endpoint: '%s:9000', bucket: my-bucket,
		insecure: true, accessKeySecret: {name: s3, key: access}, secretKeySecret: {name: s3, key: secret}}`, os.Getenv("TESTCLUSTER_HOST")))
	f.kubectl("", "annotate", "configmap", "artifact-repositories", "workflows.argoproj.io/default-artifact-repository=s3")
	f.parametersOf(f.endOf("write", shell("mkdir /tmp/in; touch /tmp/in/a.csv /tmp/in/b.txt")+
		", outputs: {artifacts: [{name: in, path: /tmp/in, archive: {none: {}}, s3: {key: '{{workflow.namespace}}/incoming'}}]}"))
	f.Apply("kind: Workflow\nmetadata: {name: list}\nspec:\n entrypoint: list\n templates:\n  " +
		strings.ReplaceAll(fromActionsPage(t, "artifactPaths"), "\n", "\n  "))
	status, _ := f.Finish("list")
	require.Equal(t, events.Succeeded, status.Phase, status.Message)
	assert.JSONEq(t, `["a.csv"]`, *harness.Node(t, status, "list").Outputs.Result)
}
