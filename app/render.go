package app

import (
	"context"
	"encoding/json"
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
type renderer struct{ folds *folds }

func (r renderer) one(ctx context.Context, listing projections.Listing, selected Fields) (json.RawMessage, error) {
	return r.from(ctx, r.folds.of, listing, selected)
}

func (r renderer) amongMany(ctx context.Context, listing projections.Listing, selected Fields) (json.RawMessage, error) {
	return r.from(ctx, r.folds.passing, listing, selected)
}

func (r renderer) from(
	ctx context.Context, foldOf func(events.Stream) *fold, listing projections.Listing, selected Fields,
) (encoded json.RawMessage, _ error) {
	stream := listing.Stream
	if !needsFold(stream.Kind, selected) {
		return selected.encode(projections.ObjectOf(listing))
	}
	err := r.folds.lend(ctx, foldOf(stream), freshness{}, func(f *folded) (err error) {
		encoded, err = f.encode(selected)
		return err
	})
	return encoded, about(stream.Kind, stream.Name, err)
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
	return Written{listing, whole}, err
}
