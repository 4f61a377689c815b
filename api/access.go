package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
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
	case bearerOf(r) != "": // Another scheme may be for an ingress.
		return s.identifyToken(r, bearerOf(r))
	case needs.signed && access.IsWebhook(r.Header):
		return s.identifyWebhook(w, r)
	}
	return s.identifySession(r)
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

func (s *Server) authorize(needs Permission, next http.Handler) http.Handler {
	switch needs.check {
	case byCredential:
		return next
	case byHandler:
		return s.untilPermitted(needs, next)
	case byPath, byNothing:
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := s.permitNamed(r, needs, namespaceOf(r), objectOf(r, needs))
		if err == nil && strings.HasSuffix(patternOf(r), "/resubmit") {
			err = s.permitNamed(r, may("get", events.KindWorkflow), namespaceOf(r), nameOf(r)) // The copy shows the original.
		}
		if err != nil {
			s.refuse(w, r, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// objectOf names the one object that a route is about, for roles with resourceNames. Below an object, a read may show others.
func objectOf(r *http.Request, needs Permission) string {
	for kind := range plurals {
		rest, isUnder := strings.CutPrefix(patternOf(r), Collection(kind, "{namespace}")+"/{name}")
		if isUnder && kind != events.KindLock && needs == may(needs.Verb, kind) && needs.Verb != "create" && (rest == "" || r.Method != http.MethodGet) {
			return nameOf(r)
		}
	}
	return ""
}

// permit gives an error unless the caller has a permission in a namespace, or with none in all.
func (s *Server) permit(r *http.Request, needs Permission, namespace string) error {
	v, err := visitOf(r), s.permitNamed(r, needs, namespace, "")
	switch {
	case err == nil:
		v.granted.Store(true)
	case v.hides && s.require(r, access.Action{Verb: "get", Resource: needs.Resource, Namespace: namespace}) != nil:
		return errHidden
	default:
		v.sees.Store(true)
	}
	return err
}

func (s *Server) permitNamed(r *http.Request, needs Permission, namespace, name string) error {
	err := s.require(r, access.Action{Verb: needs.Verb, Resource: needs.Resource, Namespace: namespace, Name: name})
	if err == nil && needs.Resource == readLogs.Resource {
		return s.permitNamed(r, may("get", events.KindWorkflow), namespace, "")
	}
	return err
}

func (s *Server) require(r *http.Request, action access.Action) error {
	v := visitOf(r)
	if v.Name == "" {
		return errUnauthenticated
	}
	allowed, err := s.Access.Allows(r.Context(), v.Identity, action)
	if err != nil {
		return s.undecided(err)
	} else if allowed {
		v.used.Store(action, true)
		return nil
	}
	where := fmt.Sprintf("in namespace %q", action.Namespace)
	if action.Namespace == "" {
		where = "across all namespaces"
	}
	return forbidden("Permission denied: %s may not %s %s %s", v.Name, action.Verb, action.Resource, where)
}

// revoked gives the denial of a right that a request has used and its caller has lost. Without an answer, a right stands.
func (s *Server) revoked(r *http.Request) error {
	for action := range visitOf(r).used.Range {
		if err := s.require(r, action.(access.Action)); err != nil && !errors.Is(err, errUndecided) {
			return err
		}
	}
	return nil
}

// UserInfo is Argo's description of the caller.
type UserInfo struct {
	Issuer                  string   `json:"issuer,omitempty"`
	Subject                 string   `json:"subject"`
	Groups                  []string `json:"groups,omitempty"`
	Name                    string   `json:"name,omitempty"`
	Email                   string   `json:"email,omitempty"`
	EmailVerified           bool     `json:"emailVerified,omitempty"`
	ServiceAccountName      string   `json:"serviceAccountName,omitempty"`
	ServiceAccountNamespace string   `json:"serviceAccountNamespace,omitempty"`
}

func (s *Server) accessRoutes(router *routes) {
	router.get("/api/v1/userinfo", anyUser, s.handle(func(r *http.Request) (any, error) {
		v := visitOf(r)
		info := UserInfo{Issuer: v.Issuer, Subject: v.Subject, Groups: v.Groups, Name: v.FullName, Email: v.Email, EmailVerified: v.EmailVerified}
		if len(v.Users) > 0 {
			info.ServiceAccountNamespace, info.ServiceAccountName = v.Users[0].Account()
		}
		return info, nil
	}))
}
