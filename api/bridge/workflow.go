package bridge

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// shown is the status of the workflow's object, which the caller must not change.
func (p *pass) shown() *status {
	if p.statusOf != p.object {
		p.statusOf, p.status = p.object, readStatus(p.object)
	}
	return p.status
}

func (p *pass) showsEnd() bool {
	shown := p.shown()
	return p.isOfThisEnd() && shown.Phase == p.stream.Phase && shown.FinishedAt.Unix() == p.stream.FinishedAt.Unix() &&
		!shown.has(conditionInvalid)
}

func (p *pass) draftWorkflow(ctx context.Context, draft *object, warnings []projections.Condition) error {
	shown, wasShown := p.shown(), p.showsEnd()
	draftStatus := p.draftAnew
	if wasShown {
		draftStatus = p.draftAsItEnded
	}
	wanted, err := draftStatus(ctx, draft)
	if err != nil {
		return err
	}
	agreed, says := p.mirror.Agreed, p.given.says
	hasOtherParameters := says.Parameters != agreed.Parameters && !p.hasStreamsParameters
	if p.mirror.Object != "" && (says.Content != agreed.Content || hasOtherParameters) {
		wanted.note(conditionNotApplied, "the spec has been edited, and the workflow keeps the one that it started with; "+
			"only suspend, shutdown and activeDeadlineSeconds are followed, and parameters by a retry")
	}
	if p.refusal == nil && (!wanted.Phase.Finished() || wasShown) {
		wanted.Conditions = append(wanted.Conditions, shown.conditions(conditionRefused)...)
	} else if p.refusal != nil && *p.refusal != "" {
		wanted.note(conditionRefused, *p.refusal)
	}
	wanted.Conditions = append(wanted.Conditions, warnings...)
	wanted.Timing = projections.Timing{EstimatedDuration: wanted.EstimatedDuration} // Argo's definitions lack the rest.
	draft.Status = encode(wanted)

	meta := &draft.Metadata
	for _, derived := range []string{spec.LabelPhase, spec.LabelCompleted, projections.LabelTrouble, spec.LabelLate, spec.LabelAwaits} {
		setOrDelete(meta.Labels, derived, p.stream.Labels[derived])
	}
	setOrDelete(meta.Annotations, annotationEnded, endOf(p.stream))
	return nil
}

func setOrDelete(pairs map[string]string, key, value string) {
	pairs[key] = value
	if value == "" {
		delete(pairs, key)
	}
}

// draftAsItEnded keeps all that only the history gives, so that a finished workflow's is not read twice.
func (p *pass) draftAsItEnded(context.Context, *object) (*status, error) {
	kept := *p.shown()
	kept.Summary = projections.Summary{}
	err := json.Unmarshal(p.stream.Status, &kept.Summary)
	kept.Message = shortened(kept.Message)
	kept.Conditions = append(kept.Conditions, p.shown().conditions(conditionNoOutputs, conditionNoTemplates, conditionNoNodes)...)
	return &kept, err
}

// draftAnew also gives the draft what the workflow's start and its commands have changed.
func (p *pass) draftAnew(ctx context.Context, draft *object) (*status, error) {
	run, err := p.app.Mirrors.Snapshot(ctx, p.caller, app.SnapshotRequest{Of: p.stream, MostNodes: mostNodes})
	if err != nil {
		return nil, err
	}
	p.stream = run.Listing
	p.draftMetadata(&draft.Metadata, run)
	p.draftSpec(draft, run)
	meta := draft.Metadata
	meta.ManagedFields = nil // The API server drops them from an object that is too large.
	fitted, nodeBytes := fit(run, mostObjectBytes-len(draft.Spec)-len(encode(meta)), p.detail)
	p.nodeBytes = nodeBytes
	return fitted, nil
}

// draftMetadata leaves labels and annotations for the user to change once the workflow has started, and so has them all.
func (p *pass) draftMetadata(meta *metav1.ObjectMeta, run app.Snapshot) {
	isNew := p.mark() != p.stream.Stream.UID
	if isNew || p.shown().Phase == events.Pending {
		meta.Labels = spec.Union(p.stream.Labels, meta.Labels)
	}
	if isNew {
		maps.Copy(meta.Annotations, without(run.Annotations, isIncidentalAnnotation))
	}
	maps.Copy(meta.Annotations, without(run.Computed, isIncidentalAnnotation))
}

