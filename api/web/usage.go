package web

import "github.com/wakeline/wakeline/projections"

// Usage reads the parameters that the route of usage and its page share.
func (q *Query) Usage(namespace string) projections.UsageQuery {
	query := projections.UsageQuery{
		Namespace: namespace, Since: q.Time("since"), Until: q.Time("until"),
		Labels: q.Labels("labelSelector"), Limit: q.Count("limit"),
	}
	for _, grouping := range q.list("by") {
		query.By = append(query.By, projections.Grouping(grouping))
	}
	return query
}
