package workflow

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// A retry makes pods anew, and reopens the templates around them. Those keep what was decided at their start, so
// after a change of parameters that is decided again, from the root down, before anything moves.

// otherWorkError says that a reopened node cannot go on with what it contains, and must start over.
type otherWorkError string

func (e otherWorkError) Error() string { return string(e) }

func (d *decision) reviseOutdated() error {
	for d.revision.outdated.len() > 0 {
		n := d.revision.outdated.first()
		err := d.revise(n)
		if reason, isOtherWork := errors.AsType[otherWorkError](err); isOtherWork {
			if n.IsAttempt() {
				n = n.Parent
			}
			d.Emit(events.NodesWithdrawn{Removed: []string{n.Name}, Reason: string(reason)})
		} else if err != nil {
			return fmt.Errorf("%s: %w", n.Name, err)
		}
	}
	return nil
}

func (d *decision) revise(n *Node) error {
	revised, err := d.asOf(n.StartedAt).revisionOf(n)
	if err != nil {
		return err
	}
	d.Emit(revised)
	if n.frame == nil {
		return nil
	}
	d.withdrawUnwanted(n)
	for i := range n.frame.calls {
		c := &n.frame.calls[i]
		if !c.loopsAgain() {
			continue
		}
		if err := d.reviseLoop(c); err != nil {
			return fmt.Errorf("%s: %w", c.Name, err)
		}
	}
	return nil
}

// asOf has expressions read another time, so that a value made from the clock does not change with the parameters.
func (d *decision) asOf(then time.Time) *decision {
	earlier := *d
	earlier.now = then
	return &earlier
}

// revisionOf goes through a node's start again, on a copy.
func (d *decision) revisionOf(n *Node) (events.NodeRevised, error) {
	routine, given, err := d.resolveAgain(n)
	if err != nil {
		return events.NodeRevised{}, err
	}
	if routine.Name != n.routine.Name || routine.Origin != n.routine.Origin {
		return events.NodeRevised{}, otherWorkError("it calls another template")
	}
	draft := *n
	draft.Node = new(*n.Node)
	draft.routine, draft.Inputs, draft.InputArtifacts = routine, nil, nil
	if err := d.bind(&draft, given); err != nil {
		return events.NodeRevised{}, err
	}
	if !reflect.DeepEqual(draft.routine.Template, n.routine.Template) {
		return events.NodeRevised{}, otherWorkError("its steps or its artifacts have other names")
	}
	if n.Memo != nil {
		requested, err := d.cacheRequest(&draft)
		if err != nil || requested.CacheKey != n.Memo.CacheKey {
			// Results of the old values must not be saved under the new key.
			return events.NodeRevised{}, otherWorkError("it has another memoize key")
		}
	}
	var started events.NodeStarted
	err = d.describe(&draft, given, &started)
	return events.NodeRevised{
		Node: n.Name, DisplayName: started.DisplayName, Inputs: draft.Inputs, Artifacts: draft.InputArtifacts,
		PerAttempt: started.PerAttempt, Targets: started.Targets,
	}, err
}

// resolveAgain gives the template and the arguments that the node would start with now.
func (d *decision) resolveAgain(n *Node) (*spec.Routine, arguments, error) {
	switch {
	case n.IsAttempt():
		return n.Parent.routine, attemptArguments(n.Parent), nil
	case n.call == nil:
		return d.resolveEntrypoint()
	}
	scope := d.callScope(n.call, n.Item, d.now, n.Name)
	holds, _, err := n.call.evaluateWhen(scope)
	if err != nil {
		return nil, arguments{}, err
	}
	if !holds {
		return nil, arguments{}, otherWorkError("its `when` is false")
	}
	return d.resolveCall(n.call, scope)
}

// withdrawUnwanted keeps a DAG from going on with reopened tasks that its targets no longer need.
func (d *decision) withdrawUnwanted(n *Node) {
	var unwanted []string
	for _, task := range n.Children {
		if n.Type == events.NodeDAG && !task.Finished() && !task.call.step.Wanted {
			unwanted = append(unwanted, task.Name)
		}
	}
	if len(unwanted) > 0 {
		d.Emit(events.NodesWithdrawn{Removed: unwanted, Reason: "no target needs it"})
	}
}
