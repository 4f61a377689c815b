package api

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/events"
)

func (s *Server) authorize(needs Permission, next http.Handler) http.Handler {
	switch needs.check {
	case byCredential:
		return next
	case byHandler:
		return s.untilPermitted(needs, next)
	case byPath, byNothing:
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := s.permitNamed(r, needs, namespaceOf(r), objectOf(r, needs)); err != nil {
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
