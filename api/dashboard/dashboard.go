// Package dashboard serves the dashboard: it has package app gather what a page shows, and package pages render it.
package dashboard

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/go-chi/chi/v5/middleware"
	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/api/dashboard/pages"
	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// pageTimeout keeps a page that is asked for again and again from piling slow queries up.
const pageTimeout = 20 * time.Second

// retryEvery is how often the page of a passing fault asks for the page that was wanted.
const retryEvery = 2 * time.Second

// site is what all the pages share.
type site struct {
	overviews *app.Overviews
	base      string
	additions projections.Additions
	log       zerolog.Logger
}

// Mount adds the pages, their assets, and the routes that sign a browser in and out.
func Mount(routes *web.Routes, useCases *app.App, options web.Options) {
	s := site{useCases.Overviews, options.BasePath, options.Additions, options.Log}
	signIn{useCases.Sessions, options.BasePath, options.Log}.mount(routes.Taking(web.None))
	answered := routes
	routes = routes.With(s.refuse, middleware.Compress(3, "text/html", "text/css", "text/javascript", "image/svg+xml"))
	editor{s, useCases.Drafts}.mount(routes, answered)
	artifactViews{s, useCases.Artifacts}.mount(routes)
	answered.Get("/workflows/{namespace}/{name}/log", downloadLog(useCases.Logs))
	open := routes.Taking(web.None)
	open.Get("/assets/*", asset)
	open.Get(web.SignInPage, func(c *web.Call) error {
		reason := useCases.Sessions.OpenReason(c.Query().Get("why"))
		return s.write(c, http.StatusOK, pages.SignIn(s.frameOf(c), useCases.Sessions.HasProvider(), reason))
	})
	lists{useCases.Overviews, useCases.Audit}.mount(routes, s)
	objects{s, useCases.Workflows}.mount(routes)
	aliases{s, useCases.Archive}.mount(routes)
	routes.Get("/usage", s.page(usage{useCases.Usage}.show))
	notifiers{lists{useCases.Overviews, useCases.Audit}, useCases.Notifiers}.mount(routes, s)
}

func asset(c *web.Call) error {
	build, name, _ := strings.Cut(c.Param("*"), "/")
	content, err := fs.ReadFile(pages.Assets, "assets/"+name)
	if err != nil {
		return web.ErrNoRoute
	}
	// During an upgrade a replica may be asked for another release's file, which must not be kept.
	caching := "no-store"
	if build == pages.Build() {
		caching = "public, max-age=31536000, immutable"
	}
	c.W.Header().Set("Cache-Control", caching)
	c.W.Header().Set("Content-Security-Policy", pages.Policy)
	http.ServeContent(c.W, c.Request, name, time.Time{}, bytes.NewReader(content))
	return nil
}

// frameOf is the frame of a page that anybody may see.
func (s site) frameOf(c *web.Call) pages.Frame {
	address := pages.Address{Base: s.base, Path: c.URL.EscapedPath(), Query: c.URL.Query()}
	frame := pages.Frame{Address: address, Now: time.Now()}
	if theme, err := c.Cookie("wakeline-theme"); err == nil && (theme.Value == "light" || theme.Value == "dark") {
		frame.Theme = theme.Value
	}
	return frame
}

// mostOwnNamespaces bounds those that one page covers for a user who may not see all, since each costs a query.
const mostOwnNamespaces = 50

// userFrameOf is in the namespace of the path or the query. Without one it is in all that the user may see.
func (s site) userFrameOf(c *web.Call) (pages.Frame, error) {
	frame := s.frameOf(c)
	namespace := cmp.Or(c.Namespace(), frame.Query.Get("namespace"))
	if err := (app.Ref{Namespace: namespace}).Check(); err != nil {
		return frame, err
	}
	seen, err := s.overviews.Namespaces(c.Context(), c.Caller)
	if err != nil {
		return frame, err
	}
	frame.HasOwnView = !seen.All && len(seen.Names) > 1 && len(seen.Names) <= mostOwnNamespaces
	if namespace == "" && frame.HasOwnView {
		frame.Among = seen.Names
	} else if namespace == "" && !seen.All && len(seen.Names) > 0 {
		namespace = seen.Names[0]
	}
	frame.User, frame.Groups, frame.Now = c.Caller.Name, c.Caller.Groups, s.overviews.Now()
	frame.Namespaces, frame.SeesAll = seen.Names, seen.All
	frame.Namespace, frame.Scope, frame.Additions = namespace, namespace, s.additions
	if (seen.All || frame.HasOwnView) && frame.Query.Get("namespace") == "" {
		frame.Scope = ""
	}
	frame.MayIn = func(namespace, verb string, kind events.Kind) bool {
		return s.overviews.Permits(c.Context(), c.Caller, app.May(verb, kind), namespace)
	}
	frame.MayReadLogs = func() bool { return s.overviews.Permits(c.Context(), c.Caller, app.ReadLogs, namespace) }
	return frame, nil
}

// pageMaker makes a page. Its frame has the namespace that the page is about.
type pageMaker func(*web.Call, pages.Frame) (pages.Page, error)

func (s site) page(show pageMaker) web.Handler {
	return s.framed(func(c *web.Call, frame pages.Frame) ([]byte, error) {
		page, err := show(c, frame)
		if err != nil {
			return nil, err
		}
		return render(page)
	})
}

// framed shows an error inside the frame, so that the user can go on to another namespace or sign out.
func (s site) framed(show func(*web.Call, pages.Frame) ([]byte, error)) web.Handler {
	return func(c *web.Call) error {
		ctx, cancel := context.WithTimeout(c.Context(), pageTimeout)
		defer cancel()
		timed := *c
		timed.Request = c.WithContext(ctx)
		var document []byte
		frame, err := s.userFrameOf(&timed)
		if err == nil {
			document, err = show(&timed, frame)
		}
		if errors.Is(err, context.DeadlineExceeded) {
			err = app.Errorf(app.CodeUnavailable, "the database took too long; try a namespace, a shorter time or another filter")
		}
		if err != nil {
			return s.writeProblem(c, frame, c.Public(err))
		}
		send(c, http.StatusOK, document)
		return nil
	}
}

// refuse shows a person an error that came before any page.
func (s site) refuse(c *web.Call, refusal *app.Error) {
	if err := s.writeProblem(c, s.frameOf(c), refusal); err != nil {
		s.log.Error().Err(err).Str("path", c.URL.Path).Msg("a page could not be rendered")
		http.Error(c.W, "The page could not be rendered. The service's log says why.", http.StatusInternalServerError)
	}
}

func (s site) writeProblem(c *web.Call, frame pages.Frame, problem *app.Error) error {
	status := web.StatusOf(problem)
	page := pages.Problem(frame, http.StatusText(status), problem.Message)
	if status >= http.StatusInternalServerError || status == http.StatusTooManyRequests {
		page.Refresh = retryEvery
	}
	return s.write(c, status, page)
}

func (s site) write(c *web.Call, status int, page pages.Page) error {
	document, err := render(page)
	if err == nil {
		send(c, status, document)
	}
	return err
}

func render(page pages.Page) ([]byte, error) {
	var document bytes.Buffer
	if err := page.Render(&document); err != nil {
		return nil, fmt.Errorf("render the page: %w", err)
	}
	return document.Bytes(), nil
}

func send(c *web.Call, status int, document []byte) {
	header := c.W.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", pages.Policy)
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	c.W.WriteHeader(status)
	_, _ = c.W.Write(document) // Only a caller that has gone makes it fail.
}
