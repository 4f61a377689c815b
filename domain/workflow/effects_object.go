package workflow

import (
	"time"

	"github.com/wakeline/wakeline/domain/pod"
)

// The effects on a workflow's other objects: its disruption budget, its volume claims and its anchor.
const (
	EffectApplyBudget   EffectKind = "ApplyPDB"
	EffectDeleteBudget  EffectKind = "DeletePDB"
	EffectCreateObject  EffectKind = "CreateObject"
	EffectDeleteObject  EffectKind = "DeleteObject"
	EffectRemoveObjects EffectKind = "RemoveObjects"
)

type applyBudget struct{}

func (applyBudget) traits() Traits {
	return Traits{Kind: EffectApplyBudget, Touches: "budget", Queue: QueuePods, MustBeTimely: true}
}

func (r applyBudget) due(s *State, now time.Time, _ int) []string { return once(r.owed(s, "", now)) }

func (applyBudget) owed(s *State, _ string, _ time.Time) bool {
	return s.budget.isWanted() && s.budget.stale
}

func (applyBudget) prepare(s *State, _ string, settings pod.Settings, _ time.Time) (Action, error) {
	declared, err := s.budget.declared()
	return ApplyBudget{pod.Budget(s.Owner(), settings.Installation, declared, s.budget.minAvailable)}, err
}

// refused ends only a workflow that has never had its budget.
func (applyBudget) refused(s *State, failure EffectFailed) {
	if s.budget.created || s.control.windDown.final {
		failure.note(s)
		return
	}
	s.control.abort("podDisruptionBudget: %s", failure.Error)
}

type deleteBudget struct{}

// traits has a deletion be timely, since a retry wants the same object again.
func (deleteBudget) traits() Traits {
	return Traits{Kind: EffectDeleteBudget, Touches: "budget", Queue: QueueCleanUp, MustBeTimely: true}
}

func (r deleteBudget) due(s *State, now time.Time, _ int) []string { return once(r.owed(s, "", now)) }

func (deleteBudget) owed(s *State, _ string, _ time.Time) bool {
	return s.budget.translated && !s.budget.isWanted()
}

func (deleteBudget) prepare(s *State, _ string, _ pod.Settings, _ time.Time) (Action, error) {
	return DeleteBudget{pod.Ref{Owner: s.Owner(), Name: s.Stream.Name}}, nil
}

func dueObjects(objects []*object, isDue func(*object) bool) []string {
	var targets []string
	for _, o := range objects {
		if isDue(o) {
			targets = append(targets, o.target())
		}
	}
	return targets
}

type createObject struct{}

func (createObject) traits() Traits {
	return Traits{Kind: EffectCreateObject, Touches: "object", Queue: QueuePods, MustBeTimely: true}
}

func (createObject) due(s *State, _ time.Time, _ int) []string {
	return dueObjects(s.objects.all, s.objects.owesCreation)
}

func (createObject) owed(s *State, target string, _ time.Time) bool {
	return s.objects.owesCreation(s.objects.find(target))
}

func (createObject) prepare(s *State, target string, settings pod.Settings, _ time.Time) (Action, error) {
	o := s.objects.find(target)
	wanted, err := s.objects.prepare(o, settings.Installation)
	return CreateObject{o.kind, wanted}, err
}

func (createObject) refused(s *State, failure EffectFailed) {
	s.control.abort("%s: %s", failure.Effect.Target, failure.Error)
}

type deleteObject struct{}

func (deleteObject) traits() Traits {
	return Traits{Kind: EffectDeleteObject, Touches: "object", Queue: QueueCleanUp, MustBeTimely: true}
}

func (deleteObject) due(s *State, _ time.Time, _ int) []string {
	return dueObjects(s.objects.all, s.objects.owesDeletion)
}

func (deleteObject) owed(s *State, target string, _ time.Time) bool {
	return s.objects.owesDeletion(s.objects.find(target))
}

func (deleteObject) prepare(s *State, target string, _ pod.Settings, _ time.Time) (Action, error) {
	o := s.objects.find(target)
	return DeleteObject{pod.ObjectRef{Kind: o.kind, Ref: pod.Ref{Owner: s.Owner(), Name: o.name}}}, nil
}

// removeObjects cleans up after an abandoned workflow, whose state may not know all that it has.
type removeObjects struct{}

func (removeObjects) traits() Traits {
	return Traits{Kind: EffectRemoveObjects, Queue: QueueCleanUp, whenHalted: true}
}

func (r removeObjects) due(s *State, now time.Time, _ int) []string { return once(r.owed(s, "", now)) }

func (removeObjects) owed(s *State, _ string, _ time.Time) bool {
	return s.halt.abandoned && !s.halt.cleanedUp
}

func (removeObjects) prepare(s *State, _ string, _ pod.Settings, _ time.Time) (Action, error) {
	return RemoveObjects{s.Owner()}, nil
}
