package postgres

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/retention"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// purgeBatch keeps each transaction short: the audit feed waits for it.
const purgeBatch = 100

// Purger removes workflows' histories, and records that it did.
type Purger struct {
	pool      *pgxpool.Pool
	clock     *Clock
	appender  *Appender
	histories *Histories
	listings  *Listings
}

// Purge removes a workflow's history, listing and saved logs, and records that actor did. A workflow that is live
// or still owes something gives a *workflow.Refusal, and one that is not there controller.ErrNotFound.
func (p *Purger) Purge(ctx context.Context, uid, actor, reason string) (events.WorkflowPurged, error) {
	if !isUID(uid) {
		return events.WorkflowPurged{}, controller.ErrNotFound
	}
	found, err := p.purge(ctx, []string{uid}, actor, reason)
	switch {
	case err != nil:
		return events.WorkflowPurged{}, err
	case len(found) == 0:
		return events.WorkflowPurged{}, controller.ErrNotFound
	case found[0].obstacle != "":
		refusal := fmt.Sprintf("%s cannot be purged: %s", found[0].stream.Name, found[0].obstacle)
		return events.WorkflowPurged{}, &workflow.Refusal{Reason: refusal}
	}
	return found[0].event, nil
}

// PurgeOlder purges the removed workflows that finished longer ago than their namespace's age, and says how many. One
// that still owes something is left for a later call. Several replicas may call it at once.
func (p *Purger) PurgeOlder(ctx context.Context, ages retention.Ages) (purged int, failure error) {
	namespaces, err := p.listings.NamespacesInUse(ctx, math.MaxInt32)
	if err != nil {
		return 0, err
	}
	for _, namespace := range namespaces {
		if ages.In(namespace) == 0 {
			continue
		}
		gone, err := p.purgeOlderIn(ctx, namespace, ages.In(namespace))
		purged += gone
		if err != nil && failure == nil {
			failure = fmt.Errorf("purge in namespace %s: %w", namespace, err)
		}
	}
	return purged, failure
}

func (p *Purger) purgeOlderIn(ctx context.Context, namespace string, age time.Duration) (purged int, failures error) {
	q := projections.Query{
		Kind: events.KindWorkflow, Scope: projections.ScopeRemoved, Namespace: namespace,
		FinishedBefore: p.clock.Now().Add(-age), Limit: purgeBatch,
	}
	for {
		page, err := p.listings.List(ctx, q)
		if err != nil || len(page) == 0 {
			return purged, errors.Join(failures, err)
		}
		uids := column(page, func(l *projections.Listing) string { return l.Stream.UID })
		found, err := p.purge(ctx, uids, events.ActorRetention, fmt.Sprintf("it finished more than %v ago", age))
		if failures == nil {
			failures = err // One bad batch must not keep all older ones.
		}
		for _, candidate := range found {
			if candidate.obstacle == "" {
				purged++
			}
		}
		last := page[len(page)-1]
		q.After = projections.Cursor{CreatedAt: last.CreatedAt, UID: last.Stream.UID}
	}
}

type purgeCandidate struct {
	stream events.Stream
	event  events.WorkflowPurged
	// obstacle says why it has to stay.
	obstacle string
}

// purge gives those of the workflows that were there, and has purged the ones without an obstacle.
func (p *Purger) purge(ctx context.Context, uids []string, actor, reason string) (found []purgeCandidate, err error) {
	counted, err := p.countedByCrons(ctx, uids)
	if err != nil {
		return nil, err
	}
	err = pgx.BeginFunc(ctx, p.pool, func(tx pgx.Tx) error {
		if err := p.appender.begin(ctx, tx); err != nil {
			return err
		}
		rows, err := on(tx).LockPurgeable(ctx, uids)
		if err != nil {
			return err
		}
		var doomed []purgeCandidate
		for _, row := range rows {
			candidate := candidateOf(row, counted, reason)
			found = append(found, candidate)
			if candidate.obstacle == "" {
				doomed = append(doomed, candidate)
			}
		}
		return p.remove(ctx, tx, doomed, actor)
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

func candidateOf(row queries.LockPurgeableRow, counted map[string]bool, reason string) purgeCandidate {
	c := purgeCandidate{
		stream: events.Stream{UID: row.UID, Namespace: row.Namespace, Name: row.Name},
		event: events.WorkflowPurged{
			UID: row.UID, Version: row.Version, Phase: events.Phase(row.Phase), Hash: row.Hash, Reason: reason,
		},
	}
	switch {
	case row.Live:
		c.obstacle = "it is live; delete it first"
	case row.Owes:
		c.obstacle = "it is still being cleaned up, and `wakeline explain` says what is left"
	case row.Unheard:
		c.obstacle = "a WorkflowEventBinding has not yet been offered its end"
	case counted[c.stream.UID]:
		c.obstacle = "its CronWorkflow has not yet recorded that it was removed"
	case c.event.Hash == "":
		c.obstacle = "its last event is missing; run `wakeline verify`"
	}
	return c
}

// countedByCrons gives the runs that their crons still ask about. A cron would wait for ever for one that had vanished.
func (p *Purger) countedByCrons(ctx context.Context, uids []string) (map[string]bool, error) {
	cronUIDs, err := on(searcher{p.pool}).CronsOfRuns(ctx, uids)
	if err != nil {
		return nil, err
	}
	crons, err := p.histories.Heads(ctx, cronUIDs...)
	if err != nil {
		return nil, err
	}
	counted := map[string]bool{}
	for _, head := range crons {
		state, err := controller.LoadCron(ctx, p.histories, head.Stream)
		if err != nil {
			return nil, err
		}
		for _, uid := range state.RunUIDs() {
			counted[uid] = head.Live || !head.WakeAt.IsZero()
		}
	}
	return counted, nil
}

// remove records first: the database deletes no event of a workflow whose purge it has not been told of.
func (p *Purger) remove(ctx context.Context, tx pgx.Tx, doomed []purgeCandidate, actor string) (err error) {
	if len(doomed) == 0 {
		return nil
	}
	rows := make([]changeRow, len(doomed))
	for i, c := range doomed {
		record := c.stream
		record.UID, record.Kind = uuid.NewString(), events.KindPurge
		rows[i], err = encodeChange(controller.Change{
			Stream:  record,
			Records: []events.Record{{Version: 1, Time: p.clock.Now(), Actor: actor, Event: c.event}},
		})
		if err != nil {
			return err
		}
	}
	if _, err := p.appender.send(ctx, tx, rows); err != nil {
		return err
	}
	return on(tx).Purge(ctx, column(doomed, func(c *purgeCandidate) string { return c.stream.UID }))
}

// PurgedName gives the name of a workflow that has been purged, or controller.ErrNotFound.
func (p *Purger) PurgedName(ctx context.Context, uid string) (string, error) {
	name, err := on(p.pool).PurgedName(ctx, uid)
	return name, orNotFound(err)
}
