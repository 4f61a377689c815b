package postgres

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Postgres plans a list as if its rows were spread evenly in time, and labels and names never are: it would read a
// million newer rows to reach last year's. So the index that a page is read from is chosen here.

const (
	// maxLabelRanges is how many values of one label are merged. A longer set is only checked on each row.
	maxLabelRanges = 16
	// rareBelow is how far the rows of a label or a prefix are counted, to find the rarest of several.
	rareBelow = 5_000
	// newestPerRow is how many of the newest rows are tried, for each row of a page, before an index without their order.
	newestPerRow = 40
)

var workflowPhases = []events.Phase{events.Pending, events.Running, events.Succeeded, events.Failed, events.Error}

// listSearch is a query whose Phases are all that its rows can have.
type listSearch struct{ projections.Query }

func newListSearch(q projections.Query) listSearch {
	asked, phases := q.Phases, []events.Phase{""}
	if q.Kind == events.KindWorkflow {
		phases = slices.Clone(workflowPhases)
		q.Labels = slices.DeleteFunc(slices.Clone(q.Labels), func(requirement labels.Requirement) bool {
			if !followsFromPhase(requirement.Key()) {
				return false
			}
			phases = slices.DeleteFunc(phases, func(phase events.Phase) bool {
				return !requirement.Matches(labelsOfPhase(phase))
			})
			return true
		})
	}
	q.Phases = slices.DeleteFunc(phases, func(phase events.Phase) bool {
		return len(asked) > 0 && !slices.Contains(asked, phase)
	})
	return listSearch{q}
}

// source is an index that holds all of a query's rows, among others.
type source struct {
	// label is nil for the index of names.
	label *labels.Requirement
}

// ordered says that the index has its rows in the order of a list.
func (s source) ordered() bool { return s.label != nil && s.label.Operator() != selection.Exists }

func (q listSearch) sources() (sources []source) {
	// Unfinished workflows are few, however long the history.
	if q.Kind == events.KindWorkflow && slices.ContainsFunc(q.Phases, events.Phase.Finished) {
		for i, label := range q.Labels {
			indexed := []selection.Operator{selection.Equals, selection.DoubleEquals, selection.In, selection.Exists}
			if slices.Contains(indexed, label.Operator()) && label.Values().Len() <= maxLabelRanges {
				sources = append(sources, source{&q.Labels[i]})
			}
		}
	}
	if q.NamePrefix != "" {
		sources = append(sources, source{})
	}
	return sources
}

// findPage gives run a query for the created_at and stream of a page's rows. run says how many it found, and may
// be called again with another; the last counts.
func (l *Listings) findPage(
	ctx context.Context, asked projections.Query, run func(addKeys func(*filter)) (int, error),
) error {
	q := newListSearch(asked)
	if len(q.Phases) == 0 || q.UID != "" && !isUID(q.UID) {
		return nil
	}
	addKeys := q.addByPhase
	sources := q.sources()
	if q.UID != "" || q.Name != "" {
		addKeys = q.addByIdentity
	} else if len(sources) > 0 {
		rarest, err := l.rarest(ctx, q, sources)
		if err != nil {
			return err
		}
		if !rarest.ordered() && q.Limit > 0 {
			found, err := run(q.addAmongNewest)
			if err != nil || found == q.Limit {
				return err
			}
		}
		addKeys = func(f *filter) { q.addFrom(f, rarest) }
	}
	_, err := run(addKeys)
	return err
}

func (l *Listings) rarest(ctx context.Context, q listSearch, sources []source) (source, error) {
	rarest, least := sources[max(0, slices.IndexFunc(sources, source.ordered))], rareBelow
	for i := 0; len(sources) > 1 && i < len(sources); i++ {
		alone := listSearch{projections.Query{
			Kind: q.Kind, Scope: q.Scope, Namespace: q.Namespace, NamePrefix: q.NamePrefix, Phases: q.Phases,
		}}
		count, err := l.count(ctx, func(f *filter) {
			if label := sources[i].label; label == nil {
				f.add("SELECT FROM listings")
				alone.addConditions(f)
			} else {
				f.add("SELECT FROM listing_labels WHERE key = ?", label.Key())
				f.addIf(sources[i].ordered(), "AND value = ANY (?)", label.ValuesUnsorted())
				alone.addRange(f)
			}
			f.add("LIMIT ?", least)
		})
		if err != nil {
			return source{}, err
		} else if count < least {
			rarest, least = sources[i], count
		}
	}
	return rarest, nil
}

func (q listSearch) addByIdentity(f *filter) {
	f.add("SELECT created_at, stream, name FROM listings")
	q.addConditions(f)
	q.addOrder(f)
}

// parts gives the query once for the live rows and once for the removed, as far as it has them.
func (q listSearch) parts() []listSearch {
	if q.Scope != projections.ScopeAll {
		return []listSearch{q}
	}
	live, removed := q, q
	live.Scope, removed.Scope = projections.ScopeLive, projections.ScopeRemoved
	return []listSearch{live, removed}
}

func (q listSearch) addByPhase(f *filter) {
	var arms []listSearch
	for _, part := range q.parts() {
		for _, phase := range q.Phases {
			part.Phases = []events.Phase{phase}
			arms = append(arms, part)
		}
	}
	f.add("SELECT created_at, stream, name FROM")
	addUnion(f, arms, func(arm listSearch) { arm.addByIdentity(f) })
	q.addOrder(f)
}

