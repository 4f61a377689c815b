package workflow

import (
	"cmp"
	"time"

	"github.com/wakeline/wakeline/events"
)

func (s *State) applyPod(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.PodCreated:
		n := s.nodes[e.Node]
		n.Pod.UID, n.Pod.createdAt, n.Message, s.hasHadPod = e.UID, at, "", true
		s.toCreate.remove(n.Pod)
		s.assumeGlobals(n, at)
	case events.PodWaiting:
		n := s.nodes[e.Node]
		n.Message, n.Pod.waitingSince = e.Reason, cmp.Or(n.Pod.waitingSince, at)
		s.waitingPods.add(n.Pod)
	case events.PodRunning:
		n := s.nodes[e.Node]
		n.Phase, n.Message, n.Host = events.Running, "", e.Host
		s.waitingPods.remove(n.Pod)
		s.touch(n)
	case events.ContainerRunning:
		s.nodes[e.Node].Phase = events.Running
	case events.DaemonReady:
		s.daemonReady(s.nodes[e.Node], e.Address)
	case events.PodTerminating:
		n := s.nodes[e.Node]
		n.Pod.lostAt, n.Message = e.LostAt, e.Reason
		s.touch(n)
	case events.PodReplaced:
		n := s.nodes[e.Node]
		old := n.Pod
		s.releasePod(old)
		s.addPod(&Pod{Name: e.Pod, Replacements: old.Replacements + 1, node: n, startBy: old.startBy, unguarded: old.unguarded})
		n.Message = ""
		s.touch(n)
	case events.PodStopRequested:
		n := s.nodes[e.Node]
		n.Pod.stop = &stop{reason: e.Reason, since: at, giveUpAt: e.GiveUpAt, dismissed: e.Dismissed, errored: e.Errored}
		s.toCreate.remove(n.Pod)
		s.toStop.add(n.Pod)
		s.touch(n)
	case events.PodSignalled:
		n := s.nodes[e.Node]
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
	case events.OutputsReceived:
		s.nodes[e.Node].Pod.upload = &e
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
	if n.Pod.upload != nil {
		n.Outputs = n.Pod.upload.Outputs
	}
	for _, artifact := range n.Outputs.Artifacts {
		if isCollectable(artifact) {
			s.collection.outputs = append(s.collection.outputs, &collectable{node: n, artifact: artifact})
		}
	}
	if !s.Live {
		s.scheduleDeletion(n.Pod, at, at)
	}
}

// scheduleDeletion keeps toDelete sorted cheaply: a workflow has one delay, so a deletion is either
// due now or later than all before it.
func (s *State) scheduleDeletion(p *Pod, dueAt, now time.Time) {
	if s.hurryLog(p, now); p.deleted || (s.toDelete.has(p) && !p.deleteAt.After(dueAt)) {
		return
	}
	if p.deleteAt = dueAt; dueAt.After(now) {
		s.toDelete.add(p)
	} else {
		s.toDelete.addFirst(p)
	}
}
