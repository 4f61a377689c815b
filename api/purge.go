package api

import (
	"net/http"

	"github.com/wakeline/wakeline/events"
)

const maxReasonBytes = 1_000

// PurgeRequest is the body of a purge.
type PurgeRequest struct {
	// Reason is recorded with the purge.
	Reason string `json:"reason,omitempty"`
}

func (s *Server) purge(r *http.Request) (any, error) {
	var body PurgeRequest
	if err := decodeBody(r, &body); err != nil {
		return nil, err
	} else if len(body.Reason) > maxReasonBytes {
		return nil, invalid("reason: is over %d bytes", maxReasonBytes)
	}
	listing, err := s.find(r, events.KindWorkflow, false)
	if err != nil {
		return nil, err
	}
	ctx, cancel := writing(r)
	defer cancel()
	purged, err := s.Store.Purge(ctx, listing.Stream.UID, actorOf(r), body.Reason)
	return purged, about(events.KindWorkflow, nameOf(r), err)
}
