package api

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/wakeline/wakeline/access"
)

const (
	// checkSessionEvery is how long a request that is under way can outlive its session.
	checkSessionEvery = time.Second
	// signOutLasts outlasts the cookie, also on a replica whose clock is behind.
	signOutLasts = sessionLasts + time.Hour
)

// signOuts are the sessions that have been ended, on whichever replica.
type signOuts interface {
	EndSession(ctx context.Context, id string, keepUntil time.Time) error
	SessionEnded(ctx context.Context, id string) (bool, error)
}

var (
	errSessionEnded = &Error{Code: codeUnauthenticated, Message: "the session has ended; sign in again"}
	errNotSignedOut = &Error{Code: codeUnavailable, Message: "the session could not be ended; sign out again"}
)

// sessionCookies are the valid ones among a request's.
type sessionCookies struct {
	cookies  []openedCookie[session]
	signOuts signOuts
}

func (s *Server) sessionsOf(r *http.Request) sessionCookies {
	return sessionCookies{openCookies[session](s, r, sessionCookie), s.Store}
}

// current gives access.ErrUnknown if every one has been signed out of.
func (c sessionCookies) current(ctx context.Context) (session, error) {
	for _, cookie := range c.cookies {
		ended, err := c.signOuts.SessionEnded(ctx, cookie.id)
		if err != nil {
			return session{}, err
		}
		if !ended {
			return cookie.value, nil
		}
	}
	return session{}, access.ErrUnknown
}

// end makes the cookies worthless, and every copy of them.
func (c sessionCookies) end(r *http.Request) error {
	ctx, cancel := writing(r)
	defer cancel()
	for _, cookie := range c.cookies {
		if err := c.signOuts.EndSession(ctx, cookie.id, time.Now().Add(signOutLasts)); err != nil {
			return err
		}
	}
	return nil
}

// signOut leaves the cookie with the browser unless the session has ended, so that it can be tried again.
func (s *Server) signOut(w http.ResponseWriter, r *http.Request) {
	if err := s.sessionsOf(r).end(r); err != nil {
		s.Log.Error().Err(err).Msg("a session could not be ended")
		s.refuse(w, r, errNotSignedOut)
		return
	}
	s.clearCookie(w, r, sessionCookie)
	redirect(w, s.BasePath+signInPage)
}

// whileSignedIn gives a context that errSessionEnded ends, once the request's session has been signed out of or has
// expired. Without an answer from the database, the session stands.
func (s *Server) whileSignedIn(r *http.Request) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(r.Context())
	cookies := r.Clone(ctx)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(checkSessionEvery):
			}
			if _, err := s.sessionsOf(cookies).current(ctx); errors.Is(err, access.ErrUnknown) {
				cancel(errSessionEnded)
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

func sessionHasEnded(r *http.Request) bool {
	return errors.Is(context.Cause(r.Context()), errSessionEnded)
}
