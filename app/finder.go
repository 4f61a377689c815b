package app

import (
	"context"
	"time"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// latest is Argo's name for the newest workflow of a namespace.
const latest = "@latest"

// finder gives the listings that references name. It checks no right.
type finder struct{ store Store }

// find gives the object of the UID, or without one the live object of the name, else the newest that had it.
func (f finder) find(ctx context.Context, kind events.Kind, ref Ref, withManifest bool) (projections.Listing, error) {
	look := f.byName
	switch {
	case ref.UID != "":
		look = f.byUID
	case ref.Name == latest:
		look = f.newest
	}
	listing, err := look(ctx, ref.stream(kind), withManifest)
	return listing, about(kind, ref.Name, err)
}

func (f finder) findLive(ctx context.Context, kind events.Kind, ref Ref, withManifest bool) (projections.Listing, error) {
	listing, err := f.find(ctx, kind, ref, withManifest)
	if err == nil && !listing.Live {
		err = about(kind, ref.Name, ErrNotFound)
	}
	return listing, err
}

func (f finder) byName(ctx context.Context, stream events.Stream, withManifest bool) (projections.Listing, error) {
	return f.store.Find(ctx, stream.Kind, stream.Namespace, stream.Name, withManifest)
}

func (f finder) newest(ctx context.Context, in events.Stream, withManifest bool) (projections.Listing, error) {
	query := projections.Query{Kind: in.Kind, Namespace: in.Namespace, Limit: 1, WithManifest: withManifest}
	found, err := f.store.List(ctx, query)
	if err != nil {
		return projections.Listing{}, err
	}
	if len(found) == 0 {
		return projections.Listing{}, ErrNotFound
	}
	return found[0], nil
}

func (f finder) byUID(ctx context.Context, stream events.Stream, withManifest bool) (projections.Listing, error) {
	listing, err := f.store.Get(ctx, stream.UID, withManifest)
	if err == nil && listing.Stream != stream {
		return projections.Listing{}, ErrNotFound
	}
	return listing, err
}

// findAt gives, for a time, the one that had the name then.
func (f finder) findAt(ctx context.Context, kind events.Kind, ref Ref, at projections.Moment) (events.Stream, error) {
	listing, err := f.find(ctx, kind, ref, false)
	if err != nil || at.Includes(0, listing.CreatedAt) {
		return listing.Stream, err
	}
	if ref.UID == "" {
		earlier, err := f.store.List(ctx, projections.Query{
			Kind: kind, Scope: projections.ScopeAll, Namespace: listing.Stream.Namespace, Name: listing.Stream.Name,
			CreatedBefore: at.Time.Add(time.Microsecond), Limit: 1,
		})
		if err != nil {
			return events.Stream{}, err
		}
		if len(earlier) > 0 {
			return earlier[0].Stream, nil
		}
	}
	return events.Stream{}, notFound("%s %q: %v", kind, listing.Stream.Name, at.Check(0))
}

// headOf gives ErrNotFound for a stream that does not exist.
func headOf(ctx context.Context, store Store, uid string) (controller.Head, error) {
	heads, err := store.Heads(ctx, uid)
	if err != nil {
		return controller.Head{}, err
	}
	if len(heads) == 0 {
		return controller.Head{}, ErrNotFound
	}
	return heads[0], nil
}

// readUntil reads no further than the page that has the moment, and gives the version that it has reached. It refuses
// a moment whose state has gone with a trim.
func readUntil(
	ctx context.Context, share share, uid string, at projections.Moment, use func(events.Record),
) (reached int, _ error) {
	var gaps gapWatch
	hasArrived := false
	err := share.eachPage(ctx, uid, 0, func(page controller.Page) error {
		for _, record := range page.Records {
			gaps.approach(reached, record)
			if at.Includes(record.Version, record.Time) {
				use(record)
				gaps.pass(record)
				reached = record.Version
			}
			hasArrived = reached != record.Version || reached == at.Version
			if hasArrived {
				return errEnough
			}
		}
		return nil
	})
	switch {
	case err != nil:
	case hasArrived:
		err = gaps.check(at)
	default:
		_, err = headOf(ctx, share.store, uid) // A purge between two pages looks like the end.
	}
	return reached, err
}

// gapWatch knows whether a reader is between a gap in a history and the checkpoint that makes up for it.
type gapWatch struct{ isInside bool }

func (g *gapWatch) approach(reached int, next events.Record) {
	g.isInside = g.isInside || next.Version != reached+1
}

func (g *gapWatch) pass(record events.Record) {
	if _, isCheckpoint := record.Event.(events.Checkpoint); isCheckpoint {
		g.isInside = false
	}
}

func (g *gapWatch) check(at projections.Moment) error {
	if g.isInside {
		return notFound("the state at %s is not known: the events of that time have been trimmed", at)
	}
	return nil
}
