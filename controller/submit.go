package controller

import (
	"context"
	"fmt"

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
	// after is the workflow's place in a chain, and with has the changes that share its first commit.
	after *events.After
	with  []Change
}

// maxBacklog is how many of a namespace's pods and reconciles may wait on one replica before it refuses new workflows.
const maxBacklog = 20_000

// ErrBusy says that nothing was stored, and that the same request may be made again later.
var ErrBusy = fmt.Errorf(
	"more than %d jobs of this namespace are waiting their turn; submit again when some have run", maxBacklog)

// Submissions makes the workflows that users ask for: new ones, copies, and Argo's finished runs.
type Submissions struct {
	store     Store
	executor  Executor
	catalog   *Catalog
	admission *admission
	workflows *Workflows
	committer *committer
	strict    spec.Strict
}

// Submit starts a workflow. It returns once that is committed. An invalid manifest gives spec.Faults.
func (s *Submissions) Submit(ctx context.Context, request Request, manifest *spec.Workflow) (projections.Listing, error) {
	namespace, caller := manifest.Metadata.Namespace, callerOf(ctx)
	if s.executor.Waiting(QueuePods, namespace)+s.executor.Waiting(QueueReconciles, namespace) > maxBacklog {
		return projections.Listing{}, ErrBusy
	}
	if err := s.admission.checkNamespace(namespace); err != nil {
		return projections.Listing{}, err
	}
	if err := caller.checkCopy(manifest); err != nil {
		return projections.Listing{}, err
	}
	pins, err := s.catalog.check(ctx, request, spec.ManifestOf(events.KindWorkflow, manifest))
	if err != nil {
		return projections.Listing{}, err
	}
	store := func(identity events.Stream, header spec.Header) (projections.Listing, error) {
		caller.label(header.Metadata.Labels)
		admitted, err := s.admission.admit(spec.Workflow{Header: header, Spec: manifest.Spec}, pins, request.Literal...)
		if err != nil || request.DryRun || request.Lint {
			return s.admission.preview(identity, header, admitted.Manifest), err
		}
		admitted.Reusable, admitted.Fingerprint = request.reusable, request.Fingerprint
		admitted.After, admitted.Trace = request.after, caller.Trace
		first, err := s.admission.open(ctx, identity, s.store.Now(), workflow.Submit{Actor: request.Actor, Event: admitted})
		if err != nil {
			return projections.Listing{}, err
		}
		return first.change.Listing, s.workflows.start(ctx, first, request.with...)
	}
	return s.admission.create(request, events.KindWorkflow, manifest.Header, store)
}
