package workflow

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// suspension is a Suspend node's wait. Without a length it lasts until a user ends it.
type suspension struct {
	length   *time.Duration
	resumeAt time.Time
}

// Suspend lets pods carry on, and starts nothing new.
type Suspend struct {
	Actor string `json:"actor,omitzero"`
}

func (Suspend) check(s *State) error {
	if s.Finished() {
		return refuse("cannot suspend a completed workflow: %q is %s", s.Stream.Name, s.Phase)
	}
	return nil
}

func (i Suspend) decide(s *State) {
	if !s.Suspended {
		s.journal.EmitAs(i.Actor, events.WorkflowSuspended{})
	}
}

// Unsuspend undoes Suspend. Unlike ResumeAll, it leaves Suspend nodes waiting.
type Unsuspend struct {
	Actor string `json:"actor,omitzero"`
}

func (Unsuspend) check(*State) error { return nil }

func (i Unsuspend) decide(s *State) {
	if s.Suspended && !s.Finished() {
		s.journal.EmitAs(i.Actor, events.WorkflowResumed{})
	}
}

// ResumeAll ends the workflow's suspension, and the wait of every Suspend node that has no approval rules. One that has
// them takes a SetNodes, so that nobody approves what they have not named.
type ResumeAll struct {
	Actor string `json:"actor,omitzero"`
}

func (ResumeAll) nodes(s *State) []*Node {
	return slices.DeleteFunc(s.outputs.waitingSuspends(), func(n *Node) bool { return n.Approval != nil })
}

func (i ResumeAll) check(s *State) error {
	nodes := i.nodes(s)
	if waiting := s.outputs.waitingSuspends(); len(nodes) == 0 && len(waiting) > 0 && !s.Suspended {
		return refuse("%s waits for the approval of %s, which must name the step; use `wakeline approve`",
			waiting[0].ShortName(), history.DescribeApprovers(waiting[0].Approval))
	}
	for _, n := range nodes {
		if _, err := s.outputs.ofSuspend(n, nil); err != nil {
			return err
		}
	}
	return nil
}

func (i ResumeAll) decide(s *State) {
	Unsuspend(i).decide(s)
	for _, n := range i.nodes(s) {
		outputs, _ := s.outputs.ofSuspend(n, nil)
		s.finisher.endAs(i.Actor, events.Succeeded, events.NodeEnd{Node: n.Name, Outputs: outputs})
	}
}

// SetNodes gives waiting Suspend nodes values, each once, and with a Phase ends them.
type SetNodes struct {
	Actor    string            `json:"actor,omitzero"`
	Groups   []string          `json:"-"`
	Selector Selector          `json:"selector,omitzero"`
	Phase    events.Phase      `json:"phase,omitzero"`
	Message  string            `json:"message,omitzero"`
	Outputs  map[string]string `json:"-"`
}

func (i SetNodes) check(s *State) error {
	nodes := i.Selector.among(s.outputs.waitingSuspends())
	switch {
	case i.Selector.IsZero():
		return refuse("nodeFieldSelector: is required")
	case i.Phase != "" && i.Phase != events.Succeeded && !i.Phase.Unsuccessful():
		return refuse("phase: %q is not one of Succeeded, Failed, Error", expression.Abbreviate(string(i.Phase)))
	case len(nodes) == 0:
		return refuse("nodeFieldSelector: no Suspend node that is waiting matches %s",
			expression.Abbreviate(i.Selector.terms.String()))
	}
	for _, n := range nodes {
		if err := checkApprover(s.facts, n, history.Approver{Name: i.Actor, Groups: i.Groups}); err != nil {
			return err
		}
		if err := checkReason(n, i.Message); err != nil && i.Phase != "" {
			return err
		}
		if err := i.checkOutputs(n); err != nil {
			return err
		}
		if _, err := s.outputs.ofSuspend(n, i.Outputs); err != nil && i.Phase == events.Succeeded {
			return err
		}
	}
	return nil
}

func (i SetNodes) checkOutputs(n *Node) error {
	for _, name := range slices.Sorted(maps.Keys(i.Outputs)) {
		declared := n.routine.Outputs.Find(name)
		if declared == nil || declared.ValueFrom == nil || declared.ValueFrom.Supplied == nil {
			return refuse("outputParameters: %s has no supplied output %q", n.Name, expression.Abbreviate(name))
		}
		if earlier, has := byName(n.Outputs.Parameters)[name]; has && earlier != i.Outputs[name] {
			return refuse("outputParameters: %q of %s has been set already", name, n.Name)
		}
		// A form's choices are the enum of the input of the same name.
		for _, choices := range []*spec.Parameter{declared, cmp.Or(n.routine.Inputs.Find(name), declared)} {
			err := choices.CheckEnum(i.Outputs[name])
			if err != nil && !slices.ContainsFunc(choices.Enum, expression.HasTags) {
				return refuse("outputParameters: %s: %v", name, err)
			}
		}
	}
	return nil
}

func (i SetNodes) decide(s *State) {
	for _, n := range i.Selector.among(s.outputs.waitingSuspends()) {
		supplied, had := events.OutputsSupplied{Node: n.Name}, byName(n.Outputs.Parameters)
		for _, name := range slices.Sorted(maps.Keys(i.Outputs)) {
			if _, has := had[name]; !has {
				supplied.Parameters = append(supplied.Parameters, events.Parameter{Name: name, Value: i.Outputs[name]})
			}
		}
		if i.Phase == "" {
			supplied.Message = i.Message
		}
		if len(supplied.Parameters) > 0 || supplied.Message != "" {
			s.journal.EmitAs(i.Actor, supplied)
		}
		if i.Phase != "" {
			outputs, _ := s.outputs.ofSuspend(n, nil)
			s.finisher.endAs(i.Actor, i.Phase, events.NodeEnd{
				Node: n.Name, Message: i.Message, Cause: events.CauseSetByUser, Outputs: outputs,
			})
		}
	}
}
