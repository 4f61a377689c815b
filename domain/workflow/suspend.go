package workflow

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// suspension is a Suspend node's wait. Without a length it lasts until a user ends it.
type suspension struct {
	length   *time.Duration
	resumeAt time.Time
}

// isPaused lets a stop or a deadline through, so that the exit handler runs and the workflow ends.
func (s *State) isPaused() bool { return s.Suspended && !s.windingDown() }

func (d *decision) describeSuspend(n *Node, started *events.NodeStarted) error {
	text, err := d.nodeScope(n, d.now, "suspend").Render(n.routine.Suspend.Duration, expression.Strict)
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

func (d *decision) advanceSuspend(n *Node) {
	switch {
	case d.cutOff(n).given():
		outputs, _ := d.suspendOutputs(n, nil) // A failure has those that there are.
		end := d.cutOff(n).endOf(n)
		end.Outputs = outputs
		d.end(events.Failed, end)
	case moment.Reached(n.suspension.resumeAt, d.now):
		if outputs, err := d.suspendOutputs(n, nil); err != nil {
			d.end(events.Error, events.NodeEnd{Node: n.Name, Message: err.Error(), Cause: events.CauseOutputs, Outputs: outputs})
		} else {
			d.end(events.Succeeded, events.NodeEnd{Node: n.Name, Outputs: outputs})
		}
	}
}

// suspendOutputs gives what a Suspend node would end with, given these values too, and names one that has none.
func (s *State) suspendOutputs(n *Node, supplied map[string]string) (outputs events.Outputs, missing error) {
	values, inputs := spec.Union(byName(n.Outputs.Parameters), supplied), byName(n.Inputs)
	for _, declared := range n.routine.Outputs.Parameters.Parameters {
		scope := s.nodeScope(n, n.StartedAt, "outputs."+declared.Name)
		value, has := values[declared.Name]
		if own := cmp.Or(declared.Value, cmp.Or(declared.ValueFrom, &spec.ValueFrom{}).Default); !has && own != nil {
			rendered, err := scope.Render(*own, expression.Lenient)
			value, has = rendered, err == nil
		} else if !has {
			value, has = inputs[declared.Name]
		}
		if has {
			outputs.Parameters = append(outputs.Parameters, output(declared, value, scope))
		} else if missing == nil {
			missing = refuse("output parameter %q of %s has not been supplied, and has no default", declared.Name, n.Name)
		}
	}
	return outputs, missing
}

func (s *State) waitingSuspends() []*Node {
	return slices.DeleteFunc(slices.Clone(s.Nodes), func(n *Node) bool { return n.suspension == nil || n.Phase != events.Running })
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

func (i Suspend) decide(d *decision) {
	if !d.Suspended {
		d.EmitAs(i.Actor, events.WorkflowSuspended{})
	}
}

// Unsuspend undoes Suspend. Unlike ResumeAll, it leaves Suspend nodes waiting.
type Unsuspend struct {
	Actor string `json:"actor,omitzero"`
}

func (Unsuspend) check(*State) error { return nil }

func (i Unsuspend) decide(d *decision) {
	if d.Suspended && !d.Finished() {
		d.EmitAs(i.Actor, events.WorkflowResumed{})
	}
}

// ResumeAll ends the workflow's suspension, and the wait of every Suspend node.
type ResumeAll struct {
	Actor string `json:"actor,omitzero"`
}

func (ResumeAll) check(s *State) error {
	for _, n := range s.waitingSuspends() {
		if _, err := s.suspendOutputs(n, nil); err != nil {
			return err
		}
	}
	return nil
}

func (i ResumeAll) decide(d *decision) {
	Unsuspend(i).decide(d)
	for _, n := range d.waitingSuspends() {
		outputs, _ := d.suspendOutputs(n, nil)
		d.endAs(i.Actor, events.Succeeded, events.NodeEnd{Node: n.Name, Outputs: outputs})
	}
}

// SetNodes gives waiting Suspend nodes values, each once, and with a Phase ends them.
type SetNodes struct {
	Actor    string            `json:"actor,omitzero"`
	Selector Selector          `json:"selector,omitzero"`
	Phase    events.Phase      `json:"phase,omitzero"`
	Message  string            `json:"message,omitzero"`
	Outputs  map[string]string `json:"-"`
}

func (i SetNodes) check(s *State) error {
	nodes := i.Selector.among(s.waitingSuspends())
	switch {
	case i.Selector.IsZero():
		return refuse("nodeFieldSelector: is required")
	case i.Phase != "" && i.Phase != events.Succeeded && !i.Phase.Unsuccessful():
		return refuse("phase: %q is not one of Succeeded, Failed, Error", expression.Abbreviate(string(i.Phase)))
	case len(nodes) == 0:
		return refuse("nodeFieldSelector: no Suspend node that is waiting matches %s", expression.Abbreviate(i.Selector.terms.String()))
	}
	for _, n := range nodes {
		if err := i.checkOutputs(n); err != nil {
			return err
		}
		if _, err := s.suspendOutputs(n, i.Outputs); err != nil && i.Phase == events.Succeeded {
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
			if err := choices.CheckEnum(i.Outputs[name]); err != nil && !slices.ContainsFunc(choices.Enum, expression.HasTags) {
				return refuse("outputParameters: %s: %v", name, err)
			}
		}
	}
	return nil
}

func (i SetNodes) decide(d *decision) {
	for _, n := range i.Selector.among(d.waitingSuspends()) {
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
			d.EmitAs(i.Actor, supplied)
		}
		if i.Phase != "" {
			outputs, _ := d.suspendOutputs(n, nil)
			d.endAs(i.Actor, i.Phase, events.NodeEnd{
				Node: n.Name, Message: i.Message, Cause: events.CauseSetByUser, Outputs: outputs,
			})
		}
	}
}
