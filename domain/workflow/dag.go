package workflow

import (
	"slices"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

func (sq *sequencer) advanceDAG(n *Node) {
	sq.startReadyCalls(n)
	stopped := sq.stopsStarting(n)
	if stopped.given() && n.frame.active == 0 {
		// A loop whose other items will now never start has nothing left to wake it.
		for _, child := range n.Children {
			if child.Type == events.NodeTaskGroup {
				sq.runner.advance(child)
			}
		}
	}
	if n.unfinished > 0 || (!stopped.given() && n.frame.ready.Len() > 0) {
		return
	}
	sq.podRules.dismissDaemons(n)
	switch {
	case n.frame.hasDaemonLeft():
	case stopped.given():
		sq.finisher.endWithOutputs(n, events.Failed, stopped)
	default:
		if culprits := n.decidingFailures(); len(culprits) > 0 {
			sq.finisher.endWithOutputs(n, culprits[0].Phase, childFailed(culprits...))
		} else {
			sq.finisher.endWithOutputs(n, events.Succeeded, reason{})
		}
	}
}

// decidingFailures gives the first few tasks whose failure is a DAG's, and first the one that gives it its phase. It
// goes by the declared tasks and their results: a failure that a later task handled is not the DAG's.
func (n *Node) decidingFailures() (culprits []*Node) {
	targets := slices.Clone(n.TargetSteps())
	if failFast := n.routine.DAG.FailFast; failFast != nil && !*failFast {
		slices.Reverse(targets)
	}
	inherited := map[*spec.Call]*Node{}
	for _, place := range targets {
		target := n.frame.calls[place].Call
		failed := n.frame.failureBehind(target, inherited)
		isNew := failed != nil && len(culprits) < mostCulprits && !slices.Contains(culprits, failed)
		if isNew && !target.Excuses(failed.Phase) {
			culprits = append(culprits, failed)
		}
	}
	return culprits
}

// failureBehind gives the task's node if it failed or, if it did not run, the failure nearest before it.
func (f *frame) failureBehind(task *spec.Call, known map[*spec.Call]*Node) *Node {
	switch node := f.calls[task.Index].node; {
	case node.Phase.Unsuccessful():
		return node
	case node.Phase == events.Succeeded:
		return nil
	}
	failed, visited := known[task]
	for i := 0; !visited && failed == nil && i < len(task.Needs); i++ {
		failed = f.failureBehind(task.Needs[i], known)
	}
	known[task] = failed
	return failed
}

func (sq *sequencer) advanceTaskGroup(n *Node) {
	switch stopped := sq.stopsStarting(n.Boundary); {
	case n.unfinished > 0:
	case len(n.Children) == len(n.call.step.Items):
		failed := slices.DeleteFunc(slices.Clone(n.Children), func(item *Node) bool { return !item.Phase.Unsuccessful() })
		slices.Reverse(failed) // The last gives the loop its phase.
		sq.finisher.end(loopPhase(n.Children), reason{cause: events.CauseStepFailed, culprits: failed}.endOf(n))
	case stopped.given():
		sq.finisher.fail(n, stopped)
	}
}

// loopPhase is the phase of the last item that went wrong.
func loopPhase(items []*Node) events.Phase {
	for _, item := range slices.Backward(items) {
		if item.Phase.Unsuccessful() {
			return item.Phase
		}
	}
	return events.Succeeded
}

// dependsHolds evaluates a task's condition. Every task that it names has finished.
func (c *call) dependsHolds() bool {
	return c.Condition.Holds(func(operand expression.Operand) bool {
		need := &c.owner.frame.calls[c.owner.routine.Call(operand.Task).Index]
		phase := need.node.Phase
		switch operand.Result {
		case expression.Satisfied:
			return phase == events.Succeeded || phase == events.Skipped || need.isServing()
		case expression.Daemoned:
			return need.isServing()
		case expression.Errored:
			return phase == events.Error
		case expression.AnySucceeded:
			return slices.ContainsFunc(need.runs, func(n *Node) bool { return n.Phase == events.Succeeded })
		case expression.AllFailed:
			hasNotFailed := func(n *Node) bool { return n.Phase != events.Failed }
			return len(need.runs) > 0 && !slices.ContainsFunc(need.runs, hasNotFailed)
		}
		return string(phase) == string(operand.Result)
	})
}

// isServing reports whether the task is a daemon that runs, or a loop of them.
func (c *call) isServing() bool {
	serves := func(n *Node) bool { return n.Daemoned && !n.Finished() }
	return serves(c.node) || slices.ContainsFunc(c.runs, serves)
}
