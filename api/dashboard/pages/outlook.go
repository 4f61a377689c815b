package pages

import (
	"time"

	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Run is all that a workflow's page is made from.
type Run struct {
	// State is all of History, folded.
	State   *workflow.State
	History []events.Record
	// Locks are those that it waits for, and WakeAt is its stored wake time.
	Locks  []*lock.State
	WakeAt time.Time
	// Diff is for the tab that compares, from the last good run to this one. It is nil if there was none.
	Diff *projections.Diff
	// Chain is nil if it stands alone.
	Chain *projections.Chain
}

// outlook is all that a page asks the rules: what a workflow waits for, and what a user can give it. What has
// happened comes from its History.
type outlook struct{ state *workflow.State }

func outlookAfter(stream events.Stream, records []events.Record) outlook {
	return outlook{projections.Fold(workflow.New(stream), records)}
}

func (o outlook) History() *history.Workflow { return o.state.History() }

func (o outlook) Trouble() *explain.Trouble { return o.state.Trouble() }

func (o outlook) Explain(now, wakeAt time.Time, locks ...*lock.State) []explain.Wait {
	return o.state.Explain(now, wakeAt, locks...)
}

func (o outlook) awaitedLocks() []string { return o.state.AwaitedLocks() }

func (o outlook) questions(n *history.Node) []spec.Parameter { return o.state.Questions(n.Name) }

func (o outlook) mendingOf(n *history.Node, by history.Approver) workflow.Mending {
	return o.state.MendingOf(n, by)
}

func (o outlook) canBeResubmitted() bool { return o.state.Manifest != nil }

// arguments are those that a retry or a resubmission can change.
func (o outlook) arguments() []spec.Parameter {
	if o.state.Program == nil {
		return nil
	}
	return o.state.Program.Spec.Arguments.Parameters
}
