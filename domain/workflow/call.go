package workflow

import (
	"fmt"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// sequencer runs the steps or the tasks of a template, and their loops.
type sequencer struct {
	journal  *journal
	schedule *schedule
	control  *control
	scopes   *scopes
	tree     *tree
	throttle *throttle
	binder   *binder
	finisher *finisher
	podRules *podRules
	runner   *runner
	hooks    *hooks
}

// stopsStarting says why a Steps or DAG node starts no more calls, if that is so.
func (sq *sequencer) stopsStarting(n *Node) reason {
	if cut := sq.control.cutOff(n); cut.given() {
		return cut
	}
	if broken := n.frame.broken; broken != nil {
		return childFailed(broken)
	}
	if failFast := n.routine.FailFast; failFast != nil && *failFast && n.frame.failed != nil {
		const message = "template has failed or errored children and failFast enabled"
		return reason{events.CauseFailFast, message, []*Node{n.frame.failed}}
	}
	return reason{}
}

func (n *Node) atParallelism() bool {
	limit := n.routine.Parallelism
	return limit != nil && int64(n.frame.active) >= *limit
}

func (sq *sequencer) startReadyCalls(n *Node) {
	for n.frame.ready.Len() > 0 && !sq.stopsStarting(n).given() && !n.atParallelism() {
		if err := sq.throttle.awaitRoom(n); err != nil {
			return
		}
		c := n.frame.ready.First()
		place := sq.placeNext(c)
		err := sq.startCall(c, place)
		switch {
		case isWaiting(err):
			return
		case err != nil:
			sq.runner.reject(place, err)
		}
	}
}

// parent is the node that the call's own is, or would be, in.
func (c *call) parent() *Node {
	if c.owner.Type == events.NodeSteps {
		return c.owner.Children[c.Group]
	}
	return c.owner
}

func (c *call) nodeName() string { return c.parent().Name + "." + c.Name }

// placeNext places the call's own node or, once its loop is expanded, its next item's.
func (sq *sequencer) placeNext(c *call) events.Placement {
	parent, name := c.parent(), c.nodeName()
	if c.step.Items != nil {
		name = fmt.Sprintf("%s(%d:%s)", name, c.nextItem(), spec.ItemLabel(c.step.Items[c.nextItem()]))
	}
	if c.node != nil {
		parent = c.node
	}
	place := sq.tree.place(name, parent, c.Name)
	place.Template = c.Template
	if c.step.Items != nil {
		place.Item = new(c.nextItem())
	}
	return place
}

// startCall gives the call, or its next item, a node; or else it expands the call's loop.
func (sq *sequencer) startCall(c *call, place events.Placement) error {
	if c.step.Items == nil && !c.dependsHolds() {
		sq.journal.Emit(events.NodeOmitted{Placement: place, Message: "omitted: depends condition not met"})
		return nil
	}
	scope := sq.scopes.ofCall(c, c.nextItem(), sq.journal.now, place.Node)
	if c.step.Items == nil && c.Loops() {
		return sq.expandLoop(c, place, scope)
	}
	skipped, err := sq.skipUnlessWhen(c, place, scope)
	if skipped || err != nil {
		return err
	}
	routine, given, err := sq.binder.resolveCall(c, scope)
	if err != nil {
		return err
	}
	return sq.runner.start(place, routine, given)
}

// evaluateWhen also gives the condition as it was substituted.
func (c *call) evaluateWhen(scope *expression.Scope) (holds bool, when string, err error) {
	when, err = scope.Render(c.When, expression.Arguments)
	if err != nil {
		return false, "", fmt.Errorf("when: %w", err)
	}
	holds, err = scope.When(when)
	return holds, when, err
}

func (sq *sequencer) skipUnlessWhen(c *call, place events.Placement, scope *expression.Scope) (skipped bool, err error) {
	holds, when, err := c.evaluateWhen(scope)
	if err != nil || holds {
		return false, err
	}
	message := fmt.Sprintf("when '%s' evaluated false", expression.Abbreviate(when))
	sq.journal.Emit(events.NodeSkipped{Placement: place, Message: message})
	return true, nil
}
