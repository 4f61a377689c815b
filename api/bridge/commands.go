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
	"github.com/wakeline/wakeline/events"
)

// command is a use case that is ready to be called.
type command func(context.Context) (app.Written, error)

func commandOf[Request any](
	p *pass, useCase func(context.Context, *app.Caller, Request) (app.Written, error), request Request,
) command {
	return func(ctx context.Context) (app.Written, error) { return useCase(ctx, p.caller, request) }
}

// absorbCommands does what Argo's clients ask for by writing to a workflow: to its status, for a retry, to
// spec.shutdown, spec.suspend and spec.activeDeadlineSeconds, and to a Suspend node.
func (p *pass) absorbCommands(ctx context.Context) error {
	if p.asksForRetry() {
		if err := p.retry(ctx); err != nil {
			return err
		}
	}
	agreed, says, workflows := p.mirror.Agreed, p.given.says, p.app.Workflows
	commands := p.endings()
	if says.Suspend && !agreed.Suspend {
		commands = append(commands, commandOf(p, workflows.Suspend, p.ref()))
	}
	toNodes, err := p.nodeCommands(ctx)
	if err != nil {
		return err
	}
	commands = append(commands, toNodes...)
	if agreed.Suspend && !says.Suspend {
		commands = append(commands, commandOf(p, workflows.Unsuspend, p.ref()))
	}
	// More time that is given to a finished workflow is for its retry. A deadline of 0 has come too late.
	if !p.stream.Phase.Finished() || says.Deadline == "0" {
		agreed.Deadline = says.Deadline
	}
	for _, next := range commands {
		if p.stream.Phase.Finished() {
			break
		}
		if err := p.execute(ctx, next); err != nil {
			return err
		}
	}
	agreed.Suspend, agreed.Shutdown = says.Suspend, says.Shutdown
	return p.agree(ctx, agreed)
}

// endings are the commands that say when the workflow is to end.
func (p *pass) endings() (commands []command) {
	agreed, says, workflows := p.mirror.Agreed, p.given.says, p.app.Workflows
	switch strategy := says.Shutdown; strategy {
	case agreed.Shutdown, "":
	case spec.ShutdownStop, spec.ShutdownTerminate:
		commands = append(commands, commandOf(p, workflows.Shutdown, app.ShutdownRequest{Ref: p.ref(), Strategy: strategy}))
	default:
		p.refusal = new(fmt.Sprintf("spec.shutdown: %q is not one of Stop, Terminate", expression.Abbreviate(strategy)))
	}
	switch says.Deadline {
	case agreed.Deadline:
	case unreadableDeadline:
		p.refusal = new("spec.activeDeadlineSeconds: must be a whole number")
	default:
		request := app.DeadlineRequest{Ref: p.ref(), Seconds: p.given.runs.ActiveDeadlineSeconds}
		commands = append(commands, commandOf(p, workflows.SetDeadline, request))
	}
	return commands
}

// nodeCommands are for the nodes that still wait, and that the object shows as ended or as having values.
func (p *pass) nodeCommands(ctx context.Context) (commands []command, _ error) {
	// A finished workflow's nodes are not those of its retry, though they have their IDs.
	if p.stream.Phase.Finished() || p.object.Metadata.Annotations[annotationEnded] != "" {
		return nil, nil
	}
	written, err := p.shown().nodes()
	if err != nil {
		p.refusal = new(err.Error())
		return nil, nil //nolint:nilerr // It is the user's to hear of.
	}
	maps.DeleteFunc(written, func(_ string, n shownNode) bool {
		return n.Type != events.NodeSuspend || (!n.Phase.Finished() && len(n.values()) == 0)
	})
	if len(written) == 0 {
		return nil, nil
	}
	current, err := p.app.Mirrors.Snapshot(ctx, p.caller, app.SnapshotRequest{Of: p.stream})
	if err != nil {
		return nil, err
	}
	for _, id := range slices.Sorted(maps.Keys(current.Status.Nodes)) {
		n, isWritten := written[id]
		if !isWritten || n.StartedAt.Unix() != current.Status.Nodes[id].StartedAt.Unix() {
			continue
		}
		// An id needs no escape.
		request := app.SetRequest{Ref: p.ref(), NodeSelector: "id=" + id, Message: n.Message, Outputs: n.answersTo(current.Questions[id])}
		if n.Phase.Finished() {
			request.Phase = n.Phase
		}
		if request.Phase != "" || len(request.Outputs) > 0 {
			commands = append(commands, commandOf(p, p.app.Workflows.Set, request))
		}
	}
	return commands, nil
}

func (p *pass) execute(ctx context.Context, next command) error {
	written, err := next(ctx)
	refusal, refused := errors.AsType[*app.Refusal](err)
	switch {
	case refused:
		p.refusal = &refusal.Reason
	case isInvalid(err) && !errors.Is(err, app.ErrCompleted):
		p.refusal = new(err.Error())
	case err != nil && !errors.Is(err, app.ErrCompleted):
		return err
	}
	if written.Listing.Version > 0 {
		p.stream = written.Listing
	}
	p.refusal = cmp.Or(p.refusal, new(""))
	return nil
}

// isInvalid reports an error that lies in what the user has written.
func isInvalid(err error) bool {
	_, hasFaults := errors.AsType[spec.Faults](err)
	return hasFaults || app.HasCode(err, app.CodeInvalid)
}
