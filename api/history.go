package api

import (
	"cmp"
	"net/http"
	"time"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

const (
	historyPage = 5_000
	// longestWait is below the idle timeout of the usual proxies.
	longestWait = 25 * time.Second
)

// history gives the events after a version. With `wait`, it holds the request until there is one.
func (s *Server) history(kind events.Kind) func(*http.Request) (any, error) {
	return func(r *http.Request) (any, error) {
		q := &queryReader{Values: r.URL.Query()}
		after, limit, waits := q.count("after"), min(historyPage, cmp.Or(q.count("limit"), historyPage)), q.boolean("wait")
		listing, err := s.find(r, kind, false)
		if err = cmp.Or(q.err, err); err != nil {
			return nil, err
		}
		changes := s.Changes.subscribe(func(stream events.Stream) bool { return stream.UID == listing.Stream.UID })
		defer changes.close()
		waiting, cancel := s.untilDraining(r.Context())
		defer cancel()
		for giveUpAt := time.Now().Add(longestWait); ; {
			records, err := s.Store.Events(r.Context(), listing.Stream.UID, after, limit+1)
			if err != nil {
				return nil, err
			}
			if len(records) > 0 || !waits || time.Now().After(giveUpAt) || !changes.wait(waiting, pollOne) {
				history := projections.History{UID: listing.Stream.UID, Name: listing.Stream.Name, Events: []projections.Entry{}, More: len(records) > limit}
				for _, record := range records[:min(limit, len(records))] {
					entry := projections.EntryOf(record)
					entry.Data = s.hideHolders(r, kind, entry.Data)
					history.Events = append(history.Events, entry)
				}
				return history, nil
			}
		}
	}
}

func (s *Server) explain(kind events.Kind) func(*http.Request) (any, error) {
	return func(r *http.Request) (any, error) {
		listing, err := s.find(r, kind, false)
		if err != nil {
			return nil, err
		}
		explanation, err := controller.Explain(r.Context(), s.Store, listing.Stream)
		return explanation, about(kind, nameOf(r), err)
	}
}
