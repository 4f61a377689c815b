package workflow

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/events"
)

// Mend has some failed steps start anew, with all that came after them, and leaves every other step as it is. The
// workflow may be running.
type Mend struct {
	Actor    string   `json:"actor,omitzero"`
	Groups   []string `json:"-"`
	Selector Selector `json:"selector,omitzero"`
	// Done, if set, has the steps succeed without running.
	Done *Done `json:"-"`

	// marks stand for Done in a move that has been read back.
	marks []events.NodeMarkedDone
}

// steps are the failed ones that the selector matches. An attempt stands for its step, and a container for its pod.
func (i Mend) steps(s *State) (steps []*Node) {
	seen := map[*Node]bool{}
	for _, n := range i.Selector.among(s.Nodes) {
		if n.Type == events.NodeContainer {
			n = n.Parent
		}
		if n.IsAttempt() {
			n = n.Parent
		}
		if n.Phase.Unsuccessful() && n.isLeaf() && !seen[n] {
			seen[n], steps = true, append(steps, n)
		}
	}
	return steps
}

// isLeaf reports whether the node has no steps inside it.
func (n *Node) isLeaf() bool {
	return n.Type == events.NodeTypeSkipped || (n.routine != nil && (n.routine.RunsPod() || n.routine.Suspend != nil))
}

func (i Mend) plan(s *State) *rerun {
	plan := newRerun(s)
	plan.onlyChosen = true
	for _, n := range i.steps(s) {
		plan.choose(n)
	}
	plan.visitAll(s)
	return plan
}

func (i Mend) check(s *State) error {
	steps := i.steps(s)
	switch {
	case i.Selector.IsZero():
		return refuse("nodeFieldSelector: is required")
	case len(steps) == 0:
		return refuse("nodeFieldSelector: no step that has failed, and has no attempt left, matches %s",
			expression.Abbreviate(i.Selector.terms.String()))
	case !s.Finished() && (s.control.windingDown() || !s.throttle.mayMove()):
		return refuse("the workflow is stopping, or has not started again yet")
	}
	if err := checkRetriable(s); err != nil {
		return err
	}
	plan := i.plan(s)
	for _, n := range steps {
		if n.path() == "" {
			return refuse("%s is part of a hook, which `retry` runs again as a whole", n.ShortName())
		}
		if plan.isInsideEarlierAttempt(n) {
			return refuse("%s is part of an attempt that has been given up for another", n.ShortName())
		}
	}
	if err := plan.checkBeside(s); err != nil {
		return err
	}
	if err := s.resolution.checkReopened(s.Program, plan); err != nil || i.Done == nil {
		return err
	}
	return i.Done.check(s, steps, history.Approver{Name: i.Actor, Groups: i.Groups})
}

func (i Mend) decide(s *State) {
	marks := i.marks
	if i.Done != nil {
		for _, n := range i.steps(s) {
			outputs, _ := i.Done.outputsOf(s, n) // check has passed.
			marks = append(marks, events.NodeMarkedDone{Node: n.Name, Reason: i.Done.Reason, Outputs: outputs})
		}
	}
	if plan := i.plan(s); s.Finished() {
		plan.emit(s, i.Actor)
	} else {
		s.journal.EmitAs(i.Actor, events.NodesRetried{
			Removed: plan.Removed, Reopened: plan.Reopened, Outdated: plan.Outdated, Around: plan.around,
		})
	}
	for _, mark := range marks {
		s.journal.EmitAs(i.Actor, mark)
	}
}

func (r *rerun) isInsideEarlierAttempt(n *Node) bool {
	for ; n.Parent != nil; n = n.Parent {
		if n.IsAttempt() && (n != n.Parent.lastChild() || n.Finished() != n.Parent.Finished()) {
			return true
		}
	}
	return false
}

// checkBeside refuses to disturb what is running, and to remove a step that could not start again.
func (r *rerun) checkBeside(s *State) error {
	for _, n := range s.Nodes {
		if !n.isOver() && r.removes(n) {
			return refuse("%s, which came after it, has not finished; wait for that, or stop the workflow and retry", n.ShortName())
		}
	}
	for _, name := range slices.Concat(r.around, r.Reopened) {
		n := s.Node(name)
		if n.frame == nil {
			continue
		}
		if !n.Finished() && slices.ContainsFunc(n.frame.daemons, (*Node).hasStoppedServing) {
			return refuse("the daemons of %s are stopping; try again when they have", n.ShortName())
		}
		if other := r.keptFailure(n); other != nil && *cmp.Or(n.routine.FailFast, new(false)) {
			return refuse("%s has failFast, and %s has failed too; select both", n.ShortName(), other.ShortName())
		}
	}
	return nil
}

func (n *Node) hasStoppedServing() bool {
	last := cmp.Or(n.lastChild(), n)
	return n.Finished() || (last.Pod != nil && last.Pod.stop != nil)
}

// keptFailure is a step of a Steps or DAG node that stays failed, or nil.
func (r *rerun) keptFailure(owner *Node) *Node {
	for i := range owner.frame.calls {
		c := &owner.frame.calls[i]
		for _, run := range append([]*Node{c.node}, c.runs...) {
			if run != nil && run.IsRun() && run.Phase.Unsuccessful() && !r.aroundChosen[run] && !r.removes(run) {
				return run
			}
		}
	}
	return nil
}

// Done is a person's word that a step's work has been done in another way.
type Done struct {
	Reason string `json:"-"`
	// Outputs are by name. That of the standard output is "result".
	Outputs map[string]string `json:"-"`
}

const resultName = "result"

func (d *Done) check(s *State, steps []*Node, by history.Approver) error {
	if strings.TrimSpace(d.Reason) == "" {
		return refuse("message: is required, to say why the step counts as done")
	}
	for _, n := range steps {
		switch {
		case n.routine == nil:
			return refuse("%s could not start, and would fail in the same way: %s", n.ShortName(), n.Message)
		case n.routine.ApprovalRules() != nil:
			return refuse("%s is an approval; retry the step to ask for it again", n.ShortName())
		case n.routine.IsDaemon():
			return refuse("%s is a daemon, which later steps need to be running", n.ShortName())
		}
		if _, err := d.outputsOf(s, n); err != nil {
			return err
		}
	}
	return checkEveryApproval(s.facts, by)
}

// outputsOf takes no value from the failed step, which may have written half of one. Artifacts can come from nowhere else.
func (d *Done) outputsOf(s *State, n *Node) (outputs events.Outputs, _ error) {
	asked := s.outputs.askedOfDone(n)
	for _, name := range slices.Sorted(maps.Keys(d.Outputs)) {
		if asked.Find(name) == nil {
			return outputs, refuse("outputParameters: %s has no output %q to be given", n.ShortName(), expression.Abbreviate(name))
		}
	}
	values := map[string]string{}
	for _, question := range asked.Parameters {
		value, isGiven := d.Outputs[question.Name]
		if !isGiven && question.Value == nil {
			return outputs, refuse("outputParameters: the output %q of %s needs a value", question.Name, n.ShortName())
		} else if !isGiven {
			value = *question.Value
		}
		values[question.Name] = value
	}
	outputs, problem := s.outputs.ofDone(n, values)
	if problem != "" {
		return outputs, refuse("%s: %s", n.ShortName(), problem)
	}
	return outputs, nil
}
