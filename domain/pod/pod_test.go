package pod_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

func decode[T any](t *testing.T, text string) *T {
	documents, err := spec.ReadDocuments([]byte(text))
	require.NoError(t, err)
	value := new(T)
	require.NoError(t, documents[0].Decode(value).Err())
	return value
}

func request(t *testing.T, workflow, template string) pod.Request {
	return pod.Request{
		Owner: pod.Owner{Namespace: "team", Name: "job", UID: "uid"}, Name: "job-1", Scope: &expression.Scope{},
		Workflow: *decode[spec.WorkflowPodOptions](t, workflow), Template: decode[spec.Template](t, template),
		Entrypoints: map[string]pod.Entrypoint{"": {Cmd: []string{"work"}}, "app": {Cmd: []string{"work"}}},
	}
}

func build(t *testing.T, r pod.Request) *corev1.Pod {
	built, err := pod.Build(r, pod.Settings{Installation: "here", Shim: pod.Shim{Image: "shim", CallbackURL: "http://wakeline"}})
	require.NoError(t, err)
	return built
}

func TestPodFieldsFollowArgosPrecedence(t *testing.T) {
	r := request(t, `{nodeSelector: {a: spec}, tolerations: [{key: spec}], serviceAccountName: spec, schedulerName: spec, hostAliases: [{ip: spec}],
		volumes: [{name: used}, {name: unused}], podMetadata: {labels: {a: spec, b: spec, wakeline.io/workflow-uid: forged}},
		podSpecPatch: 'containers: [{name: main, image: patched, workingDir: /spec, env: [{name: N, value: 1.10}]}]'}`,
		`{serviceAccountName: own, hostAliases: [{ip: own}], metadata: {labels: {b: own}}, podSpecPatch: '{"containers": [{"name": "main", "workingDir": "/own"}]}',
		container: {image: app, volumeMounts: [{name: used, mountPath: /m}]}, initContainers: [{name: first, mirrorVolumeMounts: true}]}`)
	r.Enclosing.NodeSelector = map[string]string{"b": "enclosing"}
	r.Entrypoints["patched"] = r.Entrypoints["app"]
	built := build(t, r)
	own := built.Spec
	own.InitContainers, own.Containers, own.Volumes = nil, nil, own.Volumes[:1]
	assert.Equal(t, *decode[corev1.PodSpec](t, `{restartPolicy: Never, nodeSelector: {b: enclosing}, tolerations: [{key: spec}],
		serviceAccountName: own, schedulerName: spec, hostAliases: [{ip: spec}, {ip: own}], volumes: [{name: used}]}`), own)
	main, used := container(t, built, "main"), corev1.VolumeMount{Name: "used", MountPath: "/m"}
	assert.Equal(t, []any{"patched", "/own", "1.10", used}, []any{main.Image, main.WorkingDir, variable(main, "N").Value, main.VolumeMounts[0]})
	assert.Contains(t, container(t, built, "first").VolumeMounts, used)
	assert.NotContains(t, built.Spec.Volumes, corev1.Volume{Name: "unused"})
	assert.Equal(t, map[string]string{"a": "spec", "b": "own", spec.LabelWorkflow: "job", pod.LabelWorkflowUID: "uid", pod.LabelInstallation: "here", pod.LabelShard: "0"}, built.Labels)
}

func TestMinAvailableRoundsAsKubernetesDoes(t *testing.T) {
	for declared, want := range map[string][4]int{
		"minAvailable: 50%": {0, 1, 2, 3}, "minAvailable: 9999": {9999, 9999, 9999, 9999},
		"maxUnavailable: 1": {0, 0, 3, 4}, "maxUnavailable: 30%": {0, 0, 2, 3}, "maxUnavailable: 0": {0, 1, 4, 5},
	} {
		for i, live := range []int{0, 1, 4, 5} {
			got, err := pod.MinAvailable(decode[policyv1.PodDisruptionBudgetSpec](t, declared), live)
			require.NoError(t, err)
			assert.Equal(t, want[i], got, "%s of %d", declared, live)
		}
	}
}

func TestObserve(t *testing.T) {
	exited := func(code int, reason string) string {
		return fmt.Sprintf("containerStatuses: [{name: main, state: {terminated: {exitCode: %d, reason: %s, finishedAt: '2030-01-01T00:00:10Z'}}}]", code, reason)
	}
	deleted := func(second int) string {
		return fmt.Sprintf("deletionTimestamp: '2030-01-01T00:00:%dZ', deletionGracePeriodSeconds: 30", second+30)
	}
	const bound, waiting = "nodeName: n", "containerStatuses: [{name: main, state: {waiting: {reason: ImagePullBackOff, message: denied}}}]"
	disrupted := func(reason string) string {
		return "conditions: [{type: DisruptionTarget, status: 'True', reason: " + reason + ", lastTransitionTime: '2030-01-01T00:00:05Z'}], "
	}
	for name, c := range map[string]struct {
		metadata, spec, status string
		want                   pod.End
	}{
		"waiting":                 {"", bound, waiting, pod.End{}},
		"out of memory":           {"", bound, "phase: Failed, " + exited(137, "OOMKilled"), pod.End{Phase: events.Failed, Exited: true, ExitCode: 137, Message: "main: OOMKilled (exit code 137)"}},
		"deleted after its end":   {deleted(11), bound, exited(0, "Completed"), pod.End{Phase: events.Succeeded, Exited: true}},
		"exits 0 on deletion":     {deleted(9), bound, exited(0, "Completed"), pod.End{Phase: events.Error, Exited: true, Lost: true, Message: "pod deleted"}},
		"exits 0 on eviction":     {"", bound, disrupted("TerminationByKubelet") + "reason: Evicted, message: low, " + exited(0, "Completed"), pod.End{Phase: events.Failed, Exited: true, Message: "Evicted: low"}},
		"exits 0 at its deadline": {"", bound + ", activeDeadlineSeconds: 9", "startTime: '2030-01-01T00:00:00Z', " + exited(0, "Completed"), pod.End{Phase: events.Failed, Exited: true, Message: "Pod was active on the node longer than the specified deadline"}},
		"a sidecar runs on":       {"", bound + ", containers: [{name: main}, {name: proxy}]", exited(0, "Completed"), pod.End{Phase: events.Succeeded, Exited: true, Lingering: true}},
		"drained unscheduled":     {deleted(0), "", "", pod.End{Phase: events.Error, Lost: true, NeverStarted: true, Message: "pod deleted"}},
		"refused by its kubelet":  {"", bound, "phase: Failed, reason: OutOfcpu, message: full", pod.End{Phase: events.Failed, NeverStarted: true, Message: "OutOfcpu: full"}},
		"its machine vanished":    {deleted(0), bound, disrupted("DeletionByPodGC") + "phase: Failed, " + waiting, pod.End{Phase: events.Error, Lost: true, Message: "pod deleted: DeletionByPodGC"}},
		"an init container fails": {"", bound, "phase: Failed, initContainerStatuses: [{name: first, state: {terminated: {exitCode: 2, reason: Error}}}]", pod.End{Phase: events.Error, Message: "first: Error (exit code 2)"}},
	} {
		observed := pod.Observe(decode[corev1.Pod](t, fmt.Sprintf("{metadata: {%s}, spec: {%s}, status: {%s}}", c.metadata, c.spec, c.status)))
		assert.Equal(t, c.want, observed.End, name)
	}
}
