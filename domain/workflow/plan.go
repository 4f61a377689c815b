package workflow

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// planner fills in what is decided once, at a node's start.
type planner struct {
	run        *facts
	journal    *journal
	scopes     *scopes
	resolution *resolution
	artifacts  *artifacts
	builder    *podBuilder
}

// recordPlan puts a drafted node's plan in its event, or refers to an earlier one that is the same. declared is the
// node's routine before its names were substituted.
func (pn *planner) recordPlan(n *Node, declared *spec.Routine, started *events.NodeStarted) {
	var plan events.Plan
	switch n.Type {
	case events.NodeSteps, events.NodeDAG:
		plan = planOfCalls(n.routine)
	case events.NodePod:
		plan = pn.planOfPod(n)
	}
	switch earlier := pn.resolution.plans[declared]; {
	case plan.IsZero():
	case earlier != nil && reflect.DeepEqual(*earlier.Plan, plan):
		started.PlanAt = earlier.Version
	default:
		started.Plan = &plan
	}
}

func planOfCalls(routine *spec.Routine) events.Plan {
	plan := events.Plan{Steps: make([]events.PlannedStep, len(routine.Calls))}
	for i, c := range routine.Calls {
		plan.Steps[i] = events.PlannedStep{
			Name: c.Name, Group: c.Group, Needs: placesOf(c.Needs),
			Template: c.Template, TemplateRef: (*events.TemplateRef)(c.TemplateRef),
		}
		for _, phase := range []events.Phase{events.Failed, events.Error} {
			if c.Excuses(phase) {
				plan.Steps[i].Tolerates = append(plan.Steps[i].Tolerates, phase)
			}
		}
	}
	if routine.DAG != nil {
		plan.Targets = placesOf(routine.Leaves())
	}
	return plan
}

func placesOf(calls []*spec.Call) (places []int) {
	for _, c := range calls {
		places = append(places, c.Index)
	}
	return places
}

func (pn *planner) planOfPod(n *Node) events.Plan {
	plan := events.Plan{Images: map[string]string{}}
	if main := n.routine.Main(); main != nil {
		plan.Images[spec.MainContainer] = main.Image
	}
	for i, name := range pn.scopes.memberNames(n) {
		declared := n.routine.ContainerSet.Containers
		member := events.Member{Name: name}
		for place, other := range declared {
			if slices.Contains(declared[i].Dependencies, other.Name) {
				member.Needs = append(member.Needs, place)
			}
		}
		plan.Members, plan.Images[declared[i].Name] = append(plan.Members, member), declared[i].Image
	}
	for _, extra := range slices.Concat(n.routine.InitContainers, n.routine.Sidecars) {
		plan.Images[extra.Name] = extra.Image
	}
	for name, image := range plan.Images {
		if expression.HasTags(image) {
			rendered, _ := pn.scopes.ofNode(n, n.StartedAt, "pod").Render(image, expression.Lenient)
			plan.Images[name] = cmp.Or(rendered, image)
		}
	}
	return plan
}

// attemptDeadline makes maxDuration cut a later attempt short.
func (pn *planner) attemptDeadline(attempt *Node) events.Deadline {
	if limit := pn.builder.attemptRules(attempt).MaxDuration; limit > 0 {
		return events.Deadline{At: attempt.Parent.Children[0].StartedAt.Add(limit), Message: messageMaxDuration}
	}
	return events.Deadline{}
}

// describe fills in what is decided once, at the node's start.
func (pn *planner) describe(n *Node, given arguments, started *events.NodeStarted) (err error) {
	if name := n.routine.Annotations[spec.AnnotationDisplayName]; name != "" {
		started.DisplayName, err = pn.scopes.ofNode(n, pn.journal.now, "name").Render(name, expression.Lenient)
		if err != nil {
			return err
		}
	}
	if n.IsAttempt() {
		started.Deadline = pn.attemptDeadline(n)
	}
	switch n.Type {
	case events.NodeRetry:
		started.PerAttempt = perAttemptInputs(n.routine, given)
	case events.NodeDAG:
		started.Targets, err = pn.dagTargets(n)
	case events.NodePod, events.NodeHTTP, events.NodePlugin:
		err = pn.describePod(n, started)
	case events.NodeSuspend:
		if err := pn.describeSuspend(n, started); err != nil {
			return err
		}
		err = pn.describeLimits(n, started)
	}
	return err
}

func (pn *planner) dagTargets(n *Node) ([]string, error) {
	if n.routine.DAG.Target == "" {
		return nil, nil
	}
	text, err := pn.scopes.ofNode(n, pn.journal.now, "target").Render(n.routine.DAG.Target, expression.Strict)
	if err != nil {
		return nil, fmt.Errorf("dag.target: %w", err)
	}
	var targets []string
	for name := range strings.FieldsSeq(text) {
		if n.routine.Call(name) == nil {
			return nil, fmt.Errorf("dag.target: there is no task %q", expression.Abbreviate(name))
		}
		targets = append(targets, name)
	}
	return targets, nil
}

func (pn *planner) describePod(n *Node, started *events.NodeStarted) error {
	started.Pod = n.Pod.Name
	if budget := pn.run.Program.Spec.PodDisruptionBudget; budget != nil {
		started.Unguarded = !pn.scopes.selects(budget.Selector, n)
	}
	if _, err := pn.artifacts.savingsOf(n); err != nil {
		return err
	}
	return pn.describeLimits(n, started)
}

func (pn *planner) describeLimits(n *Node, started *events.NodeStarted) error {
	limits, err := pn.builder.timeLimits(n)
	if n.Pod == nil {
		limits.Timeout, limits.Pending = cmp.Or(limits.Timeout, time.Duration(limits.ActiveSeconds)*time.Second), 0
	}
	after := func(limit time.Duration) time.Time {
		if limit == 0 {
			return time.Time{}
		}
		return pn.journal.now.Add(limit)
	}
	started.StartBy = after(limits.Pending)
	if at := after(limits.Timeout); !at.IsZero() && moment.Earliest(at, started.Deadline.At).Equal(at) {
		started.Deadline = events.Deadline{
			At: at, Message: fmt.Sprintf("timeout: the step exceeded its deadline of %s", limits.Timeout),
		}
	}
	return err
}

func (pn *planner) describeSuspend(n *Node, started *events.NodeStarted) error {
	started.Approval = n.routine.ApprovalRules()
	if err := checkSubmitterIsKnown(pn.run, started.Approval); err != nil {
		return err
	}
	text, err := pn.scopes.ofNode(n, pn.journal.now, "suspend").Render(n.routine.Suspend.Duration, expression.Strict)
	if err != nil {
		return fmt.Errorf("suspend.duration: %w", err)
	} else if text == "" {
		return nil
	}
	length, err := spec.ParseDuration(text)
	if err != nil {
		return fmt.Errorf("suspend.duration: %q %w", expression.Abbreviate(text), err)
	}
	started.ResumeAfter = new(length.Seconds())
	return nil
}
