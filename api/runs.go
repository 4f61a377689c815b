package api

import (
	"net/http"

	"github.com/google/uuid"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// RunsRoute lists every run of a namespace, which follows it, or of all.
const RunsRoute = "/api/v1/runs/"

// RunRef names one run.
type RunRef struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
}

func (s *Server) runs(r *http.Request) (any, error) {
	q := &queryReader{Values: r.URL.Query()}
	query := projections.Query{
		Kind: events.KindWorkflow, Scope: projections.ScopeAll, Namespace: namespaceOf(r), Limit: listPage,
		CreatedAfter: q.time("createdAfter"), CreatedBefore: q.time("createdBefore"), After: parsed(q, "continue", parseCursor),
		UID:    parsed(q, "uid", func(text string) (string, error) { return text, uuid.Validate(text) }),
		Labels: parsed(q, "labelSelector", parseLabels),
	}
	if q.err != nil {
		return nil, q.err
	}
	runs := List[RunRef]{Items: []RunRef{}}
	next, err := eachPage(r.Context(), s.Store.List, query, func(page []projections.Listing) error {
		for _, listing := range page {
			runs.Items = append(runs.Items, RunRef{listing.Stream.Namespace, listing.Stream.Name, listing.Stream.UID})
		}
		return nil
	})
	if err == nil {
		runs.Metadata, err = s.whatRemains(r, listQuery{}, next)
	}
	return runs, err
}
