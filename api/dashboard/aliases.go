package dashboard

import (
	"net/http"
	"strings"

	"github.com/wakeline/wakeline/api/dashboard/pages"
	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/app"
)

// aliases lead from the other addresses of Argo's UI, and from those that people type, to the pages.
type aliases struct {
	site
	archive *app.Archive
}

func (a aliases) mount(routes *web.Routes) {
	open := routes.Taking(web.None)
	for _, list := range []string{"/workflows", "/cron-workflows", "/workflow-templates", "/notifiers"} {
		open.Get(list+"/{namespace}", a.toList(list))
	}
	open.Get("/archived-workflows", a.toList("/workflows"))
	open.Get("/archived-workflows/{namespace}", a.toList("/workflows"))
	open.Get("/cluster-workflow-templates", a.toList("/workflow-templates", "kind", "cluster"))
	routes.Get("/archived-workflows/{namespace}/{uid}", a.archived)
	routes.ShowUnknown(func(c *web.Call) error { return a.unknown(c, routes) })
}

func (a aliases) toList(path string, pairs ...string) web.Handler {
	return func(c *web.Call) error {
		list := pages.Address{Base: a.base, Path: path, Query: c.URL.Query()}
		if namespace := c.Param("namespace"); namespace != "" {
			list.Query.Set("namespace", namespace)
		}
		web.Redirect(c.W, list.With(pairs...))
		return nil
	}
}

func (a aliases) archived(c *web.Call) error {
	stream, err := a.archive.Locate(c.Context(), c.Caller, app.Ref{Namespace: c.Namespace(), UID: c.Param("uid")})
	if err != nil {
		return err
	}
	web.Redirect(c.W, pages.Address{Base: a.base}.Of(stream))
	return nil
}

// unknown drops a trailing slash, if that gives a page.
func (a aliases) unknown(c *web.Call, routes *web.Routes) error {
	path := strings.TrimRight(c.URL.EscapedPath(), "/")
	for _, page := range []string{strings.TrimPrefix(path, a.base), path} {
		if routes.Serves(page) {
			web.Redirect(c.W, pages.Address{Base: a.base, Path: page, Query: c.URL.Query()}.With())
			return nil
		}
	}
	return a.write(c, http.StatusNotFound, pages.Problem(a.frameOf(c), "Not Found", "There is no page at this address."))
}
