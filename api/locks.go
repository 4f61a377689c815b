package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/events"
)

func (s *Server) lockRoutes(router *routes) {
	s.readRoutes(router, events.KindLock)
	const limits = "/api/v1/sync/{namespace}"
	router.post(limits, may("create", events.KindLock), s.handle(s.limit))
	// The argo CLI does not escape a key's slashes.
	router.get(limits+"/*", may("get", events.KindLock), s.handle(s.limit))
	router.put(limits+"/*", may("update", events.KindLock), s.handle(s.limit))
	router.delete(limits+"/*", may("delete", events.KindLock), s.handle(s.limit))
	router.delete("/api/v1/caches/{namespace}/{name}", may("delete", events.KindCacheEntry), s.handle(s.clearCache)).
		describe(doc{Summary: "Clears a cache of memoized steps.", Answer: nothing{}})
}

// SyncLimit is the limit of a semaphore that is kept in the database.
type SyncLimit struct {
	// Type is Argo's enum, by its number or its name.
	Type      json.RawMessage `json:"type"`
	Namespace string          `json:"namespace,omitempty"`
	ConfigMap string          `json:"cmName,omitempty"`
	Key       string          `json:"key"`
	Limit     int             `json:"limit"`
}

// SyncDatabase is the one SyncLimit.Type that is served.
const SyncDatabase = "1"

func readLimit(r *http.Request) (body SyncLimit, err error) {
	if err := decodeBody(r, &body); err != nil {
		return body, err
	}
	kind := cmp.Or(strings.Trim(string(body.Type), `"`), r.URL.Query().Get("type"))
	body.Type, body.Namespace, body.Key = json.RawMessage(SyncDatabase), namespaceOf(r), cmp.Or(pathValue(r, "*"), body.Key)
	switch {
	case kind != SyncDatabase && !strings.EqualFold(kind, "database") || body.ConfigMap != "":
		return body, invalid("type: only DATABASE is served. For a ConfigMap's limit, read or edit the ConfigMap itself, " +
			"as with kubectl: Wakeline does not lend its rights")
	case body.Limit < 0 || body.Limit > math.MaxInt32:
		return body, invalid("limit: must be from 0 to %d", math.MaxInt32)
	}
	if err := (lock.Name{Namespace: body.Namespace, Type: lock.Database, Key: body.Key}).Check(); err != nil {
		return body, invalid("key: %v", err)
	}
	return body, nil
}

// limit creates, reads, changes or removes a limit, by the request's method.
func (s *Server) limit(r *http.Request) (any, error) {
	body, err := readLimit(r)
	if err != nil {
		return nil, err
	}
	ctx, cancel := writing(r)
	defer cancel()
	stored, err := s.Controller.Locks.Limit(ctx, body.Namespace, body.Key)
	switch missing := errors.Is(err, controller.ErrNotFound); {
	case err != nil && !missing:
		return nil, err
	case r.Method == http.MethodPost && !missing:
		return nil, &Error{Code: CodeExists, Message: fmt.Sprintf("database limit %q already exists", body.Key)}
	case r.Method != http.MethodPost && missing:
		return nil, notFound("database limit %q not found", body.Key)
	case r.Method == http.MethodGet:
		body.Limit = stored
		return body, nil
	case r.Method == http.MethodDelete:
		return nothing{}, about(events.KindLock, body.Key, s.Controller.Locks.SetLimit(ctx, actorOf(r), body.Namespace, body.Key, nil))
	}
	return body, s.Controller.Locks.SetLimit(ctx, actorOf(r), body.Namespace, body.Key, &body.Limit)
}

func (s *Server) clearCache(r *http.Request) (any, error) {
	ctx, cancel := writing(r)
	defer cancel()
	return nothing{}, s.Controller.Caches.Clear(ctx, actorOf(r), namespaceOf(r), nameOf(r))
}