func (p *pass) draftSpec(draft *object, run app.Snapshot) {
	agreed, says := p.mirror.Agreed, p.given.says
	says.Suspend, says.Shutdown = run.Suspended, run.Shutdown
	if !p.stream.Phase.Finished() {
		says.Deadline = deadlineText(run.Deadline)
	}
	if says != p.given.says {
		draft.Spec = withCommands(draft.Spec, says)
	}
	stored := hashOfParameters(run.Parameters)
	p.hasStreamsParameters = stored == says.Parameters
	isOutdated := p.triedRetry || (run.Retried && stored != agreed.Parameters)
	if isOutdated && !p.hasStreamsParameters && len(encode(run.Parameters)) <= mostSpecBytes {
		draft.Spec, p.hasStreamsParameters = withParameters(draft.Spec, run.Parameters), true
	}
}

// agreedOfWorkflow is what has been agreed once the object has been written, and says so much.
func (p *pass) agreedOfWorkflow(says app.Agreed) app.Agreed {
	agreed := p.mirror.Agreed
	says.Content = agreed.Content
	if !p.hasStreamsParameters {
		says.Parameters = agreed.Parameters
	}
	if p.stream.Phase.Finished() {
		says.Deadline = agreed.Deadline
	}
	return says
}

// adoptAgreed rewrites what the first release agreed to, whose hash had the deadline and the parameters in it.
func (p *pass) adoptAgreed(ctx context.Context) error {
	agreed := p.mirror.Agreed
	agreed.Parameters = p.given.says.Parameters
	if !p.shown().has(conditionNotApplied) {
		agreed.Content = p.given.says.Content
	}
	if agreed.Refused {
		agreed.Deadline = p.given.says.Deadline
	}
	return p.agree(ctx, agreed)
}

// showRefused ends a workflow that has no stream, so that those who wait for it hear why.
func (p *pass) showRefused(ctx context.Context) error {
	if p.fault == nil {
		return nil
	}
	if err := p.showFailed(ctx, "invalid spec: "+p.fault.Error(), conditionOf(conditionInvalid, p.fault)[0]); err != nil {
		return err
	}
	refused := p.mirror.Agreed
	refused.Refused = true
	return p.agree(ctx, refused)
}

func (p *pass) showFailed(ctx context.Context, message string, why projections.Condition) error {
	draft, now := p.draft(), metav1.Now()
	maps.Copy(draft.Metadata.Labels, map[string]string{spec.LabelPhase: string(events.Failed), spec.LabelCompleted: "true"})
	draft.Status = encode(projections.Summary{
		Phase: events.Failed, Message: shortened(message), StartedAt: now, FinishedAt: now,
		Conditions: []projections.Condition{why, condition(conditionCompleted, "")},
	})
	return p.update(ctx, draft)
}

// showIgnored tells why a workflow that was begun elsewhere does not go on. A finished one needs no word.
func (p *pass) showIgnored(ctx context.Context) error {
	shown := p.shown()
	if !p.isWorkflow() || !p.cluster.isOurs(p.object) || p.object.Metadata.DeletionTimestamp != nil ||
		shown.Phase.Finished() || shown.has(conditionIgnored) {
		return nil
	}
	// Kubeflow Pipelines makes one when it retries a run whose object has gone, and waits for its end.
	if shown.isReopened() && p.object.Metadata.Annotations[annotationEnded] != "" {
		const deleted = "a workflow cannot be retried once its object has been deleted; submit it again"
		return p.showFailed(ctx, deleted, condition(conditionIgnored, deleted))
	}
	draft, fields := p.draft(), map[string]json.RawMessage{}
	if err := json.Unmarshal(draft.Status, &fields); err != nil {
		return err
	}
	ignored := condition(conditionIgnored, "it came with a status, and Wakeline has no record of it; create it without one to run it")
	fields["conditions"] = encode(slices.Concat(shown.Conditions, []projections.Condition{ignored}))
	draft.Status = encode(fields)
	return p.update(ctx, draft)
}
