package app

import (
	"context"
	"errors"
	"strconv"

	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// DeleteRequest takes an object off the live listing.
type DeleteRequest struct {
	Kind events.Kind
	Ref
	Preconditions Preconditions
	DryRun        bool
}

// Preconditions are those that are set.
type Preconditions struct{ UID, ResourceVersion string }

func (p Preconditions) check(stream events.Stream, version int, live bool) error {
	switch {
	case !live:
		return ErrNotFound
	case p.UID != "" && p.UID != stream.UID, p.ResourceVersion != "" && p.ResourceVersion != strconv.Itoa(version):
		return ErrModified
	}
	return nil
}

// Delete checks the preconditions against the very version that it removes.
func (o *Objects) Delete(ctx context.Context, caller *Caller, request DeleteRequest) error {
	if err := o.guard.requireOn(ctx, caller, "delete", request.Kind, request.Ref); err != nil {
		return err
	}
	ctx, cancel := writing(ctx)
	defer cancel()
	for {
		err := o.deleteLatest(ctx, caller.Name, request)
		if !errors.Is(err, ErrConflict) || ctx.Err() != nil {
			return about(request.Kind, request.Name, err)
		}
	}
}

func (o *Objects) deleteLatest(ctx context.Context, actor string, request DeleteRequest) error {
	isStored := request.Kind != events.KindWorkflow && request.Kind != events.KindCron
	listing, err := o.finder.findLive(ctx, request.Kind, request.Ref, isStored)
	if err != nil {
		return err
	}
	stream, wanted := listing.Stream, request.Preconditions
	if err := wanted.check(stream, listing.Version, listing.Live); err != nil || request.DryRun {
		return err
	}
	switch request.Kind {
	case events.KindWorkflow:
		check := func(state *workflow.State) error { return wanted.check(stream, state.Version, state.Live) }
		_, err = o.engine.Workflows.CommandIf(ctx, stream, check, workflow.Delete{Actor: actor})
	case events.KindCron:
		check := func(state *cron.State) error { return wanted.check(stream, state.Version, state.Live) }
		_, err = commandCronIf(ctx, o.engine, stream, actor, check, cron.Delete)
	case events.KindNotifier:
		err = o.engine.Notifiers.DeleteListed(ctx, actor, listing)
	default:
		err = o.engine.Templates.DeleteListed(ctx, actor, listing)
	}
	return err
}
