package web

import (
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"
	"github.com/rs/zerolog"
)

const bodyReadTimeout = time.Minute

// stripBasePath serves every route with the base path and without, since an ingress may or may not strip it.
func stripBasePath(base string, routes chi.Routes) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		if base == "" {
			return next
		}
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			rest, under := strings.CutPrefix(r.URL.Path, base+"/")
			switch {
			case r.URL.Path == base && !routes.Match(chi.NewRouteContext(), r.Method, r.URL.Path):
				Redirect(w, base+"/")
			case under && routes.Match(chi.NewRouteContext(), r.Method, "/"+rest):
				http.StripPrefix(base, next).ServeHTTP(w, r)
			default:
				next.ServeHTTP(w, r)
			}
		})
	}
}

// limitBodies bounds how long a body may take to arrive. ReadBody bounds its size.
func limitBodies(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if r.ContentLength != 0 {
			(&Call{W: w}).ReadWithin(bodyReadTimeout)
		}
		next.ServeHTTP(w, r)
	})
}

// recoverPanics answers with an error, where net/http would only drop the connection.
func (t *Routes) recoverPanics(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			cause := recover()
			if err, isError := cause.(error); isError && errors.Is(err, http.ErrAbortHandler) {
				panic(err)
			}
			if cause != nil {
				call := t.newCall(w, r)
				t.refuse(call, call.Public(fmt.Errorf("panic: %v\n%s", cause, debug.Stack())))
			}
		}()
		next.ServeHTTP(w, r)
	})
}

// logRequests logs reads that went well at debug level only: clients poll.
func logRequests(log zerolog.Logger) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			began, recorded := time.Now(), middleware.NewWrapResponseWriter(w, r.ProtoMajor)
			next.ServeHTTP(recorded, r)
			status, isRead := outcomeOf(r, recorded.Header(), recorded.Status())
			level := zerolog.InfoLevel
			if isRead && status < http.StatusBadRequest {
				level = zerolog.DebugLevel
			}
			log.WithLevel(level).Str("method", r.Method).Str("path", r.URL.Path).Str("remote", r.RemoteAddr).
				Int("status", status).Int("bytes", recorded.BytesWritten()).Dur("ms", time.Since(began)).
				Msg("request")
		})
	}
}
