package controller

import (
	"context"
	"errors"
	"time"

	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Refusals keeps the history of the Kubernetes objects that have not been taken in. A refusal is a stream of its own,
// since a new object has none, and is live until that object is mended or deleted.
type Refusals struct {
	store     Store
	committer *committer
	crons     *Crons
	templates *Templates
	random    random
}

// Refusals has no state of its own, and only a bridge needs it.
func (c *Controller) Refusals() *Refusals {
	templates := c.Templates
	return &Refusals{
		store: templates.store, committer: c.committer, crons: c.Crons, templates: templates, random: templates.admission.random,
	}
}

// Record does nothing if that very refusal stands already. It gives ErrConflict if another writer is at the same name.
func (r *Refusals) Record(ctx context.Context, actor, namespace string, refused events.ObjectRefused) error {
	standing, err := r.standing(ctx, events.Stream{Kind: refused.Kind, Namespace: namespace, Name: refused.Name})
	if err != nil || projections.RefusalIn(standing) == refused {
		return err
	}
	// This comes first, so that a crash can repeat it, and cannot lose it.
	if refused.InForce != "" {
		edited := events.Stream{UID: refused.InForce, Kind: refused.Kind, Namespace: namespace, Name: refused.Name}
		if err := r.tell(ctx, actor, edited, refused); err != nil {
			return err
		}
	}
	if !standing.Live {
		name := projections.RefusalName(refused.Kind, refused.Name)
		standing.Stream = events.Stream{UID: r.random.uid(), Kind: events.KindRefusal, Namespace: namespace, Name: name}
	}
	return r.append(ctx, standing, actor, refused)
}

// End closes the refusal of the object of a name, if one stands.
func (r *Refusals) End(ctx context.Context, actor string, object events.Stream) error {
	standing, err := r.standing(ctx, object)
	if err != nil || !standing.Live {
		return err
	}
	return r.append(ctx, standing, actor, events.RefusalEnded{})
}

// standing is zero if no refusal stands.
func (r *Refusals) standing(ctx context.Context, object events.Stream) (projections.Listing, error) {
	listing, err := r.store.Find(ctx, events.KindRefusal, object.Namespace, projections.RefusalName(object.Kind, object.Name), true)
	if errors.Is(err, ErrNotFound) || (err == nil && !listing.Live) {
		return projections.Listing{}, nil
	}
	return listing, err
}

// tell puts a refused edit in the history of what it would have changed.
func (r *Refusals) tell(ctx context.Context, actor string, edited events.Stream, refused events.ObjectRefused) (err error) {
	if edited.Kind == events.KindCron {
		_, err = r.crons.Command(ctx, edited, actor, func(*cron.State, time.Time) (events.Event, error) { return refused, nil })
		return err
	}
	_, err = r.templates.edit(ctx, actor, edited.Kind, edited.Namespace, edited.Name, func(projections.Listing) (events.Event, error) {
		return refused, nil
	})
	return err
}

func (r *Refusals) append(ctx context.Context, to projections.Listing, actor string, event events.Event) error {
	tip, err := readTip(ctx, r.store, to.Stream.UID, to.Version)
	if err != nil {
		return err
	}
	record := events.Record{Version: to.Version + 1, Time: r.store.Now(), Actor: actor, Event: event}
	if to.Version == 0 {
		to.CreatedAt = record.Time
	}
	return r.committer.commitShared(ctx, Change{
		Stream: to.Stream, Expected: to.Version, Tip: tip, Records: []events.Record{record},
		Listing: projections.OfRefusal(to.Stream, to.CreatedAt, record),
	})
}
