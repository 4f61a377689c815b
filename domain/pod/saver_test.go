package pod_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
	"github.com/wakeline/wakeline/shim/protocol/transfer"
)

func asJSON(t *testing.T, value any) string {
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	return string(encoded)
}

const withVolume = `volumes: [{name: v}, {name: other}], container: {image: app, workingDir: /v, env: [{name: HTTP_PROXY, value: own}],
	volumeMounts: [{name: v, mountPath: /v}, {name: other, mountPath: /other}]}`

func TestArtifactsAreSavedByAContainerThatSharesNothingWithTheStep(t *testing.T) {
	r := request(t, "{}", "{"+withVolume+"}")
	r.Outputs = []events.Artifact{stored("kept", "/v/kept/"), stored("near", "near"), stored("fleeting", "/tmp/out")}
	r.Logs = map[string]events.Artifact{"main": stored("main-logs", "")}
	built := build(t, r)
	require.Equal(t, []string{pod.SaverContainer, "main"}, names(built.Spec.Containers))
	saver, main := container(t, built, pod.SaverContainer), container(t, built, "main")
	assert.Equal(t, []string{protocol.ImagePath, "install", protocol.Version, transfer.ImagePath}, built.Spec.InitContainers[0].Command)
	assert.Equal(t, "s3", variable(saver, transfer.SecretVariable(accessKey)).ValueFrom.SecretKeyRef.Name)
	assert.NotContains(t, asJSON(t, main), "secretKeyRef")
	assert.Empty(t, variable(saver, "HTTP_PROXY"))
	assert.Nil(t, built.Spec.ShareProcessNamespace)

	log := carried[transfer.Plan](t, saver, transfer.PlanVariable).Artifacts[3]
	assert.Equal(t, instructions(t, built, "main").LogPath, log.Path)
	assert.Equal(t, map[string]string{"/v/kept/": "/v/kept", "near": "/v/near", log.Path: log.Path}, instructions(t, built, saver.Name).Saving.OnVolumes)
	assert.Contains(t, saver.VolumeMounts, corev1.VolumeMount{Name: "v", MountPath: "/v"})
	assert.NotContains(t, saver.VolumeMounts, corev1.VolumeMount{Name: "other", MountPath: "/other"})

	assert.EqualValues(t, 30, instructions(t, built, "main").GraceSeconds)
	assert.EqualValues(t, 60, *built.Spec.TerminationGracePeriodSeconds, "the saver outlasts a command that has to be killed")
}

func TestParametersNeedASaverOnlyOnVolumes(t *testing.T) {
	for path, want := range map[string][]string{"/tmp/p": {"main"}, "/v/p": {pod.SaverContainer, "main"}} {
		built := build(t, request(t, "{}", "{"+withVolume+", outputs: {parameters: [{name: p, valueFrom: {path: "+path+"}}]}}"))
		assert.Equal(t, want, names(built.Spec.Containers))
		assert.Equal(t, []string{protocol.ImagePath, "install", protocol.Version, protocol.ImagePath}, built.Spec.InitContainers[0].Command)
	}
}

func TestAKilledStepEndsWithItsSaversReport(t *testing.T) {
	const template = "{" + withVolume + ", outputs: {parameters: [{name: p, valueFrom: {path: /v/p}}]}}"
	own, salvaged := protocol.Report{Parameters: map[string]string{"p": "own"}}.Framed(), protocol.Report{Parameters: map[string]string{"p": "left"}}.Framed()
	cutOff := protocol.Report{Problem: "ended too early"}.Framed()
	const killed = "main: Error (exit code 137)"
	for name, c := range map[string]struct {
		status, saver, main string
		want                pod.End
	}{
		"it reports itself": {"", running, exit(0, 1, own), pod.End{Phase: events.Succeeded, Exited: true, TerminationMessage: own}},
		"the saver is busy": {"", running, exit(137, 1, protocol.Joined), pod.End{}},
		"the saver is done": {"phase: Failed", exit(0, 9, salvaged), exit(137, 1, protocol.Joined),
			pod.End{Phase: events.Failed, Exited: true, ExitCode: 137, Message: killed, TerminationMessage: salvaged}},
		"it never met the saver": {"", running, exit(137, 1, ""), pod.End{Phase: events.Failed, Exited: true, ExitCode: 137, Message: killed, Lingering: true}},
		"the saver dies first":   {"", exit(137, 1, ""), running, pod.End{Phase: events.Error, Message: "wakeline-outputs: Error (exit code 137)", Lingering: true}},
		"the saver dies saving": {"phase: Failed", exit(137, 1, ""), exit(0, 1, cutOff),
			pod.End{Phase: events.Error, Exited: true, Message: "wakeline-outputs: Error (exit code 137)", TerminationMessage: cutOff}},
	} {
		assert.Equal(t, c.want, observe(t, template, c.status, c.saver, c.main).End, name)
	}
	waiting := observe(t, template, "", "state: {waiting: {reason: CreateContainerConfigError, message: no secret}}", running)
	assert.Equal(t, []any{false, "CreateContainerConfigError: no secret"}, []any{waiting.Started, waiting.Waiting})
}
