package pod

import (
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

func TestAnActionBecomesAContainerAndLeavesItsTemplateAlone(t *testing.T) {
	template := &spec.Template{Resource: &spec.Resource{Action: "get", Flags: []string{"$(HOME)"}}}
	template.Outputs.Parameters.Parameters = []spec.Parameter{
		{Name: "fixed", Value: new("v")}, {Name: "read", ValueFrom: &spec.ValueFrom{JQFilter: ".", Default: new("d")}},
	}
	template.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(1000)), SeccompProfile: &corev1.SeccompProfile{Type: "Localhost"}}
	lowered, err := asContainer(Request{Template: template}, Shim{Image: "shim"})
	require.NoError(t, err)

	main := lowered.Template.Container
	assert.Equal(t, "shim", main.Image)
	assert.Contains(t, main.Env[0].Value, "$$(HOME)")
	assert.Nil(t, main.SecurityContext.RunAsUser, "the pod's own is in force")
	assert.Nil(t, main.SecurityContext.SeccompProfile)
	assert.False(t, lowered.CaptureResult)
	assert.Equal(t, &spec.ValueFrom{Path: actionFolder + "/output-1", Default: new("d")}, lowered.Template.Outputs.Find("read").ValueFrom)
	assert.Equal(t, ".", template.Outputs.Find("read").ValueFrom.JQFilter)
	assert.Nil(t, template.Container)
}

func TestAnHTTPStepTakesEachSecretOnceAndByReference(t *testing.T) {
	header := spec.HTTPHeader{Name: "A", ValueFrom: &spec.HeaderFrom{SecretKeyRef: &events.SecretKey{Name: "api", Key: "token"}}}
	lowered, err := asContainer(Request{Template: &spec.Template{HTTP: &spec.HTTP{Headers: []spec.HTTPHeader{header, header}}}}, Shim{})
	require.NoError(t, err)
	assert.True(t, lowered.CaptureResult)
	require.Len(t, lowered.Template.Container.Env, 2)
	assert.Equal(t, "token", lowered.Template.Container.Env[1].ValueFrom.SecretKeyRef.Key)
}

func TestAnActionThatCannotRunIsRefused(t *testing.T) {
	noise := make([]byte, 2<<20)
	_, _ = rand.Read(noise)
	for reason, template := range map[string]spec.Template{
		"resource.setOwnerReference: ":     {Resource: &spec.Resource{SetOwnerReference: true}},
		"resource.manifestFrom.artifact: ": {Resource: &spec.Resource{ManifestFrom: &spec.ManifestFrom{Artifact: &spec.Artifact{Name: "m"}}}},
		"and a pod can carry 1400 KiB":     {HTTP: &spec.HTTP{BodyFrom: &spec.HTTPBody{Bytes: noise}}},
	} {
		_, err := asContainer(Request{Template: &template}, Shim{})
		assert.ErrorContains(t, err, reason)
	}
}
