package api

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

// latest is Argo's name for the newest workflow of a namespace.
const latest = "@latest"

// checkNames lets no text reach the store that could not be a name.
func (s *Server) checkNames(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch err := checkNamespace(namespaceOf(r)); {
		case err != nil:
			s.refuse(w, r, err)
		case !isText(nameOf(r)) || !isText(unescaped(r.URL.RawQuery)):
			s.refuse(w, r, invalid("the address holds NUL, or bytes that are not UTF-8"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// stripBasePath serves every route with the base path and without, since an ingress may or may not strip it.
func (s *Server) stripBasePath(routes chi.Routes) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			rest, under := strings.CutPrefix(r.URL.Path, s.BasePath+"/")
			switch {
			case s.BasePath != "" && r.URL.Path == s.BasePath && !routes.Match(chi.NewRouteContext(), r.Method, r.URL.Path):
				redirect(w, s.BasePath+"/")
			case s.BasePath != "" && under && routes.Match(chi.NewRouteContext(), r.Method, "/"+rest):
				http.StripPrefix(s.BasePath, next).ServeHTTP(w, r)
			default:
				next.ServeHTTP(w, r)
			}
		})
	}
}

// limitBodies bounds how long a body may take to arrive. readBody bounds its size.
func limitBodies(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if r.ContentLength != 0 {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyReadTimeout)) // A test's recorder has none.
		}
		next.ServeHTTP(w, r)
	})
}

// recoverPanics answers with an error, where net/http would only drop the connection.
func (s *Server) recoverPanics(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			cause := recover()
			if err, isError := cause.(error); isError && errors.Is(err, http.ErrAbortHandler) {
				panic(err)
			} else if cause != nil {
				s.refuse(w, r, fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
			}
		}()
		next.ServeHTTP(w, r)
	})
}

// logRequests logs reads that went well at debug level only: clients poll.
func (s *Server) logRequests(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		began, recorded := time.Now(), middleware.NewWrapResponseWriter(w, r.ProtoMajor)
		next.ServeHTTP(recorded, r)
		level := zerolog.InfoLevel
		if r.Method == http.MethodGet && recorded.Status() < http.StatusBadRequest {
			level = zerolog.DebugLevel
		}
		s.Log.WithLevel(level).Str("method", r.Method).Str("path", r.URL.Path).Str("remote", r.RemoteAddr).
			Int("status", recorded.Status()).Int("bytes", recorded.BytesWritten()).Dur("ms", time.Since(began)).Msg("request")
	})
}
