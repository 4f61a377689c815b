package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/projections"
)

// command is a use case that is ready to be called.
type command func(context.Context) (app.Written, error)

func commandOf[Request any](
	p *pass, useCase func(context.Context, *app.Caller, Request) (app.Written, error), request Request,
) command {
	return func(ctx context.Context) (app.Written, error) { return useCase(ctx, p.caller, request) }
}

// absorbCommands does what Argo's clients ask for by writing to a workflow: to spec.shutdown, to spec.suspend, and to
// the phase of a Suspend node.
func (p *pass) absorbCommands(ctx context.Context) error {
	agreed, says, workflows := p.mirror.Agreed, p.given.says, p.app.Workflows
	var commands []command
	switch strategy := says.Shutdown; strategy {
	case agreed.Shutdown, "":
	case spec.ShutdownStop, spec.ShutdownTerminate:
		commands = append(commands, commandOf(p, workflows.Shutdown, app.ShutdownRequest{Ref: p.ref(), Strategy: strategy}))
	default:
		p.refusal = new(fmt.Sprintf("spec.shutdown: %q is not one of Stop, Terminate", expression.Abbreviate(strategy)))
	}
	if says.Suspend && !agreed.Suspend {
		commands = append(commands, commandOf(p, workflows.Suspend, p.ref()))
	}
	endings, err := p.nodeEndings(ctx)
	if err != nil {
		return err
	}
	commands = append(commands, endings...)
	if agreed.Suspend && !says.Suspend {
		commands = append(commands, commandOf(p, workflows.Unsuspend, p.ref()))
	}
	for _, next := range commands {
		if err := p.execute(ctx, next); err != nil {
			return err
		}
	}
	agreed.Suspend, agreed.Shutdown = says.Suspend, says.Shutdown
	return p.agree(ctx, agreed)
}

// nodeEndings are for the nodes that the object shows as ended, and that still wait.
func (p *pass) nodeEndings(ctx context.Context) (endings []command, _ error) {
	ended := p.shown().Nodes
	maps.DeleteFunc(ended, func(_ string, n *projections.Node) bool { return n == nil || !n.Phase.Finished() })
	if len(ended) == 0 {
		return nil, nil
	}
	brief, err := p.app.Mirrors.Brief(ctx, p.caller, app.BriefRequest{Of: p.stream})
	for _, id := range slices.Sorted(maps.Keys(brief.Status.Nodes)) {
		if n := ended[id]; n != nil {
			// An id needs no escape.
			request := app.SetRequest{Ref: p.ref(), NodeSelector: "id=" + id, Phase: n.Phase, Message: n.Message}
			endings = append(endings, commandOf(p, p.app.Workflows.Set, request))
		}
	}
	return endings, err
}

func (p *pass) execute(ctx context.Context, next command) error {
	if p.stream.Phase.Finished() {
		return nil
	}
	written, err := next(ctx)
	refusal, refused := errors.AsType[*app.Refusal](err)
	switch {
	case refused:
		p.refusal = &refusal.Reason
	case err != nil && !errors.Is(err, app.ErrCompleted):
		return err
	}
	p.stream, p.refusal = written.Listing, cmp.Or(p.refusal, new(""))
	return nil
}
