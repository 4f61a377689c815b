package api

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// A request's idempotency key is in the header, or for a client that can set none in the query.
const (
	KeyHeader    = "Idempotency-Key"
	KeyParameter = "idempotencyKey"
	longestKey   = 255
)

// keySpace must never change, or keys that were used before an upgrade would be forgotten.
var keySpace = uuid.MustParse("7c0b5f0e-3d5a-4b6e-9a57-1f6d2c8e4b90")

// submission makes one workflow.
type submission func(context.Context, controller.Request) (projections.Listing, error)

// once makes a workflow, or gives the one that an earlier request with the same key has made. The key decides the
// workflow's UID, so the primary key settles every race. part tells apart the workflows of one request.
func (s *Server) once(r *http.Request, namespace, part string, submit submission) (projections.Listing, error) {
	ctx, cancel := writing(r)
	defer cancel()
	request, err := keyedRequest(r, namespace, part)
	if err != nil {
		return projections.Listing{}, err
	} else if request.UID == "" {
		return submit(ctx, request)
	}
	made, _, err := s.findOrSubmit(ctx, request, submit)
	return made, err
}

// findOrSubmit gives the workflow of the request's UID, and says if it was there already.
func (s *Server) findOrSubmit(
	ctx context.Context, request controller.Request, submit submission,
) (made projections.Listing, found bool, err error) {
	// It looks first, since what the request names may have changed or gone since it was accepted.
	if first, err := s.madeBy(ctx, request); !errors.Is(err, controller.ErrNotFound) {
		return first, true, err
	}
	made, failure := submit(ctx, request)
	if failure != nil {
		if first, err := s.madeBy(ctx, request); !errors.Is(err, controller.ErrNotFound) {
			return first, true, err
		}
	}
	return made, false, failure
}

// uidFor is the same for the same parts.
func uidFor(parts ...string) string {
	const customVersion = 8
	quoted := make([]string, len(parts))
	for i, part := range parts {
		quoted[i] = strconv.Quote(part)
	}
	return uuid.NewHash(sha256.New(), keySpace, []byte(strings.Join(quoted, " ")), customVersion).String()
}

func keyedRequest(r *http.Request, namespace, part string) (controller.Request, error) {
	request, key := controller.Request{Actor: actorOf(r)}, cmp.Or(r.Header.Get(KeyHeader), r.URL.Query().Get(KeyParameter))
	if key == "" {
		return request, nil
	} else if len(key) > longestKey {
		return request, invalid("%s: is over %d bytes", KeyHeader, longestKey)
	}
	body, err := readBody(r, spec.MaxManifestBytes)
	sum := sha256.New()
	_, _ = fmt.Fprintf(sum, "%q %q %s", r.URL.Path, r.URL.Query().Get("uid"), body) // A hash takes everything.
	request.Fingerprint = hex.EncodeToString(sum.Sum(nil))
	request.UID = uidFor(namespace, request.Actor, part, key)
	return request, err
}

// madeBy gives controller.ErrNotFound if the request's key is unused.
func (s *Server) madeBy(ctx context.Context, request controller.Request) (projections.Listing, error) {
	listing, err := s.Store.Get(ctx, request.UID, true)
	if err != nil {
		return listing, err
	}
	first, err := s.Store.Events(ctx, request.UID, 0, 1)
	if err != nil || len(first) == 0 {
		return listing, cmp.Or(err, controller.ErrNotFound)
	}
	if submitted, _ := first[0].Event.(events.WorkflowSubmitted); submitted.Fingerprint != request.Fingerprint {
		return projections.Listing{}, invalid("%s: was used for another request, which made the workflow %q", KeyHeader, listing.Stream.Name)
	}
	return listing, nil
}
