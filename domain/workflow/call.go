package workflow

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// stopsStarting says why a Steps or DAG node starts no more calls, if that is so.
func (d *decision) stopsStarting(n *Node) reason {
	if cut := d.cutOff(n); cut.given() {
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

func (d *decision) startReadyCalls(n *Node) {
	for n.frame.ready.len() > 0 && !d.stopsStarting(n).given() && !n.atParallelism() && d.mayStartIn(n) {
		c := n.frame.ready.first()
		place := d.placeNext(c)
		switch err := d.startCall(c, place); {
		case isWaiting(err):
			return
		case err != nil:
			d.reject(place, err)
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
func (d *decision) placeNext(c *call) events.Placement {
	parent, name := c.parent(), c.nodeName()
	if c.step.Items != nil {
		name = fmt.Sprintf("%s(%d:%s)", name, c.nextItem(), spec.ItemLabel(c.step.Items[c.nextItem()]))
	}
	if c.node != nil {
		parent = c.node
	}
	place := d.place(name, parent, c.Name)
	place.Template = c.Template
	if c.step.Items != nil {
		place.Item = new(c.nextItem())
	}
	return place
}

// startCall gives the call, or its next item, a node; or else it expands the call's loop.
func (d *decision) startCall(c *call, place events.Placement) error {
	if c.step.Items == nil && !c.dependsHolds() {
		d.Emit(events.NodeOmitted{Placement: place, Message: "omitted: depends condition not met"})
		return nil
	}
	scope := d.callScope(c, c.nextItem(), d.now, place.Node)
	if c.step.Items == nil && c.Loops() {
		return d.expandLoop(c, place, scope)
	}
	if skipped, err := d.skipUnlessWhen(c, place, scope); skipped || err != nil {
		return err
	}
	routine, given, err := d.resolveCall(c, scope)
	if err != nil {
		return err
	}
	return d.start(place, routine, given)
}

// resolveCall gives the template that a call names, and its arguments.
func (d *decision) resolveCall(c *call, scope *expression.Scope) (*spec.Routine, arguments, error) {
	target, err := expression.RenderFields(scope, c.Target, field.NewPath(c.Name), expression.Strict)
	if err != nil {
		return nil, arguments{}, err
	}
	routine, err := d.Program.Callee(c.owner.routine, c.Call, target)
	if err != nil {
		return nil, arguments{}, d.askIfNotLookedUp(err, c.owner)
	}
	given, err := d.resolveArguments(c.Arguments, routine, scope, asker{c.owner, c.Name})
	return routine, given, err
}

// evaluateWhen also gives the condition as it was substituted.
func (c *call) evaluateWhen(scope *expression.Scope) (holds bool, when string, err error) {
	when, err = scope.Render(c.When, expression.Arguments)
	if err != nil {
		return false, "", fmt.Errorf("when: %w", err)
	}
	holds, err = expression.When(when)
	return holds, when, err
}

func (d *decision) skipUnlessWhen(c *call, place events.Placement, scope *expression.Scope) (skipped bool, err error) {
	holds, when, err := c.evaluateWhen(scope)
	if err != nil || holds {
		return false, err
	}
	d.Emit(events.NodeSkipped{Placement: place, Message: fmt.Sprintf("when '%s' evaluated false", expression.Abbreviate(when))})
	return true, nil
}
