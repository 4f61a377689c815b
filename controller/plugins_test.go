package controller

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
)

// installedPlugins has the ConfigMaps of each namespace, and the service accounts of the namespace team.
type installedPlugins map[string][]corev1.ConfigMap

func (p installedPlugins) add(namespace, name string, port int, wantsToken bool) {
	p[namespace] = append(p[namespace], corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name + spec.PluginSuffix},
		Data: map[string]string{
			"sidecar.container":                    fmt.Sprintf("{name: %s, image: a, ports: [{containerPort: %d}]}", name, port),
			"sidecar.automountServiceAccountToken": fmt.Sprint(wantsToken),
		},
	})
}

func (p installedPlugins) ConfigMapsOfType(_ context.Context, namespace, _ string) ([]corev1.ConfigMap, error) {
	return p[namespace], nil
}

func (installedPlugins) ServiceAccount(_ context.Context, namespace, name string) (*corev1.ServiceAccount, error) {
	annotated := map[string]string{"workflows.argoproj.io/service-account-token.name": "chosen"}
	return map[string]*corev1.ServiceAccount{
		"team/plain-executor-plugin":     {ObjectMeta: metav1.ObjectMeta{Name: name}},
		"team/annotated-executor-plugin": {ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotated}},
	}[namespace+"/"+name], nil
}

func TestPluginsComeFromTheWorkflowsNamespaceAndThenFromWakelines(t *testing.T) {
	installed := installedPlugins{}
	installed.add("team", "shared", 1, false)
	installed.add("team", "broken", 0, false)
	installed.add("team", "annotated", 2, true)
	installed.add("own", "shared", 3, false)
	installed.add("own", "broken", 4, false)
	installed.add("own", "clashing", 1, false)
	installed.add("own", "plain", 5, true)
	installed.add("own", "unaccounted", 6, true)
	installed.add("other", "foreign", 7, false)
	pinned := func(e workflow.ReadPlugins) (plugins, skipped []string) {
		read, err := readPlugins(t.Context(), installed, "own", e)
		require.NoError(t, err)
		for _, plugin := range read.Plugins {
			plugins = append(plugins, fmt.Sprint(plugin.Namespace, "/", plugin.Name, " ", plugin.TokenSecret))
		}
		return plugins, read.Skipped
	}
	plugins, skipped := pinned(workflow.ReadPlugins{Namespace: "team"})
	assert.Equal(t, []string{"team/annotated chosen", "team/shared ", "own/plain plain-executor-plugin.service-account-token"}, plugins)
	assert.Equal(t, []string{
		"the executor plugin team/broken is not used: sidecar.container.ports[0].containerPort: must be from 1 to 65535",
		`the executor plugin own/clashing is not used: sidecar.container.ports[0].containerPort: 1 is taken by the plugin's container "shared"`,
		`the executor plugin own/unaccounted is not used: it asks for a token, and namespace team has no service account "unaccounted-executor-plugin"`,
	}, skipped)

	declared, err := spec.ReadPlugin(&installed["other"][0])
	require.NoError(t, err)
	plugins, skipped = pinned(workflow.ReadPlugins{Namespace: "team", Declared: []spec.ExecutorPlugin{declared}})
	assert.Equal(t, []string{"/foreign "}, plugins)
	assert.Empty(t, skipped)

	read, err := readPlugins(t.Context(), installed, "", workflow.ReadPlugins{Namespace: "empty"})
	require.NoError(t, err)
	assert.Contains(t, read.Problem, "there is no executor plugin")
}
