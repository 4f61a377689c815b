package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/projections"
)

// absorbCommands does what Argo's clients ask for by writing to a workflow: to spec.shutdown, to spec.suspend, and to
// the phase of a Suspend node.
func (p *pass) absorbCommands(ctx context.Context) error {
	agreed, says := p.mirror.Agreed, p.given.says
	var inputs []workflow.Input
	switch strategy := says.Shutdown; strategy {
	case agreed.Shutdown, "":
	case spec.ShutdownStop, spec.ShutdownTerminate:
		inputs = append(inputs, workflow.Shutdown{Actor: Actor, Strategy: strategy})
	default:
		p.refusal = new(fmt.Sprintf("spec.shutdown: %q is not one of Stop, Terminate", expression.Abbreviate(strategy)))
	}
	if says.Suspend && !agreed.Suspend {
		inputs = append(inputs, workflow.Suspend{Actor: Actor})
	}
	endings, err := p.nodeEndings(ctx)
	if err != nil {
		return err
	}
	if inputs = append(inputs, endings...); agreed.Suspend && !says.Suspend {
		inputs = append(inputs, workflow.Unsuspend{Actor: Actor})
	}
	for _, input := range inputs {
		if err := p.execute(ctx, input); err != nil {
			return err
		}
	}
	agreed.Suspend, agreed.Shutdown = says.Suspend, says.Shutdown
	return p.agree(ctx, agreed)
}

// nodeEndings are for the nodes that the object shows as ended, and that still wait.
func (p *pass) nodeEndings(ctx context.Context) (endings []workflow.Input, _ error) {
	ended := p.shown().Nodes
	if maps.DeleteFunc(ended, func(_ string, n *projections.Node) bool { return n == nil || !n.Phase.Finished() }); len(ended) == 0 {
		return nil, nil
	}
	var waiting map[string]*projections.Node
	err := p.engine.ViewWorkflow(ctx, p.stream, func(s *workflow.State) { waiting = projections.BriefStatusOf(s.Workflow, len(s.Nodes)).Nodes })
	for _, id := range slices.Sorted(maps.Keys(waiting)) {
		if n := ended[id]; n != nil {
			selector, _ := workflow.ParseSelector("id=" + id) // An id needs no escape.
			endings = append(endings, workflow.SetNodes{Actor: Actor, Selector: selector, Phase: n.Phase, Message: n.Message})
		}
	}
	return endings, err
}

func (p *pass) execute(ctx context.Context, input workflow.Input) (err error) {
	if p.stream.Phase.Finished() {
		return nil
	}
	var listing projections.Listing
	if command, mayBeRefused := input.(workflow.Command); mayBeRefused {
		listing, err = p.engine.Execute(ctx, p.stream.Stream, command)
	} else {
		listing, err = p.engine.CommandWorkflow(ctx, p.stream.Stream, input)
	}
	if refusal, refused := errors.AsType[*workflow.Refusal](err); refused {
		p.refusal = &refusal.Reason
	} else if err != nil {
		return err
	}
	p.stream, p.refusal = listing, cmp.Or(p.refusal, new(""))
	return nil
}
