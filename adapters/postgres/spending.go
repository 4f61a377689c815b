package postgres

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// spendingRows are entries of usage on their way to the table.
type spendingRows struct {
	workflows []spendingWorkflow
	entries   []spendingEntry
}

type spendingWorkflow struct {
	events.Stream
	// version is that of the append which the entries go with, or 0 in a rebuild.
	version int
	labels  string
}

type spendingEntry struct {
	history.Entry
	uid string
}

func (s *spendingRows) add(stream events.Stream, version int, spending *projections.Spending) {
	if spending == nil {
		return
	}
	labels, _ := json.Marshal(spending.Labels) // Strings always encode.
	s.workflows = append(s.workflows, spendingWorkflow{stream, version, toStored(labels).String})
	for _, entry := range spending.Entries {
		s.entries = append(s.entries, spendingEntry{entry, stream.UID})
	}
}

// columns are the arguments of queries.WriteUsage.
func (s *spendingRows) columns() []any {
	return []any{
		column(s.workflows, func(w *spendingWorkflow) string { return w.UID }),
		column(s.workflows, func(w *spendingWorkflow) int { return w.version }),
		column(s.workflows, func(w *spendingWorkflow) string { return w.Namespace }),
		column(s.workflows, func(w *spendingWorkflow) string { return w.labels }),

		column(s.entries, func(e *spendingEntry) string { return e.uid }),
		column(s.entries, func(e *spendingEntry) time.Time { return e.Hour }),
		column(s.entries, func(e *spendingEntry) string { return string(e.Fate) }),
		column(s.entries, func(e *spendingEntry) int64 { return e.Steps }),
		column(s.entries, func(e *spendingEntry) int64 { return e.Estimated }),
		column(s.entries, func(e *spendingEntry) int64 { return e.Time }),
		column(s.entries, func(e *spendingEntry) int64 { return e.CPU }),
		column(s.entries, func(e *spendingEntry) int64 { return e.Memory }),
		column(s.entries, func(e *spendingEntry) int64 { return e.GPU }),
	}
}

// queueSpending follows queries.Append. Most commits have nothing for it.
func queueSpending(batch *pgx.Batch, changes []changeRow) {
	var rows spendingRows
	for _, change := range changes {
		if len(change.Records) > 0 {
			rows.add(change.Stream, change.Expected+len(change.Records), change.Listing.Spending)
		}
	}
	if len(rows.entries) > 0 {
		batch.Queue(queries.WriteUsage, rows.columns()...)
	}
}

// replaceSpending is for the listings that a transaction has written.
func replaceSpending(ctx context.Context, tx pgx.Tx, listings []relisting, written []string) error {
	if err := on(tx).DeleteUsage(ctx, written); err != nil {
		return err
	}
	var rows spendingRows
	for _, listing := range listings {
		if slices.Contains(written, listing.Stream.UID) {
			rows.add(listing.Stream, 0, listing.Spending)
		}
	}
	_, err := namingErrors{tx}.Exec(ctx, queries.WriteUsage, rows.columns()...)
	return err
}

// storedSpending is one stream's rows of usage.
type storedSpending struct {
	namespace string
	labels    []byte
	entries   []history.Entry
	// isMixed says that the rows differ in what they repeat.
	isMixed bool
	// isExcused says that the rows may be missing, since no rebuild has followed the upgrade.
	isExcused bool
}

func (s *storedSpending) add(row queries.ScanUsageRow) {
	if len(s.entries) > 0 && (row.Namespace != s.namespace || !slices.Equal(row.Labels, s.labels)) {
		s.isMixed = true
	}
	s.namespace, s.labels = row.Namespace, row.Labels
	s.entries = append(s.entries, history.Entry{Hour: zeroIfNull(row.Hour), Fate: history.Fate(row.Fate), Amounts: history.Amounts{
		Steps: row.Steps, Estimated: row.Estimated, Time: row.Millis, CPU: row.Cpu, Memory: row.Memory, GPU: row.Gpu,
	}})
}

func (s *storedSpending) agreesWith(rebuilt projections.Listing) bool {
	if rebuilt.Spending == nil {
		return len(s.entries) == 0
	}
	var labels map[string]string
	return !s.isMixed && s.namespace == rebuilt.Stream.Namespace && slices.Equal(s.entries, rebuilt.Spending.Entries) &&
		json.Unmarshal(fromStored(s.labels), &labels) == nil && maps.Equal(labels, rebuilt.Spending.Labels)
}

// readSpending follows the reading of the streams.
func (r *spanReader) readSpending(ctx context.Context, within span) error {
	completeSince, err := on(r.tx).UsageCompleteSince(ctx)
	if err != nil {
		return err
	}
	r.usageIsPartial = completeSince.Valid
	rows, err := on(r.tx).ScanUsage(ctx, queries.ScanUsageParams(within))
	for _, row := range rows {
		r.at(row.Stream).spending.add(row)
	}
	return err
}
