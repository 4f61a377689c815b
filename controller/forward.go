package controller

import (
	"context"

	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// ViewWorkflow is Workflows.View.
func (c *Controller) ViewWorkflow(ctx context.Context, of projections.Listing, view func(*workflow.State)) error {
	return c.Workflows.View(ctx, of, view)
}

// Execute is Workflows.Execute.
func (c *Controller) Execute(ctx context.Context, of events.Stream, command workflow.Command) (projections.Listing, error) {
	return c.Workflows.Execute(ctx, of, command)
}

// CommandWorkflow is Workflows.Command.
func (c *Controller) CommandWorkflow(ctx context.Context, of events.Stream, input workflow.Input) (projections.Listing, error) {
	return c.Workflows.Command(ctx, of, input)
}
