package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

var (
	tallyPhasesQuery  = query("tally_phases")
	tallyOverdueQuery = query("tally_overdue")
	tallyExpiredQuery = query("tally_expired")
	tallyTroubleQuery = query("tally_trouble")
	liveCronsQuery    = query("live_crons")
	idleTicksQuery    = query("idle_ticks")
	lastSuccessQuery  = query("last_success")
)

// Tally counts things of one sort. Since is the time of the one that has waited longest, if they wait.
type Tally struct {
	Count int
	Since time.Time
}

// TallyPhases counts the live workflows. It reads an index entry for each.
func (s *Store) TallyPhases(ctx context.Context) (map[string]Tally, error) {
	return s.tallies(ctx, tallyPhasesQuery)
}

// TallyOverdue counts, by kind, the streams whose wake time is before a time.
func (s *Store) TallyOverdue(ctx context.Context, before time.Time) (map[string]Tally, error) {
	return s.tallies(ctx, tallyOverdueQuery, before)
}

// TallyTrouble counts workflows by the kind of their trouble. It reads the listing of each.
func (s *Store) TallyTrouble(ctx context.Context) (map[string]Tally, error) {
	return s.tallies(ctx, tallyTroubleQuery, projections.LabelTrouble)
}

// TallyExpired counts the live workflows that ttlStrategy should have removed before a time.
func (s *Store) TallyExpired(ctx context.Context, before time.Time) (Tally, error) {
	var count int
	var since pgtype.Timestamptz
	err := s.pool.QueryRow(ctx, tallyExpiredQuery, planAnew, before).Scan(&count, &since)
	return Tally{count, zeroIfNull(since)}, err
}

// planAnew has a query planned for its arguments: a general plan takes a range of times to hold a third of a table.
const planAnew = pgx.QueryExecModeCacheDescribe

func (s *Store) tallies(ctx context.Context, query string, arguments ...any) (map[string]Tally, error) {
	var name string
	var count int
	var since pgtype.Timestamptz
	found := map[string]Tally{}
	rows, _ := s.pool.Query(ctx, query, append([]any{planAnew}, arguments...)...)
	_, err := pgx.ForEachRow(rows, []any{&name, &count, &since}, func() error {
		found[name] = Tally{count, zeroIfNull(since)}
		return nil
	})
	return found, err
}

// Leaseholders names the replicas that are at work, in order.
func (s *Store) Leaseholders(ctx context.Context) ([]string, error) {
	rows, _ := s.pool.Query(ctx, `SELECT name FROM replicas WHERE expires_at > now() ORDER BY name COLLATE "C"`)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// CronHead is a live cron and its version.
type CronHead struct {
	Stream  events.Stream
	Version int
}

// LiveCrons gives at most limit of them and counts all. Those in trouble or due before a time come first.
func (s *Store) LiveCrons(ctx context.Context, dueBefore time.Time, limit int) (heads []CronHead, total int, err error) {
	rows, _ := s.pool.Query(ctx, liveCronsQuery, dueBefore, limit)
	heads, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (head CronHead, err error) {
		head.Stream.Kind = events.KindCron
		err = row.Scan(&head.Stream.UID, &head.Stream.Namespace, &head.Stream.Name, &head.Version, &total)
		return head, err
	})
	return heads, total, err
}

// IdleTick says why a tick started nothing.
type IdleTick string

// The reasons.
const (
	TickBlocked IdleTick = "blocked"
	TickWhen    IdleTick = "when"
	TickQueued  IdleTick = "queued"
	TickMissed  IdleTick = "missed"
	TickFailed  IdleTick = "failed"
)

// IdleTicks gives a cron's ticks since it last ran or was started anew, oldest first. It reads at most depth events.
func (s *Store) IdleTicks(ctx context.Context, cron CronHead, depth int) ([]IdleTick, error) {
	rows, _ := s.pool.Query(ctx, idleTicksQuery, cron.Stream.UID, cron.Version-depth, cron.Version)
	return pgx.CollectRows(rows, pgx.RowTo[IdleTick])
}

// LastSuccess gives the times of a cron's last successful run. One that its last depth events do not have is zero.
func (s *Store) LastSuccess(ctx context.Context, cron CronHead, depth int) (began, ended time.Time, err error) {
	var fired pgtype.Timestamptz
	err = s.pool.QueryRow(ctx, lastSuccessQuery, cron.Stream.UID, cron.Version-depth, cron.Version).Scan(&fired, &ended)
	if errors.Is(err, pgx.ErrNoRows) {
		err = nil
	}
	return zeroIfNull(fired), ended, err
}
