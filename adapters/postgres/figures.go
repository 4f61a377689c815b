package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Figures reads what /metrics says of the whole installation.
type Figures struct {
	queries *queries.Queries
	// tallies are planned anew each time.
	tallies *queries.Queries
}

// Tally counts things of one sort. Since is the time of the one that has waited longest, if they wait.
type Tally struct {
	Count int
	Since time.Time
}

// TallyPhases counts the live workflows. It reads an index entry for each.
func (f *Figures) TallyPhases(ctx context.Context) (map[string]Tally, error) {
	return byName(f.tallies.TallyPhases(ctx))
}

// TallyOverdue counts, by kind, the streams whose wake time is before a time.
func (f *Figures) TallyOverdue(ctx context.Context, before time.Time) (map[string]Tally, error) {
	return byName(f.tallies.TallyOverdue(ctx, timestamp(before)))
}

// TallyTrouble counts workflows by the kind of their trouble. It reads the listing of each.
func (f *Figures) TallyTrouble(ctx context.Context) (map[string]Tally, error) {
	return byName(f.tallies.TallyTrouble(ctx, projections.LabelTrouble))
}

// RefusalTally counts the refused objects of one kind in one namespace.
type RefusalTally = queries.TallyRefusalsRow

// TallyRefusals counts the Kubernetes objects that stand refused.
func (f *Figures) TallyRefusals(ctx context.Context) ([]RefusalTally, error) {
	return f.tallies.TallyRefusals(ctx)
}

// TallyExpired counts the live workflows that ttlStrategy should have removed before a time.
func (f *Figures) TallyExpired(ctx context.Context, before time.Time) (Tally, error) {
	row, err := f.tallies.TallyExpired(ctx, timestamp(before))
	return Tally{int(row.Count), zeroIfNull(row.Since)}, err
}

type tallyRow = struct {
	Name  string
	Count int64
	Since pgtype.Timestamptz
}

func byName[Row ~tallyRow](rows []Row, err error) (map[string]Tally, error) {
	found := map[string]Tally{}
	for _, each := range rows {
		row := tallyRow(each)
		found[row.Name] = Tally{int(row.Count), zeroIfNull(row.Since)}
	}
	return found, err
}

// Leaseholders names the replicas that are at work, in order.
func (f *Figures) Leaseholders(ctx context.Context) ([]string, error) {
	return f.queries.Leaseholders(ctx)
}

// CronHead is a live cron and its version.
type CronHead struct {
	Stream  events.Stream
	Version int
}

// LiveCrons gives at most limit of them and counts all. Those in trouble or due before a time come first.
func (f *Figures) LiveCrons(ctx context.Context, dueBefore time.Time, limit int) (heads []CronHead, total int, _ error) {
	rows, err := f.queries.LiveCrons(ctx, queries.LiveCronsParams{DueBefore: timestamp(dueBefore), AtMost: limit})
	for _, row := range rows {
		stream := events.Stream{UID: row.UID, Kind: events.KindCron, Namespace: row.Namespace, Name: row.Name}
		heads, total = append(heads, CronHead{stream, row.Version}), int(row.Total)
	}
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
func (f *Figures) IdleTicks(ctx context.Context, of CronHead, depth int) ([]IdleTick, error) {
	reasons, err := f.queries.IdleTicks(ctx, queries.IdleTicksParams{
		UID: of.Stream.UID, After: of.Version - depth, UpTo: of.Version,
	})
	return column(reasons, func(reason *string) IdleTick { return IdleTick(*reason) }), err
}

// LastSuccess gives the times of a cron's last successful run. One that its last depth events do not have is zero.
func (f *Figures) LastSuccess(ctx context.Context, of CronHead, depth int) (began, ended time.Time, _ error) {
	row, err := f.queries.LastSuccess(ctx, queries.LastSuccessParams{
		UID: of.Stream.UID, After: of.Version - depth, UpTo: of.Version,
	})
	if errors.Is(err, pgx.ErrNoRows) {
		err = nil
	}
	return zeroIfNull(row.Began), zeroIfNull(row.Finished), err
}
