package pod_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

// workerWith is a worker with a mover, whose two containers have those states.
func workerWith(t *testing.T, status, main, mover string) *corev1.Pod {
	r := step(t, inWorkflow, "container: {image: app, command: [a], resources: {requests: {cpu: 2}}}")
	r.Inputs = []events.Artifact{raw("a", "/a", "text")}
	worker := workerOf(t, share(t, r))
	worker.Name, worker.UID, worker.Spec.NodeName = "w", "worker-uid", "n"
	worker.Status = *decode[corev1.PodStatus](t, "{containerStatuses: [{name: main, imageID: digest, "+main+"}, {name: wakeline-mover, "+mover+"}], "+status+"}")
	return worker
}

func TestAWorkerIsOverOnceItCanReportNoMore(t *testing.T) {
	const waiting = "state: {waiting: {reason: ImagePullBackOff}}"
	for _, c := range []struct{ status, main, mover, why string }{
		{"", running, running, ""},
		{"", waiting, waiting, ""},
		{"", exit(0, 1, ""), running, "its worker w ended"},
		{"phase: Failed", exit(137, 1, ""), exit(0, 1, ""), "its worker w ended: main: Error (exit code 137)"},
		{"phase: Failed, reason: Evicted, message: low", exit(137, 1, ""), exit(0, 1, ""), "its worker w ended: Evicted: low"},
		{"", running, exit(137, 1, ""), "its worker w ended: wakeline-mover: Error (exit code 137)"},
		{"", exit(protocol.ExitUnreachable, 1, "no route"), running, "its worker could not reach Wakeline: no route"},
	} {
		state := pod.ObserveWorker(workerWith(t, c.status, c.main, c.mover))
		assert.Equal(t, c.why, state.Why)
		assert.Equal(t, c.why != "", state.Over, c.why)
		assert.Equal(t, c.main == exit(protocol.ExitUnreachable, 1, "no route"), state.Unreachable, c.why)
	}
}

func TestAStepEndsInAWorkerAsInAPodOfItsOwn(t *testing.T) {
	worker := pod.Observe(workerWith(t, "", running, running))
	for _, message := range []string{"", "it said so", protocol.Report{Message: "it said so"}.Framed(), protocol.Report{Interrupted: true}.Framed()} {
		for _, code := range []int{0, 1, 143} {
			own := observe(t, "{"+plainStep+"}", "phase: Failed", exit(code, 1, message))
			shared := pod.ObserveStep(worker, protocol.StepReport{End: &protocol.StepEnd{ExitCode: code, Message: message}})
			assert.Equal(t, own.End, shared.End)
		}
	}
	for reason, want := range map[protocol.EndReason]pod.End{
		protocol.EndOutOfMemory: {Phase: events.Failed, Exited: true, ExitCode: 137, Message: "main: OOMKilled (exit code 137)"},
		protocol.EndDeadline:    {Phase: events.Failed, Exited: true, ExitCode: 137, Message: "Pod was active on the node longer than the specified deadline"},
		protocol.EndDrained:     {Phase: events.Error, Exited: true, ExitCode: 137, Lost: true, Message: "pod deleted"},
		protocol.EndNoInputs:    {Phase: events.Error, Message: "its input artifacts could not be loaded"},
		protocol.EndForgotten:   {Phase: events.Error, Lost: true, Message: "its worker has run it, and has its result no more"},
		protocol.EndReturned:    {},
		protocol.EndUnfit:       {},
	} {
		assert.Equal(t, want, pod.ObserveStep(worker, protocol.StepReport{End: &protocol.StepEnd{ExitCode: 137, Reason: reason}}).End, reason)
	}
}

func TestAStepInAWorkerIsChargedForItsOwnTimeAndItsShare(t *testing.T) {
	began := time.Date(2030, 1, 1, 0, 0, 0, 5e6, time.UTC)
	report := protocol.StepReport{
		Attempt: protocol.Attempt{Pod: "job-1"}, StartedAt: began, End: &protocol.StepEnd{FinishedAt: began.Add(3 * time.Second)},
	}
	seen := pod.ObserveStep(pod.Observe(workerWith(t, "", running, running)), report)
	assert.Equal(t, []string{"job-1", "worker-uid", "n"}, []string{seen.Name, seen.UID, seen.Host})
	assert.Equal(t, events.Footprint{
		Requests: &events.Requests{MilliCPU: 2100}, ScheduledAt: began, ExitedAt: report.End.FinishedAt, ImageIDs: map[string]string{"main": "digest"},
	}, seen.Footprint)
	assert.Equal(t, map[string]int64{"cpu": 6, "memory": 3}, seen.End.Usage)

	actions := workerOf(t, share(t, step(t, "", `http: {url: a}, podSpecPatch: 'containers: [{name: main, resources: {requests: {memory: 256Mi}}}]'`)))
	assert.Equal(t, &events.Requests{MemoryBytes: 1 << 20}, pod.ObserveStep(pod.Observe(actions), report).Footprint.Requests)
}
