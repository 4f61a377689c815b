package app

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Object is an object of any kind. Argo's schema describes its spec and its status.
type Object = projections.Object[json.RawMessage]

// needsFold reports whether the selection has more than a listing holds.
func needsFold(kind events.Kind, selected Fields) bool {
	isKept := func(name string) bool { return selected.keeps("status", name) }
	return kind == events.KindWorkflow && slices.ContainsFunc(projections.FoldedFields, isKept)
}

func needsManifest(kind events.Kind, selected Fields) bool {
	return !needsFold(kind, selected) &&
		(selected.keeps("spec") || selected.keeps("metadata", "annotations") || selected.keeps("metadata", "generateName"))
}

// renderer shows listings as Argo's objects, in JSON that is shared and must not be changed. It reads a history only
// if it must, so polling a phase costs the same for a workflow of any size.
type renderer struct {
	reads reads
	folds *folds
}

// one gives an answer that is counted until ctx ends.
func (r renderer) one(ctx context.Context, listing projections.Listing, selected Fields) (json.RawMessage, error) {
	result, err := r.show(ctx, listing, freshness{}, selected)
	if err == nil && result.release != nil {
		untilAnswered(ctx, result.release)
	}
	return result.json, err
}

func (r renderer) amongMany(ctx context.Context, listing projections.Listing, selected Fields) (shown, error) {
	return r.show(ctx, listing, freshness{inPassing: true}, selected)
}

func (r renderer) show(ctx context.Context, listing projections.Listing, needs freshness, selected Fields) (shown, error) {
	stream := listing.Stream
	if !needsFold(stream.Kind, selected) {
		return r.reads.showListing(ctx, listing, selected)
	}
	result, err := r.folds.show(ctx, stream, needs, selected)
	return result, about(stream.Kind, stream.Name, err)
}

// showListing counts only one whose manifest is long.
func (r reads) showListing(ctx context.Context, listing projections.Listing, selected Fields) (shown, error) {
	result := shown{version: listing.Version}
	var err error
	if len(listing.Manifest) > longestListedManifest {
		share := r.newShare(holdsNothing)
		result.release, err = share.Release, share.reserve(ctx, copiesOfWhole*len(listing.Manifest))
	}
	if err == nil {
		result.json, err = selected.encode(projections.ObjectOf(listing))
	}
	if err != nil {
		result.sent()
	}
	return result, err
}

// Written is what a write has left.
type Written struct {
	Listing projections.Listing
	// whole is set for a workflow whose nodes are to be shown too.
	whole json.RawMessage
}

// Object is the written object as Argo's API shows it.
func (w Written) Object() (json.RawMessage, error) {
	if w.whole != nil {
		return w.whole, nil
	}
	return json.Marshal(projections.ObjectOf(w.Listing))
}

// run shows a workflow that a write has set going. If it needed no pod, a client that sees the end asks no more.
func (r renderer) run(ctx context.Context, listing projections.Listing) (Written, error) {
	if !listing.Phase.Finished() {
		return Written{Listing: listing}, nil
	}
	whole, err := r.amongMany(ctx, listing, Fields{})
	defer whole.sent()
	if isTooLarge(err) || errors.Is(err, errShortOfMemory) {
		return Written{Listing: listing}, nil // The write has been done all the same.
	}
	return Written{listing, whole.json}, err
}
