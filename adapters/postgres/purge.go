package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// purgeBatch keeps each transaction short: the audit feed waits for it.
const purgeBatch = 100

var purgeableQuery, purgeQuery = query("purgeable"), query("purge")

// Purge removes a workflow's history, listing and saved logs, and records that actor did. A workflow that is live
// or still owes something gives a *workflow.Refusal, and one that is not there controller.ErrNotFound.
func (s *Store) Purge(ctx context.Context, uid, actor, reason string) (events.WorkflowPurged, error) {
	if !isUID(uid) {
		return events.WorkflowPurged{}, controller.ErrNotFound
	}
	found, err := s.purge(ctx, []string{uid}, actor, reason)
	switch {
	case err != nil:
		return events.WorkflowPurged{}, err
	case len(found) == 0:
		return events.WorkflowPurged{}, controller.ErrNotFound
	case found[0].obstacle != "":
		return events.WorkflowPurged{}, &workflow.Refusal{Reason: fmt.Sprintf("%s cannot be purged: %s", found[0].stream.Name, found[0].obstacle)}
	}
	return found[0].event, nil
}

// PurgeOlder purges the removed workflows that finished more than age ago, and says how many. One that still owes
// something is left for a later call. Several replicas may call it at once.
func (s *Store) PurgeOlder(ctx context.Context, age time.Duration) (purged int, failures error) {
	q := projections.Query{Kind: events.KindWorkflow, Scope: projections.ScopeRemoved, FinishedBefore: s.Now().Add(-age), Limit: purgeBatch}
	for {
		page, err := s.List(ctx, q)
		if err != nil || len(page) == 0 {
			return purged, errors.Join(failures, err)
		}
		uids := column(page, func(l *projections.Listing) string { return l.Stream.UID })
		found, err := s.purge(ctx, uids, events.ActorRetention, fmt.Sprintf("it finished more than %v ago", age))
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
func (s *Store) purge(ctx context.Context, uids []string, actor, reason string) (found []purgeCandidate, err error) {
	counted, err := s.countedByCrons(ctx, uids)
	if err != nil {
		return nil, err
	}
	err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, planQuery, s.levels.Format.Level); err != nil {
			return asOutdated(err)
		}
		rows, _ := tx.Query(ctx, purgeableQuery, uids)
		found, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (purgeCandidate, error) { return scanCandidate(row, counted, reason) })
		if err != nil {
			return err
		}
		return s.remove(ctx, tx, slices.DeleteFunc(slices.Clone(found), func(c purgeCandidate) bool { return c.obstacle != "" }), actor)
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

func scanCandidate(row pgx.CollectableRow, counted map[string]bool, reason string) (c purgeCandidate, err error) {
	var live, owes bool
	err = row.Scan(&c.stream.UID, &c.stream.Namespace, &c.stream.Name, &live, &owes, &c.event.Version, &c.event.Phase, &c.event.Hash)
	c.event.UID, c.event.Reason = c.stream.UID, reason
	switch {
	case live:
		c.obstacle = "it is live; delete it first"
	case owes:
		c.obstacle = "it is still being cleaned up, and `wakeline explain` says what is left"
	case counted[c.stream.UID]:
		c.obstacle = "its CronWorkflow has not yet recorded that it was removed"
	case c.event.Hash == "":
		c.obstacle = "its last event is missing; run `wakeline verify`"
	}
	return c, err
}

// countedByCrons gives the runs that their crons still ask about. A cron would wait for ever for one that had vanished.
func (s *Store) countedByCrons(ctx context.Context, uids []string) (map[string]bool, error) {
	const statement = "SELECT DISTINCT payload ->> 'cron' FROM events WHERE stream = ANY ($1::uuid[]) AND version = 1 AND payload ->> 'cron' <> ''"
	cronUIDs, err := search(ctx, s, newFilter(statement, uids), pgx.RowTo[string])
	if err != nil {
		return nil, err
	}
	crons, err := s.Heads(ctx, cronUIDs...)
	if err != nil {
		return nil, err
	}
	counted := map[string]bool{}
	for _, head := range crons {
		state, err := controller.LoadCron(ctx, s, head.Stream)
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
func (s *Store) remove(ctx context.Context, tx pgx.Tx, doomed []purgeCandidate, actor string) (err error) {
	if len(doomed) == 0 {
		return nil
	}
	rows := make([]changeRow, len(doomed))
	for i, c := range doomed {
		rows[i], err = encodeChange(controller.Change{
			Stream:  events.Stream{UID: uuid.NewString(), Kind: events.KindPurge, Namespace: c.stream.Namespace, Name: c.stream.Name},
			Records: []events.Record{{Version: 1, Time: s.Now(), Actor: actor, Event: c.event}},
		})
		if err != nil {
			return err
		}
	}
	if _, err := s.send(ctx, tx, rows); err != nil {
		return err
	}
	_, err = tx.Exec(ctx, purgeQuery, column(doomed, func(c *purgeCandidate) string { return c.stream.UID }))
	return err
}

// PurgedName gives the name of a workflow that has been purged, or controller.ErrNotFound.
func (s *Store) PurgedName(ctx context.Context, uid string) (name string, err error) {
	const statement = "SELECT streams.name FROM events JOIN streams ON uid = stream WHERE purged_uid(type, payload) = $1"
	err = s.pool.QueryRow(ctx, statement, uid).Scan(&name)
	if errors.Is(err, pgx.ErrNoRows) {
		err = controller.ErrNotFound
	}
	return name, err
}
