package app

import (
	"context"
	"errors"

	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/artifact"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// Service tells of the service itself.
type Service struct {
	guard    guard
	store    Store
	draining context.Context
	log      zerolog.Logger
	Bodies   Bodies
}

// Ready gives an error once the service begins to stop, and while it cannot write. Anybody may ask.
func (s *Service) Ready(context.Context) error {
	if s.draining.Err() != nil {
		return Errorf(CodeUnavailable, "shutting down")
	}
	if err := s.store.Writable(); err != nil {
		return Errorf(CodeUnavailable, "%v", err)
	}
	return nil
}

// Scrape lets the metrics be shown. Manifests' own metrics come from every namespace.
func (s *Service) Scrape(ctx context.Context, caller *Caller, show func()) error {
	if err := s.guard.require(ctx, caller, May("list", events.KindWorkflow), Ref{}); err != nil {
		return err
	}
	show()
	return nil
}

// Public is what a caller is told of an error. The details of Wakeline's own troubles go to its log, beside the
// operation that has failed.
func (s *Service) Public(ctx context.Context, operation string, err error) *Error {
	if known, isKnown := errors.AsType[*Error](err); isKnown {
		return known
	}
	if faults, isFaults := errors.AsType[spec.Faults](err); isFaults {
		return &Error{Code: CodeInvalid, Message: faults.Error(), Faults: faults}
	}
	if refusal, refused := errors.AsType[*workflow.Forbidden](err); refused {
		return Errorf(CodeForbidden, "%s", refusal.Reason)
	}
	if refusal, refused := errors.AsType[*workflow.Refusal](err); refused {
		return Errorf(CodeInvalid, "%s", refusal.Reason)
	}
	if refusal, refused := errors.AsType[*artifact.Refusal](err); refused {
		return Errorf(CodeForbidden, "%s", refusal.Reason)
	}
	if tooLarge, is := errors.AsType[*controller.TooLargeError](err); is {
		return Errorf(CodePrecondition, "%v, or read its history or only some fields, such as status.phase", tooLarge)
	}
	if errors.Is(err, controller.ErrBusy) || errors.Is(err, controller.ErrShortOfMemory) {
		return Errorf(CodeExhausted, "%v", err)
	}
	if errors.Is(err, events.ErrNewerFormat) || errors.Is(err, controller.ErrOutdated) {
		return Errorf(CodeUnavailable, "%v", err) // Another replica can answer.
	}
	if errors.Is(err, context.Canceled) && SessionHasEnded(ctx) {
		return ErrSessionEnded
	}
	if !errors.Is(err, context.Canceled) {
		s.log.Error().Err(err).Str("request", operation).Msg("a request failed")
	}
	fault, isNamed := errors.AsType[controller.StoreFault](err)
	if isNamed && fault != controller.ErrNoAnswer {
		return Errorf(CodeUnavailable, "%v", fault)
	}
	if isNamed || s.store.Ping(ctx) != nil {
		return Errorf(CodeUnavailable, "%v; a write may or may not have been stored", controller.ErrNoAnswer)
	}
	return Errorf(CodeInternal,
		"the request failed, and a write may or may not have been stored; the service's log says why")
}
