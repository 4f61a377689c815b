package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/wakeline/wakeline/dashboard"
	"github.com/wakeline/wakeline/events"
)

const (
	// pageTimeout keeps a page that is asked for again and again from piling slow queries up.
	pageTimeout = 20 * time.Second
	// namespacesOffered bounds the menu. An address may name any other.
	namespacesOffered = 500
)

// pageMaker makes a page. Its frame has the namespace that the page is about.
type pageMaker func(*http.Request, dashboard.Frame) (dashboard.Page, error)

func (s *Server) dashboardRoutes(table *routes) {
	compress := middleware.Compress(3, "text/html", "text/css", "text/javascript", "image/svg+xml")
	router := &routes{server: s, mux: table.mux.With(compress, s.refuseAsPage)}
	router.get("/assets/*", anyone, s.asset)
	router.get(signInPage, anyone, func(w http.ResponseWriter, r *http.Request) {
		s.writePage(w, r, http.StatusOK, dashboard.SignIn(s.frameOf(r), s.SignsInByOIDC()))
	})
	for path, show := range map[string]pageMaker{
		"/": s.overviewPage, "/workflows": s.workflowsPage, "/cron-workflows": s.cronsPage,
		"/workflow-templates": s.templatesPage, "/locks": s.locksPage, "/audit": s.auditPage,
	} {
		router.get(path, may("list", events.KindWorkflow).onceFound(), s.page(show))
	}
	router.get("/workflows/{namespace}/{name}", may("get", events.KindWorkflow), s.unlessUnchanged(s.page(s.workflowPage(&histories{}))))
	router.get("/cron-workflows/{namespace}/{name}", may("get", events.KindCron), s.page(s.cronPage))
	router.get("/workflow-templates/{namespace}/{name}", may("get", events.KindTemplate), s.page(s.templatePage(events.KindTemplate)))
	router.get("/cluster-workflow-templates/{name}", may("get", events.KindClusterTemplate), s.page(s.templatePage(events.KindClusterTemplate)))
	table.all = append(table.all, router.all...)
}

func (s *Server) asset(w http.ResponseWriter, r *http.Request) {
	build, name, _ := strings.Cut(pathValue(r, "*"), "/")
	content, err := fs.ReadFile(dashboard.Assets, "assets/"+name)
	if err != nil {
		s.refuse(w, r, errNoRoute)
		return
	}
	// During an upgrade a replica may be asked for another release's file, which must not be kept.
	if w.Header().Set("Cache-Control", "no-store"); build == dashboard.Build() {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	w.Header().Set("Content-Security-Policy", dashboard.Policy)
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}

// frameOf is the frame of a page that anybody may see.
func (s *Server) frameOf(r *http.Request) dashboard.Frame {
	frame := dashboard.Frame{Address: dashboard.Address{Base: s.BasePath, Path: r.URL.EscapedPath(), Query: r.URL.Query()}, Now: time.Now()}
	if theme, err := r.Cookie("wakeline-theme"); err == nil && (theme.Value == "light" || theme.Value == "dark") {
		frame.Theme = theme.Value
	}
	return frame
}

// userFrameOf is in the namespace of the path or the query. Without one it is in all, or in the first that the user may see.
func (s *Server) userFrameOf(r *http.Request) (frame dashboard.Frame, err error) {
	frame = s.frameOf(r)
	if frame.Namespaces, frame.SeesAll, err = s.namespacesOf(r); err == nil && frame.SeesAll {
		frame.Namespaces, err = s.Namespaces.NamespacesInUse(r.Context(), namespacesOffered)
	}
	namespace := cmp.Or(namespaceOf(r), frame.Query.Get("namespace"))
	if err = cmp.Or(err, checkNamespace(namespace)); err != nil {
		return frame, err
	}
	if namespace == "" && !frame.SeesAll && len(frame.Namespaces) > 0 {
		namespace = frame.Namespaces[0]
	}
	frame.User, frame.Now, frame.Namespace = actorOf(r), s.Store.Now(), namespace
	if frame.Scope = namespace; frame.SeesAll && frame.Query.Get("namespace") == "" {
		frame.Scope = ""
	}
	frame.Namespaces = slices.DeleteFunc(frame.Namespaces, func(name string) bool { return name == "" })
	frame.May = func(verb string, kind events.Kind) bool { return s.permit(r, may(verb, kind), namespace) == nil }
	frame.MayReadLogs = func() bool { return s.permit(r, readLogs, namespace) == nil }
	return frame, nil
}

// page shows an error inside the frame, so that the user can go on to another namespace or sign out.
func (s *Server) page(show pageMaker) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
		defer cancel()
		var page dashboard.Page
		frame, err := s.userFrameOf(r.WithContext(ctx))
		if err == nil {
			page, err = show(r.WithContext(ctx), frame)
		}
		if errors.Is(err, context.DeadlineExceeded) {
			err = &Error{Code: codeUnavailable, Message: "the database took too long; try a namespace, a shorter time or another filter"}
		}
		status := http.StatusOK
		if err != nil {
			public := s.publicError(r, err)
			status = httpStatuses[public.Code]
			page = dashboard.Problem(frame, http.StatusText(status), public.Message)
		}
		s.writePage(w, r, status, page)
	}
}

func (s *Server) writePage(w http.ResponseWriter, r *http.Request, status int, page dashboard.Page) {
	var document bytes.Buffer
	if err := page.Render(&document); err != nil {
		s.Log.Error().Err(err).Str("path", r.URL.Path).Msg("a page could not be rendered")
		http.Error(w, "The page could not be rendered. The service's log says why.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", dashboard.Policy)
	w.Header().Set("Referrer-Policy", "same-origin")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = document.WriteTo(w) // Only a caller that has gone makes it fail.
}

// refuseAsPage shows a person the refusals of the guard, which come before any page and are JSON.
func (s *Server) refuseAsPage(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caught := &refusalCatcher{ResponseWriter: w}
		if next.ServeHTTP(caught, r); caught.status != 0 {
			var refusal Error
			_ = json.Unmarshal(caught.body.Bytes(), &refusal) // The status says enough without it.
			s.writePage(w, r, caught.status, dashboard.Problem(s.frameOf(r), http.StatusText(caught.status), refusal.Message))
		}
	})
}

type refusalCatcher struct {
	http.ResponseWriter
	status int
	body   bytes.Buffer
}

func (c *refusalCatcher) WriteHeader(status int) {
	if c.Header().Get("Content-Type") == "application/json" {
		c.status = status
	} else {
		c.ResponseWriter.WriteHeader(status)
	}
}

func (c *refusalCatcher) Write(data []byte) (int, error) {
	if c.status != 0 {
		return c.body.Write(data)
	}
	return c.ResponseWriter.Write(data)
}

// inNamespace has what reads the path's namespace take the frame's.
func inNamespace(r *http.Request, frame dashboard.Frame) {
	chi.RouteContext(r.Context()).URLParams.Add("namespace", frame.Namespace)
}
