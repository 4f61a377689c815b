package pod_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
	"github.com/wakeline/wakeline/shim/protocol/transfer"
)

func variable(container corev1.Container, name string) corev1.EnvVar {
	for _, each := range container.Env {
		if each.Name == name {
			return each
		}
	}
	return corev1.EnvVar{}
}

func carried[T any](t *testing.T, container corev1.Container, name string) (value T) {
	require.NoError(t, json.Unmarshal([]byte(strings.ReplaceAll(variable(container, name).Value, "$$", "$")), &value))
	return value
}

func names(containers []corev1.Container) (all []string) {
	for _, container := range containers {
		all = append(all, container.Name)
	}
	return all
}

func container(t *testing.T, built *corev1.Pod, name string) corev1.Container {
	all := slices.Concat(built.Spec.InitContainers, built.Spec.Containers)
	require.Contains(t, names(all), name)
	return all[slices.Index(names(all), name)]
}

func instructions(t *testing.T, built *corev1.Pod, name string) protocol.Instructions {
	return carried[protocol.Instructions](t, container(t, built, name), protocol.InstructionsVariable)
}

func raw(name, path, data string) events.Artifact {
	return events.Artifact{Name: name, Path: path, Location: events.Location{Raw: &events.Raw{Data: data}}}
}

var accessKey = events.SecretKey{Name: "s3", Key: "id"}

func stored(name, path string) events.Artifact {
	return events.Artifact{Name: name, Path: path, Location: events.Location{S3: &events.S3{S3Bucket: events.S3Bucket{AccessKeySecret: &accessKey}, Key: name}}}
}

func TestWhatIsTooLargeForAPodIsNamed(t *testing.T) {
	noise := func(size int) string {
		bytes := make([]byte, size)
		_, _ = rand.Read(bytes)
		return string(bytes)
	}
	large := strings.Repeat("x", 128<<10)
	for want, change := range map[string]func(*pod.Request){
		"":                       func(r *pod.Request) { r.Template.Script.Source = noise(1 << 20) },
		"script.source: ":        func(r *pod.Request) { r.Template.Script.Source = noise(1200 << 10) },
		`main: the argument "xx`: func(r *pod.Request) { r.Template.Script.Command = []string{large} },
		"main: the variable BIG": func(r *pod.Request) { r.Template.Script.Env = []corev1.EnvVar{{Name: "BIG", Value: large[4:]}} },
		"inputs.artifacts: ":     func(r *pod.Request) { r.Inputs = []events.Artifact{raw("a", "/a", fmt.Sprintf("%x", noise(1200<<10)))} },
		"Kubernetes stores": func(r *pod.Request) {
			r.Template.Script.Source, r.Inputs = noise(1<<20), []events.Artifact{raw("a", "/a", fmt.Sprintf("%x", noise(300<<10)))}
		},
	} {
		r := request(t, "{}", "{script: {image: app, source: x}}")
		change(&r)
		if _, err := pod.Build(r, pod.Settings{}); want == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, want)
		}
	}
}

func TestASetsMainOutlastsTheOthersOnlyToReadFiles(t *testing.T) {
	const set = `volumes: [{name: v}], sidecars: [{name: native, restartPolicy: Always, mirrorVolumeMounts: true}], containerSet: {retryStrategy: {retries: 2, duration: 3s},
		volumeMounts: [{name: v, mountPath: /v}], containers: [{name: main, command: [a], image: a}, {name: after, image: b, dependencies: [main]}]}`
	r := request(t, "{}", "{"+set+"}")
	_, err := pod.Build(r, pod.Settings{})
	require.EqualError(t, err, "the entrypoint of b is not known")
	member := func(r pod.Request, name string) protocol.Member {
		r.Entrypoints["b"] = pod.Entrypoint{Cmd: []string{"b"}}
		built := build(t, r)
		assert.Equal(t, "/v", container(t, built, name).VolumeMounts[0].MountPath)
		assert.Equal(t, "/v", container(t, built, "native").VolumeMounts[0].MountPath)
		return *instructions(t, built, name).Member
	}
	assert.Equal(t, protocol.Member{Name: "after", Folder: protocol.WorkFolder, Dependencies: []string{"main"}, Retries: 2, RetryWait: 3 * time.Second}, member(r, "after"))
	assert.Empty(t, member(r, "main").Outlasts)
	assert.Equal(t, []string{"after"}, member(request(t, "{}", "{outputs: {parameters: [{name: p, valueFrom: {path: /v/p}}]}, "+set+"}"), "main").Outlasts)
}

