package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
)

const (
	// oidcCallback is Argo's, so that a client that is registered for Argo serves.
	oidcCallback = "/oauth2/callback"
	maxFormBytes = 64 << 10
	// maxCookieBytes is what browsers keep.
	maxCookieBytes = 4000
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

// signIn keeps app's sessions in a browser's cookies.
type signIn struct {
	sessions *app.Sessions
	base     string
	log      zerolog.Logger
}

func (s signIn) mount(routes *web.Routes) {
	redirects := func(summary string, query map[string]string) web.Doc {
		return web.Doc{Summary: summary + " Answers with a redirect.", Query: query, ContentType: "text/html"}
	}
	routes.Post("/signin/token", s.byToken).
		Describe(redirects("Signs a browser in with the form's `token`, and sends it to `next`.", nil))
	routes.Get(wire.SignInLink, s.byLink).
		Describe(redirects("Signs a browser in, once.", map[string]string{"code": "What `wakeline dev` has printed."}))
	routes.Get("/signin/oidc", s.beginOIDC).
		Describe(redirects("Sends a browser to the OIDC provider.", map[string]string{"next": "The page to come back to."}))
	routes.Get(oidcCallback, s.endOIDC).Describe(redirects("Signs in a browser that comes from the OIDC provider.",
		map[string]string{"code": "The provider's.", "state": "The flow's.", "error": "The provider's, in place of a code."}))
	routes.Post("/signout", s.signOut).Describe(redirects("Ends a browser's session everywhere.", nil))
}

func browserOf(c *web.Call) app.Browser {
	return app.Browser{Sender: c.Sender(), Sessions: c.CookieValues(app.SessionCookie)}
}

func (s signIn) byToken(c *web.Call) error {
	// Another site must not sign a browser in as somebody else.
	if err := c.CheckOrigin(); err != nil {
		return err
	}
	c.Body = http.MaxBytesReader(c.W, c.Body, maxFormBytes)
	// `argo auth token` prints the scheme too.
	token := strings.TrimPrefix(strings.TrimSpace(c.PostFormValue("token")), "Bearer ")
	session, err := s.sessions.SignInByToken(c.Context(), browserOf(c), access.Secret(token))
	s.finish(c, session, failedToken, c.PostFormValue("next"), err)
	return nil
}

func (s signIn) byLink(c *web.Call) error {
	browser := browserOf(c)
	session, err := s.sessions.SignInByLink(c.Context(), browser, access.Secret(c.Query().Get("code")))
	if errors.Is(err, access.ErrUnknown) {
		if _, err := s.sessions.Identify(c.Context(), browser.Sessions); err == nil {
			web.Redirect(c.W, s.inside(""))
			return nil
		}
	}
	s.finish(c, session, failedLink, "", err)
	return nil
}

func (s signIn) beginOIDC(c *web.Call) error {
	next := s.inside(c.Query().Get("next"))
	callback := url.URL{Scheme: "http", Host: c.Host, Path: s.base + oidcCallback}
	if isSecure(c) {
		callback.Scheme = "https"
	}
	flow, err := s.sessions.BeginFlow(c.Context(), callback.String(), next)
	if err == nil {
		err = s.keep(c, flow.Cookie, flow.Sealed)
	}
	if err != nil {
		s.fail(c, failedOIDC, next, err)
	} else {
		web.Redirect(c.W, flow.Provider)
	}
	return nil
}

func (s signIn) endOIDC(c *web.Call) error {
	q := c.Query()
	state := access.Secret(q.Get("state"))
	cookie := app.FlowCookieOf(state)
	flow, err := s.sessions.FlowOf(c.CookieValues(cookie), state)
	switch cause := q.Get("error"); {
	case cause == "server_error" || cause == "temporarily_unavailable":
		err = errors.New("the OIDC provider answered " + cause)
	case q.Get("code") == "":
		err = access.ErrUnknown
	}
	var session app.Sealed
	if err == nil {
		s.setCookie(c, cookie, "", -1)
		session, err = s.sessions.SignInByFlow(c.Context(), browserOf(c), flow, access.Secret(q.Get("code")))
	}
	s.finish(c, session, failedOIDC, flow.Next, err)
	return nil
}

// signOut leaves the cookie with the browser unless the session has ended, so that it can be tried again.
func (s signIn) signOut(c *web.Call) error {
	if err := c.CheckOrigin(); err != nil {
		return err
	}
	if err := s.sessions.End(c.Context(), c.CookieValues(app.SessionCookie)); err != nil {
		return err
	}
	s.setCookie(c, app.SessionCookie, "", -1)
	web.Redirect(c.W, s.base+web.SignInPage)
	return nil
}

// finish sends the browser on with its session, or after an error back with the code.
func (s signIn) finish(c *web.Call, session app.Sealed, code, next string, err error) {
	if err == nil {
		err = s.keep(c, app.SessionCookie, session)
	}
	if err != nil {
		s.fail(c, code, next, err)
		return
	}
	web.Redirect(c.W, s.inside(next))
}

// fail uses the code only for a credential that was judged, and found wrong.
func (s signIn) fail(c *web.Call, code, next string, err error) {
	switch {
	case app.HasCode(err, app.CodeExhausted):
		code = failedRate
	case errors.Is(err, app.ErrNoRole):
		code = failedForbidden
	case !errors.Is(err, access.ErrUnknown):
		code = failedUnavailable
	}
	s.log.Warn().Err(err).Str("code", code).Msg("a sign-in failed")
	query := url.Values{"error": {code}}
	if reason := s.sessions.SealReason(err); reason != "" {
		query.Set("why", reason)
	}
	if page := s.inside(next); page != s.base+"/" {
		query.Set("next", page)
	}
	web.Redirect(c.W, s.base+web.SignInPage+"?"+query.Encode())
}

// inside gives next if it is a path of the dashboard's, with or without the base path, and otherwise the first page.
func (s signIn) inside(next string) string {
	target, err := url.Parse(next)
	if err != nil || len(next) > 1024 || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") ||
		strings.Contains(target.Path, `\`) ||
		strings.TrimSuffix(target.Path, "/") != strings.TrimSuffix(path.Clean(target.Path), "/") {
		return s.base + "/"
	}
	if !strings.HasPrefix(target.Path, s.base+"/") {
		return s.base + target.String()
	}
	return target.String()
}

func (s signIn) keep(c *web.Call, name string, sealed app.Sealed) error {
	if size := len(sealed.Value); size > maxCookieBytes {
		return fmt.Errorf("the credential needs a cookie of %d bytes, and browsers keep %d", size, maxCookieBytes)
	}
	s.setCookie(c, name, sealed.Value, int(time.Until(sealed.Expires).Seconds())+1)
	return nil
}

// setCookie makes it Lax so that it comes with a link from an alert, and with the way back from the provider.
func (s signIn) setCookie(c *web.Call, name, value string, seconds int) {
	http.SetCookie(c.W, &http.Cookie{
		Name: name, Value: value, Path: cmp.Or(s.base, "/"), MaxAge: seconds,
		HttpOnly: true, Secure: isSecure(c), SameSite: http.SameSiteLaxMode,
	})
}

// isSecure may believe anybody about the scheme: a lie costs only the liar's own cookie.
func isSecure(c *web.Call) bool {
	return c.TLS != nil || strings.HasPrefix(c.Header.Get("X-Forwarded-Proto"), "https") ||
		strings.Contains(c.Header.Get("Forwarded"), "proto=https") || strings.HasPrefix(c.Header.Get("Origin"), "https:")
}
