package api

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
)

var (
	errHidden    = notFound("not found, or not in a namespace that the caller may see")
	errUnchecked = errors.New("the handler answered without a permission")
)

// untilPermitted serves a route whose handler finds the namespace. Nothing that the handler says before it has
// had a permission gets out, but for an error that tells the caller nothing of another's objects.
func (s *Server) untilPermitted(needs Permission, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := visitOf(r)
		if cmp.Or(pathValue(r, "uid"), nameOf(r)) != "" {
			v.hides = s.permitNamed(r, needs, "", "") != nil
		}
		held := &heldWriter{ResponseWriter: w, before: w.Header().Clone(), visit: v, refuse: func(err error) { s.refuse(w, r, err) }}
		next.ServeHTTP(held, r)
		held.decide(http.StatusOK)
	})
}

// heldWriter decides at the first write whether the answer may go out.
type heldWriter struct {
	http.ResponseWriter
	before         http.Header
	visit          *visit
	refuse         func(error)
	decided, drops bool
}

func (h *heldWriter) decide(status int) {
	if h.decided {
		return
	}
	h.decided = true
	var err error
	switch v := h.visit; {
	case v.granted.Load():
		return
	case status < http.StatusBadRequest:
		err = errUnchecked
	case status == http.StatusServiceUnavailable || !v.hides || v.sees.Load():
		return
	default:
		err = errHidden
	}
	clear(h.Header())
	maps.Copy(h.Header(), h.before)
	h.refuse(err)
	h.drops = true
}

func (h *heldWriter) Header() http.Header {
	if h.drops {
		return http.Header{}
	}
	return h.ResponseWriter.Header()
}

func (h *heldWriter) WriteHeader(status int) {
	if h.decide(status); !h.drops {
		h.ResponseWriter.WriteHeader(status)
	}
}

func (h *heldWriter) Write(content []byte) (int, error) {
	if h.decide(http.StatusOK); h.drops {
		return 0, errUnchecked
	}
	return h.ResponseWriter.Write(content)
}

// FlushError and Unwrap are for http.ResponseController.
func (h *heldWriter) FlushError() error {
	if h.decide(http.StatusOK); h.drops {
		return errUnchecked
	}
	return http.NewResponseController(h.ResponseWriter).Flush()
}

func (h *heldWriter) Unwrap() http.ResponseWriter { return h.ResponseWriter }
