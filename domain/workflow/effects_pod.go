package workflow

import (
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/workflow/internal/ordered"
	"github.com/wakeline/wakeline/events"
)

// The effects on a workflow's pods. Their target is a pod's name.
const (
	EffectCreatePod        EffectKind = events.EffectCreatePod
	EffectStopPod          EffectKind = "StopPod"
	EffectSaveLog          EffectKind = "SaveLog"
	EffectLabelPod         EffectKind = "LabelPod"
	EffectDeletePod        EffectKind = "DeletePod"
	EffectCheckPods        EffectKind = "CheckPods"
	EffectCollectArtifacts EffectKind = events.EffectCollectArtifacts
)

// duePods names the pods at the front of a queue, up to the first that is not due.
func duePods(pods *ordered.Set[*Pod], limit int, isDue func(*Pod) bool) []string {
	var names []string
	for p := range pods.All() {
		if len(names) == limit || !isDue(p) {
			break
		}
		names = append(names, p.Name)
	}
	return names
}

type createPod struct{}

func (createPod) traits() Traits {
	return Traits{Kind: EffectCreatePod, Touches: "pod", Queue: QueuePods, MustBeTimely: true, routine: true}
}

// due has the pods that have not been tried first. It passes over one whose time is up, which keeps its place for
// as long as the cluster cannot be asked for it.
func (r createPod) due(s *State, now time.Time, limit int) (names []string) {
	for _, queue := range []*ordered.Set[*Pod]{&s.pods.toCreate, &s.pods.toCreateAgain} {
		for p := range queue.All() {
			if r.isTooLate(s, p, now) {
				continue
			}
			if len(names) == limit || !r.isWanted(s, p, now) {
				break
			}
			names = append(names, p.Name)
		}
	}
	return names
}

func (r createPod) owed(s *State, name string, now time.Time) bool {
	p := s.pods.byName[name]
	return (s.pods.toCreate.Has(p) || s.pods.toCreateAgain.Has(p)) && r.isWanted(s, p, now)
}

func (createPod) isTooLate(s *State, p *Pod, now time.Time) bool {
	return moment.Reached(moment.Earliest(p.node.timer(), s.control.deadlineOver(p.node)), now)
}

func (r createPod) isWanted(s *State, p *Pod, now time.Time) bool {
	return !r.isTooLate(s, p, now) && !s.budget.isAwaited() && s.objects.awaited() == nil && !s.control.windsDown(p.node)
}

func (createPod) prepare(s *State, name string, settings pod.Settings, now time.Time) (Action, error) {
	return s.builder.prepare(s.pods.byName[name].node, settings, now)
}

func (createPod) refused(s *State, failure EffectFailed) {
	s.podRules.refused(s.pods.byName[failure.Effect.Target].node, failure.Error, failure.Final)
}

type stopPod struct{}

func (stopPod) traits() Traits {
	return Traits{Kind: EffectStopPod, Touches: "pod", Queue: QueueChecks}
}

func (stopPod) due(s *State, _ time.Time, limit int) []string {
	return duePods(&s.pods.toStop, limit, func(*Pod) bool { return true })
}

func (stopPod) owed(s *State, name string, _ time.Time) bool {
	return s.pods.toStop.Has(s.pods.byName[name])
}

func (stopPod) prepare(s *State, name string, _ pod.Settings, _ time.Time) (Action, error) {
	p := s.pods.byName[name]
	hasNoExit := p.node.Phase.Unsuccessful() && p.node.ExitCode == nil
	return StopPod{
		Pod: s.refOf(p), Delete: hasNoExit || (!s.Live && s.logBytes == 0), DeleteUnstarted: p.node.Phase == events.Pending && !p.ran,
	}, nil
}

type saveLog struct{}

func (saveLog) traits() Traits { return Traits{Kind: EffectSaveLog, Queue: QueueCleanUp} }

func (saveLog) due(s *State, now time.Time, limit int) []string {
	return duePods(&s.logs.toSave, limit, func(p *Pod) bool { return !p.saveAt.After(now) })
}

