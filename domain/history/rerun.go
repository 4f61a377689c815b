package history

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wakeline/wakeline/events"
)

// EarlierRun is how the workflow stood before one of its retries. It is unfinished if steps were retried while it ran.
type EarlierRun struct {
	Outcome
	RetriedAt time.Time
	// Nodes are those that the retry took out of the tree. Their pods stay as long as the workflow's others.
	Nodes []*Node
}

// EarlierNodes are those that retries have taken out of the tree.
func (w *Workflow) EarlierNodes() (nodes []*Node) {
	for _, run := range w.EarlierRuns {
		nodes = append(nodes, run.Nodes...)
	}
	return nodes
}

// Retries counts the times that the workflow has been retried after an end.
func (w *Workflow) Retries() (retries int) {
	for i := range w.EarlierRuns {
		if w.EarlierRuns[i].Finished() {
			retries++
		}
	}
	return retries
}

func (w *Workflow) runAgain(toRemove, toReopen []string, at time.Time) error {
	removed, err := w.find(toRemove)
	if err != nil {
		return err
	}
	reopened, err := w.find(toReopen)
	if err != nil {
		return err
	}
	removed = w.remove(removed)
	w.Ledger.redo(w.Version, removed...)
	w.EarlierRuns = append(w.EarlierRuns, EarlierRun{Outcome: w.Outcome, RetriedAt: at, Nodes: removed})
	w.reopened = map[*Node]Outcome{}
	for _, n := range reopened {
		w.reopened[n] = n.Outcome
		n.reopen()
	}
	return nil
}

func (w *Workflow) applyRetried(e events.WorkflowRetried, at time.Time) error {
	if err := w.runAgain(e.Removed, e.Reopened, at); err != nil {
		return err
	}
	w.Outcome, w.ExpiresAt = Outcome{Phase: events.Pending}, time.Time{}
	w.setShutdown("")
	w.setSuspended(false)
	w.Parameters = slices.Clone(w.Parameters)
	if today := e.Redefinition; today != nil {
		w.Definition.redefine(today)
		w.Parameters = slices.DeleteFunc(w.Parameters, func(p events.Parameter) bool { return slices.Contains(today.Redeclared, p.Name) })
	}
	for _, changed := range e.Parameters {
		w.Parameters = putParameter(w.Parameters, changed)
		w.Definition.setArgument(changed)
	}
	for i := range w.Volumes {
		w.Volumes[i].Deleted = false
	}
	return nil
}

func (n *Node) reopen() {
	n.Outcome = Outcome{Phase: events.Running, StartedAt: n.StartedAt}
	n.Outputs, n.ExitCode, n.Culprits, n.Final = events.Outputs{}, nil, nil, false
	if n.hasLocks {
		n.hasLocks, n.Held, n.Phase = false, true, events.Pending
	}
}

// withdraw hands nodes to the run that the last retry ended. One that it had reopened shows again how it had ended.
func (w *Workflow) withdraw(names []string) error {
	named, err := w.find(names)
	if err != nil {
		return err
	}
	if len(w.EarlierRuns) == 0 {
		return errors.New("the workflow has not been retried")
	}
	run := &w.EarlierRuns[len(w.EarlierRuns)-1]
	for _, n := range w.remove(named) {
		if outcome, wasReopened := w.reopened[n]; wasReopened {
			n.Outcome = outcome
		}
		n.Held = false
		w.Ledger.redo(w.Version, n)
		run.Nodes = append(run.Nodes, n)
	}
	return nil
}

func (w *Workflow) applyLoopRevised(e events.LoopRevised) error {
	owner := w.Node(e.Node)
	if owner == nil || owner.StepNamed(e.Step) == nil {
		return fmt.Errorf("there is no node %q with a step %q", e.Node, e.Step)
	}
	if err := w.withdraw(e.Removed); err != nil {
		return err
	}
	step := owner.StepNamed(e.Step)
	runs := step.Runs()
	step.expand(e.Items, e.Tags)
	for _, run := range runs {
		item, hasMoved := e.Moved[run.Name]
		if !hasMoved {
			item = run.Item
		}
		if item < 0 || item >= len(e.Items) {
			return fmt.Errorf("there is no item %d", item)
		}
		run.Item, step.runs[item] = item, run
		for _, child := range run.Children {
			if child.IsAttempt() {
				child.Item = item
			}
		}
	}
	return nil
}

// remove takes nodes out of the tree with all that they contain, and gives those in the order of their making.
func (t *Tree) remove(outermost []*Node) (removed []*Node) {
	gone := map[*Node]bool{}
	for unvisited := slices.Clone(outermost); len(unvisited) > 0; unvisited = unvisited[1:] {
		if n := unvisited[0]; !gone[n] {
			gone[n] = true
			unvisited = append(append(unvisited, n.Children...), n.Hooks...)
		}
	}
	around := map[*Node]bool{}
	for _, n := range outermost {
		around[n.Parent], around[n.Owner], around[n.Boundary] = true, true, true
	}
	for n := range around {
		if n != nil && !gone[n] {
			n.forget(gone)
		}
	}
	var kept []*Node
	for _, n := range t.Nodes {
		if !gone[n] {
			kept = append(kept, n)
			continue
		}
		removed = append(removed, n)
		delete(t.byName, n.Name)
		delete(t.ids, n.ID)
		t.Progress.Done -= n.Progress.Done
		t.Progress.Total -= n.Progress.Total
	}
	t.Nodes = kept
	return removed
}

// forget drops what a node knows of those that are gone. A loop whose group has gone is no longer expanded.
func (n *Node) forget(gone map[*Node]bool) {
	isGone := func(other *Node) bool { return gone[other] }
	n.Children, n.Hooks = slices.DeleteFunc(n.Children, isGone), slices.DeleteFunc(n.Hooks, isGone)
	for i := range n.Steps {
		step := &n.Steps[i]
		if gone[step.Node] || (n.Type == events.NodeSteps && step.Group >= len(n.Children)) {
			step.Node = nil
			step.expand(nil, nil)
		}
		for item, run := range step.runs {
			if gone[run] {
				step.runs[item] = nil
			}
		}
	}
}
