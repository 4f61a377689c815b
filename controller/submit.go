package controller

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Request is who asks for a manifest to be stored, and how.
type Request struct {
	Actor string
	// DecodeFaults are what reading the manifest found. They are reported together with the rest.
	DecodeFaults spec.Faults
	// DryRun checks everything and stores nothing. Lint is a dry run that excuses missing arguments.
	DryRun, Lint bool
	// Literal names the workflow's arguments that are data, whose text is not read for tags.
	Literal []string
	// UID, if set, is the new object's, so that a repeated request gives ErrExists. Fingerprint is kept with a workflow.
	UID, Fingerprint string

	reusable []events.Result
}

// maxBacklog is how many of a namespace's pods and looks may wait their turn on one replica before it refuses new workflows.
const maxBacklog = 20_000

// ErrBusy says that nothing was stored, and that the same request may be made again later.
var ErrBusy = fmt.Errorf("more than %d jobs of this namespace are waiting their turn; submit again when some have run", maxBacklog)

// Submit starts a workflow. It returns once that is committed. An invalid manifest gives spec.Faults.
func (c *Controller) Submit(ctx context.Context, request Request, manifest *spec.Workflow) (projections.Listing, error) {
	if namespace := manifest.Metadata.Namespace; c.Executor.Waiting(LanePods, namespace)+c.Executor.Waiting(LaneLooks, namespace) > maxBacklog {
		return projections.Listing{}, ErrBusy
	}
	caller := callerOf(ctx)
	if err := cmp.Or(c.checkNamespace(manifest.Metadata.Namespace), caller.mayCopy(manifest)); err != nil {
		return projections.Listing{}, err
	}
	pins, err := c.check(ctx, request, spec.ManifestOf(events.KindWorkflow, manifest))
	if err != nil {
		return projections.Listing{}, err
	}
	return c.create(request, events.KindWorkflow, manifest.Header, func(identity events.Stream, header spec.Header) (projections.Listing, error) {
		caller.label(header.Metadata.Labels)
		admitted, err := c.admit(spec.Workflow{Header: header, Spec: manifest.Spec}, pins, request.Literal...)
		admitted.Reusable, admitted.Fingerprint = request.reusable, request.Fingerprint
		if err != nil || request.DryRun || request.Lint {
			return c.preview(identity, header, admitted.Manifest), err
		}
		now, state := c.Store.Now(), workflow.New(identity)
		change, err := c.open(state, now, workflow.Submit{Actor: request.Actor, Event: admitted})
		if err == nil {
			err = c.commitOpening(ctx, state, now, change)
		}
		return change.Listing, err
	})
}

// admit adds what the operator says to a workflow's first event. Every run passes here, a cron's too.
func (c *Controller) admit(manifest spec.Workflow, pins spec.Pins, literal ...string) (events.WorkflowSubmitted, error) {
	if err := c.checkNamespace(manifest.Metadata.Namespace); err != nil {
		return events.WorkflowSubmitted{}, err
	}
	if err := c.Policy.Strict.Check(&manifest.Spec, field.NewPath("spec"), pins.Library, literal).Err(); err != nil {
		return events.WorkflowSubmitted{}, err
	}
	meta := &manifest.Metadata
	if defaults := c.Policy.Defaults; defaults != nil {
		meta.Labels, meta.Annotations = spec.Union(defaults.Metadata.Labels, meta.Labels), spec.Union(defaults.Metadata.Annotations, meta.Annotations)
	}
	admitted, err := workflow.Admit(manifest, pins, c.randomHex(16))
	admitted.Queues, admitted.AskRepository = c.Policy.queues(meta.Namespace), !c.isQuiet(meta.Namespace)
	admitted.LogBytes, admitted.Literal = c.Policy.LogBytes, literal
	return admitted, err
}

func (c *Controller) checkNamespace(namespace string) error {
	if c.Pods.Covers(namespace) {
		return nil
	}
	return spec.Faults{{Path: "metadata.namespace", Message: fmt.Sprintf("this Wakeline does not serve the namespace %q; its operator sets that with --namespaces", namespace)}}
}

// open makes a new workflow's first change. A panic fails that submission alone.
func (c *Controller) open(state *workflow.State, now time.Time, submit workflow.Submit) (change Change, err error) {
	err = c.guard(&stream{uid: state.Stream.UID}, func() error {
		change = beginTurn(state, now, submit).change()
		return nil
	})
	return change, err
}

func (c *Controller) preview(identity events.Stream, header spec.Header, manifest json.RawMessage) projections.Listing {
	return projections.Listing{Stream: identity, Live: true, Labels: header.Metadata.Labels, CreatedAt: c.Store.Now(), Manifest: manifest}
}

// create gives a new object its identity, and another if its generated name turns out to be taken.
func (c *Controller) create(
	request Request, kind events.Kind, given spec.Header, store func(events.Stream, spec.Header) (projections.Listing, error),
) (projections.Listing, error) {
	if err := c.checkNamespace(given.Metadata.Namespace); err != nil && kind != events.KindClusterTemplate {
		return projections.Listing{}, err
	}
	const tries = 8
	for try := 1; ; try++ {
		header := storedHeader(given, kind, creatorLabel(request.Actor))
		if header.Metadata.Name == "" {
			header.Metadata.Name = spec.GeneratedName(given.Metadata.GenerateName, c.randomSuffix(), spec.LongestName(kind))
		}
		uid := cmp.Or(request.UID, uuid.Must(uuid.NewRandomFromReader(c.Entropy)).String())
		listing, err := store(events.Stream{UID: uid, Kind: kind, Namespace: header.Metadata.Namespace, Name: header.Metadata.Name}, header)
		if !errors.Is(err, ErrExists) || given.Metadata.Name != "" || try == tries {
			return listing, err
		}
	}
}

// storedHeader keeps what a submitter may set, and drops what an exported manifest carries besides.
func storedHeader(given spec.Header, kind events.Kind, creator string) spec.Header {
	meta := given.Metadata
	labels := spec.Union(meta.Labels, map[string]string{spec.LabelCreator: creator})
	for _, derived := range []string{spec.LabelPhase, spec.LabelCompleted, projections.LabelArchivingStatus, labelCreatorEmail, labelCreatorUsername} {
		delete(labels, derived)
	}
	return spec.Header{APIVersion: spec.APIVersion, Kind: string(kind), Metadata: metav1.ObjectMeta{
		Name: meta.Name, GenerateName: meta.GenerateName, Namespace: meta.Namespace, Labels: labels, Annotations: meta.Annotations,
	}}
}

func (c *Controller) randomBytes(count int) []byte {
	drawn := make([]byte, count)
	if _, err := io.ReadFull(c.Entropy, drawn); err != nil {
		panic(err) // crypto/rand does not fail.
	}
	return drawn
}

func (c *Controller) randomHex(bytes int) string { return hex.EncodeToString(c.randomBytes(bytes)) }

// randomSuffix uses Kubernetes' alphabet, which has no vowels and so spells no words.
func (c *Controller) randomSuffix() string {
	const alphabet = "bcdfghjklmnpqrstvwxz2456789"
	suffix := c.randomBytes(5)
	for i, drawn := range suffix {
		suffix[i] = alphabet[int(drawn)%len(alphabet)]
	}
	return string(suffix)
}
