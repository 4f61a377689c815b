package api

import (
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/wakeline/wakeline/access"
)

const (
	signInPage = "/signin"
	// SignInLink takes Server.SignInCode as its parameter `code`.
	SignInLink = "/signin/link"
	// oidcCallback is Argo's, so that a client that is registered for Argo serves.
	oidcCallback = "/oauth2/callback"

	linkLasts, flowLasts = 15 * time.Minute, 10 * time.Minute
	maxFormBytes         = 64 << 10
)

// The codes that a failed sign-in brings to the sign-in page.
const (
	failedToken       = "token"
	failedLink        = "link"
	failedOIDC        = "oidc"
	failedForbidden   = "forbidden"
	failedRate        = "rate"
	failedUnavailable = "unavailable"
)

// SignsInByOIDC reports whether /signin/oidc leads anywhere.
func (s *Server) SignsInByOIDC() bool { return s.Access.Provider() != nil }

func (s *Server) signInRoutes(router *routes) {
	redirects := func(summary string, query map[string]string) doc {
		return doc{Summary: summary + " Answers with a redirect.", Query: query, ContentType: "text/html"}
	}
	router.post("/signin/token", anyone, s.fromOwnPage(s.signInByToken)).
		describe(redirects("Signs a browser in with the form's `token`, and sends it to `next`.", nil))
	router.get(SignInLink, anyone, s.signInByLink(time.Now().Add(linkLasts))).
		describe(redirects("Signs a browser in, once.", map[string]string{"code": "What `wakeline dev` has printed."}))
	router.get("/signin/oidc", anyone, s.beginOIDC).
		describe(redirects("Sends a browser to the OIDC provider.", map[string]string{"next": "The page to come back to."}))
	router.get(oidcCallback, anyone, s.endOIDC).
		describe(redirects("Signs in a browser that comes from the OIDC provider.", map[string]string{"code": "The provider's.", "state": "The flow's."}))
	router.post("/signout", anyone, s.fromOwnPage(s.signOut)).describe(redirects("Ends a browser's session everywhere.", nil))
}

// fromOwnPage keeps another site from signing a browser in as somebody else, or out.
func (s *Server) fromOwnPage(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := checkOrigin(r); err != nil {
			s.refuse(w, r, err)
			return
		}
		next(w, r)
	}
}

func redirect(w http.ResponseWriter, to string) {
	w.Header().Set("Location", to)
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(http.StatusSeeOther)
}

// inside gives next if it is a path of the dashboard's, with or without the base path, and otherwise the first page.
func (s *Server) inside(next string) string {
	target, err := url.Parse(next)
	if err != nil || len(next) > 1024 || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.Contains(target.Path, `\`) ||
		strings.TrimSuffix(target.Path, "/") != strings.TrimSuffix(path.Clean(target.Path), "/") {
		return s.BasePath + "/"
	}
	if !strings.HasPrefix(target.Path, s.BasePath+"/") {
		return s.BasePath + target.String()
	}
	return target.String()
}

// failSignIn sends the browser back with the code, unless the error says that the credential was never judged.
func (s *Server) failSignIn(w http.ResponseWriter, code, next string, err error) {
	if public, isPublic := errors.AsType[*Error](err); isPublic && public.Code == codeExhausted {
		code = failedRate
	} else if !errors.Is(err, access.ErrUnknown) {
		code = failedUnavailable
	}
	s.Log.Warn().Err(err).Str("code", code).Msg("a sign-in failed")
	query := url.Values{"error": {code}}
	if next = s.inside(next); next != s.BasePath+"/" {
		query.Set("next", next)
	}
	redirect(w, s.BasePath+signInPage+"?"+query.Encode())
}

func (s *Server) signInByToken(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	// `argo auth token` prints the scheme too.
	token, next := strings.TrimPrefix(strings.TrimSpace(r.PostFormValue("token")), "Bearer "), r.PostFormValue("next")
	identity, err := s.identifyToken(r, access.Secret(token))
	switch {
	case err != nil:
		s.failSignIn(w, failedToken, next, err)
	case identity.Issuer != "":
		s.beginSession(w, r, session{Claims: &identity.Claims}, identity.Expires, next)
	default:
		s.beginSession(w, r, session{Token: token}, time.Time{}, next)
	}
}

func (s *Server) signInByLink(expires time.Time) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if isSecret(r.URL.Query().Get("code"), string(s.SignInCode)) && time.Now().Before(expires) && !s.linkUsed.Swap(true) {
			s.beginSession(w, r, session{Token: string(s.SignInToken)}, time.Time{}, "")
		} else if _, err := s.identifySession(r); err == nil {
			redirect(w, s.inside(""))
		} else {
			s.failSignIn(w, failedLink, "", access.ErrUnknown)
		}
	}
}

// pendingFlow is kept by the browser while it is at the provider.
type pendingFlow struct {
	access.Flow
	Next string
}

func (s *Server) beginOIDC(w http.ResponseWriter, r *http.Request) {
	next := s.inside(r.URL.Query().Get("next"))
	if !s.SignsInByOIDC() {
		s.failSignIn(w, failedOIDC, next, access.ErrUnknown)
		return
	}
	callback := url.URL{Scheme: map[bool]string{true: "https", false: "http"}[isSecure(r)], Host: r.Host, Path: s.BasePath + oidcCallback}
	flow := access.Flow{RedirectURL: callback.String(), State: rand.Text(), Nonce: rand.Text(), Verifier: rand.Text() + rand.Text()}
	provider, err := s.Access.Provider().SignInURL(r.Context(), flow)
	if err == nil {
		err = setCookie(s, w, r, flowCookie, pendingFlow{flow, next}, time.Now().Add(flowLasts))
	}
	if err != nil {
		s.failSignIn(w, failedOIDC, next, err)
		return
	}
	redirect(w, provider)
}

func (s *Server) endOIDC(w http.ResponseWriter, r *http.Request) {
	flow, err := readCookie[pendingFlow](s, r, flowCookie)
	code := access.Secret(r.URL.Query().Get("code"))
	if err != nil || code == "" || !s.SignsInByOIDC() || !isSecret(r.URL.Query().Get("state"), flow.State) {
		s.failSignIn(w, failedOIDC, flow.Next, access.ErrUnknown)
		return
	}
	s.clearCookie(w, r, flowCookie)
	// A code is good once, so no attempt is a repeated one.
	identity, err := s.limiter.attempt(r, access.Secret(rand.Text()), func() (*access.Identity, error) {
		claims, err := s.Access.Provider().Exchange(r.Context(), flow.Flow, code)
		return s.Access.Member(claims), err
	})
	switch {
	case err != nil:
		s.failSignIn(w, failedOIDC, flow.Next, err)
	case len(identity.Groups) == 0:
		s.failSignIn(w, failedForbidden, flow.Next, access.ErrUnknown)
	default:
		s.beginSession(w, r, session{Claims: &identity.Claims}, time.Time{}, flow.Next)
	}
}