// addAmongNewest gives a right page if it gives a full one.
func (q listSearch) addAmongNewest(f *filter) {
	newest := q
	newest.NamePrefix, newest.NameContains, newest.NameIsNot = "", "", ""
	newest.Labels, newest.Limit = nil, newestPerRow*q.Limit
	f.add("SELECT created_at, stream FROM (")
	newest.addByPhase(f)
	f.add(") AS candidate")
	q.addCheck(f)
	f.add("WHERE starts_with(name, ?)", q.NamePrefix) // The index has the name, which spares most rows their check.
	q.addOrder(f)
}

func (q listSearch) addFrom(f *filter, from source) {
	f.add("SELECT created_at, stream FROM")
	switch {
	case from.label == nil:
		// OFFSET keeps the order from the planner, which would go back to the newest rows for it.
		f.add("(SELECT created_at, stream FROM listings")
		q.addConditions(f)
		f.add("OFFSET 0) AS named")
	case from.ordered():
		q.addByLabel(f, from.label)
	default:
		f.add("(SELECT DISTINCT created_at, stream FROM listing_labels WHERE key = ?", from.label.Key())
		q.addRange(f)
		f.add("ORDER BY created_at DESC, stream DESC) AS candidate")
		q.addCheck(f)
	}
	q.addOrder(f)
}

func (q listSearch) addByLabel(f *filter, label *labels.Requirement) {
	type labelRange struct {
		listSearch
		value string
	}
	var arms []labelRange
	for _, part := range q.parts() {
		for _, value := range label.Values().List() {
			arms = append(arms, labelRange{part, value})
		}
	}
	addUnion(f, arms, func(arm labelRange) {
		f.add("SELECT created_at, stream FROM listing_labels AS candidate")
		arm.addCheck(f)
		f.add("WHERE key = ? AND value = ?", label.Key(), arm.value)
		arm.addRange(f)
		arm.addOrder(f)
	})
}

// addCheck keeps the candidates whose listings the query selects. OFFSET holds it to one look-up by key for each.
func (q listSearch) addCheck(f *filter) {
	f.add("CROSS JOIN LATERAL (SELECT FROM (SELECT * FROM listings WHERE stream = candidate.stream OFFSET 0) AS listing")
	q.addConditions(f)
	f.add(") AS selected")
}

func (q listSearch) addOrder(f *filter) {
	f.add("ORDER BY created_at DESC, stream DESC")
	f.addIf(q.Limit > 0, "LIMIT ?", q.Limit)
}

// addRange adds the conditions on the columns that listings and listing_labels share.
func (q listSearch) addRange(f *filter) {
	f.addIf(q.Scope != projections.ScopeAll, "AND live = ?", q.Scope == projections.ScopeLive)
	f.addIf(q.Namespace != "", "AND namespace = ?", q.Namespace)
	f.addIf(!q.CreatedAfter.IsZero(), "AND created_at > ?", q.CreatedAfter)
	f.addIf(!q.CreatedBefore.IsZero(), "AND created_at < ?", q.CreatedBefore)
	f.addIf(!q.FinishedBefore.IsZero(), "AND created_at < ?", q.FinishedBefore)
	f.addIf(q.After.UID != "", "AND created_at <= ? AND (created_at < ? OR stream < ?)",
		q.After.CreatedAt, q.After.CreatedAt, q.After.UID)
}

func (q listSearch) addConditions(f *filter) {
	f.add("WHERE kind = ?", q.Kind)
	q.addRange(f)
	addOneOf(f, "phase", q.Phases)
	f.addIf(q.UID != "", "AND stream = ?", q.UID)
	f.addIf(q.Name != "", "AND name = ?", q.Name)
	f.addIf(q.NameIsNot != "", "AND name <> ?", q.NameIsNot)
	f.addIf(q.NamePrefix != "", "AND name >= ? AND name < ?", q.NamePrefix, q.NamePrefix+"\U0010FFFF")
	f.addIf(q.NameContains != "", "AND strpos(name, ?) > 0", q.NameContains)
	f.addIf(!q.FinishedBefore.IsZero(), "AND finished_at < ?", q.FinishedBefore)
	for _, requirement := range q.Labels {
		f.addLabel(requirement)
	}
}

func (f *filter) addLabel(requirement labels.Requirement) {
	key, values := requirement.Key(), requirement.ValuesUnsorted()
	switch operator := requirement.Operator(); operator {
	case selection.Exists:
		f.add("AND labels ->> ?::text IS NOT NULL", key)
	case selection.DoesNotExist:
		f.add("AND labels ->> ?::text IS NULL", key)
	case selection.NotEquals, selection.NotIn:
		f.add("AND coalesce(labels ->> ?::text <> ALL (?), true)", key, values)
	case selection.GreaterThan, selection.LessThan:
		comparison := map[selection.Operator]string{selection.GreaterThan: ">", selection.LessThan: "<"}[operator]
		f.add("AND substring(labels ->> ?::text FROM '^[0-9]+$')::numeric "+comparison+" ?::text::numeric", key, values[0])
	default:
		f.add("AND labels ->> ?::text = ANY (?)", key, values)
	}
}
