package app

import (
	"errors"
	"fmt"
	"strings"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Code is one of gRPC's, which Argo's error bodies carry.
type Code int

// The codes that Wakeline gives.
const (
	CodeInvalid         Code = 3
	CodeNotFound        Code = 5
	CodeExists          Code = 6
	CodeForbidden       Code = 7
	CodeExhausted       Code = 8
	CodePrecondition    Code = 9
	CodeAborted         Code = 10
	CodeUnimplemented   Code = 12
	CodeInternal        Code = 13
	CodeUnavailable     Code = 14
	CodeUnauthenticated Code = 16
)

// The causes that errors.Is finds in an error of a use case's.
var (
	ErrNotFound = controller.ErrNotFound
	ErrExists   = controller.ErrExists
	ErrConflict = controller.ErrConflict
	ErrModified = controller.ErrModified
)

// Error is a failure that its caller may be told of.
type Error struct {
	Code    Code
	Message string
	// Faults has the message of an invalid manifest again, field by field.
	Faults spec.Faults
	cause  error
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.cause }

// Errorf makes an Error.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Invalid says what is wrong with a request.
func Invalid(format string, args ...any) error { return Errorf(CodeInvalid, format, args...) }

func notFound(format string, args ...any) error { return Errorf(CodeNotFound, format, args...) }

// HasCode reports whether err is an Error with that code.
func HasCode(err error, code Code) bool {
	known, isKnown := errors.AsType[*Error](err)
	return isKnown && known.Code == code
}

// about puts an object's name in the errors that are about it, in Kubernetes' words, which clients match.
func about(kind events.Kind, name string, err error) error {
	if _, isKnown := errors.AsType[*Error](err); isKnown || err == nil {
		return err
	}
	group, _, _ := strings.Cut(spec.APIVersionOf(kind), "/")
	subject := fmt.Sprintf("%ss.%s %q", strings.ToLower(string(kind)), group, name)
	switch {
	case errors.Is(err, ErrNotFound):
		return &Error{Code: CodeNotFound, Message: subject + " not found", cause: err}
	case errors.Is(err, ErrExists):
		return &Error{Code: CodeExists, Message: subject + " already exists", cause: err}
	case errors.Is(err, ErrModified):
		return &Error{Code: CodeAborted, Message: subject + ": " + err.Error(), cause: err}
	}
	return err
}
