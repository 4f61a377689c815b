package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// mostSpecBytes bounds a workflow's spec in its mirror, since etcd stores it again with each change of status.
const mostSpecBytes = 128 << 10

var errNameTaken = errors.New("an object that is not this one's mirror has its name, and is left alone")

// show makes the object say what the stream does.
func (p *pass) show(ctx context.Context) error {
	switch {
	case p.object == nil && p.stream.Live:
		return p.makeObject(ctx)
	case p.object == nil:
		return nil
	case !p.isMirrored() && p.stream.Live:
		return errNameTaken
	case !p.isMirrored():
		return p.showIgnored(ctx)
	case p.awaitsIntake() && p.isWorkflow():
		return p.showRefused(ctx)
	case !p.stream.Live && !p.awaitsIntake():
		return p.removeObject(ctx)
	}
	return p.refresh(ctx)
}

// makeObject records the mirror first, so that the object cannot pass for a user's whenever this pass is cut short.
func (p *pass) makeObject(ctx context.Context) error {
	wanted, err := p.newObject(ctx)
	if err != nil {
		return err
	}
	mirror := app.Mirror{
		Stream: p.stream.Stream, Definition: p.definition, Agreed: read(p.kind, wanted).says, Revision: p.mirror.Revision,
	}
	if err := p.save(ctx, mirror); err != nil {
		return err
	}
	p.object, err = p.cluster.create(ctx, p.key, wanted)
	for p.mayDoWithLess(err) {
		p.detail++
		wanted, err = p.newObject(ctx)
		if err == nil {
			p.object, err = p.cluster.create(ctx, p.key, wanted)
		}
	}
	if err != nil {
		return err
	}
	p.mirror.Object, p.mirror.Agreed = p.objectUID(), read(p.kind, p.object).says
	return p.complete(ctx)
}

// mayDoWithLess reports a refusal of a workflow's object that less detail may mend. Argo's schema refuses some specs
// that Wakeline runs.
func (p *pass) mayDoWithLess(err error) bool {
	return p.isWorkflow() && p.detail < withoutNodes && (apierrors.IsInvalid(err) || apierrors.IsRequestEntityTooLargeError(err))
}

func (p *pass) newObject(ctx context.Context) (_ *object, err error) {
	if p.stream.Manifest == nil {
		p.stream, err = p.listingOf(ctx, p.stream.Stream.UID, true)
		if err != nil {
			return nil, err
		}
	}
	stored := projections.ObjectOf(p.stream)
	meta := stored.Metadata
	stored.Metadata = metav1.ObjectMeta{
		Namespace: p.namespace, Name: p.name, GenerateName: meta.GenerateName,
		Labels: meta.Labels, Annotations: meta.Annotations,
	}
	if err := p.tie(ctx, &stored.Metadata, meta); err != nil {
		return nil, err
	}
	stored.Status = nil
	if p.isWorkflow() && (len(stored.Spec) > mostSpecBytes || stored.Spec == nil || p.detail >= withoutTemplates) {
		stored.Spec = withCommands(nil, read(p.kind, &stored).says)
	}
	p.object, p.given = &stored, read(p.kind, &stored)
	return p.wanted(ctx)
}

// removeObject lets those who watch a workflow see its end before it goes. One that a finalizer holds stays a mirror,
// since whoever set that may be waiting for the end.
func (p *pass) removeObject(ctx context.Context) error {
	if p.hasStream() && isHeld(p.object) {
		err := p.refresh(ctx)
		if p.object.Metadata.DeletionTimestamp == nil && !isRace(err) {
			err = errors.Join(err, p.cluster.delete(ctx, p.key, p.mirror.Object))
		}
		return err
	}
	if p.stream.Phase.Finished() && !p.showsEnd() {
		// No other failure is worth keeping it for.
		if err := p.refresh(ctx); isRace(err) {
			return err
		}
	}
	if err := p.cluster.delete(ctx, p.key, p.mirror.Object); err != nil {
		return err
	}
	p.object = nil
	return p.app.Mirrors.Drop(ctx, p.caller, p.mirror)
}

// refresh writes what differs, and then agrees to what the API server has made of it.
func (p *pass) refresh(ctx context.Context) error {
	err := p.rewrite(ctx)
	for p.mayDoWithLess(err) {
		p.detail++
		err = p.rewrite(ctx)
	}
	if err != nil || p.fault != nil {
		return err
	}
	says := read(p.kind, p.object).says
	if p.isWorkflow() {
		says = p.agreedOfWorkflow(says)
	}
	return p.agree(ctx, says)
}

func (p *pass) rewrite(ctx context.Context) error {
	wanted, err := p.wanted(ctx)
	if err != nil {
		return err
	}
	return p.update(ctx, wanted)
}

