package bridge

import (
	"context"

	"github.com/wakeline/wakeline/projections"
)

// warnings gives the condition that tells of the object's, if it has any.
func (p *pass) warnings(ctx context.Context) ([]projections.Condition, error) {
	// A workflow keeps the spec and the templates that it started with, and so the warnings that it first showed.
	if p.isWorkflow() && p.mirror.Object != "" && p.mark() == p.stream.Stream.UID {
		return p.shown().conditions(conditionWarning), nil
	}
	warnings, err := p.app.Mirrors.Warnings(ctx, p.caller, p.given.of(p.kind))
	if len(warnings) == 0 {
		return nil, err
	}
	return conditionOf(conditionWarning, warnings), nil
}
