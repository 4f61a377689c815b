package pod_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

func TestTheOtherImagesAreNamedAfterTheShims(t *testing.T) {
	for image, want := range map[string]string{
		"registry.example/wakeline-shim:v1": "registry.example/wakeline-shim:v1-", "registry.example:5000/shim": "registry.example:5000/shim:latest-",
	} {
		shim, err := pod.Shim{Image: image}.WithImages()
		require.NoError(t, err)
		assert.Equal(t, pod.Shim{Image: image, ArtifactsImage: want + "artifacts", ActionsImage: want + "actions"}, shim)
	}
	pinned := pod.Shim{Image: "shim:v1@sha256:1", ArtifactsImage: "shim@sha256:2"}
	_, err := pinned.WithImages()
	require.ErrorContains(t, err, "digest")
	pinned.ActionsImage = "shim@sha256:3"
	same, err := pinned.WithImages()
	require.NoError(t, err)
	assert.Equal(t, pinned, same)
}

// programsOf gives each container's image and program, and what the installer copies.
func programsOf(built *corev1.Pod) string {
	var all []string
	for _, c := range append(built.Spec.InitContainers, built.Spec.Containers...) {
		line := c.Image + " " + strings.Replace(c.Command[0], protocol.InstalledPath, "copy", 1)
		if len(c.Command) > 3 && c.Command[1] == "install" {
			line += " copies " + c.Command[3]
		}
		all = append(all, line)
	}
	return strings.ReplaceAll(strings.Join(all, ", "), "/wakeline-", "")
}

func TestAPodPullsAndCopiesOnlyWhatItNeeds(t *testing.T) {
	const (
		step   = "{container: {image: app}, outputs: {parameters: [{name: p, valueFrom: {path: /p}}]}}"
		asUser = "{container: {image: app, securityContext: {runAsUser: 1}}}"
		loaded = "{container: {image: app, securityContext: {runAsNonRoot: true}}}"
		action = "{http: {url: 'http://host'}}"
	)
	settings := pod.Settings{Shim: pod.Shim{Image: "SMALL", ArtifactsImage: "STORES", ActionsImage: "KUBECTL", CallbackURL: "http://wakeline"}}
	file := []events.Artifact{stored("file", "/file")}
	for _, c := range []struct {
		template        string
		inputs, outputs []events.Artifact
		want            string
	}{
		{step, nil, nil, "SMALL shim copies shim, app copy"},
		{step, nil, file, "STORES shim copies artifacts, app copy, app copy"},
		{asUser, file, nil, "STORES artifacts copies shim, app copy"},
		{loaded, file, nil, "STORES shim copies artifacts, app copy, app copy"},
		{action, nil, nil, "KUBECTL shim, KUBECTL shim"},
		{action, file, nil, "STORES artifacts, KUBECTL shim"},
		{action, nil, file, "STORES shim copies artifacts, KUBECTL copy, KUBECTL shim"},
	} {
		r := request(t, "{}", c.template)
		r.Inputs, r.Outputs = c.inputs, c.outputs
		built, err := pod.Build(r, settings)
		require.NoError(t, err)
		assert.Equal(t, c.want, programsOf(built), c.template)
	}

	r := request(t, "{}", step)
	collector, err := pod.Collector(pod.CollectRequest{Owner: r.Owner, Name: "gc", Scope: r.Scope, Artifacts: file}, settings)
	require.NoError(t, err)
	assert.Equal(t, "STORES artifacts", programsOf(collector))
}
