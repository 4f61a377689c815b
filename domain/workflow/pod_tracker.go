package workflow

import (
	"cmp"
	"time"

	"github.com/wakeline/wakeline/domain/workflow/internal/ordered"
	"github.com/wakeline/wakeline/events"
)

// podTracker knows which pods are live, which are owed a create or a stop, and which must be asked for.
type podTracker struct {
	run      *facts
	journal  *journal
	schedule *schedule
	control  *control

	byName           map[string]*Pod
	live             ordered.Set[*Pod]
	toCreate, toStop ordered.Set[*Pod]
	// toCreateAgain has those that have left toCreate for a failure.
	toCreateAgain ordered.Set[*Pod]
	// toLabel have ended, and do not say so yet.
	toLabel ordered.Set[*Pod]
	// waiting pods have a reason for not having started, and undelivered ones cannot deliver their outputs.
	waiting, undelivered ordered.Set[*Pod]
	// serving counts the daemons that are ready. They take no room, or what follows them could never start.
	serving int
	// guarded counts the live pods that the disruption budget selects. One that is being evicted still counts: otherwise
	// each eviction would lower the budget and allow the next.
	guarded    int
	anyCreated bool
	pools      poolIndex

	// These are known to this process alone. Without them, it checks the pods afresh.
	checkedAt time.Time
	suspects  ordered.Set[*Pod]
}

func (pt *podTracker) apply(event events.Event, at time.Time) {
	pt.applyToPools(event, at)
	switch e := event.(type) {
	case events.PodCreated:
		n := pt.run.Node(e.Node)
		n.Pod.createdAt, n.Pod.showsEnd, pt.anyCreated = at, e.ShowsEnd, true
		pt.cancelCreate(n.Pod)
	case events.EffectFailed:
		if p := pt.byName[e.Target]; e.Effect == events.EffectCreatePod && pt.toCreate.Has(p) {
			pt.toCreate.Remove(p)
			pt.toCreateAgain.Add(p)
		}
	case events.PodWaiting:
		n := pt.run.Node(e.Node)
		n.Pod.waitingSince = cmp.Or(n.Pod.waitingSince, at)
		pt.waiting.Add(n.Pod)
		if e.Reason == "" {
			pt.waiting.Remove(n.Pod)
		}
	case events.PodRunning:
		n := pt.run.Node(e.Node)
		pt.waiting.Remove(n.Pod)
		pt.schedule.touch(n)
	case events.DaemonReady:
		pt.run.Node(e.Node).Pod.serving = true
		pt.serving++
	case events.PodTerminating:
		pt.schedule.touch(pt.run.Node(e.Node))
	case events.PodReplaced:
		n := pt.run.Node(e.Node)
		old := n.Pod
		pt.release(old)
		pt.add(&Pod{Pod: n.Node.Pod, node: n, startBy: old.startBy, unguarded: old.unguarded})
		pt.schedule.touch(n)
	case events.PodStopRequested:
		n := pt.run.Node(e.Node)
		n.Pod.stop = &stop{
			reason: e.Reason, cause: e.Cause, since: at, giveUpAt: e.GiveUpAt, dismissed: e.Dismissed, errored: e.Errored,
		}
		pt.cancelCreate(n.Pod)
		if !n.Pod.IsShared() {
			pt.toStop.Add(n.Pod) // A worker is told in the answer to its call.
		}
		pt.schedule.touch(n)
	case events.PodSignalled:
		n := pt.run.Node(e.Node)
		n.Pod.stop.signalled, n.Pod.stop.giveUpAt = true, e.GiveUpAt
		pt.toStop.Remove(n.Pod)
		pt.schedule.touch(n)
	case events.PodDeleted:
		pt.toStop.Remove(pt.byName[e.Pod])
		pt.toLabel.Remove(pt.byName[e.Pod])
	case events.PodLabelled:
		pt.toLabel.Remove(pt.byName[e.Pod])
	}
}

func (pt *podTracker) add(p *Pod) {
	p.node.Pod = p
	pt.register(p)
	pt.live.Add(p)
	pt.toCreate.Add(p)
	if !p.unguarded {
		pt.guarded++
	}
}

func (pt *podTracker) release(p *Pod) {
	pt.live.Remove(p)
	pt.pools.remove(p)
	pt.cancelCreate(p)
	pt.toStop.Remove(p)
	pt.suspects.Remove(p)
	pt.waiting.Remove(p)
	pt.undelivered.Remove(p)
	if p.showsEnd && !p.deleted {
		pt.toLabel.Add(p)
	}
	if !p.unguarded {
		pt.guarded--
	}
	if p.serving {
		pt.serving--
	}
}

func (pt *podTracker) register(p *Pod) { pt.byName[p.Name] = p }

func (pt *podTracker) cancelCreate(p *Pod) {
	pt.toCreate.Remove(p)
	pt.toCreateAgain.Remove(p)
}

func (pt *podTracker) cancelStop(p *Pod) { pt.toStop.Remove(p) }

func (pt *podTracker) awaitsDelivery(p *Pod) bool {
	return pt.live.Has(p) && p.node.Phase == events.Running && p.Upload == nil && p.stop == nil && p.LostAt.IsZero()
}

func (pt *podTracker) applyDelivery(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.OutputsUndelivered:
		n := pt.run.Node(e.Node)
		trouble := &n.Pod.undelivered
		if trouble.since.IsZero() {
			trouble.since = at
		}
		trouble.cause = e.Cause
		pt.undelivered.Add(n.Pod)
	case events.OutputsReceived:
		pt.undelivered.Remove(pt.run.Node(e.Node).Pod)
	}
}
