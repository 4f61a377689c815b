package pod_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

// The ways in which a container can have ended at second 10.
var (
	finished    = ending{watched: true}
	interrupted = ending{watched: true, message: protocol.Report{Interrupted: true}.Framed()}
	signalled   = ending{watched: true, code: 143, message: interrupted.message}
	killed      = ending{watched: true, code: 137}
	unwatched   = ending{}
)

type ending struct {
	watched bool
	code    int
	message string
}

func (e ending) in(t *testing.T, metadata, status string) *corev1.Pod {
	ended := decode[corev1.Pod](t, fmt.Sprintf(
		"{metadata: {%s}, spec: {nodeName: n, containers: [{name: main}]}, status: {containerStatuses: [{name: main, %s}], %s}}",
		metadata, exit(e.code, 10, e.message), status))
	if e.watched {
		ended.Annotations = map[string]string{"wakeline.io/watched": "main"}
	}
	return ended
}

// disruptedFor is stamped after the exit, as the kubelet does.
func disruptedFor(reason, message string) string {
	return fmt.Sprintf("conditions: [{type: DisruptionTarget, status: 'True', reason: %s, message: %q, "+
		"lastTransitionTime: '2030-01-01T00:00:12Z'}]", reason, message)
}

func TestOnlyAStepThatFinishedSurvivesADisruption(t *testing.T) {
	const (
		shutdown = "Pod was terminated in response to imminent node shutdown."
		deleted  = "deletionTimestamp: '2030-01-01T00:00:39Z', deletionGracePeriodSeconds: 30"
		removed  = "deletionTimestamp: '2030-01-01T00:00:12Z', deletionGracePeriodSeconds: 0"
		later    = "deletionTimestamp: '2030-01-01T00:06:00Z', deletionGracePeriodSeconds: 30"
	)
	byKubelet := func(message string) string { return disruptedFor("TerminationByKubelet", message) }
	for name, c := range map[string]struct {
		metadata, status string
		phase            events.Phase
		message          string
	}{
		"node pressure":          {"", "phase: Failed, reason: Evicted, message: low, " + byKubelet("low"), events.Failed, "Evicted: low"},
		"a storage limit":        {"", "phase: Failed, reason: Evicted, message: full", events.Failed, "Evicted: full"},
		"a shutdown":             {"", "phase: Failed, reason: Terminated, " + byKubelet(shutdown), events.Failed, "Terminated: " + shutdown},
		"a shutdown, no reason":  {"", "phase: Succeeded, " + byKubelet(shutdown), events.Failed, "TerminationByKubelet: " + shutdown},
		"a critical pod":         {"", "phase: Failed, reason: Preempting, " + byKubelet("room"), events.Failed, "Preempting: room"},
		"a deletion":             {deleted, "phase: Running", events.Error, "pod deleted"},
		"a deletion's last word": {removed, "phase: Succeeded", events.Error, "pod deleted"},
		"the scheduler":          {deleted, disruptedFor("PreemptionByScheduler", ""), events.Error, "pod deleted: PreemptionByScheduler"},
		"a drain":                {deleted, disruptedFor("EvictionByEvictionAPI", ""), events.Error, "pod deleted: EvictionByEvictionAPI"},
		"a taint":                {deleted, disruptedFor("DeletionByTaintManager", ""), events.Error, "pod deleted: DeletionByTaintManager"},
		"a node that went down":  {later, disruptedFor("DeletionByTaintManager", ""), events.Error, "pod deleted: DeletionByTaintManager"},
		"a node that vanished":   {later, "phase: Failed, " + disruptedFor("DeletionByPodGC", ""), events.Error, "pod deleted: DeletionByPodGC"},
	} {
		for _, ended := range []ending{interrupted, signalled, killed, unwatched} {
			end := pod.Observe(ended.in(t, c.metadata, c.status)).End
			assert.Equal(t, []any{c.phase, c.message}, []any{end.Phase, end.Message}, "%s: %+v", name, ended)
		}
		assert.Equal(t, events.Succeeded, pod.Observe(finished.in(t, c.metadata, c.status)).End.Phase, name)
	}
}

func TestAnExitThatNobodyVouchesForWaitsForThePodsPhase(t *testing.T) {
	for _, ended := range []ending{interrupted, signalled, killed, unwatched} {
		assert.Zero(t, pod.Observe(ended.in(t, "", "phase: Running")).End, "%+v", ended)
	}
	assert.Equal(t, events.Succeeded, pod.Observe(finished.in(t, "", "phase: Running")).End.Phase)
	assert.Equal(t, events.Failed, pod.Observe(ending{watched: true, code: 1}.in(t, "", "phase: Running")).End.Phase)
	assert.Equal(t, events.Succeeded, pod.Observe(unwatched.in(t, "", "phase: Succeeded")).End.Phase)

	beside := unwatched.in(t, "", "phase: Running, initContainerStatuses: [{name: proxy, "+running+"}]")
	assert.Equal(t, events.Succeeded, pod.Observe(beside).End.Phase)
}

func TestAnInterruptionFailsAStepThoughTheStatusShowsNone(t *testing.T) {
	end := pod.Observe(interrupted.in(t, "", "phase: Succeeded")).End
	assert.Equal(t, events.Failed, end.Phase)
	assert.Contains(t, end.Message, "main: Interrupted (exit code 0)")

	set := observe(t, "{containerSet: {containers: [{name: a, command: [x]}, {name: b, command: [x]}]}}", "phase: Succeeded",
		exit(0, 1, interrupted.message), exit(0, 2, protocol.Joined))
	assert.Equal(t, []events.Phase{events.Failed, events.Failed, events.Succeeded},
		[]events.Phase{set.End.Phase, set.Members[0].Phase, set.Members[1].Phase})
}

func TestAShimVouchesForNothingBehindAPreStopHook(t *testing.T) {
	const outputs = "outputs: {parameters: [{name: p, valueFrom: {path: /p}}]}"
	plain := "{container: {command: [x]}, " + outputs + "}"
	hooked := "{container: {command: [x], lifecycle: {preStop: {exec: {command: [quit]}}}}, " + outputs + "}"
	assert.Equal(t, events.Succeeded, observe(t, plain, "phase: Running", exit(0, 1, "")).End.Phase)
	assert.Zero(t, observe(t, hooked, "phase: Running", exit(0, 1, "")).End)
}