func TestTheCollectorIsTheOnlyPodThatPassesForOne(t *testing.T) {
	step := request(t, "{serviceAccountName: steps, podSpecPatch: 'hostname: step', podMetadata: {annotations: {wakeline.io/artifact-gc: forged}}}", "{container: {image: app}}")
	assert.False(t, pod.IsCollector(build(t, step)))

	r := pod.CollectRequest{Owner: step.Owner, Name: "gc", Workflow: step.Workflow, Scope: step.Scope}
	r.GC.ServiceAccountName, r.GC.PodSpecPatch, r.GC.PodMetadata.Labels = "cleaner", "priorityClassName: low", map[string]string{"a": "b"}
	for i := range 500 {
		r.Artifacts = append(r.Artifacts, stored(strings.Repeat("k", 200)+fmt.Sprint(i), ""), events.Artifact{Location: events.Location{Folder: &events.Folder{Key: "k"}}})
	}
	built, err := pod.Collector(r, pod.Settings{ArtifactFolder: "/store"})
	require.NoError(t, err)
	assert.True(t, pod.IsCollector(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: pod.Roles(built)}}))
	assert.Equal(t, []string{"cleaner", "low", "", "b", "/store/team"},
		[]string{built.Spec.ServiceAccountName, built.Spec.PriorityClassName, built.Spec.Hostname, built.Labels["a"], built.Spec.Volumes[0].HostPath.Path})
	assert.NotEmpty(t, variable(built.Spec.Containers[0], protocol.PieceName(transfer.PlanVariable, 0)).Value)
}

func observe(t *testing.T, template, status string, states ...string) pod.Observation {
	return pod.Observe(withStatus(t, template, status, states...))
}

// withStatus is the pod of a template whose containers have those states.
func withStatus(t *testing.T, template, status string, states ...string) *corev1.Pod {
	built := build(t, request(t, "{}", template))
	built.Spec.NodeName, built.Status = "n", *decode[corev1.PodStatus](t, "{"+status+"}")
	for i, state := range states {
		built.Status.ContainerStatuses = append(built.Status.ContainerStatuses, *decode[corev1.ContainerStatus](t, "{name: "+built.Spec.Containers[i].Name+", "+state+"}"))
	}
	return built
}

const running = "state: {running: {}}"

func exit(code, second int, message string) string {
	return fmt.Sprintf("state: {terminated: {exitCode: %d, reason: Error, finishedAt: '2030-01-01T00:00:%02dZ', message: %q}}", code, second, message)
}

func TestASidecarFailsItsStepOnlyByItsOwnEarlierExit(t *testing.T) {
	const template = "{container: {image: app}, sidecars: [{name: side}]}"
	for sidecar, want := range map[string]events.Phase{
		running: events.Succeeded, exit(0, 1, ""): events.Succeeded, exit(137, 1, ""): events.Succeeded, exit(143, 1, ""): events.Succeeded,
		exit(2, 6, ""): events.Succeeded, exit(2, 5, ""): events.Failed,
	} {
		phase := "phase: Failed"
		if sidecar == running {
			phase = "phase: Running"
		}
		end := observe(t, template, phase, exit(0, 5, ""), sidecar).End
		assert.Equal(t, []any{want, sidecar == running}, []any{end.Phase, end.Lingering}, sidecar)
	}
	assert.Equal(t, "side: Error (exit code 2): full", observe(t, template, "phase: Failed", exit(0, 5, ""), exit(2, 1, "full")).End.Message)
	assert.Zero(t, observe(t, template, "", running, exit(2, 1, "")).End)
	pulling := observe(t, template, "", running, "state: {waiting: {reason: ImagePullBackOff}}")
	assert.Equal(t, []any{false, "ImagePullBackOff"}, []any{pulling.Started, pulling.Waiting})
}

