package workflow

import (
	"cmp"
	"time"

	"github.com/wakeline/wakeline/events"
)

// podTracker knows which pods are live, which are owed a create or a stop, and which must be asked for.
type podTracker struct {
	run      *facts
	journal  *journal
	schedule *schedule
	control  *control

	byName           map[string]*Pod
	live             queue[*Pod]
	toCreate, toStop queue[*Pod]
	// waiting pods have a reason for not having started, and undelivered ones cannot deliver their outputs.
	waiting, undelivered queue[*Pod]
	// serving counts the daemons that are ready. They take no room, or what follows them could never start.
	serving int
	// guarded counts the live pods that the disruption budget selects. One that is being evicted still counts: otherwise
	// each eviction would lower the budget and allow the next.
	guarded    int
	anyCreated bool

	// These are known to this process alone. Without them, it checks the pods afresh.
	checkedAt time.Time
	suspects  queue[*Pod]
}

func (pt *podTracker) apply(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.PodCreated:
		n := pt.run.Node(e.Node)
		n.Pod.createdAt, pt.anyCreated = at, true
		pt.toCreate.remove(n.Pod)
	case events.PodWaiting:
		n := pt.run.Node(e.Node)
		n.Pod.waitingSince = cmp.Or(n.Pod.waitingSince, at)
		pt.waiting.add(n.Pod)
	case events.PodRunning:
		n := pt.run.Node(e.Node)
		pt.waiting.remove(n.Pod)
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
		pt.toCreate.remove(n.Pod)
		pt.toStop.add(n.Pod)
		pt.schedule.touch(n)
	case events.PodSignalled:
		n := pt.run.Node(e.Node)
		n.Pod.stop.signalled, n.Pod.stop.giveUpAt = true, e.GiveUpAt
		pt.toStop.remove(n.Pod)
		pt.schedule.touch(n)
	case events.PodDeleted:
		pt.toStop.remove(pt.byName[e.Pod])
	}
}

func (pt *podTracker) add(p *Pod) {
	p.node.Pod = p
	pt.register(p)
	pt.live.add(p)
	pt.toCreate.add(p)
	if !p.unguarded {
		pt.guarded++
	}
}

func (pt *podTracker) release(p *Pod) {
	pt.live.remove(p)
	pt.toCreate.remove(p)
	pt.toStop.remove(p)
	pt.suspects.remove(p)
	pt.waiting.remove(p)
	pt.undelivered.remove(p)
	if !p.unguarded {
		pt.guarded--
	}
	if p.serving {
		pt.serving--
	}
}

func (pt *podTracker) register(p *Pod) { pt.byName[p.Name] = p }

func (pt *podTracker) cancelStop(p *Pod) { pt.toStop.remove(p) }

func (pt *podTracker) awaitsDelivery(p *Pod) bool {
	return pt.live.has(p) && p.node.Phase == events.Running && p.Upload == nil && p.stop == nil && p.LostAt.IsZero()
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
		pt.undelivered.add(n.Pod)
	case events.OutputsReceived:
		pt.undelivered.remove(pt.run.Node(e.Node).Pod)
	}
}
