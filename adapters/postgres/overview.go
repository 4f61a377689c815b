package postgres

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// The namespace's condition is written into the text, so sqlc cannot take this one.
//
//go:embed sql/overview_buckets.sql
var bucketsQuery string

// Overview reads what the dashboard's first page shows.
type Overview struct {
	search    searcher
	histories *Histories
}

// Buckets counts the workflows of a window. It costs an index entry for each of them, and nothing for those outside.
func (o *Overview) Buckets(ctx context.Context, w projections.Window) ([]projections.Bucket, error) {
	f := newFilter("OverviewBuckets", bucketsQuery, w.From, w.Step, w.Count)
	if w.Namespace != "" {
		inNamespace := strings.ReplaceAll(bucketsQuery, "/* namespace */", "AND namespace = $4")
		f = newFilter("OverviewBuckets", inNamespace, w.From, w.Step, w.Count, w.Namespace)
	} else if len(w.Among) > 0 {
		inAny := strings.ReplaceAll(bucketsQuery, "/* namespace */", "AND namespace = ANY ($4)")
		f = newFilter("OverviewBuckets", inAny, w.From, w.Step, w.Count, w.Among)
	}
	return collect(ctx, o.search, f, pgx.RowToStructByPos[projections.Bucket])
}

// longestFolded bounds the histories that are folded because their end does not name its step. So does a page.
const longestFolded = 2_000

// FailedSteps gives, by a workflow's UID, the step that has failed it, if one has.
func (o *Overview) FailedSteps(ctx context.Context, uids []string) (map[string]events.FailedStep, error) {
	ends, err := on(o.search).WorkflowEnds(ctx, uids)
	if err != nil {
		return nil, fmt.Errorf("read the ends of failed workflows: %w", err)
	}
	steps := map[string]events.FailedStep{}
	for _, end := range ends {
		step, err := o.failedStepOf(ctx, end)
		if err != nil {
			return nil, fmt.Errorf("find the failed step of %s: %w", end.Name, err)
		}
		if step != nil {
			steps[end.UID] = *step
		}
	}
	return steps, nil
}

func (o *Overview) failedStepOf(ctx context.Context, end queries.WorkflowEndsRow) (*events.FailedStep, error) {
	if end.FailedStep != nil {
		step := &events.FailedStep{}
		return step, json.Unmarshal(fromStored(end.FailedStep), step)
	}
	if end.IsComplete || end.Version > longestFolded {
		return nil, nil
	}
	page, err := o.histories.Page(ctx, end.UID, 0, end.Version)
	if err != nil || len(page.Records) < end.Version {
		return nil, err
	}
	return history.Fold(events.Stream{UID: end.UID, Name: end.Name}, page.Records).FailedStep, nil
}

// TroubledListings gives the live crons and locks that say that something is wrong.
func (o *Overview) TroubledListings(
	ctx context.Context, kind events.Kind, namespaces []string, limit int,
) ([]projections.Listing, error) {
	filter := newFilter("TroubledListings", selectListings, 0)
	filter.add("WHERE kind = ? AND live AND coalesce(status -> 'trouble', status -> 'problem', status -> 'concern') IS NOT NULL", kind)
	addNamespaces(filter, namespaces)
	filter.add("LIMIT ?", limit)
	return collect(ctx, o.search, filter, scanListing)
}

// LatestFailures gives the workflows that have failed since a time, whenever they were submitted.
func (o *Overview) LatestFailures(ctx context.Context, namespaces []string, since time.Time, limit int) ([]projections.Listing, error) {
	filter := newFilter("LatestFailures", selectListings, 0)
	filter.add("WHERE kind = 'Workflow' AND phase IN ('Failed', 'Error') AND finished_at >= ?", since)
	if !slices.Contains(namespaces, "") {
		// Put so, the index of namespaces cannot be chosen, which would read all their failures ever.
		filter.add("AND array_position(?::text[], namespace) IS NOT NULL", namespaces)
	}
	filter.add("ORDER BY finished_at DESC LIMIT ?", limit)
	return collect(ctx, o.search, filter, scanListing)
}

// AwaitedLocks gives the locks that have a queue.
func (o *Overview) AwaitedLocks(ctx context.Context, namespaces []string, limit int) ([]projections.Listing, error) {
	filter := newFilter("AwaitedLocks", selectListings, 0)
	filter.add("WHERE kind = 'Lock' AND live AND status -> 'queue' -> 0 IS NOT NULL")
	addNamespaces(filter, namespaces)
	filter.add("LIMIT ?", limit)
	return collect(ctx, o.search, filter, scanListing)
}

// FlaggedWorkflows reads the index of labels, so that its cost follows the number that have the label.
func (o *Overview) FlaggedWorkflows(
	ctx context.Context, by projections.Flagged, namespaces []string, limit int,
) ([]projections.Listing, error) {
	filter := newFilter("FlaggedWorkflows", selectListings, 0)
	filter.add("WHERE stream = ANY (ARRAY(SELECT stream FROM listing_labels WHERE key = ?", by.Label)
	filter.addIf(by.Value != "", "AND value = ? AND live", by.Value)
	addNamespaces(filter, namespaces)
	filter.add("ORDER BY created_at DESC LIMIT ?)) ORDER BY created_at, stream", limit)
	return collect(ctx, o.search, filter, scanListing)
}

func addNamespaces(f *filter, namespaces []string) {
	if !slices.Contains(namespaces, "") {
		addOneOf(f, "namespace", namespaces)
	}
}
