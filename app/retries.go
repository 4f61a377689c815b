package app

import (
	"context"
	"time"

	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// RetryRequest runs a finished workflow's failed nodes again.
type RetryRequest struct {
	Ref
	RestartSuccessful bool
	NodeSelector      string
	Parameters        map[string]string
	// Restart has the IDs of nodes that run again although they succeeded.
	Restart []string
	// EndedAt, if set, is the only end that is retried. After any other the request gives ErrModified.
	EndedAt time.Time
	// LatestTemplates takes the stored templates as they are now. TemplatesDigest, if set, must be theirs.
	LatestTemplates bool
	TemplatesDigest string
}

// Retry is refused in strict mode unless that would admit the workflow with the new parameters.
func (w *Workflows) Retry(ctx context.Context, caller *Caller, request RetryRequest) (Written, error) {
	stream, err := w.findRetriable(ctx, caller, request.Ref, request.Parameters)
	if err != nil {
		return Written{}, err
	}
	selector, err := workflow.ParseSelector(request.NodeSelector)
	if err != nil {
		return Written{}, err
	}
	retry := workflow.Retry{
		Actor: caller.Name, RestartSuccessful: request.RestartSuccessful, Selector: selector, Parameters: request.Parameters,
		Restart: request.Restart,
	}
	definitionVersion := 0
	if request.LatestTemplates {
		latest, err := w.engine.Submissions.Latest(ctx, stream, request.Parameters)
		if err != nil {
			return Written{}, about(stream.Kind, stream.Name, err)
		}
		if request.TemplatesDigest != "" && request.TemplatesDigest != latest.Changes.Digest {
			return Written{}, Invalid("templatesDigest: the templates have changed again since they were shown; look at them anew")
		}
		if len(latest.Changes.Changes) > 0 {
			retry.Redefinition, definitionVersion = latest.Redefinition, latest.Of
		}
	}
	return w.executeIf(ctx, stream, retry, func(state *workflow.State) error {
		hasEndedAgain := !request.EndedAt.IsZero() && !request.EndedAt.Equal(state.FinishedAt)
		if hasEndedAgain || (retry.Redefinition != nil && definitionVersion != state.Definition.Version) {
			return ErrModified
		}
		return state.Check(retry)
	})
}

func (w *Workflows) findRetriable(ctx context.Context, caller *Caller, ref Ref, parameters map[string]string) (events.Stream, error) {
	stream, err := w.find(ctx, caller, "update", ref)
	if err != nil || w.engine.Policy.Strict == nil {
		return stream, err
	}
	return stream, about(stream.Kind, stream.Name, w.engine.Submissions.CheckStrictRetry(ctx, stream, parameters))
}

// TemplateChanges shows what a retry with the latest templates would change, to whoever could make one.
func (w *Workflows) TemplateChanges(ctx context.Context, caller *Caller, ref Ref) (projections.TemplateChanges, error) {
	stream, err := w.find(ctx, caller, "update", ref)
	if err != nil {
		return projections.TemplateChanges{}, err
	}
	latest, err := w.engine.Submissions.Latest(ctx, stream, nil)
	return latest.Changes, about(stream.Kind, stream.Name, err)
}

// MendRequest selects failed steps. They run again, or with Done succeed without running.
type MendRequest struct {
	Ref
	NodeSelector string
	Done         *workflow.Done
}

// Done is a person's word that a step's work has been done in another way.
type Done = workflow.Done

// Mend acts on a workflow that runs, or has ended. In strict mode it takes outputs only from an author of templates:
// a later step may use one as its image or its command.
func (w *Workflows) Mend(ctx context.Context, caller *Caller, request MendRequest) (Written, error) {
	stream, err := w.findRetriable(ctx, caller, request.Ref, nil)
	if err != nil {
		return Written{}, err
	}
	if done := request.Done; done != nil && len(done.Reason) > maxReasonBytes {
		return Written{}, Invalid("message: is over %d bytes", maxReasonBytes)
	} else if done != nil && len(done.Outputs) > 0 && w.engine.Policy.Strict != nil {
		if !w.guard.permits(ctx, caller, May("update", events.KindTemplate), stream.Namespace) {
			return Written{}, Errorf(CodeForbidden, "outputParameters: strict mode takes a step's outputs only from somebody "+
				"who may update workflowtemplates in namespace %q", stream.Namespace)
		}
	}
	selector, err := workflow.ParseSelector(request.NodeSelector)
	if err != nil {
		return Written{}, err
	}
	return w.execute(ctx, stream, workflow.Mend{Actor: caller.Name, Groups: caller.Groups, Selector: selector, Done: request.Done})
}
