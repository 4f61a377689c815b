package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// ResubmitOptions change a workflow as it is submitted again.
type ResubmitOptions struct {
	// Memoized takes over the results of the pods that succeeded.
	Memoized bool
	// Parameters are NAME=VALUE.
	Parameters []string
	// Name is the new workflow's. Without it, one is generated from the old.
	Name string
}

// Resubmit starts a new workflow from the manifest of another, which may have been removed. Stored templates are
// pinned anew.
func (s *Submissions) Resubmit(
	ctx context.Context, request Request, identity events.Stream, options ResubmitOptions,
) (projections.Listing, error) {
	old, release, err := s.admission.room.borrow(ctx, identity)
	defer release()
	if err != nil {
		return projections.Listing{}, err
	}
	if reason := whyNotResubmit(old, options.Memoized); reason != "" {
		return projections.Listing{}, &workflow.Refusal{Reason: reason}
	}
	if options.Memoized {
		request.reusable = old.Results(len(options.Parameters) > 0)
	}
	manifest := old.Manifest
	meta := &manifest.Metadata
	meta.Name, meta.GenerateName = options.Name, cmp.Or(meta.GenerateName, identity.Name+"-")
	meta.Finalizers, manifest.Spec.Shutdown = nil, ""
	if old.IsTerminatedByDeadline() {
		manifest.Spec.ActiveDeadlineSeconds = nil
	}
	meta.Labels = spec.Union(meta.Labels, map[string]string{spec.LabelResubmittedFrom: identity.Name})
	if old.Finished() {
		manifest.Spec.Suspend = nil
	}
	request.Literal = slices.DeleteFunc(old.Literal, func(name string) bool {
		return slices.ContainsFunc(options.Parameters, func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
	})
	if err := (spec.SubmitOptions{Parameters: options.Parameters}).Apply(manifest); err != nil {
		return projections.Listing{}, err
	}
	return s.Submit(ctx, request, manifest)
}

// Reusing gives a request for a workflow that takes over another's results, as a memoized resubmission does.
func (s *Submissions) Reusing(ctx context.Context, request Request, identity events.Stream) (Request, error) {
	old, release, err := s.admission.room.borrow(ctx, identity)
	defer release()
	if err != nil {
		return request, err
	}
	if reason := whyNotResubmit(old, true); reason != "" {
		return request, &workflow.Refusal{Reason: reason}
	}
	request.reusable = old.Results(true) // Its parameters may be others.
	return request, nil
}

func whyNotResubmit(old *workflow.State, memoized bool) string {
	switch {
	case old.Imported != nil && memoized:
		return "the workflow was imported from Argo, and its steps' results cannot be reused; resubmit it to run every step"
	case old.Imported != nil && old.Manifest == nil:
		return "the workflow was imported from Argo with fields that Wakeline refuses: " + old.Imported.Unsupported
	case old.Manifest == nil:
		return "the workflow's manifest cannot be read: " + old.Halted
	case memoized && !old.Phase.Unsuccessful():
		return fmt.Sprintf("workflow must be Failed or in Error to resubmit in memoized mode, and is %s", old.Phase)
	}
	return ""
}
