package api

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// What a sender can cost before it is known.
const (
	maxWebhookBytes    = 2 << 20
	webhookReadTimeout = 10 * time.Second
	// webhookRate and openWebhooks are for each address.
	webhookRate, openWebhooks = 200, 200
)

// identifyWebhook reads the body to check its signature, and leaves it for the handler. Failures do not count
// against the address, which a Git host shares among all its users.
func (s *Server) identifyWebhook(w http.ResponseWriter, r *http.Request) (*access.Identity, error) {
	if r.ContentLength > maxWebhookBytes {
		return nil, invalid("the request is over %d MiB", maxWebhookBytes>>20)
	}
	leave, err := s.unverified.enter(s.limiter.addressOf(r))
	if err != nil {
		return nil, err
	}
	defer leave()
	return s.Access.IdentifyWebhook(r.Context(), namespaceOf(r), r.Header, func() ([]byte, error) {
		if r.ContentLength != 0 {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(webhookReadTimeout)) // A test's recorder has none.
		}
		return readBody(r, maxWebhookBytes)
	})
}

// purgeRecords outlast the workflows that they tell of.
type purgeRecords interface {
	PurgedName(ctx context.Context, uid string) (string, error)
}

// oncePerSignature makes a binding's workflow for a signed body, or names the one that it has made before. Nothing else
// in the request counts, since whoever repeats it can change all the rest.
func (s *Server) oncePerSignature(r *http.Request, binding string, submit submission) (name string, repeated bool, err error) {
	ctx, cancel := writing(r)
	defer cancel()
	request := controller.Request{Actor: actorOf(r), UID: uidFor(namespaceOf(r), binding, string(visitOf(r).Signature))}
	purged := false
	made, found, err := s.findOrSubmit(ctx, request, func(ctx context.Context, request controller.Request) (projections.Listing, error) {
		name, err := s.Store.PurgedName(ctx, request.UID)
		if errors.Is(err, controller.ErrNotFound) {
			return submit(ctx, request)
		}
		purged = true
		return projections.Listing{Stream: events.Stream{Name: name}}, err
	})
	return made.Stream.Name, found || purged, err
}
