package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Submissions start workflows.
type Submissions struct {
	guard   guard
	store   Store
	engine  *controller.Controller
	finder  finder
	starter starter
	service *Service
	log     zerolog.Logger
}

func (s *Submissions) requireCreate(ctx context.Context, caller *Caller, in Ref) error {
	return s.guard.require(ctx, caller, May("create", events.KindWorkflow), in)
}

// copying is the context for making runs from stored objects, which the caller must be allowed to read.
func (s *Submissions) copying(ctx context.Context, caller *Caller) (context.Context, context.CancelFunc) {
	return caller.acting(ctx, func(kind events.Kind, namespace, name string) error {
		return s.guard.requireOn(ctx, caller, "get", kind, Ref{Namespace: namespace, Name: name})
	})
}

// SubmitRequest brings a workflow's manifest. With a UID, it makes exactly that workflow or gives ErrExists.
type SubmitRequest struct {
	WriteRequest
	Key Key
	// Reuses, if it has a name, is a failed workflow of the same namespace, whose pods' results are taken over.
	Reuses Ref
}

// Submit starts a workflow, and returns once that is committed.
func (s *Submissions) Submit(ctx context.Context, caller *Caller, request SubmitRequest) (Written, error) {
	if err := s.requireCreate(ctx, caller, request.Ref); err != nil {
		return Written{}, err
	}
	fitted, err := request.fit(caller)
	if err != nil {
		return Written{}, err
	}
	manifest, isWorkflow := request.Manifest.Value.(*spec.Workflow)
	if !isWorkflow {
		return Written{}, Invalid("a %s cannot be submitted", request.Manifest.Kind)
	}
	ctx, cancel := caller.acting(ctx, nil)
	defer cancel()
	backfill, isBackfill := readArgoBackfill(manifest)
	if isBackfill && len(fitted.DecodeFaults) == 0 && request.UID == "" {
		return s.submitArgoBackfill(ctx, caller, request, backfill)
	}
	submit := func(ctx context.Context, asked controller.Request) (projections.Listing, error) {
		asked.UID, asked.DecodeFaults, asked.DryRun = cmp.Or(asked.UID, fitted.UID), fitted.DecodeFaults, fitted.DryRun
		asked, err := s.reusing(ctx, caller, asked, request)
		if err != nil {
			return projections.Listing{}, err
		}
		return s.starter.submit(ctx, asked, manifest)
	}
	return s.starter.start(ctx, caller.Name, request.Namespace, request.Key, submit)
}

func (s *Submissions) reusing(
	ctx context.Context, caller *Caller, asked controller.Request, request SubmitRequest,
) (controller.Request, error) {
	old := Ref{Namespace: request.Namespace, Name: request.Reuses.Name, UID: request.Reuses.UID}
	if old.Name == "" {
		return asked, nil
	}
	if err := s.guard.requireOn(ctx, caller, "get", events.KindWorkflow, old); err != nil {
		return asked, err
	}
	listing, err := s.finder.find(ctx, events.KindWorkflow, old, false)
	if errors.Is(err, ErrNotFound) {
		return asked, Invalid("there is no record of the workflow %q, whose results it would reuse", old.Name)
	} else if err != nil {
		return asked, err
	}
	return s.engine.Submissions.Reusing(ctx, asked, listing.Stream)
}

// SubmitFromRequest names a stored template, or a cron, by its kind in any of Argo's spellings.
type SubmitFromRequest struct {
	Namespace, Kind, Name string
	Options               spec.SubmitOptions
	Key                   Key
}

// sourceKind reads a kind's name, singular or plural, or its abbreviation.
func sourceKind(text string) (events.Kind, error) {
	switch strings.TrimSuffix(strings.ReplaceAll(strings.ToLower(text), "-", ""), "s") {
	case "cronworkflow", "cronwf", "cron":
		return events.KindCron, nil
	case "workflowtemplate", "wftmpl", "template":
		return events.KindTemplate, nil
	case "clusterworkflowtemplate", "cwftmpl", "clustertemplate":
		return events.KindClusterTemplate, nil
	}
	return "", Invalid("resourceKind: %q is not one of WorkflowTemplate, ClusterWorkflowTemplate, CronWorkflow", text)
}

