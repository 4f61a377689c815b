package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/projections"
)

// Usage adds up what workflows have requested.
type Usage struct {
	queries *queries.Queries
	search  searcher
}

// periodFormats write the start of a period so that its text sorts as it does.
var periodFormats = map[projections.Grouping]string{
	projections.ByHour: `YYYY-MM-DD"T"HH24":00:00Z"`, projections.ByDay: "YYYY-MM-DD", projections.ByMonth: "YYYY-MM",
}

// SumUsage takes a query that has been completed. It reads a row for each workflow and hour of the period, and no other.
func (u *Usage) SumUsage(ctx context.Context, q projections.UsageQuery) (found projections.UsageSums, _ error) {
	completeSince, err := u.queries.UsageCompleteSince(ctx)
	if err != nil {
		return found, err
	}
	found.CompleteSince = zeroIfNull(completeSince)

	var keys, shown []string
	for i, grouping := range q.By {
		key := fmt.Sprint("key", i)
		keys = append(keys, key)
		if grouping.IsTime() {
			key = "to_char(" + key + ", '" + periodFormats[grouping] + "')"
		}
		shown = append(shown, "coalesce("+key+", '')")
	}
	f := newFilter("SumUsage", "SELECT ARRAY["+strings.Join(shown, ", ")+"], fate, sum(steps)::bigint, sum(estimated)::bigint,")
	f.add("sum(millis)::float8, sum(cpu)::float8, sum(memory)::float8, sum(gpu)::float8 FROM (SELECT")
	for i, grouping := range q.By {
		f.addGrouping(grouping)
		f.add("AS " + keys[i] + ",")
	}
	f.add("* FROM usage WHERE hour >= ? AND hour < ?", q.Since, q.Until)
	f.addIf(q.Namespace != "", "AND namespace = ?", q.Namespace)
	addOneOf(f, "namespace", q.Among)
	for _, requirement := range q.Labels {
		f.addLabel(requirement)
	}
	f.add(") AS entries GROUP BY "+strings.Join(keys, ", ")+", fate LIMIT ?", projections.MostUsageSums+1)
	found.Sums, err = collect(ctx, u.search, f, pgx.RowToStructByPos[projections.UsageSum])
	return found, err
}

func (f *filter) addGrouping(grouping projections.Grouping) {
	key, isLabel := grouping.Label()
	switch {
	case isLabel:
		f.add("labels ->> ?::text", key)
	case grouping == projections.ByCron:
		f.add("labels ->> ?::text", spec.LabelCron)
	case grouping == projections.ByTemplate:
		f.add("coalesce(labels ->> ?::text, ?::text || (labels ->> ?::text))",
			spec.LabelTemplate, projections.ClusterTemplateMark, spec.LabelClusterTemplate)
	case grouping.IsTime():
		f.add("date_trunc(?::text, hour AT TIME ZONE 'UTC')", string(grouping))
	default:
		f.add("namespace")
	}
}
