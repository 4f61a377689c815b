package workflow

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Retry runs again what went wrong in a finished workflow, and all that came after it.
type Retry struct {
	Actor string `json:"actor,omitzero"`
	// Selector picks nodes that run again although they succeeded, which RestartSuccessful must confirm.
	RestartSuccessful bool              `json:"restartSuccessful,omitzero"`
	Selector          Selector          `json:"selector,omitzero"`
	Parameters        map[string]string `json:"-"`
	// Restart has the IDs of more nodes that run again although they succeeded.
	Restart []string `json:"restart,omitzero"`
}

// restarted are the nodes that run again whatever their outcome.
func (i Retry) restarted(s *State) (nodes []*Node) {
	if i.RestartSuccessful {
		nodes = i.Selector.among(s.Nodes)
	}
	named := sets.New(i.Restart...)
	for _, n := range s.Nodes {
		if named.Has(n.ID) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func (i Retry) check(s *State) error {
	chosen := i.Selector.among(s.Nodes)
	restartsAny := (i.RestartSuccessful && !i.Selector.IsZero()) || len(i.restarted(s)) > 0
	switch {
	case !s.Finished() || (s.Phase == events.Succeeded && !restartsAny):
		return refuse("Cannot retry a workflow in phase %s; "+
			"one that succeeded needs restartSuccessful and a nodeFieldSelector", s.Phase)
	case !i.Selector.IsZero() && len(chosen) == 0:
		return refuse("nodeFieldSelector: no node matches %s", expression.Abbreviate(i.Selector.terms.String()))
	case s.problem != "":
		return refuse("%s", s.problem)
	case s.HasNamesakes():
		return refuse("two of the workflow's nodes have one name, so a retry would pass over one of them; resubmit it")
	case s.collection.isRunning():
		return refuse("the workflow's artifacts are being deleted; retry when that is done")
	}
	for _, name := range slices.Sorted(maps.Keys(i.Parameters)) {
		argument := s.Program.Spec.Arguments.Find(name)
		if argument == nil {
			return refuse("parameters: the workflow has no parameter %q", expression.Abbreviate(name))
		} else if err := argument.CheckEnum(i.Parameters[name]); err != nil {
			return refuse("parameters: %s: %v", name, err)
		}
	}
	return s.objects.checkKeptClaims(i.Parameters)
}

func (i Retry) decide(s *State) {
	plan := rerun{chosen: map[*Node]bool{}, aroundChosen: map[*Node]bool{}}
	plan.revises = len(i.Parameters) > 0 || s.revision.hasChangedParameters
	for _, n := range i.restarted(s) {
		plan.choose(n)
	}
	for _, output := range s.collection.outputs {
		if output.attempted && s.Node(output.node.Name) == output.node {
			plan.choose(output.node) // What follows it would not find its artifact.
		}
	}
	if len(s.Nodes) > 0 {
		plan.visitRoot(s.Nodes[0])
	}
	for _, name := range slices.Sorted(maps.Keys(i.Parameters)) {
		plan.Parameters = append(plan.Parameters, events.Parameter{Name: name, Value: i.Parameters[name]})
	}
	for _, name := range plan.Reopened {
		if plan.revises && s.reviser.mayChange(s.Node(name)) {
			plan.Outdated = append(plan.Outdated, name)
		}
	}
	plan.AskRepository = len(i.Parameters) > 0 && holdTags(s.Program.Spec.ArtifactRepositoryRef)
	plan.Due = dueOfRetry(s.facts, s.journal.now)
	s.journal.EmitAs(i.Actor, plan.WorkflowRetried)
	if s.IsTerminatedByDeadline() {
		s.journal.EmitAs(i.Actor, events.DeadlineChanged{})
	}
	s.pods.markChecked(s.journal.now)
}

// rerun works out which nodes a retry removes and which it reopens.
type rerun struct {
	events.WorkflowRetried
	chosen, aroundChosen map[*Node]bool
	// revises is set if nodes may have started with other parameters than the workflow will have.
	revises bool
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

func (r *rerun) remove(n *Node) { r.Removed = append(r.Removed, n.Name) }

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
	if n.Phase.Unsuccessful() || r.aroundChosen[n] {
		r.redo(n)
		return true
	}
	for _, hook := range n.Hooks {
		if hook.Type == events.NodeTypeSkipped || r.chosen[hook] {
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
