package app

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/wakeline/wakeline/access"
)

const linkLasts, flowLasts = 15 * time.Minute, 10 * time.Minute

// ErrNoRole turns away somebody whom the provider knows, and no rule gives any right.
var ErrNoRole = fmt.Errorf("no rule gives a role: %w", access.ErrUnknown)

// Browser is where a sign-in comes from: its sender, and the session cookies that the new one replaces.
type Browser struct {
	Sender   string
	Sessions []string
}

type signInLink struct {
	code, token access.Secret
	expires     time.Time
	used        atomic.Bool
}

// SignInByToken begins a session for a token's bearer.
func (s *Sessions) SignInByToken(ctx context.Context, from Browser, token access.Secret) (Sealed, error) {
	identity, err := s.callers.ByToken(ctx, from.Sender, token)
	switch {
	case err != nil:
		return Sealed{}, err
	case identity.Issuer != "":
		return s.begin(ctx, from.Sessions, session{Claims: &identity.Claims}, identity.Expires)
	}
	return s.begin(ctx, from.Sessions, session{Token: string(token)}, time.Time{})
}

// SignInByLink takes Config.SignInCode, once.
func (s *Sessions) SignInByLink(ctx context.Context, from Browser, code access.Secret) (Sealed, error) {
	if !IsSecret(code, s.link.code) || !time.Now().Before(s.link.expires) {
		return Sealed{}, access.ErrUnknown
	}
	wasUsed := s.link.used.Swap(true)
	if wasUsed {
		return Sealed{}, access.ErrUnknown
	}
	return s.begin(ctx, from.Sessions, session{Token: string(s.link.token)}, time.Time{})
}

// HasProvider reports whether people sign in by OIDC.
func (s *Sessions) HasProvider() bool { return s.gate.Provider() != nil }

// pendingFlow is kept by the browser while it is at the provider.
type pendingFlow struct {
	access.Flow
	Next string
}

// BeginFlow has the browser come back to callback. next is kept for FlowOf.
func (s *Sessions) BeginFlow(ctx context.Context, callback, next string) (begun BegunFlow, err error) {
	if !s.HasProvider() {
		return begun, access.ErrUnknown
	}
	flow := access.Flow{RedirectURL: callback, State: rand.Text(), Nonce: rand.Text(), Verifier: rand.Text() + rand.Text()}
	begun.Provider, err = s.gate.Provider().SignInURL(ctx, flow)
	if err != nil {
		return begun, err
	}
	begun.Cookie, begun.Expires = FlowCookieOf(access.Secret(flow.State)), time.Now().Add(flowLasts)
	begun.Value, err = access.Seal(s.sealer, FlowCookie, pendingFlow{flow, next}, begun.Expires)
	return begun, err
}

// BegunFlow is where a browser is sent, and the cookie that it must bring back.
type BegunFlow struct {
	Provider, Cookie string
	Sealed
}

// FlowCookieOf names a flow's cookie, so that each tab that signs in has its own.
func FlowCookieOf(state access.Secret) string {
	sum := sha256.Sum256([]byte(state))
	return FlowCookie + "-" + hex.EncodeToString(sum[:6])
}

// Flow is a sign-in that has come back from the provider, with the state that it left with.
type Flow struct {
	// Next is the page that it was begun for.
	Next string
	flow access.Flow
}

// FlowOf gives access.ErrUnknown unless the browser has begun a flow with that state. Next may be known even so.
func (s *Sessions) FlowOf(cookies []string, state access.Secret) (Flow, error) {
	valid := openCookies[pendingFlow](s.sealer, FlowCookie, cookies)
	if len(valid) == 0 {
		return Flow{}, access.ErrUnknown
	}
	pending := valid[0].value
	if !s.HasProvider() || !IsSecret(state, access.Secret(pending.State)) {
		return Flow{Next: pending.Next}, access.ErrUnknown
	}
	return Flow{Next: pending.Next, flow: pending.Flow}, nil
}

// SignInByFlow begins a session for whoever the provider has given the code.
func (s *Sessions) SignInByFlow(ctx context.Context, from Browser, flow Flow, code access.Secret) (Sealed, error) {
	// A code is good once, so no attempt is a repeated one.
	identity, err := s.callers.attempts.try(from.Sender, access.Secret(rand.Text()), func() (*access.Identity, error) {
		return s.gate.SignIn(ctx, flow.flow, code)
	})
	switch {
	case err != nil:
		return Sealed{}, err
	case identity.Lack != "":
		return Sealed{}, fmt.Errorf("%w: %w", ErrNoRole, &access.Refusal{Reason: identity.Lack})
	}
	var ends time.Time
	if length := s.gate.SessionLength(); length > 0 {
		ends = time.Now().Add(length)
	}
	return s.begin(ctx, from.Sessions, session{Claims: &identity.Claims}, ends)
}

// reasonPurpose is what the reason of a refused sign-in is sealed for, so that nobody can put words on the page by a link.
const reasonPurpose = "reason"

// SealReason gives what a browser can bring to the sign-in page of why it was refused, or nothing if it may not know.
func (s *Sessions) SealReason(err error) string {
	refusal, isTold := errors.AsType[*access.Refusal](err)
	if !isTold {
		return ""
	}
	sealed, _ := access.Seal(s.sealer, reasonPurpose, refusal.Reason, time.Now().Add(flowLasts)) // The page does without.
	return sealed
}

// OpenReason gives nothing for what SealReason has not given lately.
func (s *Sessions) OpenReason(sealed string) string {
	reason, _ := access.Open[string](s.sealer, reasonPurpose, sealed, time.Now())
	return reason
}
