package api

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/wakeline/wakeline/access"
)

const (
	sessionCookie, flowCookie = "wakeline-session", "wakeline-signin"
	sessionLasts              = 10 * time.Hour
	// maxCookieBytes is what browsers keep.
	maxCookieBytes = 4000
	// maxCookies bounds the queries that one request can cause. A browser has one for each base path that it has used.
	maxCookies = 4
)

// session holds no rights. They are worked out for each request, so it ends when its token is revoked.
type session struct {
	Token  string         `json:"token,omitempty"`
	Claims *access.Claims `json:"claims,omitempty"`
}

// beginSession makes one that ends no later than its credential, if that has a known end.
func (s *Server) beginSession(w http.ResponseWriter, r *http.Request, begun session, credentialEnds time.Time, next string) {
	expires := time.Now().Add(sessionLasts)
	if !credentialEnds.IsZero() && credentialEnds.Before(expires) {
		expires = credentialEnds
	}
	// The browser is about to lose its earlier cookie, and could never sign out of that.
	if err := s.sessionsOf(r).end(r); err != nil {
		s.failSignIn(w, failedUnavailable, next, err)
		return
	}
	if err := setCookie(s, w, r, sessionCookie, begun, expires); err != nil {
		s.failSignIn(w, failedUnavailable, next, err)
		return
	}
	redirect(w, s.inside(next))
}

func (s *Server) identifySession(r *http.Request) (*access.Identity, error) {
	kept, err := s.sessionsOf(r).current(r.Context())
	if err == nil {
		err = checkOrigin(r)
	}
	switch {
	case err != nil:
		return nil, err
	case kept.Claims != nil:
		return s.Access.Member(*kept.Claims), nil
	}
	return s.Access.Identify(r.Context(), access.Secret(kept.Token))
}

var crossOrigin = http.NewCrossOriginProtection()

func checkOrigin(r *http.Request) error {
	if crossOrigin.Check(r) != nil {
		return forbidden("the request comes from another site's page")
	}
	return nil
}

// isSecure may believe anybody about the scheme: a lie costs only the liar's own cookie.
func isSecure(r *http.Request) bool {
	return r.TLS != nil || strings.HasPrefix(r.Header.Get("X-Forwarded-Proto"), "https") ||
		strings.Contains(r.Header.Get("Forwarded"), "proto=https") || strings.HasPrefix(r.Header.Get("Origin"), "https:")
}

// cookie is Lax so that it comes with a link from an alert, and with the way back from the provider.
func (s *Server) cookie(r *http.Request, name, value string, seconds int) *http.Cookie {
	return &http.Cookie{Name: name, Value: value, Path: s.BasePath + "/", MaxAge: seconds, HttpOnly: true, Secure: isSecure(r), SameSite: http.SameSiteLaxMode}
}

func setCookie[T any](s *Server, w http.ResponseWriter, r *http.Request, name string, value T, expires time.Time) error {
	sealed, err := access.Seal(s.Sealer, name, value, expires)
	if err != nil {
		return err
	} else if len(sealed) > maxCookieBytes {
		return fmt.Errorf("the credential needs a cookie of %d bytes, and browsers keep %d", len(sealed), maxCookieBytes)
	}
	http.SetCookie(w, s.cookie(r, name, sealed, int(time.Until(expires).Seconds())+1))
	return nil
}

type openedCookie[T any] struct {
	id    string
	value T
}

// openCookies looks past the cookie of another installation at a shorter path of the same host.
func openCookies[T any](s *Server, r *http.Request, name string) (opened []openedCookie[T]) {
	for _, cookie := range r.CookiesNamed(name) {
		if value, err := access.Open[T](s.Sealer, name, cookie.Value, time.Now()); err == nil {
			opened = append(opened, openedCookie[T]{access.SealID(cookie.Value), value})
		}
	}
	return opened[:min(len(opened), maxCookies)]
}

func readCookie[T any](s *Server, r *http.Request, name string) (none T, err error) {
	opened := openCookies[T](s, r, name)
	if len(opened) == 0 {
		return none, access.ErrUnknown
	}
	return opened[0].value, nil
}

func (s *Server) clearCookie(w http.ResponseWriter, r *http.Request, name string) {
	http.SetCookie(w, s.cookie(r, name, "", -1))
}
