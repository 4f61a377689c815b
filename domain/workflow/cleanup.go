package workflow

import (
	"cmp"
	"time"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow/internal/ordered"
	"github.com/wakeline/wakeline/events"
)

const defaultDeleteDelay = 5 * time.Second

// cleanup applies podGC and ttlStrategy.
type cleanup struct {
	run     *facts
	journal *journal
	scopes  *scopes
	pods    *podTracker
	logs    *podLogs

	// toDelete has the soonest first.
	toDelete ordered.Set[*Pod]
}

// expiry is when ttlStrategy removes a workflow that finishes now, or the zero time.
func (cl *cleanup) expiry(phase events.Phase) time.Time {
	return expiryOf(cl.run.Program.Spec.TTLStrategy, phase, cl.journal.now)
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
func (cl *cleanup) expire() {
	if cl.run.Live && cl.run.Finished() && moment.Reached(cl.run.ExpiresAt, cl.journal.now) {
		cl.journal.Emit(events.TTLExpired{DueAt: cl.run.ExpiresAt})
	}
}

// collectPod applies the podGC strategies that go by one pod's end.
func (cl *cleanup) collectPod(n *Node) {
	if cl.collects(spec.OnPodCompletion) || (cl.collects(spec.OnPodSuccess) && n.Phase == events.Succeeded) {
		cl.collect(n)
	}
}

// collectWorkflowPods applies the podGC strategies that go by the workflow's end.
func (cl *cleanup) collectWorkflowPods() {
	if cl.collects(spec.OnWorkflowCompletion) || (cl.collects(spec.OnWorkflowSuccess) && cl.run.Phase == events.Succeeded) {
		for _, n := range cl.run.allNodes() {
			if n.Pod != nil {
				cl.collect(n)
			}
		}
	}
}

func (cl *cleanup) collects(strategy string) bool {
	return cl.run.Program.Spec.PodGC != nil && cl.run.Program.Spec.PodGC.Strategy == strategy
}

func (cl *cleanup) collect(n *Node) {
	gc := cl.run.Program.Spec.PodGC
	if n.Pod.deleteAt.IsZero() && !n.Pod.IsShared() && cl.scopes.selects(gc.LabelSelector, n) {
		cl.journal.Emit(events.PodCleanupScheduled{
			Node: n.Name, Pod: n.Pod.Name, DueAt: cl.journal.now.Add(cl.deleteDelay()),
		})
	}
}

// deleteDelay is the default one unless the spec has one that can be read, as under Argo.
func (cl *cleanup) deleteDelay() time.Duration {
	scope := cl.scopes.ofWorkflow(cl.run.StartedAt)
	text, _ := scope.Render(cl.run.Program.Spec.PodGC.DeleteDelayDuration, expression.Lenient)
	delay, err := spec.ParseDuration(text)
	if err != nil {
		return defaultDeleteDelay
	}
	return delay
}

// retire makes every pod unwanted. One that is still running is deleted as its node is stopped.
func (cl *cleanup) retire(at time.Time) {
	for _, n := range cl.run.allNodes() {
		if n.Pod != nil && n.Finished() {
			cl.scheduleDeletion(n.Pod, at, at)
		}
	}
}

// deleteCollector is for artifactGC's pod, which no node has.
func (cl *cleanup) deleteCollector(name string, at time.Time) {
	p := &Pod{Pod: &history.Pod{Name: name}}
	cl.pods.register(p)
	cl.scheduleDeletion(p, at, at)
}

func (cl *cleanup) apply(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.PodCleanupScheduled:
		cl.pods.byName[e.Pod].force = e.Force
		cl.scheduleDeletion(cl.pods.byName[e.Pod], e.DueAt, at)
	case events.PodDeleted:
		cl.pods.byName[e.Pod].deleted = true
		cl.toDelete.Remove(cl.pods.byName[e.Pod])
	}
}

// scheduleDeletion keeps toDelete sorted cheaply: a workflow has one delay, so a deletion is either
// due now or later than all before it.
func (cl *cleanup) scheduleDeletion(p *Pod, dueAt, now time.Time) {
	cl.logs.hurry(p, now)
	if p.deleted || p.IsShared() || (cl.toDelete.Has(p) && !p.deleteAt.After(dueAt)) {
		return
	}
	p.deleteAt = dueAt
	if dueAt.After(now) {
		cl.toDelete.Add(p)
	} else {
		cl.toDelete.AddFirst(p)
	}
}
