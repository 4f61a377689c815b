package workflow

import (
	"cmp"
	"time"

	"github.com/wakeline/wakeline/events"
)

func (s *State) applyPod(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.PodCreated:
		n := s.Node(e.Node)
		n.Pod.createdAt, s.hasHadPod = at, true
		s.toCreate.remove(n.Pod)
		s.assumeGlobals(n, at)
	case events.PodWaiting:
		n := s.Node(e.Node)
		n.Pod.waitingSince = cmp.Or(n.Pod.waitingSince, at)
		s.waitingPods.add(n.Pod)
	case events.PodRunning:
		n := s.Node(e.Node)
		s.waitingPods.remove(n.Pod)
		s.touch(n)
	case events.DaemonReady:
		s.daemonReady(s.Node(e.Node))
	case events.PodTerminating:
		s.touch(s.Node(e.Node))
	case events.PodReplaced:
		n := s.Node(e.Node)
		old := n.Pod
		s.releasePod(old)
		s.addPod(&Pod{Pod: n.Node.Pod, node: n, startBy: old.startBy, unguarded: old.unguarded})
		s.touch(n)
	case events.PodStopRequested:
		n := s.Node(e.Node)
		n.Pod.stop = &stop{
			reason: e.Reason, cause: e.Cause, since: at, giveUpAt: e.GiveUpAt, dismissed: e.Dismissed, errored: e.Errored,
		}
		s.toCreate.remove(n.Pod)
		s.toStop.add(n.Pod)
		s.touch(n)
	case events.PodSignalled:
		n := s.Node(e.Node)
		n.Pod.stop.signalled, n.Pod.stop.giveUpAt = true, e.GiveUpAt
		s.toStop.remove(n.Pod)
		s.touch(n)
	case events.PodCleanupScheduled:
		s.pods[e.Pod].force = e.Force
		s.scheduleDeletion(s.pods[e.Pod], e.DueAt, at)
	case events.PodDeleted:
		s.pods[e.Pod].deleted = true
		s.toDelete.remove(s.pods[e.Pod])
		s.toStop.remove(s.pods[e.Pod])
	}
}

func (s *State) addPod(p *Pod) {
	p.node.Pod, s.pods[p.Name] = p, p
	s.livePods.add(p)
	s.toCreate.add(p)
	if !p.unguarded {
		s.budget.livePods++
	}
}

func (s *State) releasePod(p *Pod) {
	s.livePods.remove(p)
	s.toCreate.remove(p)
	s.toStop.remove(p)
	s.suspects.remove(p)
	s.waitingPods.remove(p)
	s.undeliveredPods.remove(p)
	if !p.unguarded {
		s.budget.livePods--
	}
	if p.serving {
		s.servingPods--
	}
}

func (s *State) finishPod(n *Node, at time.Time) {
	s.releasePod(n.Pod)
	s.keepLog(n.Pod, at)
	for _, artifact := range n.Outputs.Artifacts {
		if isCollectable(artifact) {
			s.collection.add(&collectable{node: n, artifact: artifact})
		}
	}
	if !s.Live {
		s.scheduleDeletion(n.Pod, at, at)
	}
}

// scheduleDeletion keeps toDelete sorted cheaply: a workflow has one delay, so a deletion is either
// due now or later than all before it.
func (s *State) scheduleDeletion(p *Pod, dueAt, now time.Time) {
	s.hurryLog(p, now)
	if p.deleted || (s.toDelete.has(p) && !p.deleteAt.After(dueAt)) {
		return
	}
	p.deleteAt = dueAt
	if dueAt.After(now) {
		s.toDelete.add(p)
	} else {
		s.toDelete.addFirst(p)
	}
}
