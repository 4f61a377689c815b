package workflow

import (
	"cmp"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/workflow/internal/ordered"
	"github.com/wakeline/wakeline/events"
)

const (
	// logDelay lets the steps that follow a success go first. Any other log is saved at once, as is that of a pod
	// which Wakeline is to delete.
	logDelay = 30 * time.Second
	// logPatience is how long a log that cannot be read holds up its pod's deletion.
	logPatience = time.Minute
)

// podLogs has the pods whose logs are yet to be saved, the soonest first.
type podLogs struct {
	run      *facts
	failures *effectFailures
	scopes   *scopes
	pods     *podTracker

	toSave ordered.Set[*Pod]
}

// SaveLog keeps the last Bytes of each container's log, and gives the fact LogSaved. With LastTry, so does a failure.
type SaveLog struct {
	Pod        pod.Ref
	Containers []string
	// Started are those that do the step's own work, if they are known to have run: theirs is a log that can be lost.
	Started []string
	Bytes   int
	LastTry bool
	// LacksImageIDs asks for those too.
	LacksImageIDs bool
}

// keep is for a pod that has just ended. One that never had a machine has no log, and a worker has sent it already.
func (pl *podLogs) keep(p *Pod, at time.Time) {
	if pl.run.logBytes == 0 || p.UID == "" || p.node.Host == "" || p.IsShared() {
		return
	}
	p.saveAt = at.Add(logDelay)
	pl.toSave.Add(p)
	if p.node.Phase != events.Succeeded || !p.LostAt.IsZero() {
		pl.hurry(p, at)
	}
}

func (pl *podLogs) hurry(p *Pod, now time.Time) {
	switch {
	case !pl.toSave.Has(p):
	case p.force:
		pl.toSave.Remove(p)
	default:
		p.saveAt = now
		pl.toSave.AddFirst(p)
	}
}

func (pl *podLogs) prepare(effect Effect, now time.Time) SaveLog {
	p := pl.pods.byName[effect.Target]
	names := pl.scopes.stepContainers(p.node)
	for _, extra := range slices.Concat(p.node.routine.InitContainers, p.node.routine.Sidecars) {
		name, _ := pl.scopes.ofNode(p.node, p.node.StartedAt, "pod").Render(extra.Name, expression.Lenient)
		names = append(names, name)
	}
	failingSince := cmp.Or(pl.failures.byEffect[effect].since, now)
	save := SaveLog{
		Pod: pl.run.refOf(p), Containers: names, Bytes: pl.run.logBytes, LastTry: now.Sub(failingSince) >= logPatience,
	}
	if p.ran || p.node.ExitCode != nil || p.node.Phase == events.Succeeded {
		save.Started = pl.scopes.stepContainers(p.node)
		save.LacksImageIDs = slices.ContainsFunc(save.Started, func(name string) bool { return p.Footprint.ImageIDs[name] == "" })
	}
	return save
}

func (pl *podLogs) apply(event events.Event) {
	switch e := event.(type) {
	case events.PodRunning:
		pl.run.Node(e.Node).Pod.ran = true
	case events.ProgressReported:
		// A step may report before its kubelet does. What the manifest declares is recorded before there is a pod.
		if p := pl.run.Node(e.Node).Pod; p != nil && p.UID != "" {
			p.ran = true
		}
	case events.LogSaved:
		pl.toSave.Remove(pl.pods.byName[e.Pod])
	}
}
