package controller

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// trialPatience is how long a suspect's reconcile keeps its worker while another is on trial.
const trialPatience = 250 * time.Millisecond

var errOtherTrial = errors.New("the stream waits to be tried alone")

// onTrialKey marks the context of a trial, in which a cron may command its runs.
type onTrialKey struct{}

// try does work on a stream at once, unless that is a suspect. It must not be called with the stream's turn.
func (s *Suspects) try(ctx context.Context, uid string, work func(context.Context) error) error {
	if s.store == nil {
		return work(ctx)
	}
	if err := s.read(ctx, 0); err != nil {
		return err
	}
	_, isSuspect := s.find(uid)
	if !isSuspect || !s.lease.isAssigned(uid) || ctx.Value(onTrialKey{}) != nil {
		return work(ctx)
	}
	select {
	case s.trial <- struct{}{}:
		defer func() { <-s.trial }()
	case <-time.After(trialPatience):
		return errOtherTrial
	}
	return s.tryAlone(context.WithValue(ctx, onTrialKey{}, true), uid, work)
}

func (s *Suspects) tryAlone(ctx context.Context, uid string, work func(context.Context) error) error {
	tried, isSuspect := s.find(uid)
	if !isSuspect {
		return work(ctx)
	}
	if tried.Deaths >= deathsToHalt && tried.HaltedBy == "" {
		tried.HaltedBy = s.build
		s.log.Error().Str("kind", string(tried.Stream.Kind)).Str("namespace", tried.Stream.Namespace).
			Str("name", tried.Stream.Name).Str("uid", uid).Msg("halting a stream that kills the process")
	}
	presumed := tried
	presumed.Deaths++
	if err := s.store.SaveSuspect(ctx, presumed); err != nil {
		return fmt.Errorf("begin a trial: %w", err)
	}
	err := work(ctx)
	// The process has lived, even if it is shutting down.
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if unsaved := s.survive(ending, tried); err == nil && unsaved != nil {
		s.log.Warn().Err(unsaved).Str("uid", uid).Msg("cannot record that a trial has ended")
	}
	return err
}

// survive takes back the death that a trial began with, and clears a stream that has moved.
func (s *Suspects) survive(ctx context.Context, tried Suspect) error {
	uid := tried.Stream.UID
	head, unread := readHead(ctx, s.streams, uid)
	if unread == nil {
		tried.Ended = !head.Live || head.Phase.Finished()
	}
	hasMoved := unread == nil && head.Version != tried.Version
	s.mu.Lock()
	if known := s.known[uid]; known != nil {
		known.Suspect = tried
	}
	if hasMoved && tried.HaltedBy == "" {
		s.acquit(uid)
	}
	s.mu.Unlock()
	return s.store.SaveSuspect(ctx, tried)
}
