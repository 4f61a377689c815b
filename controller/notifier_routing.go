package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/wakeline/wakeline/domain/notifier"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

const occurrencesPerTurn = 256

// router gives each namespace's occurrences to the notifiers that want them. No workflow waits for it.
type router struct {
	store   Store
	outbox  Outbox
	lease   *Lease
	rounds  *rounds
	errands *errands[string]
}

// newNotifying wires what stores notifiers, what routes to them, and what sends for them.
func newNotifying(config Config, lease *Lease, commits *committer, catalog *Catalog, a *admission, logs *logKeeper) (*Notifiers, *router) {
	store, outbox := config.Store, config.Notifications.Outbox
	courier := &courier{Notifications: config.Notifications, store: store, logs: logs}
	rounds := &rounds{
		store: store, outbox: outbox, lease: lease, committer: commits, courier: courier, readers: make(chan struct{}, roundReaders),
	}
	router := &router{store: store, outbox: outbox, lease: lease, rounds: rounds}
	rounds.errands = newErrands(config.Executor, config.Log, rounds.take)
	router.errands = newErrands(config.Executor, config.Log, router.route)
	return &Notifiers{
		store: store, outbox: outbox, committer: commits, catalog: catalog, admission: a, courier: courier, policy: config.Policy,
	}, router
}

// poll has every namespace of this replica's routed that has something to tell, and repeats the rounds that failed.
func (r *router) poll(ctx context.Context) error {
	own, _ := r.lease.Shards()
	if r.outbox == nil || own == 0 {
		return nil
	}
	r.rounds.errands.repeatFailed()
	namespaces, err := r.outbox.Unrouted(ctx, own)
	for _, namespace := range namespaces {
		r.errands.ask(namespace, namespace)
	}
	return err
}

func (r *router) route(ctx context.Context, namespace string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	taken, err := r.outbox.Occurrences(ctx, namespace, occurrencesPerTurn)
	if err != nil || len(taken) == 0 {
		return err
	}
	listings, err := r.outbox.NotifiersOf(ctx, namespace)
	if err != nil {
		return err
	}
	var routing notifier.Routing
	if len(listings) > 0 {
		routing, err = r.decide(ctx, namespace, taken, listings)
		if err != nil {
			return fmt.Errorf("route the occasions of %s: %w", namespace, err)
		}
	}
	if err := r.outbox.Route(ctx, namespace, taken, routing); err != nil {
		return err
	}
	r.promptAll(listings, routing.Notifiers())
	if len(taken) == occurrencesPerTurn {
		r.errands.ask(namespace, namespace)
	}
	return nil
}

func (r *router) decide(
	ctx context.Context, namespace string, taken []notifier.Occurrence, listings []projections.Listing,
) (none notifier.Routing, _ error) {
	var standing []notifier.Occurrence
	var series []string
	crons := map[string]*spec.CronWorkflow{}
	for _, occurrence := range taken {
		stands, err := r.stands(ctx, occurrence)
		if err != nil {
			return none, err
		} else if !stands {
			continue
		}
		if err := r.addCronLabels(ctx, &occurrence, crons); err != nil {
			return none, err
		}
		standing, series = append(standing, occurrence), append(series, occurrence.Series()...)
	}
	known, err := r.outbox.Incidents(ctx, namespace, series)
	if err != nil {
		return none, err
	}
	var notifiers []*notifier.State
	for _, listing := range listings {
		notifiers = append(notifiers, projections.NotifierFrom(listing))
	}
	return notifier.Route(standing, notifiers, known, r.store.Now()), nil
}

// stands is false for trouble that has mended itself.
func (r *router) stands(ctx context.Context, occurrence notifier.Occurrence) (bool, error) {
	if occurrence.Trouble == nil {
		return true, nil
	}
	listing, err := r.outbox.ListingOf(ctx, occurrence.UID, false)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return occurrence.Stands(projections.TroubleOf(listing)), err
}

// addCronLabels reads each cron once, into known.
func (r *router) addCronLabels(ctx context.Context, occurrence *notifier.Occurrence, known map[string]*spec.CronWorkflow) error {
	name := occurrence.Cron
	if name == "" {
		return nil
	}
	if known[name] == nil {
		listing, err := r.store.Find(ctx, events.KindCron, occurrence.Namespace, name, true)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		known[name] = &spec.CronWorkflow{}
		_ = json.Unmarshal(listing.Manifest, known[name]) // One that is not there has no labels.
	}
	occurrence.TakeLabelsOf(known[name])
	return nil
}

// promptAll spares the notifiers that have been nudged the wait for a poll.
func (r *router) promptAll(listings []projections.Listing, nudged []string) {
	var news News
	for _, listing := range listings {
		switch uid := listing.Stream.UID; {
		case !slices.Contains(nudged, uid):
		case r.lease.holds(uid):
			r.rounds.prompt(listing.Stream)
		default:
			news.Due |= 1 << events.ShardOf(uid)
		}
	}
	if news.Due != 0 {
		r.lease.tellPeers(news)
	}
}
