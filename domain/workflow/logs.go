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
	// logDelay lets the steps that follow a success go first. Any other log is saved at once, as is that of a pod
	// which Wakeline is to delete.
	logDelay = 30 * time.Second
	// logPatience is how long a log that cannot be read holds up its pod's deletion.
	logPatience = time.Minute
)

// SaveLog keeps the last Bytes of each container's log, and gives the fact LogSaved. With LastTry, so does a failure.
type SaveLog struct {
	Pod        pod.Ref
	Containers []string
	// Started are those that do the step's own work, if they are known to have run: theirs is a log that can be lost.
	Started []string
	Bytes   int
	LastTry bool
}

// keepLog is for a pod that has just ended. One that never had a machine has no log.
func (s *State) keepLog(p *Pod, at time.Time) {
	if s.logBytes == 0 || p.UID == "" || p.node.Host == "" {
		return
	}
	p.saveAt = at.Add(logDelay)
	s.toSave.add(p)
	if p.node.Phase != events.Succeeded || !p.LostAt.IsZero() {
		s.hurryLog(p, at)
	}
}

func (s *State) hurryLog(p *Pod, now time.Time) {
	switch {
	case !s.toSave.has(p):
	case p.force:
		s.toSave.remove(p)
	default:
		p.saveAt = now
		s.toSave.addFirst(p)
	}
}

func (s *State) prepareSaveLog(effect Effect, now time.Time) SaveLog {
	p := s.pods[effect.Target]
	names := s.stepContainers(p.node)
	for _, extra := range slices.Concat(p.node.routine.InitContainers, p.node.routine.Sidecars) {
		name, _ := s.nodeScope(p.node, p.node.StartedAt, "pod").Render(extra.Name, expression.Lenient)
		names = append(names, name)
	}
	failingSince := cmp.Or(s.failures[effect].since, now)
	save := SaveLog{Pod: s.refOf(p), Containers: names, Bytes: s.logBytes, LastTry: now.Sub(failingSince) >= logPatience}
	if p.ran || p.node.ExitCode != nil || p.node.Phase == events.Succeeded {
		save.Started = s.stepContainers(p.node)
	}
	return save
}

// stepContainers are those that do the step's own work.
func (s *State) stepContainers(n *Node) []string {
	if members := s.memberNames(n); members != nil {
		return members
	}
	return []string{spec.MainContainer}
}

func (s *State) applyLog(event events.Event) {
	switch e := event.(type) {
	case events.PodRunning:
		s.Node(e.Node).Pod.ran = true
	case events.LogSaved:
		s.toSave.remove(s.pods[e.Pod])
	}
}