// SubmitFrom starts a run of a stored template, or a cron's workflow.
func (s *Submissions) SubmitFrom(ctx context.Context, caller *Caller, request SubmitFromRequest) (Written, error) {
	in := Ref{Namespace: request.Namespace}
	if err := s.requireCreate(ctx, caller, in); err != nil {
		return Written{}, err
	}
	kind, err := sourceKind(request.Kind)
	if err != nil {
		return Written{}, err
	}
	if kind == events.KindCron { // The answer shows its spec.
		if err := s.guard.require(ctx, caller, May("get", kind), in); err != nil {
			return Written{}, err
		}
	}
	ctx, cancel := s.copying(ctx, caller)
	defer cancel()
	submit := func(ctx context.Context, asked controller.Request) (projections.Listing, error) {
		manifest, err := s.workflowFrom(ctx, kind, request)
		if err != nil {
			return projections.Listing{}, err
		}
		asked.DryRun = request.Options.DryRun || request.Options.ServerDryRun
		return s.starter.submit(ctx, asked, manifest)
	}
	return s.starter.start(ctx, caller.Name, request.Namespace, request.Key, submit)
}

func (s *Submissions) workflowFrom(ctx context.Context, kind events.Kind, request SubmitFromRequest) (*spec.Workflow, error) {
	source, err := s.engine.Catalog.FindLive(ctx, kind, request.Namespace, request.Name)
	if err != nil {
		return nil, about(kind, request.Name, err)
	}
	manifest := spec.FromTemplate(events.Origin{Kind: kind, Name: request.Name})
	if kind == events.KindCron {
		var stored spec.CronWorkflow
		if err := json.Unmarshal(source.Manifest, &stored); err != nil {
			return nil, err
		}
		manifest = cron.WorkflowOf(&stored, s.store.Now().Truncate(time.Second))
		manifest.Metadata.GenerateName = request.Name + "-"
	}
	manifest.Metadata.Namespace = request.Namespace
	return manifest, request.Options.Apply(manifest)
}

// ResubmitRequest names a workflow, live or removed. Parameters are NAME=VALUE.
type ResubmitRequest struct {
	Ref
	Memoized   bool
	Parameters []string
	Key        Key
}

func (r ResubmitRequest) options() controller.ResubmitOptions {
	return controller.ResubmitOptions{Memoized: r.Memoized, Parameters: r.Parameters}
}

// Resubmit starts a copy of a workflow.
func (s *Submissions) Resubmit(ctx context.Context, caller *Caller, request ResubmitRequest) (Written, error) {
	if err := s.requireCreate(ctx, caller, request.Ref); err != nil {
		return Written{}, err
	}
	// The answer shows the old workflow's spec.
	if err := s.guard.requireOn(ctx, caller, "get", events.KindWorkflow, request.Ref); err != nil {
		return Written{}, err
	}
	listing, err := s.finder.find(ctx, events.KindWorkflow, request.Ref, false)
	if err != nil {
		return Written{}, err
	}
	return s.starter.copy(ctx, caller, listing.Stream, request.Key, request.options())
}

// ArgoRun is a Workflow as Argo's API shows it, with its status.
type ArgoRun = workflow.ArgoRun

// ImportRequest brings a run that Argo has finished. Read is called once the caller is known to have the right.
type ImportRequest struct {
	Namespace string
	Read      func() (*ArgoRun, error)
}

// Import stores a run unless its UID is there already. It has a verb of its own, since it can write any past.
func (s *Submissions) Import(ctx context.Context, caller *Caller, request ImportRequest) (none controller.Imported, _ error) {
	namespace := request.Namespace
	if err := s.guard.require(ctx, caller, May("import", events.KindWorkflow), Ref{Namespace: namespace}); err != nil {
		return none, err
	}
	run, err := request.Read()
	if err != nil {
		return none, err
	}
	if given := run.Metadata.Namespace; given != "" && given != namespace {
		return none, Invalid("metadata.namespace: %q is not the request's %q", expression.Abbreviate(given), namespace)
	}
	run.Metadata.Namespace = namespace
	ctx, cancel := writing(ctx)
	defer cancel()
	imported, err := s.engine.Submissions.Import(ctx, caller.Name, run)
	if errors.Is(err, ErrExists) {
		return none, Errorf(CodeExists, "metadata.uid: is taken by an object of another name or namespace")
	}
	return imported, err
}
