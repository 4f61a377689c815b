package app

import (
	"context"
	"strconv"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// WriteRequest brings a manifest. Its namespace, and its name if Ref has one, are fitted to Ref.
type WriteRequest struct {
	Ref
	// Manifest has no Value if the request held none. Its DecodeFaults then say where one was looked for.
	Manifest spec.Manifest
	DryRun   bool
}

// fit gives what the controller is asked, with a fault for each name that the manifest and the request disagree on.
func (r WriteRequest) fit(caller *Caller) (controller.Request, error) {
	if r.Manifest.Value == nil {
		return controller.Request{}, Invalid("%v", r.Manifest.DecodeFaults)
	}
	request := controller.Request{Actor: caller.Name, UID: r.UID, DecodeFaults: r.Manifest.DecodeFaults, DryRun: r.DryRun}
	fit := func(field string, given *string, wanted string) {
		if *given != "" && *given != wanted && wanted != "" {
			message := strconv.Quote(*given) + " is not the request's " + strconv.Quote(wanted)
			request.DecodeFaults = append(request.DecodeFaults, spec.Fault{Path: field, Message: message})
		}
		*given = wanted
	}
	meta := &r.Manifest.Header.Metadata
	fit("metadata.namespace", &meta.Namespace, r.Namespace)
	if r.Name != "" {
		fit("metadata.name", &meta.Name, r.Name)
	}
	return request, nil
}

// Manifests stores crons, templates, bindings and notifiers, and lints manifests of every kind.
type Manifests struct {
	guard  guard
	engine *controller.Controller
}

// Create stores a new object, under the request's UID if it has one.
func (m *Manifests) Create(ctx context.Context, caller *Caller, request WriteRequest) (Written, error) {
	if err := m.guard.require(ctx, caller, May("create", request.Manifest.Kind), request.Ref); err != nil {
		return Written{}, err
	}
	if request.Manifest.Kind == events.KindWorkflow {
		return Written{}, Invalid("a workflow is submitted, and not stored")
	}
	return m.write(ctx, caller, request, m.create)
}

// Lint checks a manifest as Create or a submission would, excuses missing arguments, and stores nothing.
func (m *Manifests) Lint(ctx context.Context, caller *Caller, request WriteRequest) (Written, error) {
	if err := m.guard.require(ctx, caller, May("create", request.Manifest.Kind), request.Ref); err != nil {
		return Written{}, err
	}
	lint := func(ctx context.Context, asked controller.Request, manifest spec.Manifest) (projections.Listing, error) {
		asked.Lint = true
		return m.create(ctx, asked, manifest)
	}
	return m.write(ctx, caller, request, lint)
}

// Update stores a new version. A resourceVersion in the manifest must not be from before the last edit.
func (m *Manifests) Update(ctx context.Context, caller *Caller, request WriteRequest) (Written, error) {
	if err := m.guard.requireOn(ctx, caller, "update", request.Manifest.Kind, request.Ref); err != nil {
		return Written{}, err
	}
	if request.DryRun {
		return Written{}, Invalid("an update has no dry run; lint the manifest instead")
	}
	return m.write(ctx, caller, request, m.update)
}

type manifestWriter func(context.Context, controller.Request, spec.Manifest) (projections.Listing, error)

func (m *Manifests) write(ctx context.Context, caller *Caller, request WriteRequest, store manifestWriter) (Written, error) {
	asked, err := request.fit(caller)
	if err != nil {
		return Written{}, err
	}
	ctx, cancel := caller.acting(ctx, nil)
	defer cancel()
	manifest := request.Manifest
	// A cron changes what will run without submitting it. The controller checks each submission.
	if scheduled, isCron := manifest.Value.(*spec.CronWorkflow); isCron && m.engine.Policy.Strict != nil {
		if err := m.engine.Catalog.CheckStrictCron(ctx, scheduled); err != nil {
			return Written{}, err
		}
	}
	if binding, isBinding := manifest.Value.(*spec.WorkflowEventBinding); isBinding && binding.FollowsRuns() {
		if err := m.requireChaining(ctx, caller, binding); err != nil {
			return Written{}, err
		}
	}
	if told, isNotifier := manifest.Value.(*spec.Notifier); isNotifier {
		if err := m.guard.requireTold(ctx, caller, told); err != nil {
			return Written{}, err
		}
	}
	listing, err := store(ctx, asked, manifest)
	return Written{Listing: listing}, about(manifest.Kind, manifest.Header.Metadata.Name, err)
}

// requireChaining asks of a binding's author what is otherwise asked of an event's sender, and the right to read the
// runs whose outputs it passes on.
func (m *Manifests) requireChaining(ctx context.Context, caller *Caller, binding *spec.WorkflowEventBinding) error {
	in := Ref{Namespace: binding.Metadata.Namespace}
	for _, verb := range []string{"get", "create"} {
		if err := m.guard.require(ctx, caller, May(verb, events.KindWorkflow), in); err != nil {
			return err
		}
	}
	if binding.Spec.Submit == nil {
		return nil
	}
	template := binding.Spec.Submit.WorkflowTemplateRef.Origin()
	in.Name = template.Name
	return m.guard.requireOn(ctx, caller, "get", template.Kind, in)
}

func (m *Manifests) create(ctx context.Context, asked controller.Request, manifest spec.Manifest) (projections.Listing, error) {
	switch value := manifest.Value.(type) {
	case *spec.Workflow:
		return m.engine.Submissions.Submit(ctx, asked, value)
	case *spec.CronWorkflow:
		return m.engine.Crons.Create(ctx, asked, value)
	case *spec.WorkflowTemplate:
		return m.engine.Templates.Create(ctx, asked, manifest.Kind, value)
	case *spec.WorkflowEventBinding:
		return m.engine.Bindings.Create(ctx, asked, value)
	case *spec.Notifier:
		return m.engine.Notifiers.Create(ctx, asked, value)
	}
	return projections.Listing{}, Invalid("a %s cannot be created", manifest.Kind)
}

func (m *Manifests) update(ctx context.Context, asked controller.Request, manifest spec.Manifest) (projections.Listing, error) {
	switch value := manifest.Value.(type) {
	case *spec.CronWorkflow:
		return m.engine.Crons.Update(ctx, asked, value)
	case *spec.WorkflowTemplate:
		return m.engine.Templates.Update(ctx, asked, manifest.Kind, value)
	case *spec.WorkflowEventBinding:
		return m.engine.Bindings.Update(ctx, asked, value)
	case *spec.Notifier:
		return m.engine.Notifiers.Update(ctx, asked, value)
	}
	return projections.Listing{}, Invalid("a %s cannot be updated", manifest.Kind)
}
