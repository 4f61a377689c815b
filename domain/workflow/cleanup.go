package workflow

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

const defaultDeleteDelay = 5 * time.Second

// expiry is when ttlStrategy removes a workflow that finishes now, or the zero time.
func (d *decision) expiry(phase events.Phase) time.Time {
	return expiryOf(d.Program.Spec.TTLStrategy, phase, d.now)
}

func expiryOf(ttl *spec.TTLStrategy, phase events.Phase, finishedAt time.Time) time.Time {
	if ttl == nil {
		return time.Time{}
	}
	forPhase := map[events.Phase]*int32{events.Succeeded: ttl.SecondsAfterSuccess, events.Failed: ttl.SecondsAfterFailure}
	seconds := cmp.Or(forPhase[phase], ttl.SecondsAfterCompletion)
	if seconds == nil {
		return time.Time{}
	}
	return finishedAt.Add(time.Duration(*seconds) * time.Second)
}

// expire goes by this stream's own end, so no timer can remove another run of the same name.
func (d *decision) expire() {
	if d.Live && d.Finished() && moment.Reached(d.ExpiresAt, d.now) {
		d.Emit(events.TTLExpired{DueAt: d.ExpiresAt})
	}
}

// collectPod applies the podGC strategies that go by one pod's end.
func (d *decision) collectPod(n *Node) {
	if d.collects(spec.OnPodCompletion) || (d.collects(spec.OnPodSuccess) && n.Phase == events.Succeeded) {
		d.collect(n)
	}
}

// collectWorkflowPods applies the podGC strategies that go by the workflow's end.
func (d *decision) collectWorkflowPods() {
	if d.collects(spec.OnWorkflowCompletion) || (d.collects(spec.OnWorkflowSuccess) && d.Phase == events.Succeeded) {
		for _, n := range d.allNodes() {
			if n.Pod != nil {
				d.collect(n)
			}
		}
	}
}

func (d *decision) collects(strategy string) bool {
	return d.Program.Spec.PodGC != nil && d.Program.Spec.PodGC.Strategy == strategy
}

func (d *decision) collect(n *Node) {
	gc := d.Program.Spec.PodGC
	if n.Pod.deleteAt.IsZero() && d.selects(gc.LabelSelector, n) {
		d.Emit(events.PodCleanupScheduled{Node: n.Name, Pod: n.Pod.Name, DueAt: d.now.Add(d.deleteDelay())})
	}
}

// deleteDelay is the default one unless the spec has one that can be read, as under Argo.
func (s *State) deleteDelay() time.Duration {
	text, _ := s.workflowScope(s.StartedAt).Render(s.Program.Spec.PodGC.DeleteDelayDuration, expression.Lenient)
	delay, err := spec.ParseDuration(text)
	if err != nil {
		return defaultDeleteDelay
	}
	return delay
}

// selects reports whether a selector matches the node's pod. No selector matches all, and one that
// cannot be read matches none.
func (d *decision) selects(declared *metav1.LabelSelector, n *Node) bool {
	if declared == nil {
		return true
	}
	declared, _ = expression.RenderFields(d.workflowScope(d.StartedAt), declared, nil, expression.Lenient)
	selector, err := metav1.LabelSelectorAsSelector(declared)
	return err == nil && selector.Matches(d.podLabels(n))
}
