package workflow

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

func holdTags(fields ...any) bool { return expression.HasTags(string(must(json.Marshal(fields)))) }

// choiceHasTags reports whether variables decide if, and how often, a call runs.
func choiceHasTags(c *spec.Call) bool {
	return holdTags(c.When, c.WithItems, c.WithParam, c.WithSequence)
}

// mayChange reports whether anything that was decided at the start of a reopened node can depend on parameters.
func (re *reviser) mayChange(n *Node) bool {
	r := n.routine
	if r == nil {
		return false
	}
	decided := []any{r.Annotations, r.Memoize}
	if r.DAG != nil {
		decided = append(decided, r.DAG.Target)
	}
	if n.call != nil {
		decided = append(decided, n.call.When, n.call.Target)
	} else {
		decided = append(decided, re.run.Program.Spec.Entrypoint)
	}
	hasInputs := len(r.Inputs.Parameters)+len(r.Inputs.Artifacts) > 0
	hasTaggedNames := !reflect.DeepEqual(r.Template, must(routineOf(re.run.Program, n)).Template)
	hasTaggedLoop := slices.ContainsFunc(r.Calls, func(c *spec.Call) bool { return c.Loops() && choiceHasTags(c) })
	return hasInputs || hasTaggedNames || hasTaggedLoop || holdTags(decided...)
}

// skipsToDecideAgain are the skipped steps of a reopened template that other parameters may let run, unless that
// would undo a success after them. Otherwise a retry that picks another branch would run neither.
func skipsToDecideAgain(n *Node, aroundChosen map[*Node]bool) []*Node {
	switch n.Type {
	case events.NodeSteps:
		return skippedSteps(n, aroundChosen)
	case events.NodeDAG:
		return skippedTasks(n)
	}
	return nil
}

func skippedSteps(steps *Node, aroundChosen map[*Node]bool) (skipped []*Node) {
	hasFailed := func(n *Node) bool { return n.Phase.Unsuccessful() }
	last := slices.IndexFunc(steps.Children, func(group *Node) bool { return hasFailed(group) || aroundChosen[group] })
	if last < 0 {
		last = len(steps.Children) - 1
	}
	for i, group := range slices.Backward(steps.Children[:last+1]) {
		if i < last && slices.ContainsFunc(group.Children, hasFailed) {
			break // Reopening it would run a failure again that continueOn has excused.
		}
		for _, step := range steps.routine.Groups[i] {
			skipped = append(skipped, steps.frame.calls[step.Index].nodesIfSkipped()...)
		}
		if holdsSuccess(group) {
			break
		}
	}
	return skipped
}

func skippedTasks(dag *Node) (skipped []*Node) {
	leadsToSuccess := map[*spec.Call]bool{}
	for _, task := range slices.Backward(dag.Children) {
		c := task.call
		if !leadsToSuccess[c.Call] {
			skipped = append(skipped, c.nodesIfSkipped()...)
		}
		if leadsToSuccess[c.Call] || holdsSuccess(task) {
			for _, need := range c.Needs {
				leadsToSuccess[need] = true
			}
		}
	}
	return skipped
}

// nodesIfSkipped gives the nodes of a call that ran nothing because of what variables were.
func (c *call) nodesIfSkipped() []*Node {
	ran := func(n *Node) bool { return n.Phase != events.Skipped }
	switch {
	case slices.ContainsFunc(c.runs, ran) || !choiceHasTags(c.Call):
		return nil
	case c.node == nil:
		return c.runs
	case c.step.Items != nil || !ran(c.node):
		return []*Node{c.node}
	}
	return nil
}

// holdsSuccess reports whether a step that did work of its own has succeeded, in the node or as it.
func holdsSuccess(n *Node) bool {
	if len(n.Children) == 0 || n.Pod != nil {
		return n.Phase == events.Succeeded
	}
	return slices.ContainsFunc(n.Children, holdsSuccess)
}
