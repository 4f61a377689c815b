package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/trace"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// admission gives a new object its identity, and a new workflow what the operator says. It reads only estimates.
type admission struct {
	policy       Policy
	pods         pod.Settings
	repositories *Repositories
	random       random
	clock        levelClock
	room         room
	estimates    *estimates
	log          zerolog.Logger
}

// opening is a new workflow, decided and not yet committed.
type opening struct {
	state  *workflow.State
	now    time.Time
	change Change
}

// admit adds what the operator says to a workflow's first event. Every run passes here, a cron's too.
func (a *admission) admit(manifest spec.Workflow, pins spec.Pins, literal ...string) (events.WorkflowSubmitted, error) {
	meta := &manifest.Metadata
	if err := a.checkNamespace(meta.Namespace); err != nil {
		return events.WorkflowSubmitted{}, err
	}
	if err := a.policy.Strict.Check(&manifest.Spec, field.NewPath("spec"), pins.Library, literal).Err(); err != nil {
		return events.WorkflowSubmitted{}, err
	}
	if defaults := a.policy.Defaults; defaults != nil {
		meta.Labels = spec.Union(defaults.Metadata.Labels, meta.Labels)
		annotations := spec.Union(defaults.Metadata.Annotations)
		if pins.FinishWithinOf(&manifest.Spec) != "" {
			delete(annotations, spec.AnnotationFinishWithin) // A template's outranks it.
		}
		meta.Annotations = spec.Union(annotations, meta.Annotations)
	}
	admitted, err := workflow.Admit(manifest, pins, a.random.seed())
	admitted.Queues = a.policy.queues(meta.Namespace)
	admitted.AskRepository = a.repositories.mayArchiveLogs(meta.Namespace)
	admitted.LogBytes, admitted.Literal = a.policy.LogBytes, literal
	return admitted, err
}

func (a *admission) checkNamespace(namespace string) error {
	if a.pods.Covers(namespace) {
		return nil
	}
	const format = "this Wakeline does not serve the namespace %q; its operator sets that with --namespaces"
	return spec.Faults{{Path: "metadata.namespace", Message: fmt.Sprintf(format, namespace)}}
}

// open makes a new workflow's first change. A panic fails that submission alone.
func (a *admission) open(ctx context.Context, identity events.Stream, now time.Time, submit workflow.Submit) (opening, error) {
	submit.Event.Estimate = a.estimates.of(ctx, identity.Namespace, submit.Event.Outline.Labels)
	submit.Event.Trace = trace.Admit(submit.Event.Trace, a.policy.ExportsTraces)
	first := opening{state: workflow.New(identity), now: now}
	spent := a.room.spend(ctx, first.state)
	defer spent.end()
	err := catchPanic(a.log, identity.UID, func() error {
		decided := decide(first.state, now, a.clock.Level(), submit)
		decided.requestWorkers(a.pods)
		first.change = decided.change()
		return nil
	})
	return first, err
}

// preview is what a dry run answers.
func (a *admission) preview(identity events.Stream, header spec.Header, manifest json.RawMessage) projections.Listing {
	return projections.Listing{
		Stream: identity, Live: true, Labels: header.Metadata.Labels, CreatedAt: a.clock.Now(), Manifest: manifest,
	}
}

// create gives a new object its identity, and another if its generated name turns out to be taken.
func (a *admission) create(
	request Request, kind events.Kind, given spec.Header,
	store func(events.Stream, spec.Header) (projections.Listing, error),
) (projections.Listing, error) {
	if kind != events.KindClusterTemplate {
		if err := a.checkNamespace(given.Metadata.Namespace); err != nil {
			return projections.Listing{}, err
		}
	}
	const tries = 8
	for try := 1; ; try++ {
		header := storedHeader(given, kind, creatorLabel(request.Actor))
		meta := &header.Metadata
		if meta.Name == "" {
			meta.Name = spec.GeneratedName(meta.GenerateName, a.random.suffix(), spec.LongestName(kind))
		}
		identity := events.Stream{UID: request.UID, Kind: kind, Namespace: meta.Namespace, Name: meta.Name}
		if identity.UID == "" {
			identity.UID = a.random.uid()
		}
		listing, err := store(identity, header)
		if !errors.Is(err, ErrExists) || given.Metadata.Name != "" || try == tries {
			return listing, err
		}
	}
}

var derivedLabels = []string{
	spec.LabelPhase, spec.LabelCompleted, projections.LabelArchivingStatus, labelCreatorEmail, labelCreatorUsername,
}

// storedHeader keeps what a submitter may set, and drops what an exported manifest carries besides.
func storedHeader(given spec.Header, kind events.Kind, creator string) spec.Header {
	meta := given.Metadata
	if meta.UID != "" {
		meta.Finalizers, meta.OwnerReferences = nil, nil
	}
	labels := spec.Union(meta.Labels, map[string]string{spec.LabelCreator: creator})
	for _, derived := range derivedLabels {
		delete(labels, derived)
	}
	return spec.Header{APIVersion: spec.APIVersionOf(kind), Kind: string(kind), Metadata: metav1.ObjectMeta{
		Name: meta.Name, GenerateName: meta.GenerateName, Namespace: meta.Namespace,
		Labels: labels, Annotations: meta.Annotations, Finalizers: meta.Finalizers, OwnerReferences: meta.OwnerReferences,
	}}
}