func (saveLog) owed(s *State, name string, now time.Time) bool {
	p := s.pods.byName[name]
	return s.logs.toSave.Has(p) && !p.saveAt.After(now)
}

func (saveLog) prepare(s *State, name string, _ pod.Settings, now time.Time) (Action, error) {
	return s.logs.prepare(Effect{EffectSaveLog, name}, now), nil
}

// labelPod comes after a step's result is committed, since some delete the pods that have the label.
type labelPod struct{}

func (labelPod) traits() Traits {
	return Traits{Kind: EffectLabelPod, Touches: "pod", Queue: QueueCleanUp}
}

func (labelPod) due(s *State, _ time.Time, limit int) []string {
	return duePods(&s.pods.toLabel, limit, func(*Pod) bool { return true })
}

func (labelPod) owed(s *State, name string, _ time.Time) bool {
	return s.pods.toLabel.Has(s.pods.byName[name])
}

func (labelPod) prepare(s *State, name string, _ pod.Settings, _ time.Time) (Action, error) {
	return LabelPod{Pod: s.refOf(s.pods.byName[name])}, nil
}

type deletePod struct{}

func (deletePod) traits() Traits {
	return Traits{Kind: EffectDeletePod, Touches: "pod", Queue: QueueCleanUp}
}

// due passes over a pod whose log goes first, so that it holds up no other.
func (deletePod) due(s *State, now time.Time, limit int) []string {
	names := duePods(&s.cleanup.toDelete, limit, func(p *Pod) bool {
		return s.logs.toSave.Has(p) || !p.deleteAt.After(now)
	})
	return slices.DeleteFunc(names, func(name string) bool { return s.logs.toSave.Has(s.pods.byName[name]) })
}

func (deletePod) owed(s *State, name string, now time.Time) bool {
	p := s.pods.byName[name]
	return s.cleanup.toDelete.Has(p) && !p.deleteAt.After(now) && !s.logs.toSave.Has(p)
}

func (deletePod) prepare(s *State, name string, _ pod.Settings, _ time.Time) (Action, error) {
	p := s.pods.byName[name]
	return DeletePod{Pod: s.refOf(p), Force: p.force}, nil
}

// checkPods has no target: one action asks for all the pods that are in doubt.
type checkPods struct{}

func (checkPods) traits() Traits {
	return Traits{Kind: EffectCheckPods, Queue: QueueChecks, routine: true}
}

func (r checkPods) due(s *State, now time.Time, _ int) []string { return once(r.owed(s, "", now)) }

func (checkPods) owed(s *State, _ string, now time.Time) bool {
	return s.pods.suspects.Len() > 0 || moment.Reached(s.pods.nextCheck(), now)
}

func (checkPods) needed(s *State) bool { return s.pods.live.Len() > 0 }

func (checkPods) prepare(s *State, _ string, _ pod.Settings, now time.Time) (Action, error) {
	return s.pods.prepareCheck(now), nil
}

// collectArtifacts creates artifactGC's pod, again and again until that is seen to have ended.
type collectArtifacts struct{}

func (collectArtifacts) traits() Traits {
	return Traits{Kind: EffectCollectArtifacts, Touches: "pod", Queue: QueueCleanUp, MustBeTimely: true}
}

func (r collectArtifacts) due(s *State, now time.Time, _ int) []string {
	if !s.collection.isRunning() || !r.owed(s, s.collection.running.Pod, now) {
		return nil
	}
	return []string{s.collection.running.Pod}
}

func (collectArtifacts) owed(s *State, name string, now time.Time) bool {
	return s.collection.isRunning() && s.collection.running.Pod == name && !s.collection.nextPoll().After(now)
}

func (collectArtifacts) needed(s *State) bool { return s.collection.isRunning() }

func (collectArtifacts) prepare(s *State, _ string, settings pod.Settings, _ time.Time) (Action, error) {
	return s.collection.prepare(settings)
}

func (collectArtifacts) refused(s *State, failure EffectFailed) {
	s.collection.collectorFailed(failure.Error)
}
