package pod_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

func TestAnAnnouncedSuccessCountsOnlyIfNothingElseCouldDecide(t *testing.T) {
	const (
		plain       = "{container: {command: [x]}, outputs: {parameters: [{name: p, valueFrom: {path: /p}}]}}"
		initialized = "conditions: [{type: Initialized, status: 'True'}]"
		starting    = "state: {waiting: {reason: PodInitializing}}"
	)
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	success := protocol.Success{StartedAt: start, FinishedAt: start.Add(20 * time.Second), Message: "report"}
	for name, c := range map[string]struct {
		template, status, main string
		change                 func(*corev1.Pod)
		counts                 bool
	}{
		"running":                  {template: plain, main: running, counts: true},
		"not yet seen to start":    {template: plain, status: initialized, main: starting, counts: true},
		"behind an init container": {template: plain, main: starting},
		"still being pulled":       {template: plain, status: initialized, main: "state: {waiting: {reason: ImagePullBackOff}}"},
		"already seen to fail":     {template: plain, main: exit(1, 5, "")},
		"with a sidecar":           {template: "{container: {image: app}, sidecars: [{name: side}]}", main: running},
		"a daemon":                 {template: "{daemon: true, container: {image: app}}", main: running},
		"being evicted":            {template: plain, status: "conditions: [{type: DisruptionTarget, status: 'True', reason: PreemptionByScheduler}]", main: running},
		"failed":                   {template: plain, status: "phase: Failed", main: running},
		"being deleted": {template: plain, main: running, change: func(p *corev1.Pod) {
			p.DeletionTimestamp = &metav1.Time{Time: start.Add(time.Hour)}
		}},
		"past its deadline": {template: plain, status: "startTime: '2030-01-01T00:00:00Z'", main: running, change: func(p *corev1.Pod) {
			p.Spec.ActiveDeadlineSeconds = new(int64(10))
		}},
		"of a shim that would not say if it was interrupted": {template: plain, main: running, change: func(p *corev1.Pod) {
			p.Annotations = nil
		}},
	} {
		built := withStatus(t, c.template, c.status, c.main)
		if c.change != nil {
			c.change(built)
		}
		seen, counts := pod.Foresee(built, success)
		if assert.Equal(t, c.counts, counts, name) && counts {
			assert.Equal(t, pod.Observation{Name: "job-1", Host: "n", Started: true, End: pod.End{
				Phase: events.Succeeded, Exited: true, TerminationMessage: "report", Usage: map[string]int64{"cpu": 2, "memory": 20},
			}, Footprint: events.Footprint{Requests: seen.Footprint.Requests, ExitedAt: success.FinishedAt}}, seen, name)
		}
	}
}
