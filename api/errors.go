package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// gRPC's codes, which Argo's error bodies carry.
const (
	codeInvalid         = 3
	CodeNotFound        = 5
	CodeExists          = 6
	codeForbidden       = 7
	codeExhausted       = 8
	codePrecondition    = 9
	codeAborted         = 10
	codeUnimplemented   = 12
	codeInternal        = 13
	codeUnavailable     = 14
	codeUnauthenticated = 16
)

var httpStatuses = map[int]int{
	codeInvalid: http.StatusBadRequest, CodeNotFound: http.StatusNotFound, CodeExists: http.StatusConflict,
	codeAborted: http.StatusConflict, codeInternal: http.StatusInternalServerError,
	codeUnavailable: http.StatusServiceUnavailable, codeUnauthenticated: http.StatusUnauthorized, codeForbidden: http.StatusForbidden,
	codePrecondition: http.StatusBadRequest, codeUnimplemented: http.StatusNotImplemented, codeExhausted: http.StatusTooManyRequests,
}

// Error is the body of every answer that is not 200.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	// Faults has the message of an invalid manifest again, field by field.
	Faults spec.Faults `json:"faults,omitempty"`
}

func (e *Error) Error() string { return e.Message }

var errNoRoute = &Error{Code: CodeNotFound, Message: "Wakeline has no such route"}

func invalid(format string, args ...any) *Error {
	return &Error{Code: codeInvalid, Message: fmt.Sprintf(format, args...)}
}

func forbidden(format string, args ...any) *Error {
	return &Error{Code: codeForbidden, Message: fmt.Sprintf(format, args...)}
}

func notFound(format string, args ...any) *Error {
	return &Error{Code: CodeNotFound, Message: fmt.Sprintf(format, args...)}
}

func exhausted(format string, args ...any) error {
	return &Error{Code: codeExhausted, Message: fmt.Sprintf(format, args...)}
}

// about puts an object's name in the errors that are about it, in Kubernetes' words, which clients match.
func about(kind events.Kind, name string, err error) error {
	subject := fmt.Sprintf("%ss.argoproj.io %q", strings.ToLower(string(kind)), name)
	switch {
	case errors.Is(err, controller.ErrNotFound):
		return &Error{Code: CodeNotFound, Message: subject + " not found"}
	case errors.Is(err, controller.ErrExists):
		return &Error{Code: CodeExists, Message: subject + " already exists"}
	case errors.Is(err, controller.ErrModified):
		return &Error{Code: codeAborted, Message: subject + ": " + err.Error()}
	}
	return err
}

// publicError keeps the details of Wakeline's own troubles in its log.
func (s *Server) publicError(r *http.Request, err error) *Error {
	if known, isKnown := errors.AsType[*Error](err); isKnown {
		return known
	}
	if faults, isFaults := errors.AsType[spec.Faults](err); isFaults {
		return &Error{Code: codeInvalid, Message: faults.Error(), Faults: faults}
	}
	if refusal, refused := errors.AsType[*workflow.Refusal](err); refused {
		return invalid("%s", refusal.Reason)
	}
	if errors.Is(err, controller.ErrBusy) {
		return &Error{Code: codeExhausted, Message: err.Error()}
	}
	if errors.Is(err, context.Canceled) && sessionHasEnded(r) {
		return errSessionEnded
	}
	if !errors.Is(err, context.Canceled) {
		s.Log.Error().Err(err).Str("method", r.Method).Str("path", r.URL.Path).Msg("a request failed")
	}
	if s.Store.Ping(r.Context()) != nil {
		return &Error{Code: codeUnavailable, Message: "the database does not answer; a write may or may not have been stored"}
	}
	return &Error{Code: codeInternal, Message: "the request failed, and a write may or may not have been stored; the service's log says why"}
}
