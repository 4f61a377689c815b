//go:build cluster

package cluster

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/tests/harness"
)

// account makes a service account with a Role of these rules, and gives the server as its token's bearer sees it.
func (f fixture) account(name, rules string, audiences ...string) *harness.Server {
	f.kubectl("", "create", "serviceaccount", name)
	f.kubectl("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: "+name+"}, rules: ["+rules+"]}", "create", "-f", "-")
	f.kubectl("", "create", "rolebinding", name, "--role", name, "--serviceaccount", f.Namespace+":"+name)
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: audiences}}
	issued, err := f.kube.CoreV1().ServiceAccounts(f.Namespace).CreateToken(f.T.Context(), name, request, metav1.CreateOptions{})
	require.NoError(f.T, err)
	return f.As(issued.Status.Token, f.Namespace)
}

func argoRule(resources, verbs string) string {
	return "{apiGroups: [argoproj.io], resources: [" + resources + "], verbs: [" + verbs + "]},"
}

func TestKubernetesTokensHaveTheRightsOfTheirRoles(t *testing.T) {
	f := setUp(t)
	const waits = "{entrypoint: main, templates: [{name: main, suspend: {}}]}"
	f.Apply("{kind: WorkflowTemplate, metadata: {name: waits}, spec: " + waits + "}")
	f.Apply("{kind: CronWorkflow, metadata: {name: rare}, spec: {schedules: ['0 0 29 2 *'], workflowSpec: " + waits + "}}")
	f.Apply("{kind: WorkflowEventBinding, metadata: {name: all}, spec: {event: {selector: 'true'}, submit: {workflowTemplateRef: {name: waits}}}}")
	f.kubectl("", "create", "secret", "generic", "argo-workflows-webhook-clients",
		"--from-literal", "hook={type: gitlab, secret: first}", "--from-literal", "submitter={type: gitlab, secret: second}")
	submitter := f.account("submitter", argoRule("workflows", "create"))
	reader := f.account("reader", argoRule("workflows", "get, list, watch"))
	logs := f.account("logs", argoRule("workflows", "get")+"{apiGroups: [''], resources: [pods/log], verbs: [get]}")
	named := f.account("named", "{apiGroups: [argoproj.io], resources: [workflows], verbs: [get], resourceNames: [run]}")
	elsewhere := f.account("elsewhere", argoRule("'*'", "'*'"), "another-service")
	f.account("hook", argoRule("workflows", "create")+argoRule("workfloweventbindings", "list")+argoRule("workflowtemplates", "get"))
	// Roles and bindings come into force in their order, and Wakeline remembers a refusal.
	awaitRight(t, "system:serviceaccount:"+f.Namespace+":hook",
		authorizationv1.ResourceAttributes{Verb: "create", Group: "argoproj.io", Resource: "workflows", Namespace: f.Namespace})

	run := submitter.Apply("{kind: Workflow, metadata: {name: run}, spec: {workflowTemplateRef: {name: waits}}}")
	assert.Equal(t, "system-serviceaccount-"+f.Namespace+"-submitter", run.Metadata.Labels[spec.LabelCreator])
	history := reader.Until(workflows, "run", func(harness.History) bool { return true })
	assert.Equal(t, "kubernetes:system:serviceaccount:"+f.Namespace+":submitter", history[0].Actor)
	all := f.Route(workflows)
	for _, test := range []struct {
		caller              *harness.Server
		method, route, body string
		status              int
	}{
		{submitter, "POST", all + "/submit", `{"resourceKind": "WorkflowTemplate", "resourceName": "waits"}`, 200},
		{submitter, "POST", all + "/submit", `{"resourceKind": "CronWorkflow", "resourceName": "rare"}`, 403},
		{submitter, "PUT", all + "/run/resubmit", "", 403},
		{submitter, "GET", all + "/run", "", 403},
		{reader, "GET", all, "", 200},
		{reader, "GET", "/api/v1/workflows/default", "", 403},
		{reader, "GET", "/api/v1/workflows/", "", 403},
		{reader, "GET", f.Route(crons), "", 403},
		{reader, "GET", "/api/v1/cluster-workflow-templates", "", 403},
		{reader, "PUT", all + "/run/stop", "", 403},
		{reader, "GET", all + "/run/log", "", 403},
		{logs, "GET", all + "/run/log", "", 200},
		{named, "GET", all + "/run", "", 200},
		{named, "GET", all + "/another", "", 403},
		{elsewhere, "GET", all, "", 401},
	} {
		response, answer := test.caller.Send(test.method, test.route, "", test.body)
		assert.Equal(t, test.status, response.Status, "%s %s: %s", test.method, test.route, answer)
	}
	_, answer := reader.Send(http.MethodGet, "/api/v1/userinfo", "", "")
	assert.Contains(t, answer, `"serviceAccountName":"reader","serviceAccountNamespace":"`+f.Namespace)
	for secret, status := range map[string]int{"first": 200, "second": 403, "third": 401} {
		response, answer := f.SendWith(http.MethodPost, "/api/v1/events/"+f.Namespace+"/", http.Header{"X-Gitlab-Token": {secret}}, "{}")
		assert.Equal(t, status, response.Status, answer)
	}

	revoked := false
	err := client.Stream(t.Context(), reader.Client, "/api/v1/workflow-events/"+f.Namespace, nil, func(json.RawMessage) error {
		if !revoked {
			f.kubectl("", "delete", "rolebinding", "reader")
		}
		revoked = true
		return nil
	})
	assert.True(t, revoked)
	assert.ErrorContains(t, err, "Permission denied", "a watch ends with its right")
	assert.NotContains(t, f.Log(), reader.Token)
}
