package web

import (
	"encoding/json"
	"io"
	"net/http"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
)

var statuses = map[app.Code]int{
	app.CodeInvalid:         http.StatusBadRequest,
	app.CodeNotFound:        http.StatusNotFound,
	app.CodeExists:          http.StatusConflict,
	app.CodeForbidden:       http.StatusForbidden,
	app.CodeExhausted:       http.StatusTooManyRequests,
	app.CodePrecondition:    http.StatusBadRequest,
	app.CodeAborted:         http.StatusConflict,
	app.CodeUnimplemented:   http.StatusNotImplemented,
	app.CodeInternal:        http.StatusInternalServerError,
	app.CodeUnavailable:     http.StatusServiceUnavailable,
	app.CodeUnauthenticated: http.StatusUnauthorized,
}

// StatusOf is the HTTP status that an error is answered with.
func StatusOf(err *app.Error) int { return statuses[err.Code] }

// Public is what the caller is told of an error.
func (c *Call) Public(err error) *app.Error {
	return c.service.Public(c.Context(), c.Method+" "+c.URL.Path, err)
}

// RefuseAsJSON answers with an error as Argo does.
func RefuseAsJSON(c *Call, err *app.Error) {
	c.WriteJSON(StatusOf(err), wire.Error{Code: int(err.Code), Message: err.Message, Faults: err.Faults})
}

// refuseInKind answers with an error in the request's protocol.
func refuseInKind(c *Call, err *app.Error) {
	if c.IsGRPC() {
		c.EndGRPC(err)
	} else {
		RefuseAsJSON(c, err)
	}
}

// JSON serves a route that has one answer.
func JSON[Answer any](answer func(*Call) (Answer, error)) Handler {
	return func(c *Call) error {
		body, err := answer(c)
		if err == nil {
			c.WriteJSON(http.StatusOK, body)
		}
		return err
	}
}

// Empty serves a route whose answer is the empty object.
func Empty(act Handler) Handler {
	return JSON(func(c *Call) (wire.Nothing, error) { return wire.Nothing{}, act(c) })
}

// WriteJSON writes a whole answer.
func (c *Call) WriteJSON(status int, body any) {
	c.W.Header().Set("Content-Type", "application/json")
	encoded, isEncoded := body.(json.RawMessage)
	c.WriteWithin(len(encoded))
	c.W.WriteHeader(status)
	// Only a caller that has gone makes these fail. The encoder would scan megabytes of nodes once more.
	if isEncoded {
		_, _ = c.W.Write(encoded)
		_, _ = io.WriteString(c.W, "\n")
	} else {
		_ = json.NewEncoder(c.W).Encode(body)
	}
}

// Redirect sends a browser on.
func Redirect(w http.ResponseWriter, to string) {
	w.Header().Set("Location", to)
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(http.StatusSeeOther)
}
