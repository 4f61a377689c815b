package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// AuditStore is what audit and purge need of the Store.
type AuditStore interface {
	Audit(ctx context.Context, query projections.AuditQuery) (projections.AuditPage, error)
	Purge(ctx context.Context, uid, actor, reason string) (events.WorkflowPurged, error)
}

const (
	auditPage     = 1_000
	auditPoll     = 500 * time.Millisecond
	maxAuditTypes = 32
)

var auditParameters = map[string]string{
	"actor": "Only the events of this actor.",
	"type":  "Only events of these types, with commas between them.",
	"kind":  "Only the streams of these kinds, with commas between them.",
	"name":  "Only the streams of this name.",
	"since": "Only events at or after this time, in RFC 3339.",
	"until": "Only events before this time, in RFC 3339.",
	"after": "The cursor of the event or page to go on from.",
}

func (s *Server) auditRoutes(router *routes) {
	list := may("list", events.KindWorkflow)
	for _, namespace := range []string{"", "{namespace}"} {
		router.get("/api/v1/audit/"+namespace, list, s.handle(s.audit)).describe(doc{
			Summary: "A page of the events of all streams, oldest first.", Answer: projections.AuditPage{},
			Query: withParameter("limit", "The most events in a page, up to 1000."),
		})
		router.get("/api/v1/audit-stream/"+namespace, list, s.stream(s.streamAudit)).describe(doc{
			Summary: "The events of all streams, oldest first, one on each line.", Answer: StreamLine[projections.AuditEntry]{},
			Query: withParameter("follow", "Go on with events as they happen."), ContentType: "application/json",
		})
	}
	// A verb of its own: whoever may delete a workflow must not thereby be able to erase what it did.
	router.post(Collection(events.KindWorkflow, "{namespace}")+"/{name}/purge", may("purge", events.KindWorkflow), s.handle(s.purge)).describe(doc{
		Summary: "Removes a deleted workflow's history for good, and records that.", Body: PurgeRequest{}, Answer: events.WorkflowPurged{},
		Query: map[string]string{"uid": "Picks an earlier workflow of that name."},
	})
}

func withParameter(name, meaning string) map[string]string {
	return spec.Union(auditParameters, map[string]string{name: meaning})
}

func (s *Server) audit(r *http.Request) (any, error) {
	query, withheld, err := s.readAuditQuery(r)
	if err != nil {
		return nil, err
	}
	page, err := s.Store.Audit(r.Context(), query)
	page.Withheld = withheld
	return s.hideHoldersInAudit(r, page), err
}

func (s *Server) streamAudit(ctx context.Context, r *http.Request, out *sender) error {
	q := &queryReader{Values: r.URL.Query()}
	follows := q.boolean("follow")
	query, _, err := s.readAuditQuery(r)
	if err = cmp.Or(q.err, err); err == nil {
		err = out.open()
	}
	for err == nil {
		var page projections.AuditPage
		page, err = s.Store.Audit(ctx, query)
		page = s.hideHoldersInAudit(r, page)
		for i := 0; err == nil && i < len(page.Events); i++ {
			err = out.send(page.Events[i])
		}
		if query.After = page.Cursor; page.More {
			continue
		} else if err != nil || !follows {
			break
		}
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-time.After(auditPoll):
		}
	}
	return err
}

// readAuditQuery narrows a query to the kinds that the caller may list, and gives the others.
func (s *Server) readAuditQuery(r *http.Request) (query projections.AuditQuery, withheld []events.Kind, err error) {
	q := &queryReader{Values: r.URL.Query()}
	query = projections.AuditQuery{
		Namespace: namespaceOf(r), Name: q.Get("name"), Actor: q.Get("actor"), Since: q.time("since"), Until: q.time("until"),
		Types: parsed(q, "type", parseTypes), After: parsed(q, "after", parseAuditCursor), Limit: min(auditPage, cmp.Or(q.count("limit"), auditPage)),
	}
	asked := parsed(q, "kind", parseKinds)
	if q.err != nil {
		return query, nil, q.err
	}
	for _, kind := range auditedKinds {
		if len(asked) > 0 && !slices.Contains(asked, kind) || kind == events.KindClusterTemplate && query.Namespace != "" && len(asked) == 0 {
			continue
		}
		err := s.permit(r, may("list", kind), query.Namespace)
		if refusal, refused := errors.AsType[*Error](err); refused && refusal.Code == codeForbidden && len(asked) == 0 && kind != events.KindWorkflow {
			withheld = append(withheld, kind)
		} else if err != nil {
			return query, nil, err
		} else {
			query.Kinds = append(query.Kinds, kind)
		}
	}
	if slices.Contains(query.Kinds, events.KindWorkflow) {
		query.Kinds = append(query.Kinds, events.KindPurge)
	}
	return query, withheld, nil
}

// auditedKinds leaves out purges, which count as their workflows' last events.
var auditedKinds = []events.Kind{
	events.KindWorkflow, events.KindCron, events.KindTemplate, events.KindClusterTemplate, events.KindBinding, events.KindLock, events.KindCacheEntry,
}

func parseKinds(text string) (kinds []events.Kind, _ error) {
	for name := range strings.SplitSeq(text, ",") {
		if !slices.Contains(auditedKinds, events.Kind(name)) {
			return nil, fmt.Errorf("%q is not one of %v", expression.Abbreviate(name), auditedKinds)
		}
		kinds = append(kinds, events.Kind(name))
	}
	return kinds, nil
}

// parseTypes refuses a misspelling, for which an empty answer would say that nothing had happened.
func parseTypes(text string) ([]string, error) {
	names := strings.SplitN(text, ",", maxAuditTypes+1)
	if len(names) > maxAuditTypes {
		return nil, fmt.Errorf("has more than %d types", maxAuditTypes)
	}
	for _, name := range names {
		if !slices.ContainsFunc(events.All, func(event events.Event) bool { return events.Name(event) == name }) {
			return nil, fmt.Errorf("%q is not a type of event", expression.Abbreviate(name))
		}
	}
	return names, nil
}

func parseAuditCursor(text string) (projections.AuditCursor, error) {
	_, err := projections.AuditCursor(text).Place()
	return projections.AuditCursor(text), err
}
