package app

import (
	"context"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// explain says what a workflow is waiting for. Of one that does not fit, it says that.
func (f *folds) explain(ctx context.Context, stream events.Stream) (explanation projections.Explanation, _ error) {
	store := f.reads.store
	head, err := headOf(ctx, store, stream.UID)
	if err != nil {
		return explanation, err
	}
	err = f.lend(ctx, stream, freshness{}, func(current *folded, share share) error {
		err := share.reserve(ctx, workPerNode*len(current.run.Nodes))
		if err == nil {
			explanation, err = controller.ExplainWorkflow(ctx, store, current.run, head.WakeAt)
		}
		return err
	})
	if !isTooLarge(err) {
		return explanation, err
	}
	outline, err := controller.LoadOutline(ctx, store, stream, err.Error())
	if err != nil {
		return explanation, err
	}
	return controller.ExplainWorkflow(ctx, store, outline, head.WakeAt)
}
