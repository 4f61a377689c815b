package workflow

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// A retry makes pods anew, and reopens the templates around them. Those keep what was decided at their start, so
// after a change of parameters that is decided again, from the root down, before anything moves.

// reviser carries a retry's parameters into the nodes that it has reopened.
type reviser struct {
	run      *facts
	journal  *journal
	revision *revision
	scopes   *scopes
	cache    *cache
	binder   *binder
	planner  *planner
}

// otherWorkError says that a reopened node cannot go on with what it contains, and must start over.
type otherWorkError string

func (e otherWorkError) Error() string { return string(e) }

func (re *reviser) reviseOutdated() error {
	for re.revision.outdated.Len() > 0 {
		n := re.revision.outdated.First()
		err := re.revise(n)
		if reason, isOtherWork := errors.AsType[otherWorkError](err); isOtherWork {
			if n.IsAttempt() {
				n = n.Parent
			}
			re.journal.Emit(events.NodesWithdrawn{Removed: []string{n.Name}, Reason: string(reason)})
		} else if err != nil {
			return fmt.Errorf("%s: %w", n.Name, err)
		}
	}
	return nil
}

func (re *reviser) revise(n *Node) error {
	var revised events.NodeRevised
	var err error
	re.journal.asOf(n.StartedAt, func() { revised, err = re.revisionOf(n) })
	if err != nil {
		return err
	}
	re.journal.Emit(revised)
	if n.frame == nil {
		return nil
	}
	re.withdrawUnwanted(n)
	for i := range n.frame.calls {
		c := &n.frame.calls[i]
		if !c.loopsAgain() {
			continue
		}
		if err := re.reviseLoop(c); err != nil {
			return fmt.Errorf("%s: %w", c.Name, err)
		}
	}
	return nil
}

// revisionOf goes through a node's start again, on a copy.
func (re *reviser) revisionOf(n *Node) (events.NodeRevised, error) {
	routine, given, err := re.resolveAgain(n)
	if err != nil {
		return events.NodeRevised{}, err
	}
	if routine.Name != n.routine.Name || routine.Origin != n.routine.Origin {
		return events.NodeRevised{}, otherWorkError("it calls another template")
	}
	draft := *n
	draft.Node = new(*n.Node)
	draft.routine, draft.Inputs, draft.InputArtifacts = routine, nil, nil
	if err := re.binder.bind(&draft, given); err != nil {
		return events.NodeRevised{}, err
	}
	if !reflect.DeepEqual(draft.routine.Template, n.routine.Template) {
		return events.NodeRevised{}, otherWorkError("its steps or its artifacts have other names")
	}
	if n.Memo != nil {
		requested, err := re.cache.request(&draft)
		if err != nil || requested.CacheKey != n.Memo.CacheKey {
			// Results of the old values must not be saved under the new key.
			return events.NodeRevised{}, otherWorkError("it has another memoize key")
		}
	}
	var started events.NodeStarted
	err = re.planner.describe(&draft, given, &started)
	return events.NodeRevised{
		Node: n.Name, DisplayName: started.DisplayName, Inputs: draft.Inputs, Artifacts: draft.InputArtifacts,
		PerAttempt: started.PerAttempt, Targets: started.Targets,
	}, err
}

// resolveAgain gives the template and the arguments that the node would start with now.
func (re *reviser) resolveAgain(n *Node) (*spec.Routine, arguments, error) {
	switch {
	case n.IsAttempt():
		return n.Parent.routine, attemptArguments(n.Parent), nil
	case n.call == nil:
		return re.binder.resolveEntrypoint()
	}
	scope := re.scopes.ofCall(n.call, n.Item, re.journal.now, n.Name)
	holds, _, err := n.call.evaluateWhen(scope)
	if err != nil {
		return nil, arguments{}, err
	}
	if !holds {
		return nil, arguments{}, otherWorkError("its `when` is false")
	}
	return re.binder.resolveCall(n.call, scope)
}

// withdrawUnwanted keeps a DAG from going on with reopened tasks that its targets no longer need.
func (re *reviser) withdrawUnwanted(n *Node) {
	var unwanted []string
	for _, task := range n.Children {
		if n.Type == events.NodeDAG && !task.Finished() && !task.call.step.Wanted {
			unwanted = append(unwanted, task.Name)
		}
	}
	if len(unwanted) > 0 {
		re.journal.Emit(events.NodesWithdrawn{Removed: unwanted, Reason: "no target needs it"})
	}
}
