package app

import (
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/access"
)

// The names of a browser's cookies, which are also the purposes that their values are sealed for.
const (
	SessionCookie = "wakeline-session"
	FlowCookie    = "wakeline-signin"
)

const (
	sessionLasts = 10 * time.Hour
	// signOutLasts outlasts the cookie, also on a replica whose clock is behind.
	signOutLasts = sessionLasts + time.Hour
	// checkSessionEvery is how long a request that is under way can outlive its session.
	checkSessionEvery = time.Second
	// maxCookies bounds the queries that one request can cause. A browser has one for each base path that it has used.
	maxCookies = 4
)

// ErrSessionEnded ends the requests of a session that has been signed out of, or has expired.
var ErrSessionEnded = Errorf(CodeUnauthenticated, "the session has ended; sign in again")

// Sessions signs browsers in and out. Its methods take the values of all the cookies of one name that a browser has.
type Sessions struct {
	gate    *access.Gate
	sealer  access.Sealer
	ended   sessionStore
	callers *Callers
	link    signInLink
	log     zerolog.Logger
}

func newSessions(c Config, callers *Callers) *Sessions {
	return &Sessions{
		gate: c.Access, sealer: c.Sealer, ended: c.Store, callers: callers, log: c.Log,
		link: signInLink{code: c.SignInCode, token: c.SignInToken, expires: time.Now().Add(linkLasts)},
	}
}

// session holds no rights. They are worked out for each request, so it ends when its token is revoked.
type session struct {
	Token  string         `json:"token,omitempty"`
	Claims *access.Claims `json:"claims,omitempty"`
}

// Sealed is a value for a browser to keep.
type Sealed struct {
	Value   string
	Expires time.Time
}

type opened[T any] struct {
	id    string
	value T
}

// openCookies looks past the cookie of another installation at a shorter path of the same host.
func openCookies[T any](sealer access.Sealer, name string, cookies []string) (valid []opened[T]) {
	for _, cookie := range cookies {
		if value, err := access.Open[T](sealer, name, cookie, time.Now()); err == nil {
			valid = append(valid, opened[T]{access.SealID(cookie), value})
		}
	}
	return valid[:min(len(valid), maxCookies)]
}

// begin makes a session that ends no later than its credential, if that has a known end.
func (s *Sessions) begin(ctx context.Context, earlier []string, begun session, credentialEnds time.Time) (Sealed, error) {
	expires := time.Now().Add(sessionLasts)
	if !credentialEnds.IsZero() && credentialEnds.Before(expires) {
		expires = credentialEnds
	}
	// The browser is about to lose its earlier cookie, and could never sign out of that.
	if err := s.End(ctx, earlier); err != nil {
		return Sealed{}, err
	}
	value, err := access.Seal(s.sealer, SessionCookie, begun, expires)
	return Sealed{value, expires}, err
}

// current gives access.ErrUnknown if every session has been signed out of.
func (s *Sessions) current(ctx context.Context, cookies []string) (session, error) {
	for _, cookie := range openCookies[session](s.sealer, SessionCookie, cookies) {
		ended, err := s.ended.SessionEnded(ctx, cookie.id)
		if err != nil {
			return session{}, err
		}
		if !ended {
			return cookie.value, nil
		}
	}
	return session{}, access.ErrUnknown
}

// Identify gives who has signed in, or access.ErrUnknown.
func (s *Sessions) Identify(ctx context.Context, cookies []string) (*access.Identity, error) {
	kept, err := s.current(ctx, cookies)
	switch {
	case err != nil:
		return nil, err
	case kept.Claims != nil:
		return s.gate.Member(*kept.Claims), nil
	}
	return s.gate.Identify(ctx, access.Secret(kept.Token))
}

// End makes the cookies worthless, and every copy of them.
func (s *Sessions) End(ctx context.Context, cookies []string) error {
	ctx, cancel := writing(ctx)
	defer cancel()
	for _, cookie := range openCookies[session](s.sealer, SessionCookie, cookies) {
		if err := s.ended.EndSession(ctx, cookie.id, time.Now().Add(signOutLasts)); err != nil {
			s.log.Error().Err(err).Msg("a session could not be ended")
			return Errorf(CodeUnavailable, "the session could not be ended; sign out again")
		}
	}
	return nil
}

// WhileSignedIn gives a context that ErrSessionEnded ends, once the session has been signed out of or has expired.
// Without an answer from the database, the session stands.
func (s *Sessions) WhileSignedIn(ctx context.Context, cookies []string) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(checkSessionEvery):
			}
			if _, err := s.current(ctx, cookies); errors.Is(err, access.ErrUnknown) {
				cancel(ErrSessionEnded)
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// SessionHasEnded reports whether that is what has ended the context.
func SessionHasEnded(ctx context.Context) bool { return errors.Is(context.Cause(ctx), ErrSessionEnded) }
