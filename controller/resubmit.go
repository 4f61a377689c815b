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

// Resubmit starts a new workflow from the manifest of another, which may have been removed. Stored templates are pinned anew.
func (c *Controller) Resubmit(ctx context.Context, request Request, identity events.Stream, options ResubmitOptions) (projections.Listing, error) {
	old, err := LoadWorkflow(ctx, c.Store, identity)
	switch {
	case err != nil:
		return projections.Listing{}, err
	case old.Imported != nil && options.Memoized:
		return projections.Listing{}, &workflow.Refusal{Reason: "the workflow was imported from Argo, and its steps' results cannot be reused; resubmit it to run every step"}
	case old.Imported != nil && old.Manifest == nil:
		return projections.Listing{}, &workflow.Refusal{Reason: "the workflow was imported from Argo with fields that Wakeline refuses: " + old.Imported.Unsupported}
	case old.Manifest == nil:
		return projections.Listing{}, &workflow.Refusal{Reason: "the workflow's manifest cannot be read: " + old.Halted}
	case options.Memoized && !old.Phase.Unsuccessful():
		return projections.Listing{}, &workflow.Refusal{Reason: fmt.Sprintf("workflow must be Failed or in Error to resubmit in memoized mode, and is %s", old.Phase)}
	case options.Memoized:
		request.reusable = old.Results(len(options.Parameters) > 0)
	}
	manifest := old.Manifest
	meta := &manifest.Metadata
	meta.Name, meta.GenerateName, manifest.Spec.Shutdown = options.Name, cmp.Or(meta.GenerateName, identity.Name+"-"), ""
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
	return c.Submit(ctx, request, manifest)
}
