package rest

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/events"
)

type archiveRoutes struct{ archive *app.Archive }

func (a archiveRoutes) mount(routes *web.Routes) {
	const all, one = wire.ArchiveRoute, wire.ArchiveRoute + "/{uid}"
	routes.Get(all, a.list)
	routes.Get(all+"-label-keys", archiveLabels(a.archive.LabelKeys))
	routes.Get(all+"-label-values", archiveLabels(a.archive.LabelValues))
	routes.Get(one, web.JSON(a.get))
	routes.Delete(one, web.Empty(a.delete))
	routes.Put(one+"/resubmit", write(a.resubmit))
	routes.Put(one+"/retry", write(a.retry))
}

func (a archiveRoutes) list(c *web.Call) error {
	q := c.Query()
	return writeList(c, events.KindWorkflow, q.Get("namespace"), func(request app.ListRequest) (metav1.ListMeta, error) {
		return a.archive.List(c.Context(), c.Caller, app.ArchiveRequest{ListRequest: request, NamePrefix: q.Get("namePrefix")})
	})
}

func archiveLabels(useCase func(context.Context, *app.Caller, app.ArchiveRequest) ([]string, error)) web.Handler {
	return web.JSON(func(c *web.Call) (wire.Labels, error) {
		selected, err := readSelection(c, events.KindWorkflow, c.Query().Get("namespace"))
		if err != nil {
			return wire.Labels{}, err
		}
		found, err := useCase(c.Context(), c.Caller, app.ArchiveRequest{ListRequest: app.ListRequest{Selection: selected}})
		return wire.Labels{Items: append([]string{}, found...)}, err
	})
}

func archived(c *web.Call, named wire.PathFields) app.Ref {
	return app.Ref{Namespace: named.Namespace, Name: named.Name, UID: c.Param("uid")}
}

func archivedInQuery(c *web.Call) app.Ref {
	q := c.Query()
	return archived(c, wire.PathFields{Namespace: q.Get("namespace"), Name: q.Get("name")})
}

func (a archiveRoutes) get(c *web.Call) (json.RawMessage, error) {
	request := app.GetRequest{Ref: archivedInQuery(c), Fields: app.ParseFields(c.Query().Get("fields"))}
	return a.archive.Get(c.Context(), c.Caller, request)
}

func (a archiveRoutes) delete(c *web.Call) error {
	return a.archive.Delete(c.Context(), c.Caller, archivedInQuery(c))
}

// Argo's clients repeat the path's UID in these bodies.
type (
	archiveResubmitBody struct {
		wire.ResubmitRequest
		UID string `json:"uid"`
	}
	archiveRetryBody struct {
		wire.RetryRequest
		UID string `json:"uid"`
	}
)

func (a archiveRoutes) resubmit(c *web.Call, body archiveResubmitBody) (app.Written, error) {
	return a.archive.Resubmit(c.Context(), c.Caller, app.ResubmitRequest{
		Ref: archived(c, body.PathFields), Memoized: body.Memoized, Parameters: body.Parameters, Key: keyOf(c),
	})
}

func (a archiveRoutes) retry(c *web.Call, body archiveRetryBody) (app.Written, error) {
	return a.archive.Retry(c.Context(), c.Caller, app.ArchiveRetryRequest{
		Ref: archived(c, body.PathFields), RestartSuccessful: body.RestartSuccessful, NodeSelector: body.NodeFieldSelector,
		Parameters: body.Parameters, Key: keyOf(c),
	})
}
