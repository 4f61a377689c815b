package pod_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/pod"
)

func TestTheOperatorsContainerLiesUnderAStepsOwnAndItsPatch(t *testing.T) {
	operators := decode[corev1.Container](t, `{workingDir: /operator, resources: {limits: {cpu: 1, memory: 1Gi}}}`)
	settings, before := pod.Settings{Shim: pod.Shim{Image: "shim"}, MainContainer: operators}, operators.DeepCopy()
	for template, want := range map[string]map[string]string{
		`{container: {image: app, resources: {limits: {cpu: 2}}}, sidecars: [{name: side, image: app}]}`:  {"main": "/operator 2 1Gi"},
		`{script: {image: app, source: a}, podSpecPatch: 'containers: [{name: main, workingDir: /own}]'}`: {"main": "/own 1 1Gi"},
		`{containerSet: {containers: [{name: a, image: app}, {name: b, image: app, workingDir: /b}]}}`: {
			"a": "/operator 1 1Gi", "b": "/b 1 1Gi",
		},
		`{http: {url: "http://a.test"}}`: {},
	} {
		built, err := pod.Build(request(t, `{}`, template), settings)
		require.NoError(t, err, template)
		got := map[string]string{}
		for _, container := range built.Spec.Containers {
			if limits := container.Resources.Limits; container.WorkingDir != "" {
				got[container.Name] = container.WorkingDir + " " + limits.Cpu().String() + " " + limits.Memory().String()
			}
		}
		assert.Equal(t, want, got, template)
	}
	assert.Equal(t, before, operators)
}
