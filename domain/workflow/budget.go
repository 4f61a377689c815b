package workflow

import (
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
)

// budget is the workflow's PodDisruptionBudget.
type budget struct {
	run     *facts
	journal *journal
	control *control
	scopes  *scopes
	pods    *podTracker

	minAvailable int
	// From a translation until its deletion the object may exist, so that deletion is owed in the end.
	translated, created bool
	// stale is set by each translation, since an update whose outcome is unknown may have left any value.
	stale bool
}

func (b *budget) apply(event events.Event) {
	switch e := event.(type) {
	case events.PDBTranslated:
		b.translated, b.stale, b.minAvailable = true, true, e.MinAvailable
	case events.PDBCreated:
		b.created, b.stale = true, e.MinAvailable != b.minAvailable
	case events.PDBUpdated:
		b.stale = e.MinAvailable != b.minAvailable
	case events.WorkflowRetried:
		// A deletion may be under way, so whatever was there is made again.
		b.created, b.stale = false, b.translated
	case events.PDBDeleted:
		b.translated, b.created, b.stale = false, false, false
	}
}

func (b *budget) isWanted() bool {
	return b.run.Program.Spec.PodDisruptionBudget != nil && b.run.Phase == events.Running && b.run.Live
}

// isAwaited holds the first pods back, so that none runs unprotected.
func (b *budget) isAwaited() bool { return b.isWanted() && !b.created }

func (b *budget) declared() (*policyv1.PodDisruptionBudgetSpec, error) {
	path := field.NewPath("spec", "podDisruptionBudget")
	return renderStrictly(b.scopes.ofWorkflow(b.run.StartedAt), b.run.Program.Spec.PodDisruptionBudget, path)
}

func (b *budget) translate() {
	if !b.isWanted() || (b.control.windDown.final && !b.translated) {
		return
	}
	declared, err := b.declared()
	var minAvailable int
	if err == nil {
		minAvailable, err = pod.MinAvailable(declared, b.pods.guarded)
	}
	if err != nil {
		b.control.abort("podDisruptionBudget: %v", err)
	} else if !b.translated || minAvailable != b.minAvailable {
		b.journal.Emit(events.PDBTranslated{
			Declared: pod.DescribeBudget(declared), LivePods: b.pods.guarded, MinAvailable: minAvailable,
		})
	}
}

// BudgetApplied is the result of ApplyBudget.
type BudgetApplied struct {
	MinAvailable int `json:"minAvailable,omitzero"`
}

func (i BudgetApplied) decide(s *State) {
	switch {
	case !s.budget.translated:
	case !s.budget.created:
		s.journal.Emit(events.PDBCreated{MinAvailable: i.MinAvailable})
	case s.budget.stale || i.MinAvailable != s.budget.minAvailable:
		s.journal.Emit(events.PDBUpdated{MinAvailable: i.MinAvailable})
	}
}
