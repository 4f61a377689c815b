package pod

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

func pluginStep(text string) Request {
	return Request{
		Owner: Owner{Namespace: "ns", Name: "w", UID: "uid"}, Name: "w-" + text, Scope: &expression.Scope{},
		Template:   &spec.Template{Name: "t", Plugin: spec.Plugin{"a": {Text: &text}}},
		Workflow:   spec.WorkflowPodOptions{PodOptions: spec.PodOptions{PodSpecPatch: "containers: [{name: b, image: patched}]"}},
		Parameters: []events.Parameter{{Name: "in", Value: text}},
		Plugins: []events.Plugin{
			{Name: "a", Container: json.RawMessage(`{"name": "a", "image": "a", "ports": [{"containerPort": 1}]}`), TokenSecret: "account"},
			{Name: "b", Container: json.RawMessage(`{"name": "b", "image": "b", "ports": [{"containerPort": 2}]}`)},
		},
	}
}

func TestEachPluginIsASidecarWithItsOwnTokens(t *testing.T) {
	settings := Settings{Shim: Shim{Image: "shim", CallbackURL: "http://wakeline"}}
	own, err := Build(pluginStep("one"), settings)
	require.NoError(t, err)
	shared, err := Share(pluginStep("one"), settings)
	require.NoError(t, err)
	require.NotNil(t, shared)
	worker, err := shared.Worker(0)
	require.NoError(t, err)
	for _, pod := range []*corev1.Pod{own, worker} {
		assert.Equal(t, new(false), pod.Spec.AutomountServiceAccountToken)
		assert.Len(t, pod.Spec.Containers, 1)
		last := pod.Spec.InitContainers[len(pod.Spec.InitContainers)-3:]
		assert.Equal(t, []string{ActionsPath, TokensCommand, "/.wakeline-plugins/0/token", "/.wakeline-plugins/1/token"}, last[0].Command)
		assert.Equal(t, []corev1.VolumeMount{
			{Name: "wakeline-plugin-0", MountPath: "/var/run/argo", ReadOnly: true},
			{Name: "wakeline-account-0", MountPath: accountFolder, ReadOnly: true},
		}, last[1].VolumeMounts)
		assert.Equal(t, []corev1.VolumeMount{{Name: "wakeline-plugin-1", MountPath: "/var/run/argo", ReadOnly: true}}, last[2].VolumeMounts)
		assert.Equal(t, []any{"patched", corev1.ContainerRestartPolicyAlways}, []any{last[2].Image, *last[2].RestartPolicy})
	}

	var action Action
	require.NoError(t, json.Unmarshal(shared.Task.Action, &action))
	told, err := json.Marshal(action.Plugin.Request)
	require.NoError(t, err)
	assert.JSONEq(t, `{"workflow": {"metadata": {"name": "w", "namespace": "ns", "uid": "uid"}}, "template": {"name": "t",
		"inputs": {"parameters": [{"name": "in", "value": "one"}]}, "outputs": {}, "metadata": {}, "plugin": {"a": "one"}}}`, string(told))

	other, err := Share(pluginStep("two"), settings)
	require.NoError(t, err)
	assert.Equal(t, shared.Pool, other.Pool)
}
