package workflow

import (
	"cmp"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

const (
	// logDelay lets the steps that follow go first. A pod that Wakeline is to delete has its log saved at once.
	logDelay = 30 * time.Second
	// logPatience is how long a log that cannot be read holds up its pod's deletion.
	logPatience = time.Minute
)

// SaveLog keeps the last Bytes of each container's log, and gives the fact LogSaved. With LastTry, so does a failure.
type SaveLog struct {
	Pod        pod.Ref
	Containers []string
	Bytes      int
	LastTry    bool
}

func (SaveLog) isEffect() {}

// keepLog is for a pod that has just ended. One that never had a machine has no log.
func (s *State) keepLog(p *Pod, at time.Time) {
	if s.logBytes > 0 && p.UID != "" && p.node.Host != "" {
		p.saveAt = at.Add(logDelay)
		s.toSave.add(p)
	}
}

func (s *State) hurryLog(p *Pod, now time.Time) {
	if p.force {
		s.toSave.remove(p) // Its machine is dead.
	} else if s.toSave.has(p) {
		p.saveAt = now
		s.toSave.addFirst(p)
	}
}

func (s *State) prepareSaveLog(task Task, now time.Time) SaveLog {
	p := s.pods[task.Target]
	names := s.stepContainers(p.node)
	for _, extra := range slices.Concat(p.node.routine.InitContainers, p.node.routine.Sidecars) {
		name, _ := s.nodeScope(p.node, p.node.StartedAt, "pod").Render(extra.Name, expression.Lenient)
		names = append(names, name)
	}
	failingSince := cmp.Or(s.failures[task].since, now)
	return SaveLog{Pod: s.refOf(p), Containers: names, Bytes: s.logBytes, LastTry: now.Sub(failingSince) >= logPatience}
}

// stepContainers are those that do the step's own work.
func (s *State) stepContainers(n *Node) []string {
	if members := s.memberNames(n); members != nil {
		return members
	}
	return []string{spec.MainContainer}
}

func (s *State) applyLog(event events.Event) {
	if saved, is := event.(events.LogSaved); is {
		s.toSave.remove(s.pods[saved.Pod])
	}
}