func TestOnlyADaemonHasAnAddressAndOnlyOnceAllOfItIsReady(t *testing.T) {
	const containers, ready = "container: {image: app}, sidecars: [{name: side}]}", running + ", ready: true"
	assert.Equal(t, "10.0.0.1", observe(t, "{daemon: true, "+containers, "podIP: 10.0.0.1", ready, ready).ReadyAt)
	assert.Empty(t, observe(t, "{daemon: true, "+containers, "podIP: 10.0.0.1", ready, running).ReadyAt)
	assert.Empty(t, observe(t, "{"+containers, "podIP: 10.0.0.1", ready, ready).ReadyAt)
}

func TestASetEndsWithItsLastMember(t *testing.T) {
	const pulling, joined = "state: {waiting: {reason: ImagePullBackOff}}", protocol.Joined
	knockOn := protocol.Report{Message: protocol.DependencyFailed + "b"}.Framed()
	for name, c := range map[string]struct {
		first, status string
		states        []string
		want          pod.End
		members       string
	}{
		"main is done":   {"main", "", []string{exit(0, 1, "report"), running}, pod.End{}, "Succeeded Running"},
		"one has failed": {"main", "", []string{running, exit(3, 1, joined)}, pod.End{}, "Running Failed"},
		"one is pulled":  {"main", "", []string{running, pulling}, pod.End{}, "Running Pending"},
		"all succeed":    {"main", "", []string{exit(0, 1, "report"), exit(0, 2, joined)}, pod.End{Phase: events.Succeeded, Exited: true, TerminationMessage: "report"}, "Succeeded Succeeded"},
		"without main":   {"a", "", []string{exit(0, 2, joined), exit(0, 1, "report")}, pod.End{Phase: events.Succeeded, TerminationMessage: "report"}, "Succeeded Succeeded"},
		"another fails": {"main", "", []string{exit(0, 1, "report"), exit(3, 2, joined)},
			pod.End{Phase: events.Failed, Exited: true, TerminationMessage: "report", Message: "b: Error (exit code 3)"}, "Succeeded Failed"},
		"the cause is named": {"main", "", []string{exit(3, 1, knockOn), exit(3, 1, joined)},
			pod.End{Phase: events.Failed, Exited: true, ExitCode: 3, TerminationMessage: knockOn, Message: "b: Error (exit code 3)"}, "Failed Failed"},
		"one dies unnoticed": {"main", "", []string{running, exit(137, 1, "")},
			pod.End{Phase: events.Failed, Exited: true, ExitCode: 137, Lingering: true, Message: "b: Error (exit code 137)"}, "Failed Failed"},
		"evicted halfway": {"main", "phase: Failed, reason: Evicted", []string{pulling, exit(0, 1, joined)}, pod.End{Phase: events.Failed, Message: "Evicted"}, "Failed Succeeded"},
	} {
		seen := observe(t, "{containerSet: {containers: [{name: "+c.first+", command: [x]}, {name: b, command: [x]}]}}", c.status, c.states...)
		assert.Equal(t, c.want, seen.End, name)
		assert.Equal(t, c.members, fmt.Sprintf("%s %s", seen.Members[0].Phase, seen.Members[1].Phase), name)
	}
}

func TestUsageIsArgosResourcesDuration(t *testing.T) {
	const since = "startedAt: '2030-01-01T00:00:00Z'"
	seen := observe(t, "{container: {resources: {requests: {cpu: 290m}, limits: {cpu: 1, memory: 1Gi, nvidia.com/gpu: 2}}}, sidecars: [{name: side}, {name: broken}]}", "",
		"state: {terminated: {"+since+", finishedAt: '2030-01-01T00:01:40Z'}}", "state: {running: {"+since+"}}",
		"state: {terminated: {startedAt: '1970-01-01T00:00:00Z', finishedAt: '2030-01-01T00:00:01Z'}}")
	assert.Equal(t, map[string]int64{"cpu": 29 + 10, "memory": 1024 + 100, "nvidia.com/gpu": 200}, seen.End.Usage)
}
