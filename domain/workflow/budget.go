package workflow

import (
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
)

// budget is the workflow's PodDisruptionBudget.
type budget struct {
	// livePods counts a pod from its node's start to its end. One that is being evicted still counts:
	// otherwise each eviction would lower the budget and allow the next.
	livePods     int
	minAvailable int
	// From a translation until its deletion the object may exist, so that deletion is owed in the end.
	translated, created bool
	// stale is set by each translation, since an update whose outcome is unknown may have left any value.
	stale bool
}

func (s *State) applyBudget(event events.Event) {
	b := &s.budget
	switch e := event.(type) {
	case events.PDBTranslated:
		b.translated, b.stale, b.minAvailable = true, true, e.MinAvailable
	case events.PDBCreated:
		b.created, b.stale = true, e.MinAvailable != b.minAvailable
	case events.PDBUpdated:
		b.stale = e.MinAvailable != b.minAvailable
	case events.PDBDeleted:
		b.translated, b.created, b.stale = false, false, false
	}
}

func (s *State) wantsBudget() bool {
	return s.Program.Spec.PodDisruptionBudget != nil && s.Phase == events.Running && s.Live
}

// awaitsBudget holds the first pods back, so that none runs unprotected.
func (s *State) awaitsBudget() bool { return s.wantsBudget() && !s.budget.created }

func (s *State) declaredBudget() (*policyv1.PodDisruptionBudgetSpec, error) {
	path := field.NewPath("spec", "podDisruptionBudget")
	return expression.RenderFields(s.workflowScope(s.StartedAt), s.Program.Spec.PodDisruptionBudget, path, expression.Strict)
}

func (d *decision) translateBudget() {
	if !d.wantsBudget() || (d.windDown.final && !d.budget.translated) {
		return
	}
	declared, err := d.declaredBudget()
	var minAvailable int
	if err == nil {
		minAvailable, err = pod.MinAvailable(declared, d.budget.livePods)
	}
	if err != nil {
		d.abort("podDisruptionBudget: %v", err)
	} else if !d.budget.translated || minAvailable != d.budget.minAvailable {
		d.Emit(events.PDBTranslated{Declared: pod.DescribeBudget(declared), LivePods: d.budget.livePods, MinAvailable: minAvailable})
	}
}

// BudgetApplied is the result of ApplyBudget.
type BudgetApplied struct {
	MinAvailable int `json:"minAvailable,omitzero"`
}

func (i BudgetApplied) decide(d *decision) {
	switch {
	case !d.budget.translated:
	case !d.budget.created:
		d.Emit(events.PDBCreated{MinAvailable: i.MinAvailable})
	case d.budget.stale || i.MinAvailable != d.budget.minAvailable:
		d.Emit(events.PDBUpdated{MinAvailable: i.MinAvailable})
	}
}
