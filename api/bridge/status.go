package bridge

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// The conditions that the bridge adds to Wakeline's. The first two are also Argo's.
const (
	conditionInvalid    = "SpecError"
	conditionWarning    = "SpecWarning"
	conditionNotApplied = "SpecNotApplied"
	conditionRefused    = "CommandRefused"
	conditionIgnored    = "Ignored"
	conditionNoOutputs  = "OutputsOmitted"
)

// These keep a status small.
const (
	mostMessageBytes = 4 << 10
	mostOutputBytes  = 64 << 10
	mostInputBytes   = 512
	mostNodes        = 100
)

func shortened(message string) string {
	if len(message) <= mostMessageBytes {
		return message
	}
	return strings.ToValidUTF8(message[:mostMessageBytes], "") + "…"
}

func condition(kind, message string) projections.Condition {
	return projections.Condition{Type: kind, Status: "True", Message: shortened(message)}
}

func conditionOf(kind string, fault error) []projections.Condition {
	if fault == nil {
		return nil
	}
	return []projections.Condition{condition(kind, fault.Error())}
}

func conditionsAmong(all []projections.Condition, kind string) []projections.Condition {
	return slices.DeleteFunc(slices.Clone(all), func(c projections.Condition) bool { return c.Type != kind })
}

// shown is as much of the workflow object's status as can be read. Anybody may have written it.
func (p *pass) shown() (status projections.WorkflowStatus) {
	_ = json.Unmarshal(p.object.Status, &status)
	return status
}

func (p *pass) showsEnd() bool {
	shown := p.shown()
	return p.stream.Phase.Finished() && shown.Phase == p.stream.Phase && shown.FinishedAt.Unix() == p.stream.FinishedAt.Unix() &&
		p.mark() == p.stream.Stream.UID && len(conditionsAmong(shown.Conditions, conditionInvalid)) == 0
}

func (p *pass) draftWorkflow(ctx context.Context, draft *object, warnings []projections.Condition) error {
	shown := p.shown()
	status, err := p.storedStatus(ctx, draft)
	if err != nil {
		return err
	}
	if p.mirror.Object != "" && p.given.says.Content != p.mirror.Agreed.Content {
		status.Conditions = append(status.Conditions, condition(conditionNotApplied,
			"the spec has been edited, and the workflow keeps the one that it started with; only spec.suspend and spec.shutdown are followed"))
	}
	if p.refusal == nil && !status.Phase.Finished() {
		status.Conditions = append(status.Conditions, conditionsAmong(shown.Conditions, conditionRefused)...)
	} else if p.refusal != nil && *p.refusal != "" {
		status.Conditions = append(status.Conditions, condition(conditionRefused, *p.refusal))
	}
	status.Conditions = append(status.Conditions, warnings...)
	status.Message = shortened(status.Message)
	draft.Status = encode(status)

	meta := &draft.Metadata
	// A workflow has all its labels once it has started. From then on the object's are the user's to change.
	if shown.Phase == events.Pending || p.mark() != p.stream.Stream.UID {
		meta.Labels = spec.Union(p.stream.Labels, meta.Labels)
	}
	for _, derived := range []string{spec.LabelPhase, spec.LabelCompleted, projections.LabelTrouble} {
		meta.Labels[derived] = p.stream.Labels[derived]
		if meta.Labels[derived] == "" {
			delete(meta.Labels, derived)
		}
	}
	return nil
}

// storedStatus also gives the draft the commands that the workflow has had. It reads no finished workflow's history twice.
func (p *pass) storedStatus(ctx context.Context, draft *object) (status projections.WorkflowStatus, err error) {
	if p.showsEnd() {
		shown := p.shown()
		err = json.Unmarshal(p.stream.Status, &status.Summary)
		status.Outputs = shown.Outputs
		status.Conditions = append(status.Conditions, conditionsAmong(shown.Conditions, conditionNoOutputs)...)
		return status, err
	}
	brief, err := p.app.Mirrors.Brief(ctx, p.caller, app.BriefRequest{Of: p.stream, MostNodes: mostNodes})
	if err != nil {
		return status, err
	}
	says := p.given.says
	p.stream, says.Suspend, says.Shutdown = brief.Listing, brief.Suspended, brief.Shutdown
	if says != p.given.says {
		draft.Spec = withCommands(draft.Spec, says)
	}
	return bounded(brief.Status), nil
}

func bounded(status projections.WorkflowStatus) projections.WorkflowStatus {
	if len(encode(status.Outputs)) > mostOutputBytes {
		status.Outputs = nil
		status.Conditions = append(status.Conditions, condition(conditionNoOutputs, "the outputs are over 64 KiB; Wakeline's API has them"))
	}
	for _, n := range status.Nodes {
		if len(encode(n.Inputs)) > mostInputBytes {
			n.Inputs = nil
		}
	}
	return status
}

// showRefused ends a workflow that has no stream, so that those who wait for it hear why.
func (p *pass) showRefused(ctx context.Context) error {
	if p.fault == nil {
		return nil
	}
	draft, now := p.draft(), metav1.Now()
	maps.Copy(draft.Metadata.Labels, map[string]string{spec.LabelPhase: string(events.Failed), spec.LabelCompleted: "true"})
	draft.Status = encode(projections.Summary{
		Phase: events.Failed, Message: shortened("invalid spec: " + p.fault.Error()), StartedAt: now, FinishedAt: now,
		Conditions: append(conditionOf(conditionInvalid, p.fault), condition("Completed", "")),
	})
	if err := p.update(ctx, draft); err != nil {
		return err
	}
	refused := p.mirror.Agreed
	refused.Refused = true
	return p.agree(ctx, refused)
}

// showIgnored tells why a workflow that was begun elsewhere does not go on. A finished one needs no word.
func (p *pass) showIgnored(ctx context.Context) error {
	shown := p.shown()
	if !p.isWorkflow() || !p.cluster.isOurs(p.object) || p.object.Metadata.DeletionTimestamp != nil ||
		shown.Phase.Finished() || len(conditionsAmong(shown.Conditions, conditionIgnored)) > 0 {
		return nil
	}
	draft, fields := p.draft(), map[string]json.RawMessage{}
	if err := json.Unmarshal(draft.Status, &fields); err != nil {
		return err
	}
	fields["conditions"] = encode(append(shown.Conditions, condition(conditionIgnored,
		"it came with a status, and Wakeline has no record of it; create it without one to run it")))
	draft.Status = encode(fields)
	return p.update(ctx, draft)
}
