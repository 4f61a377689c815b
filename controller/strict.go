package controller

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// CheckStrictCron refuses a cron whose every tick strict mode would.
func (c *Controller) CheckStrictCron(ctx context.Context, manifest *spec.CronWorkflow) error {
	pins, err := c.pin(ctx, manifest.Metadata.Namespace, &manifest.Spec.WorkflowSpec, nil)
	if err != nil {
		return err
	}
	return c.Policy.Strict.Check(&manifest.Spec.WorkflowSpec, field.NewPath("spec", "workflowSpec"), pins.Library, nil).Err()
}

// CheckStrictRetry refuses a retry unless strict mode would admit the workflow with these parameters.
func (c *Controller) CheckStrictRetry(ctx context.Context, identity events.Stream, parameters map[string]string) error {
	state, err := LoadWorkflow(ctx, c.Store, identity)
	if err != nil || state.Manifest == nil {
		return err // One that cannot be read takes no command.
	}
	retried := state.Manifest.Spec
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		retried.Arguments.Parameters = append(retried.Arguments.Parameters, spec.Parameter{Name: name, Value: new(parameters[name])})
	}
	return c.Policy.Strict.Check(&retried, field.NewPath("spec"), nil, state.Literal).Err()
}
