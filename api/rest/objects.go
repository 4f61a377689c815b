package rest

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

const (
	uidMeaning    = "Picks one out of the objects that have had the name."
	fieldsMeaning = "Dotted paths to keep, or after a leading - to drop, with commas between them."
)

var listParameters = map[string]string{
	"listOptions.labelSelector": "A Kubernetes label selector.",
	"listOptions.fieldSelector": "Terms on metadata.name and metadata.namespace.",
	"listOptions.limit":         "The most items in a page.",
	"listOptions.continue":      "The metadata.continue of the page before.",
	"fields":                    fieldsMeaning,
}

// storedKinds are those whose manifests are kept until they are deleted.
var storedKinds = []events.Kind{
	events.KindCron, events.KindTemplate, events.KindClusterTemplate, events.KindBinding, events.KindNotifier,
}

// ownWrites has the kinds whose writes Argo's API lacks, each with the body of one. Argo leaves bindings to kubectl.
var ownWrites = map[events.Kind]any{
	events.KindBinding: struct {
		Binding app.Object `json:"binding"`
	}{},
	events.KindNotifier: struct {
		Notifier app.Object `json:"notifier"`
	}{},
}

// ownLists has the summaries of the lists that Argo's API lacks.
var ownLists = map[events.Kind]string{
	events.KindLock:     "The locks that are in use or have a stored limit.",
	events.KindNotifier: "The notifiers, and how their deliveries go.",
}

// objectRoutes are those that every kind has.
type objectRoutes struct {
	objects   *app.Objects
	histories *app.Histories
}

func (o objectRoutes) mount(routes *web.Routes) {
	o.mountReads(routes, events.KindLock)
	for _, kind := range append([]events.Kind{events.KindWorkflow}, storedKinds...) {
		o.mountReads(routes, kind)
		remove := routes.Delete(member(kind), o.delete(kind))
		if ownWrites[kind] != nil {
			summary := "Deletes a " + wire.ManifestField(kind) + "."
			remove.Describe(web.Doc{Summary: summary, Needs: app.May("delete", kind), Answer: wire.Nothing{}})
		}
	}
	for _, kind := range []events.Kind{events.KindWorkflow, events.KindCron} {
		routes.Get(member(kind)+"/explain", o.explain(kind)).Describe(web.Doc{
			Summary: "What a " + string(kind) + " is waiting for, and what happens next.", Needs: app.May("get", kind),
			Query: map[string]string{"uid": uidMeaning}, Answer: projections.Explanation{},
		})
	}
}

func (o objectRoutes) mountReads(routes *web.Routes, kind events.Kind) {
	for _, pattern := range slices.Compact([]string{collection(kind), wire.Collection(kind, "")}) {
		list := routes.Get(pattern, o.list(kind))
		if summary := ownLists[kind]; summary != "" {
			list.Describe(web.Doc{
				Summary: summary, Needs: app.May("list", kind),
				Query: listParameters, Answer: wire.List[app.Object]{},
			})
		}
	}
	get := routes.Get(member(kind), o.get(kind))
	if kind == events.KindLock || ownWrites[kind] != nil {
		get.Describe(web.Doc{
			Summary: "One " + string(kind) + ".", Needs: app.May("get", kind), Answer: app.Object{},
			Query: map[string]string{"fields": fieldsMeaning, "at": "A version or a time to show it at."},
		})
	}
	routes.Get(member(kind)+"/history", o.history(kind)).Describe(web.Doc{
		Summary: "The events of a " + string(kind) + ", in order.", Needs: app.May("get", kind), Answer: projections.History{},
		Query: map[string]string{
			"after": "The last version that the caller has.", "limit": "The most events in the answer, up to 5000.",
			"wait": "With true, holds the request for up to 25 s until there is an event.", "uid": uidMeaning,
		},
	})
}

func (o objectRoutes) get(kind events.Kind) web.Handler {
	return web.JSON(func(c *web.Call) (json.RawMessage, error) {
		q := c.Query()
		request := app.GetRequest{
			Kind: kind, Ref: c.Ref(), Fields: app.ParseFields(q.Get("fields")), At: web.Parsed(q, "at", projections.ParseMoment),
		}
		if q.Err != nil {
			return nil, q.Err
		}
		return o.objects.Get(c.Context(), c.Caller, request)
	})
}

func (o objectRoutes) list(kind events.Kind) web.Handler {
	return func(c *web.Call) error {
		return writeList(c, kind, c.Namespace(), func(request app.ListRequest) (metav1.ListMeta, error) {
			return o.objects.List(c.Context(), c.Caller, request)
		})
	}
}

func (o objectRoutes) history(kind events.Kind) web.Handler {
	return web.JSON(func(c *web.Call) (projections.History, error) {
		q := c.Query()
		request := app.HistoryRequest{Kind: kind, Ref: c.Ref(), After: q.Count("after"), Limit: q.Count("limit"), Wait: q.Bool("wait")}
		if q.Err != nil {
			return projections.History{}, q.Err
		}
		return o.histories.Read(c.Context(), c.Caller, request)
	})
}

func (o objectRoutes) explain(kind events.Kind) web.Handler {
	return web.JSON(func(c *web.Call) (projections.Explanation, error) {
		return o.objects.Explain(c.Context(), c.Caller, app.ExplainRequest{Kind: kind, Ref: c.Ref()})
	})
}

func (o objectRoutes) delete(kind events.Kind) web.Handler {
	return web.Empty(func(c *web.Call) error {
		q := c.Query()
		return o.objects.Delete(c.Context(), c.Caller, app.DeleteRequest{
			Kind: kind, Ref: c.Ref(),
			Preconditions: app.Preconditions{
				UID:             q.Get("deleteOptions.preconditions.uid"),
				ResourceVersion: q.Get("deleteOptions.preconditions.resourceVersion"),
			},
			// The argo CLI numbers a list's elements.
			DryRun: q.Get("deleteOptions.dryRun") != "" || q.Get("deleteOptions.dryRun.0") != "",
		})
	})
}
