package dashboard

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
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

// listPages has the page for each path that Argo's UI follows with a namespace.
var listPages = map[string]pages.Address{
	"workflows": {Path: "/workflows"}, "archived-workflows": {Path: "/workflows"}, "cron-workflows": {Path: "/cron-workflows"},
	"workflow-templates": {Path: "/workflow-templates"}, "notifiers": {Path: "/notifiers"},
	"workflow-event-bindings":    {Path: "/workflow-templates", Query: url.Values{"kind": {"binding"}}},
	"cluster-workflow-templates": {Path: "/workflow-templates", Query: url.Values{"kind": {"cluster"}}},
}

func (a aliases) mount(routes *web.Routes) {
	routes.Get("/archived-workflows/{namespace}/{uid}", a.archived)
	routes.ShowUnknown(func(c *web.Call) error { return a.unknown(c, routes) })
}

func (a aliases) archived(c *web.Call) error {
	stream, err := a.archive.Locate(c.Context(), c.Caller, app.Ref{Namespace: c.Namespace(), UID: c.Param("uid")})
	if err != nil {
		return err
	}
	web.Redirect(c.W, pages.Address{Base: a.base}.Of(stream))
	return nil
}

// unknown takes the address with the base path and without, since an ingress may or may not strip it.
func (a aliases) unknown(c *web.Call, routes *web.Routes) error {
	path := strings.TrimRight(c.URL.EscapedPath(), "/")
	for _, path := range []string{strings.TrimPrefix(path, a.base), path} {
		meant := pages.Address{Base: a.base, Path: path, Query: c.URL.Query()}
		section, namespace, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
		if list, isList := listPages[section]; isList && !routes.Serves(path) && !strings.Contains(namespace, "/") {
			meant.Path = list.Path
			maps.Copy(meant.Query, list.Query)
			meant.Query.Set("namespace", cmp.Or(namespace, meant.Query.Get("namespace")))
		}
		if routes.Serves(meant.Path) {
			web.Redirect(c.W, meant.With())
			return nil
		}
	}
	return a.write(c, http.StatusNotFound, pages.Problem(a.frameOf(c), "Not Found", "There is no page at this address."))
}
