package workflow

import (
	"cmp"
	"slices"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// rerun works out which nodes a retry removes and which it reopens.
type rerun struct {
	events.WorkflowRetried
	chosen, aroundChosen, removed map[*Node]bool
	// onlyChosen leaves other failures as they are. around then has the unfinished nodes that lead to the chosen.
	onlyChosen bool
	around     []string
	// revises is set if nodes may have started with other parameters than the workflow will have, and revisesAll if with
	// other templates.
	revises, revisesAll bool
}

func newRerun(s *State) *rerun {
	return &rerun{
		chosen: map[*Node]bool{}, aroundChosen: map[*Node]bool{}, removed: map[*Node]bool{},
		revises: s.revision.hasChangedParameters || s.resolution.wasRedefined, revisesAll: s.resolution.wasRedefined,
	}
}

func (r *rerun) visitAll(s *State) {
	for _, output := range s.collection.outputs {
		if s.Finished() && output.attempted && s.Node(output.node.Name) == output.node {
			r.choose(output.node) // What follows it would not find its artifact.
		}
	}
	if len(s.Nodes) > 0 {
		r.visitRoot(s.Nodes[0])
	}
	for _, name := range r.Reopened {
		n := s.Node(name)
		if (r.revisesAll && n.routine != nil) || (r.revises && s.reviser.mayChange(n)) {
			r.Outdated = append(r.Outdated, name)
		}
	}
}

// emit retries a finished workflow.
func (r *rerun) emit(s *State, actor string) {
	r.Due = dueOfRetry(s.facts, s.journal.now)
	s.journal.EmitAs(actor, r.WorkflowRetried)
	if s.IsTerminatedByDeadline() {
		s.journal.EmitAs(actor, events.DeadlineChanged{})
	}
	s.pods.markChecked(s.journal.now)
}

// removes reports whether the node leaves the tree, by itself or inside another.
func (r *rerun) removes(n *Node) bool {
	for ; n != nil; n = cmp.Or(n.Parent, n.Owner) {
		if r.removed[n] {
			return true
		}
	}
	return false
}

// choose takes a container for its pod, and a node inside a hook for the outermost such hook.
func (r *rerun) choose(n *Node) {
	if n.Type == events.NodeContainer {
		n = n.Parent
	}
	for outer := n; outer != nil; outer = cmp.Or(outer.Parent, outer.Owner) {
		if outer.Owner != nil {
			n = outer
		}
	}
	r.chosen[n] = true
	for ; n != nil; n = n.Parent {
		if n.Owner != nil {
			r.chosen[n], n = true, n.Owner
			for outer := n.Parent; outer != nil; outer = outer.Parent {
				r.aroundChosen[outer] = true
			}
			return
		}
		r.aroundChosen[n] = true
	}
}

func (r *rerun) remove(n *Node) { r.Removed, r.removed[n] = append(r.Removed, n.Name), true }

func (r *rerun) visitRoot(root *Node) {
	runsAgain := r.visit(root)
	if runsAgain {
		return
	}
	for _, hook := range root.Hooks {
		if hook.Phase.Unsuccessful() && hook.Type != events.NodeTypeSkipped && !r.chosen[hook] {
			r.remove(hook)
		}
	}
}

// visit reports whether the node runs again, in whole or in part. If not, only its broken or chosen hooks do.
func (r *rerun) visit(n *Node) bool {
	if (n.Phase.Unsuccessful() && !r.onlyChosen) || r.aroundChosen[n] {
		r.redo(n)
		return true
	}
	for _, hook := range n.Hooks {
		if (hook.Type == events.NodeTypeSkipped && !r.onlyChosen) || r.chosen[hook] {
			r.remove(hook)
		}
	}
	return false
}

func (r *rerun) startsOver(n *Node) bool {
	return r.chosen[n] || len(n.Children) == 0 || n.Pod != nil || (n.retry != nil && r.startsOver(n.lastChild()))
}

func (r *rerun) redo(n *Node) {
	if r.startsOver(n) {
		r.remove(n)
		return
	}
	if n.Finished() {
		r.reopen(n)
	} else {
		r.around = append(r.around, n.Name)
	}
	switch n.Type {
	case events.NodeRetry:
		r.redo(n.lastChild())
	case events.NodeSteps:
		r.redoGroups(n)
	case events.NodeDAG:
		r.redoTasks(n)
	default:
		for _, child := range n.Children {
			r.visit(child)
		}
	}
}

func (r *rerun) reopen(n *Node) {
	r.Reopened = append(r.Reopened, n.Name)
	for _, hook := range n.Hooks {
		r.remove(hook)
	}
	if n.frame != nil {
		for _, daemon := range n.frame.daemons {
			r.choose(daemon) // What runs again may need it.
		}
	}
	if r.revises {
		for _, skipped := range skipsToDecideAgain(n, r.aroundChosen) {
			r.choose(skipped)
		}
	}
}

func (r *rerun) redoGroups(steps *Node) {
	for i, group := range steps.Children {
		runsAgain := r.visit(group)
		if runsAgain {
			for _, later := range steps.Children[i+1:] {
				r.remove(later)
			}
			return
		}
	}
}

// redoTasks goes through the tasks in the order of their start, which has each after all that it needs.
func (r *rerun) redoTasks(dag *Node) {
	again := map[*spec.Call]bool{}
	for _, task := range dag.Children {
		switch c := task.call.Call; {
		case slices.ContainsFunc(c.Needs, func(need *spec.Call) bool { return again[need] }):
			again[c] = true
			r.remove(task)
		case r.aroundChosen[task] || !task.Phase.Unsuccessful() || !dag.handled(c):
			again[c] = r.visit(task)
		}
	}
}

// handled reports whether the DAG went on past a failed task: something after it succeeded, and no target
// inherits its failure through tasks that did not run.
func (n *Node) handled(task *spec.Call) bool {
	f, targets := n.frame, n.TargetSteps()
	wentOn, visited := false, map[*spec.Call]bool{}
	for after := slices.Clone(task.Dependents); len(after) > 0; after = after[1:] {
		switch node := f.calls[after[0].Index].node; {
		case node == nil || visited[after[0]]:
		case node.Phase == events.Succeeded:
			wentOn = true
		case node.Phase.Unsuccessful():
		case slices.Contains(targets, after[0].Index):
			return false
		default:
			visited[after[0]], after = true, append(after, after[0].Dependents...)
		}
	}
	return wentOn && !slices.Contains(targets, task.Index)
}
