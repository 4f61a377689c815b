package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/replay"
)

func (s *Server) replayRoutes(router *routes) {
	const kind = events.KindWorkflow
	one := Collection(kind, "{namespace}") + "/{name}"
	router.get(one+"/export", may("get", kind), s.export).describe(doc{
		Summary:     "The workflow's history as a file: a header, a line for each event, and a trailer.",
		ContentType: "application/jsonl", Answer: projections.Entry{},
		Query: map[string]string{"uid": uidMeaning, "at": "A time, in RFC 3339: the workflow that had the name then, and its history until then."},
	})
	router.get(one+"/diff", may("get", kind), s.handle(s.diff)).describe(doc{
		Summary: "What differed between the workflow and another.", Answer: projections.Diff{},
		Query: map[string]string{
			"uid": uidMeaning, "other": "The other workflow's name.", "otherUid": "Picks an earlier workflow of the other's name.",
			"otherNamespace": "The other workflow's namespace, if it is another. The caller needs the same right there.",
		},
	})
	for _, pattern := range []string{RunsRoute, RunsRoute + "{namespace}"} {
		router.get(pattern, may("list", kind), s.handle(s.runs)).describe(doc{
			Summary: "The workflows that have a history, live or removed, the newest first.", Answer: List[RunRef]{},
			Query: map[string]string{
				"labelSelector": "Only those with these labels.", "uid": "Only the one with this UID.",
				"createdAfter": "A time, in RFC 3339.", "createdBefore": "A time, in RFC 3339.", "continue": "The token of the page before.",
			},
		})
	}
}

// findAt gives, for a time, the one that had the name then.
func (s *Server) findAt(r *http.Request, kind events.Kind) (events.Stream, projections.Moment, error) {
	q := &queryReader{Values: r.URL.Query()}
	at := parsed(q, "at", projections.ParseMoment)
	listing, err := s.find(r, kind, false)
	if err = cmp.Or(q.err, err); err != nil || at.Includes(0, listing.CreatedAt) {
		return listing.Stream, at, err
	}
	var earlier []projections.Listing
	if q.Get("uid") == "" {
		earlier, err = s.Store.List(r.Context(), projections.Query{
			Kind: kind, Scope: projections.ScopeAll, Namespace: listing.Stream.Namespace, Name: listing.Stream.Name,
			CreatedBefore: at.Time.Add(time.Microsecond), Limit: 1,
		})
	}
	if len(earlier) == 0 {
		return listing.Stream, at, cmp.Or(err, error(notFound("%s %q: %v", kind, listing.Stream.Name, at.Check(0))))
	}
	return earlier[0].Stream, at, nil
}

// readUntil reads no further than the page that has the moment, and gives the version that it has reached.
func (s *Server) readUntil(ctx context.Context, uid string, at projections.Moment, use func(events.Record)) (reached int, err error) {
	for {
		limit := min(historyPage, cmp.Or(at.Version, reached+historyPage)-reached)
		records, err := s.Store.Events(ctx, uid, reached, limit)
		for _, record := range records {
			if !at.Includes(record.Version, record.Time) {
				return reached, nil
			}
			use(record)
			reached = record.Version
		}
		if err != nil || (at.Version > 0 && reached == at.Version) {
			return reached, err
		} else if len(records) < limit {
			break
		}
	}
	// A purge between two pages looks like the end.
	heads, err := s.Store.Heads(ctx, uid)
	if len(heads) == 0 {
		return reached, cmp.Or(err, controller.ErrNotFound)
	}
	return reached, nil
}

// getAt shows an object as it stood, even one that has been deleted since.
func (s *Server) getAt(r *http.Request, kind events.Kind, selected fields) (json.RawMessage, error) {
	stream, at, err := s.findAt(r, kind)
	if err != nil {
		return nil, err
	}
	viewer := projections.NewViewer(stream)
	reached, err := s.readUntil(r.Context(), stream.UID, at, viewer.Apply)
	if err != nil {
		return nil, about(kind, stream.Name, err)
	} else if err := at.Check(reached); err != nil {
		return nil, notFound("%s %q: %v", kind, stream.Name, err)
	}
	encoded, err := json.Marshal(viewer.Show())
	if err != nil {
		return nil, err
	}
	return selected.apply(encoded)
}

func (s *Server) export(w http.ResponseWriter, r *http.Request) {
	stream, at, err := s.findAt(r, events.KindWorkflow)
	if err == nil && at.Version > 0 {
		err = invalid("at: must be a time here, since a version may be in the middle of a decision")
	}
	if err != nil {
		s.refuse(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "application/jsonl")
	control, file := http.NewResponseController(w), replay.NewWriter(w, stream)
	defer control.SetWriteDeadline(time.Time{}) //nolint:errcheck // A test's recorder has none.
	_, err = s.readUntil(r.Context(), stream.UID, at, func(record events.Record) {
		_ = control.SetWriteDeadline(time.Now().Add(streamWriteTimeout))
		file.Add(projections.WholeEntryOf(record))
	})
	if err != nil || file.Close() != nil {
		panic(http.ErrAbortHandler) // Half a history must not pass for a whole one.
	}
}

func (s *Server) diff(r *http.Request) (any, error) {
	const kind = events.KindWorkflow
	q := r.URL.Query()
	other := events.Stream{Kind: kind, Namespace: cmp.Or(q.Get("otherNamespace"), namespaceOf(r)), Name: q.Get("other"), UID: q.Get("otherUid")}
	if other.Name == "" {
		return nil, invalid("other: is required, and names the workflow to compare with")
	} else if len(validation.IsDNS1123Label(other.Namespace)) > 0 {
		return nil, invalid("otherNamespace: %q is not the name of a namespace", expression.Abbreviate(other.Namespace))
	}
	if err := s.permit(r, may("get", kind), other.Namespace); err != nil {
		return nil, err
	}
	own, err := s.find(r, kind, false)
	if err != nil {
		return nil, err
	}
	found, err := s.findStream(r.Context(), other, false)
	if err != nil {
		return nil, err
	}
	a, b := projections.NewRun(own.Stream), projections.NewRun(found.Stream)
	for _, run := range []*projections.Run{a, b} {
		if _, err := s.readUntil(r.Context(), run.Stream.UID, projections.Moment{}, run.Apply); err != nil {
			return nil, about(kind, run.Stream.Name, err)
		}
	}
	return projections.DiffRuns(a, b), nil
}
