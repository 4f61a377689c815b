package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/events"
)

type lockRoutes struct{ locks *app.Locks }

func (l lockRoutes) mount(routes *web.Routes) {
	const limits = "/api/v1/sync/{namespace}"
	routes.Post(limits, writeLimit(l.locks.CreateLimit))
	// The argo CLI does not escape a key's slashes.
	routes.Get(limits+"/*", web.JSON(l.get))
	routes.Put(limits+"/*", writeLimit(l.locks.UpdateLimit))
	routes.Delete(limits+"/*", web.Empty(l.delete))
	routes.Delete("/api/v1/caches/{namespace}/{name}", web.Empty(l.clearCache)).Describe(web.Doc{
		Summary: "Clears a cache of memoized steps.", Needs: app.May("delete", events.KindCacheEntry), Answer: wire.Nothing{},
	})
}

func readLimit(c *web.Call) (app.LimitRequest, error) {
	var body wire.SyncLimit
	err := decodeBody(c, &body)
	kind := cmp.Or(strings.Trim(string(body.Type), `"`), c.Query().Get("type"))
	return app.LimitRequest{
		Namespace: c.Namespace(), Key: cmp.Or(c.Param("*"), body.Key), Limit: body.Limit,
		InDatabase: (kind == wire.SyncDatabase || strings.EqualFold(kind, "database")) && body.ConfigMap == "",
	}, err
}

func showLimit(limit app.LimitRequest) wire.SyncLimit {
	return wire.SyncLimit{Type: json.RawMessage(wire.SyncDatabase), Namespace: limit.Namespace, Key: limit.Key, Limit: limit.Limit}
}

func writeLimit(useCase func(context.Context, *app.Caller, app.LimitRequest) error) web.Handler {
	return web.JSON(func(c *web.Call) (wire.SyncLimit, error) {
		request, err := readLimit(c)
		if err != nil {
			return wire.SyncLimit{}, err
		}
		return showLimit(request), useCase(c.Context(), c.Caller, request)
	})
}

func (l lockRoutes) get(c *web.Call) (wire.SyncLimit, error) {
	request, err := readLimit(c)
	if err != nil {
		return wire.SyncLimit{}, err
	}
	request.Limit, err = l.locks.Limit(c.Context(), c.Caller, request)
	return showLimit(request), err
}

func (l lockRoutes) delete(c *web.Call) error {
	request, err := readLimit(c)
	if err != nil {
		return err
	}
	return l.locks.DeleteLimit(c.Context(), c.Caller, request)
}

func (l lockRoutes) clearCache(c *web.Call) error {
	return l.locks.ClearCache(c.Context(), c.Caller, c.Named())
}
