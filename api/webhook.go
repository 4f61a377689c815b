package api

import (
	"net/http"
	"time"

	"github.com/wakeline/wakeline/access"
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
