package postgres

import (
	"context"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// maxDistinctLabels bounds an answer for a label that is different on every workflow.
const maxDistinctLabels = 10_000

// labelsOfPhase are the labels that follow from a workflow's phase, and that listing_labels leaves out.
func labelsOfPhase(phase events.Phase) labels.Set {
	return labels.Set{spec.LabelPhase: string(phase), spec.LabelCompleted: strconv.FormatBool(phase.Finished())}
}

func followsFromPhase(key string) bool { return labelsOfPhase("").Has(key) }

// LabelKeys gives the first 10,000 keys of workflows' labels, live or not, in order. An empty namespace stands for all.
func (l *Listings) LabelKeys(ctx context.Context, namespace string) ([]string, error) {
	keys, err := l.distinctLabels(ctx, "key", func(f *filter) {
		f.addIf(namespace != "", "AND namespace = ?", namespace)
	})
	if err != nil {
		return nil, err
	}
	workflows, err := l.Count(ctx, allWorkflows(namespace), 1)
	if workflows > 0 {
		keys = append(keys, spec.LabelPhase, spec.LabelCompleted)
	}
	slices.Sort(keys)
	return keys, err
}

// LabelValues gives the first 10,000 values that workflows, live or not, have for a label, in order. An empty
// namespace stands for all.
func (l *Listings) LabelValues(ctx context.Context, namespace, key string) ([]string, error) {
	if !followsFromPhase(key) {
		return l.distinctLabels(ctx, "value", func(f *filter) {
			f.add("AND key = ?", key)
			f.addIf(namespace != "", "AND namespace = ?", namespace)
		})
	}
	values := []string{}
	for _, phase := range workflowPhases {
		found, err := l.Count(ctx, allWorkflows(namespace, phase), 1)
		if err != nil {
			return nil, err
		}
		if found > 0 {
			values = append(values, labelsOfPhase(phase)[key])
		}
	}
	slices.Sort(values)
	return slices.Compact(values), nil
}

func allWorkflows(namespace string, phases ...events.Phase) projections.Query {
	return projections.Query{Kind: events.KindWorkflow, Scope: projections.ScopeAll, Namespace: namespace, Phases: phases}
}

// distinctLabels steps through an index from each value of a column to the next, however many rows have it.
func (l *Listings) distinctLabels(ctx context.Context, column string, addConditions func(*filter)) ([]string, error) {
	f := newFilter("DistinctLabels", "WITH RECURSIVE seen (found) AS (")
	f.add("SELECT min(" + column + ") FROM listing_labels WHERE true")
	addConditions(f)
	f.add("UNION ALL SELECT (SELECT min(" + column + ") FROM listing_labels WHERE " + column + " > found")
	addConditions(f)
	f.add(") FROM seen WHERE found IS NOT NULL) SELECT found FROM seen WHERE found IS NOT NULL LIMIT ?", maxDistinctLabels)
	return collect(ctx, l.search, f, pgx.RowTo[string])
}
