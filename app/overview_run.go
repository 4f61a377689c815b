package app

import (
	"context"
	"slices"
	"time"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Head gives a workflow's listing by reading one row, for a caller who may have its page already.
func (o *Overviews) Head(ctx context.Context, caller *Caller, ref Ref) (projections.Listing, error) {
	return o.find(ctx, caller, events.KindWorkflow, ref, false)
}

// Run is a workflow with its whole history.
type Run struct {
	// State is all of History, folded.
	State   *workflow.State
	History []events.Record
	// Locks are those that it waits for, and WakeAt is its stored wake time.
	Locks  []*lock.State
	WakeAt time.Time
	// Diff is from the last good run to this one. It is nil if there was none, or it was not asked for.
	Diff *projections.Diff
	// Chain is nil if it stands alone.
	Chain *projections.Chain
}

// RunRequest names a workflow. Show is lent it, and must neither change nor keep it.
type RunRequest struct {
	Ref
	Compare bool
	Show    func(Run) error
}

// Run compares only for a caller who may list workflows.
func (o *Overviews) Run(ctx context.Context, caller *Caller, request RunRequest) error {
	listing, err := o.Head(ctx, caller, request.Ref)
	if err != nil {
		return err
	}
	stream := listing.Stream
	head, err := headOf(ctx, o.store, stream.UID)
	if err != nil {
		return about(stream.Kind, request.Name, err)
	}
	chain, err := chainOf(ctx, o.guard, o.store, caller, listing)
	if err != nil {
		return err
	}
	compares := request.Compare && o.guard.permits(ctx, caller, May("list", stream.Kind), stream.Namespace)
	err = o.folds.lend(ctx, stream, freshness{withRecords: true}, func(f *folded, share share) error {
		run := Run{State: f.run, History: slices.Clip(f.records), WakeAt: head.WakeAt, Chain: chain}
		for _, name := range f.run.AwaitedLocks() {
			awaited, err := controller.LoadLock(ctx, o.store, lock.ParseName(name))
			if err != nil {
				return err
			}
			run.Locks = append(run.Locks, awaited)
		}
		// A page may fold the history again, to show an earlier moment.
		share = share.beside(f.run.Size().Held)
		if err := share.reserve(ctx, 0); err != nil {
			return err
		}
		if compares {
			good, err := o.lastGoodRun(ctx, share, f.run)
			if err != nil {
				return err
			}
			if good != nil {
				run.Diff = new(projections.DiffRuns(good, &projections.Run{Workflow: f.run.Workflow}))
			}
		}
		return request.Show(run)
	})
	return about(stream.Kind, request.Name, err)
}

// lastGoodRun is the last to succeed of those before a workflow that have its cron, its template, its generated name or
// its name. It is nil if there is none.
func (o *Overviews) lastGoodRun(ctx context.Context, share share, run *workflow.State) (*projections.Run, error) {
	if run.Manifest == nil {
		return nil, nil
	}
	meta := run.Manifest.Metadata
	query := projections.Query{
		Kind: events.KindWorkflow, Scope: projections.ScopeAll, Namespace: run.Stream.Namespace,
		Phases: []events.Phase{events.Succeeded}, CreatedBefore: run.CreatedAt, Limit: 1,
	}
	for _, key := range []string{spec.LabelCron, spec.LabelTemplate, spec.LabelClusterTemplate} {
		if query.Labels == nil && meta.Labels[key] != "" {
			query.Labels, _ = Labelled(key, meta.Labels[key]) // Without it, the name must do.
		}
	}
	switch {
	case query.Labels != nil:
	case meta.GenerateName != "":
		query.NamePrefix, query.Limit = meta.GenerateName, RowsOfPage
	default:
		query.Name = run.Stream.Name
	}
	found, err := o.store.List(ctx, query)
	// Another family's names may start with this one's, and are then longer.
	at := slices.IndexFunc(found, func(l projections.Listing) bool {
		return query.NamePrefix == "" || len(l.Stream.Name) == len(run.Stream.Name)
	})
	if at < 0 {
		return nil, err
	}
	good, _, err := loadRun(ctx, share, found[at].Stream)
	return good, err
}
