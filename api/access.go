package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-chi/chi/v5"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
)

// visit is one request that has been let in.
type visit struct {
	*access.Identity
	// hides says that a denial must pass for an absence. granted and sees say that the handler has had a
	// permission, and that the caller may know of what was denied.
	hides         bool
	granted, sees atomic.Bool
	// used has each access.Action that has been allowed.
	used sync.Map
}

type visitKey struct{}

// visitOf has no name and no rights on a route that needs no credential.
func visitOf(r *http.Request) *visit {
	if v, known := r.Context().Value(visitKey{}).(*visit); known {
		return v
	}
	return &visit{Identity: &access.Identity{}}
}

// actorOf is who the history says made a request.
func actorOf(r *http.Request) string { return visitOf(r).Name }

func bearerOf(r *http.Request) access.Secret {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return access.Secret(strings.TrimSpace(token))
}

func bears(r *http.Request, token string) bool { return isSecret(string(bearerOf(r)), token) }

func isSecret(given, wanted string) bool {
	givenSum, wantedSum := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(wanted))
	return subtle.ConstantTimeCompare(givenSum[:], wantedSum[:]) == 1 && wanted != ""
}

var (
	errUnauthenticated = &Error{Code: codeUnauthenticated, Message: "a valid token is required: send the header Authorization: Bearer TOKEN"}
	errUndecided       = &Error{Code: codeUnavailable, Message: "the caller's identity or rights could not be checked; the service's log says why"}
)

// guard is the one check that every route passes before it touches a store.
func (s *Server) guard(needs Permission, next http.Handler) http.Handler {
	if needs == anyone {
		return next
	}
	next = s.checkNames(s.authorize(needs, next))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		identity, err := s.identify(w, r, needs)
		if err != nil {
			s.turnAway(w, r, err)
			return
		}
		leave, err := s.limiter.enter(identity.Name)
		if err != nil {
			s.turnAway(w, r, err)
			return
		}
		defer leave()
		if goesBySession(r, needs) {
			ctx, cancel := s.whileSignedIn(r)
			defer cancel()
			r = r.WithContext(ctx)
		}
		w.Header().Set("Cache-Control", "no-store")
		r = r.WithContext(context.WithValue(r.Context(), visitKey{}, &visit{Identity: identity}))
		next.ServeHTTP(w, r.WithContext(controller.WithCaller(r.Context(), s.callerOf(r, needs))))
	})
}

func patternOf(r *http.Request) string { return chi.RouteContext(r.Context()).RoutePattern() }

func (s *Server) callerOf(r *http.Request, needs Permission) controller.Caller {
	caller := controller.Caller{Email: visitOf(r).Email, PreferredUsername: visitOf(r).PreferredUsername}
	if needs.signed || strings.HasSuffix(patternOf(r), "/submit") {
		caller.MayRead = func(kind events.Kind, namespace, name string) error {
			return s.permitNamed(r, may("get", kind), namespace, name)
		}
	}
	return caller
}

func (s *Server) identify(w http.ResponseWriter, r *http.Request, needs Permission) (*access.Identity, error) {
	switch {
	case goesBySession(r, needs):
		return s.identifySession(r)
	case bearerOf(r) != "":
		return s.identifyToken(r, bearerOf(r))
	}
	return s.identifyWebhook(w, r)
}

// goesBySession reports whether a request has no other credential. A scheme other than Bearer may be for an ingress.
func goesBySession(r *http.Request, needs Permission) bool {
	isWebhook := needs.signed && access.IsWebhook(r.Header)
	return bearerOf(r) == "" && !isWebhook
}

func (s *Server) identifyToken(r *http.Request, token access.Secret) (*access.Identity, error) {
	return s.limiter.attempt(r, token, func() (*access.Identity, error) { return s.Access.Identify(r.Context(), token) })
}

// turnAway sends a browser that has not signed in to where it can.
func (s *Server) turnAway(w http.ResponseWriter, r *http.Request, err error) {
	public, isPublic := errors.AsType[*Error](err)
	switch {
	case isPublic:
		if public.Code == codeExhausted {
			w.Header().Set("Retry-After", "1")
		}
		s.refuse(w, r, err)
	case !errors.Is(err, access.ErrUnknown):
		s.refuse(w, r, s.undecided(err))
	case r.Method == http.MethodGet && bearerOf(r) == "" && strings.Contains(r.Header.Get("Accept"), "text/html"):
		redirect(w, s.BasePath+signInPage+"?"+url.Values{"next": {s.BasePath + r.URL.RequestURI()}}.Encode())
	default:
		w.Header().Set("WWW-Authenticate", "Bearer")
		s.refuse(w, r, errUnauthenticated)
	}
}

func (s *Server) undecided(err error) error {
	s.Log.Error().Err(err).Msg("a caller's identity or rights could not be checked")
	return errUndecided
}
