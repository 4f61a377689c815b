package app

import (
	"context"
	"errors"
	"fmt"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// Workflows takes users' commands to workflows. One that the workflow does not allow gives a *Refusal.
type Workflows struct {
	guard    guard
	store    Store
	engine   *controller.Controller
	finder   finder
	renderer renderer
}

// Refusal says why a workflow does not take a command.
type Refusal = workflow.Refusal

// find gives a removed workflow too, whose state says why it takes no command.
func (w *Workflows) find(ctx context.Context, caller *Caller, verb string, ref Ref) (events.Stream, error) {
	if err := w.guard.requireOn(ctx, caller, verb, events.KindWorkflow, ref); err != nil {
		return events.Stream{}, err
	}
	listing, err := w.finder.find(ctx, events.KindWorkflow, ref, false)
	return listing.Stream, err
}

func (w *Workflows) execute(ctx context.Context, stream events.Stream, command workflow.Command) (Written, error) {
	return w.executeIf(ctx, stream, command, func(state *workflow.State) error { return state.Check(command) })
}

func (w *Workflows) executeIf(
	ctx context.Context, stream events.Stream, command workflow.Command, check func(*workflow.State) error,
) (Written, error) {
	ctx, cancel := writing(ctx)
	defer cancel()
	listing, err := w.engine.Workflows.CommandIf(ctx, stream, check, command)
	if err != nil {
		return Written{Listing: listing}, about(stream.Kind, stream.Name, err)
	}
	return w.renderer.run(ctx, listing)
}

// Suspend starts no more steps.
func (w *Workflows) Suspend(ctx context.Context, caller *Caller, ref Ref) (Written, error) {
	stream, err := w.find(ctx, caller, "update", ref)
	if err != nil {
		return Written{}, err
	}
	return w.execute(ctx, stream, workflow.Suspend{Actor: caller.Name})
}

// Unsuspend undoes Suspend, and leaves the Suspend nodes waiting.
func (w *Workflows) Unsuspend(ctx context.Context, caller *Caller, ref Ref) (Written, error) {
	stream, err := w.find(ctx, caller, "update", ref)
	if err != nil {
		return Written{}, err
	}
	return w.execute(ctx, stream, workflow.Unsuspend{Actor: caller.Name})
}

// ResumeRequest resumes the workflow and all its Suspend nodes, or with a selector only those that match.
type ResumeRequest struct {
	Ref
	NodeSelector string
}

// Resume lets a workflow go on.
func (w *Workflows) Resume(ctx context.Context, caller *Caller, request ResumeRequest) (Written, error) {
	if request.NodeSelector != "" {
		return w.Set(ctx, caller, SetRequest{Ref: request.Ref, NodeSelector: request.NodeSelector, Phase: events.Succeeded})
	}
	stream, err := w.find(ctx, caller, "update", request.Ref)
	if err != nil {
		return Written{}, err
	}
	return w.execute(ctx, stream, workflow.ResumeAll{Actor: caller.Name})
}

// SetRequest gives waiting Suspend nodes values, or ends them.
type SetRequest struct {
	Ref
	NodeSelector string
	Phase        events.Phase
	Message      string
	Outputs      map[string]string
}

// Set changes the Suspend nodes that a selector matches.
func (w *Workflows) Set(ctx context.Context, caller *Caller, request SetRequest) (Written, error) {
	return w.set(ctx, caller, "update", request)
}

func (w *Workflows) set(ctx context.Context, caller *Caller, verb string, request SetRequest) (Written, error) {
	stream, err := w.find(ctx, caller, verb, request.Ref)
	if err != nil {
		return Written{}, err
	}
	selector, err := workflow.ParseSelector(request.NodeSelector)
	if err != nil {
		return Written{}, err
	}
	return w.execute(ctx, stream, workflow.SetNodes{
		Actor: caller.Name, Groups: caller.Groups, Selector: selector,
		Phase: request.Phase, Message: request.Message, Outputs: request.Outputs,
	})
}

// DeadlineRequest has an activeDeadlineSeconds, or nil to take the workflow's own away.
type DeadlineRequest struct {
	Ref
	Seconds *int64
}

// SetDeadline changes how long a workflow may run, from its start.
func (w *Workflows) SetDeadline(ctx context.Context, caller *Caller, request DeadlineRequest) (Written, error) {
	stream, err := w.find(ctx, caller, "patch", request.Ref)
	if err != nil {
		return Written{}, err
	}
	return w.execute(ctx, stream, workflow.SetDeadline{Actor: caller.Name, Seconds: request.Seconds})
}

// ShutdownRequest has one of spec's strategies. A stop with a selector only fails the Suspend nodes that match.
type ShutdownRequest struct {
	Ref
	Strategy, NodeSelector, Message string
}

// ErrCompleted is the cause of the refusal to shut down a workflow that has ended.
var ErrCompleted = errors.New("cannot shutdown a completed workflow")

// Shutdown stops or terminates a workflow.
func (w *Workflows) Shutdown(ctx context.Context, caller *Caller, request ShutdownRequest) (Written, error) {
	if request.NodeSelector != "" && request.Strategy == spec.ShutdownStop {
		failing := SetRequest{Ref: request.Ref, NodeSelector: request.NodeSelector, Phase: events.Failed, Message: request.Message}
		return w.set(ctx, caller, "patch", failing)
	}
	stream, err := w.find(ctx, caller, "patch", request.Ref)
	if err != nil {
		return Written{}, err
	}
	if request.NodeSelector != "" {
		return Written{}, Invalid("nodeFieldSelector: terminate ends the whole workflow; stop takes a selector")
	}
	check := func(state *workflow.State) error {
		switch {
		case !state.Live:
			return ErrNotFound
		case state.Finished():
			message := fmt.Sprintf("%v: %q is %s", ErrCompleted, stream.Name, state.Phase)
			return &Error{Code: CodeInvalid, Message: message, cause: ErrCompleted}
		}
		return nil
	}
	ctx, cancel := writing(ctx)
	defer cancel()
	shutdown := workflow.Shutdown{Actor: caller.Name, Strategy: request.Strategy, Message: request.Message}
	listing, err := w.engine.Workflows.CommandIf(ctx, stream, check, shutdown)
	return Written{Listing: listing}, about(stream.Kind, request.Name, err)
}

const maxReasonBytes = 1_000

// PurgeRequest names a deleted workflow. Its reason is recorded.
type PurgeRequest struct {
	Ref
	Reason string
}

// Purge removes a history for good. It has a verb of its own: whoever may delete a workflow must not thereby be able
// to erase what it did.
func (w *Workflows) Purge(ctx context.Context, caller *Caller, request PurgeRequest) (events.WorkflowPurged, error) {
	stream, err := w.find(ctx, caller, "purge", request.Ref)
	if err != nil {
		return events.WorkflowPurged{}, err
	}
	if len(request.Reason) > maxReasonBytes {
		return events.WorkflowPurged{}, Invalid("reason: is over %d bytes", maxReasonBytes)
	}
	ctx, cancel := writing(ctx)
	defer cancel()
	purged, err := w.store.Purge(ctx, stream.UID, caller.Name, request.Reason)
	return purged, about(stream.Kind, request.Name, err)
}
