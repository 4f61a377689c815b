package web

import (
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/domain/spec"
)

// SignInPage is where a browser without a session is sent.
const SignInPage = "/signin"

// What a webhook's sender can cost before it is known.
const (
	maxWebhookBytes    = 2 << 20
	webhookReadTimeout = 10 * time.Second
)

// gate finds the credential in a request, and has package app say whose it is.
type gate struct {
	callers  *app.Callers
	sessions *app.Sessions
	options  Options
}

func (g gate) admit(c *Call, takes Credential, handler Handler) error {
	// A scheme other than Bearer may be for an ingress.
	hasToken := c.Bearer() != ""
	isWebhook := !hasToken && takes == OrSignature && access.IsWebhook(c.Header)
	identify := g.bySession
	switch {
	case hasToken:
		identify = g.byToken
	case isWebhook:
		identify = g.byWebhook
	}
	identity, err := identify(c)
	if err != nil {
		return g.turnAway(c, err)
	}
	caller, leave, err := g.callers.Admit(identity)
	if err != nil {
		return g.turnAway(c, err)
	}
	defer leave()
	if !hasToken && !isWebhook {
		ctx, cancel := g.sessions.WhileSignedIn(c.Context(), c.CookieValues(app.SessionCookie))
		defer cancel()
		c.Request = c.WithContext(ctx)
	}
	c.Caller, caller.Trace = caller, traceOf(c.Header)
	caller.Warn = func(warnings spec.Faults) { c.W.Header()["Warning"] = warningHeaders(warnings) }
	c.W.Header().Set("Cache-Control", "no-store")
	if !app.IsText(c.Param("name")) || !app.IsText(unescaped(c.URL.RawQuery)) {
		return app.Invalid("the address holds NUL, or bytes that are not UTF-8")
	}
	if err := handler(c); err != nil {
		return c.Public(err) // That takes the context, which is about to end.
	}
	return nil
}

func unescaped(text string) string {
	plain, err := url.QueryUnescape(text)
	if err != nil {
		return text
	}
	return plain
}

func (g gate) byToken(c *Call) (*access.Identity, error) {
	return g.callers.ByToken(c.Context(), c.Sender(), c.Bearer())
}

func (g gate) bySession(c *Call) (*access.Identity, error) {
	identity, err := g.sessions.Identify(c.Context(), c.CookieValues(app.SessionCookie))
	if err != nil {
		return nil, err
	}
	return identity, c.CheckOrigin()
}

// byWebhook reads the body to check its signature, and leaves it for the handler.
func (g gate) byWebhook(c *Call) (*access.Identity, error) {
	if c.ContentLength > maxWebhookBytes {
		return nil, app.Invalid("the request is over %d MiB", maxWebhookBytes>>20)
	}
	body := func() ([]byte, error) {
		if c.ContentLength != 0 {
			c.ReadWithin(webhookReadTimeout)
		}
		return c.ReadBody(maxWebhookBytes)
	}
	return g.callers.ByWebhook(c.Context(), c.Sender(), app.Webhook{Namespace: c.Namespace(), Header: c.Header, Body: body})
}

// turnAway sends a browser that has not signed in to where it can.
func (g gate) turnAway(c *Call, err error) error {
	isBrowser := c.Method == http.MethodGet && c.Bearer() == "" && strings.Contains(c.Header.Get("Accept"), "text/html")
	switch {
	case errors.Is(err, access.ErrUnknown) && isBrowser:
		base := g.options.BasePath
		Redirect(c.W, base+SignInPage+"?"+url.Values{"next": {base + c.URL.RequestURI()}}.Encode())
		return nil
	case errors.Is(err, access.ErrUnknown):
		c.W.Header().Set("WWW-Authenticate", "Bearer")
	case app.HasCode(err, app.CodeExhausted):
		c.W.Header().Set("Retry-After", "1")
	}
	return g.callers.Refusal(err)
}

// Bearer is the request's token, if it has one.
func (c *Call) Bearer() access.Secret {
	scheme, token, _ := strings.Cut(c.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return access.Secret(strings.TrimSpace(token))
}

// CookieValues gives those of all the cookies of a name.
func (c *Call) CookieValues(name string) (values []string) {
	for _, cookie := range c.CookiesNamed(name) {
		values = append(values, cookie.Value)
	}
	return values
}

var crossOrigin = http.NewCrossOriginProtection()

// CheckOrigin refuses a write that another site's page has made a browser send.
func (c *Call) CheckOrigin() error {
	if err := crossOrigin.Check(c.Request); err != nil {
		return app.Errorf(app.CodeForbidden, "the request comes from another site's page")
	}
	return nil
}

// Sender is what a request is counted by: the nearest address that is no trusted proxy. One IPv6 host may have a whole /64.
func (c *Call) Sender() string {
	peer, _ := netip.ParseAddrPort(c.RemoteAddr) // All that have no address count as one.
	address := peer.Addr().Unmap()
	hasAddress := func(proxies netip.Prefix) bool { return proxies.Contains(address) }
	for _, hop := range slices.Backward(strings.Split(strings.Join(c.Header.Values("X-Forwarded-For"), ","), ",")) {
		if !slices.ContainsFunc(c.options.TrustedProxies, hasAddress) {
			break
		}
		forwarded, err := netip.ParseAddr(strings.TrimSpace(hop))
		if err != nil {
			break
		}
		address = forwarded.Unmap()
	}
	return netip.PrefixFrom(address, min(address.BitLen(), 64)).Masked().String()
}
