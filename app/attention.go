package app

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// concernsRead bounds the listings that are read of each kind, and with each label.
const concernsRead = 1_000

// troubledKinds are those, beside workflows, whose listings can say that something is wrong.
var troubledKinds = []events.Kind{events.KindCron, events.KindLock, events.KindRefusal, events.KindBinding, events.KindNotifier}

// attentionLabels find the workflows that need attention. Trouble outlasts a workflow's removal.
var attentionLabels = []projections.Flagged{
	{Label: projections.LabelTrouble},
	{Label: spec.LabelLate, Value: spec.LateUnfinished},
	awaitsApproval,
}

var awaitsApproval = projections.Flagged{Label: spec.LabelAwaits, Value: spec.AwaitsApproval}

// Concerns gives what needs attention in some namespaces, or without any in all. The caller must be able to list
// workflows there, and is told of other kinds where they may list those.
func (o *Overviews) Concerns(ctx context.Context, caller *Caller, namespaces []string) ([]projections.Concern, error) {
	if len(namespaces) == 0 {
		namespaces = []string{""}
	}
	for _, namespace := range namespaces {
		if err := o.guard.require(ctx, caller, May("list", events.KindWorkflow), Ref{Namespace: namespace}); err != nil {
			return nil, err
		}
	}
	found := make([][]projections.Listing, len(attentionLabels)+len(troubledKinds))
	reads, reading := errgroup.WithContext(ctx)
	reads.SetLimit(queriesOfOnePage)
	for i, flagged := range attentionLabels {
		gather(reads, &found[i], func() ([]projections.Listing, error) {
			return o.store.FlaggedWorkflows(reading, flagged, namespaces, concernsRead)
		})
	}
	for i, kind := range troubledKinds {
		gather(reads, &found[len(attentionLabels)+i], func() ([]projections.Listing, error) {
			return o.troubled(reading, caller, kind, namespaces)
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	return projections.ConcernsOf(eachOnce(slices.Concat(found...)), o.store.Now()), nil
}

// Approvals gives the workflows that wait for a person, the oldest first, in some namespaces or with the empty one in all.
func (o *Overviews) Approvals(ctx context.Context, caller *Caller, namespaces []string) ([]projections.Listing, error) {
	if err := o.guard.requireAmong(ctx, caller, May("list", events.KindWorkflow), Ref{}, namespaces); err != nil {
		return nil, err
	}
	return o.store.FlaggedWorkflows(ctx, awaitsApproval, namespaces, concernsRead)
}

func (o *Overviews) troubled(
	ctx context.Context, caller *Caller, kind events.Kind, namespaces []string,
) ([]projections.Listing, error) {
	permitted := o.whereMayList(ctx, caller, kind, namespaces)
	if len(permitted) == 0 {
		return nil, nil
	}
	listings, err := o.store.TroubledListings(ctx, kind, permitted, concernsRead)
	if err != nil {
		return nil, err
	}
	return listings, o.redact(ctx, caller, listings)
}

func (o *Overviews) whereMayList(ctx context.Context, caller *Caller, kind events.Kind, among []string) (where []string) {
	permits := make([]bool, len(among))
	var asking errgroup.Group
	asking.SetLimit(16)
	for i, namespace := range among {
		gather(&asking, &permits[i], func() (bool, error) {
			return o.guard.permits(ctx, caller, May("list", kind), namespace), nil
		})
	}
	_ = asking.Wait() // None fails.
	for i, namespace := range among {
		if permits[i] {
			where = append(where, namespace)
		}
	}
	return where
}

// eachOnce is for workflows that have several of the labels.
func eachOnce(listings []projections.Listing) []projections.Listing {
	seen := map[string]bool{}
	return slices.DeleteFunc(listings, func(listing projections.Listing) bool {
		isRepeat := seen[listing.Stream.UID]
		seen[listing.Stream.UID] = true
		return isRepeat
	})
}
