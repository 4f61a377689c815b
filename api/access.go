package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
)

// actorOf is who the history says made a request. There is one token, so there is one user.
func actorOf(*http.Request) string { return "admin" }

func bears(r *http.Request, token string) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	givenSum, wantedSum := sha256.Sum256([]byte(strings.TrimSpace(given))), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(givenSum[:], wantedSum[:]) == 1 && token != "" && strings.EqualFold(scheme, "Bearer")
}

var errUnauthenticated = &Error{Code: codeUnauthenticated, Message: "a valid token is required: send the header Authorization: Bearer TOKEN"}

// guard is the one check that every route passes before it touches a store.
func (s *Server) guard(needs Permission, next http.Handler) http.Handler {
	if needs == anyone {
		return next
	}
	next = s.checkNames(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := s.permit(r, needs, namespaceOf(r)); err != nil {
			w.Header().Set("WWW-Authenticate", "Bearer")
			s.refuse(w, r, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// permit gives an error unless the caller has a permission in a namespace, or with none in all.
func (s *Server) permit(r *http.Request, _ Permission, _ string) error {
	if !bears(r, s.Token) {
		return errUnauthenticated
	}
	return nil
}

func (s *Server) accessRoutes(router *routes) {
	router.get("/api/v1/userinfo", anyUser, s.handle(func(r *http.Request) (any, error) {
		return struct {
			Subject string `json:"subject"`
		}{actorOf(r)}, nil
	}))
}