func (p *pass) update(ctx context.Context, wanted *object) error {
	updated, err := p.cluster.update(ctx, p.key, p.object, wanted)
	if err == nil {
		p.object = updated
	}
	return err
}

// draft is a copy of the object to make changes to.
func (p *pass) draft() *object {
	draft := *p.object
	draft.Metadata.Labels, draft.Metadata.Annotations = spec.Union(draft.Metadata.Labels), spec.Union(draft.Metadata.Annotations)
	draft.Metadata.Finalizers = slices.Clone(draft.Metadata.Finalizers)
	draft.Metadata.OwnerReferences = slices.Clone(draft.Metadata.OwnerReferences)
	return &draft
}

func (p *pass) wanted(ctx context.Context) (_ *object, err error) {
	warnings, err := p.warnings(ctx)
	if err != nil {
		return nil, err
	}
	draft := p.draft()
	if p.isWorkflow() {
		err = p.draftWorkflow(ctx, draft, warnings)
	} else {
		p.draftStored(draft, warnings)
		err = p.tie(ctx, &draft.Metadata, projections.ObjectOf(p.stream).Metadata)
	}
	draft.Metadata.Finalizers = slices.DeleteFunc(draft.Metadata.Finalizers, func(name string) bool { return name == finalizerArtifactGC })
	p.cluster.markAsOurs(draft.Metadata.Labels)
	if p.hasStream() {
		draft.Metadata.Annotations[annotationStream] = p.stream.Stream.UID
	}
	return draft, err
}

// draftStored leaves an invalid edit for its author to mend.
func (p *pass) draftStored(draft *object, warnings []projections.Condition) {
	meta := &draft.Metadata
	if p.fault == nil {
		stored := projections.ObjectOf(p.stream)
		if says := read(p.kind, &stored).says; says.Content != p.given.shows {
			keptLabels := without(meta.Labels, func(key, value string) bool { return !isIncidentalLabel(key, value) })
			keptAnnotations := without(meta.Annotations, func(key, value string) bool { return !isIncidentalAnnotation(key, value) })
			draft.Spec, meta.Labels = stored.Spec, spec.Union(stored.Metadata.Labels, keptLabels)
			meta.Annotations = spec.Union(stored.Metadata.Annotations, keptAnnotations)
		} else if says.Suspend != p.given.says.Suspend {
			draft.Spec = withCommands(draft.Spec, says)
		}
	}
	delete(meta.Annotations, annotationError)
	delete(meta.Annotations, annotationWarning)
	if len(warnings) > 0 && p.kind != events.KindCron {
		meta.Annotations[annotationWarning] = warnings[0].Message
	}
	faults := append(conditionOf(conditionInvalid, p.fault), warnings...)
	if p.kind == events.KindCron && p.hasStream() {
		var status projections.CronStatus
		_ = json.Unmarshal(p.stream.Status, &status) // It is what the listing was encoded from.
		status.Conditions = append(status.Conditions, faults...)
		draft.Status = encode(status)
		return
	}
	if trouble := projections.TroubleOf(p.stream); trouble != nil && p.kind == events.KindNotifier {
		faults = append(faults, condition(trouble.Kind, trouble.Reason))
	}
	draft.Status = encode(projections.Summary{Conditions: faults})
	if p.fault != nil && p.kind != events.KindCron {
		meta.Annotations[annotationError] = faults[0].Message
	}
}

// withCommands sets the fields of a spec that are commands, and leaves the rest as it is written.
func withCommands(written json.RawMessage, commands app.Agreed) json.RawMessage {
	fields := map[string]json.RawMessage{}
	_ = json.Unmarshal(written, &fields) // None at all is an empty one.
	delete(fields, "shutdown")
	if commands.Shutdown != "" {
		fields["shutdown"] = encode(commands.Shutdown)
	}
	if _, has := fields["suspend"]; has || commands.Suspend {
		fields["suspend"] = encode(commands.Suspend)
	}
	delete(fields, "activeDeadlineSeconds")
	if commands.Deadline != "" && commands.Deadline != unreadableDeadline {
		fields["activeDeadlineSeconds"] = json.RawMessage(commands.Deadline)
	}
	return encode(fields)
}

// withParameters replaces those of a spec's arguments, and leaves the rest as it is written.
func withParameters(written json.RawMessage, parameters []spec.Parameter) json.RawMessage {
	fields, arguments := map[string]json.RawMessage{}, map[string]json.RawMessage{}
	_ = json.Unmarshal(written, &fields) // None at all is an empty one.
	if canonical(fields["arguments"]) != "" {
		_ = json.Unmarshal(fields["arguments"], &arguments) // What is no object is replaced.
	}
	delete(arguments, "parameters")
	if len(parameters) > 0 {
		arguments["parameters"] = encode(parameters)
	}
	fields["arguments"] = encode(arguments)
	return encode(fields)
}
