package rest

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// manifestBody is that of every create, lint and update.
type manifestBody struct {
	wire.PathFields
	Workflow      spec.Document        `json:"workflow"`
	CronWorkflow  spec.Document        `json:"cronWorkflow"`
	Template      spec.Document        `json:"template"`
	Binding       spec.Document        `json:"binding"`
	Notifier      spec.Document        `json:"notifier"`
	ServerDryRun  bool                 `json:"serverDryRun"`
	CreateOptions metav1.CreateOptions `json:"createOptions"`
	InstanceID    spec.Unsupported     `json:"instanceID"`
}

func (b manifestBody) request(c *web.Call, kind events.Kind) app.WriteRequest {
	request := app.WriteRequest{
		Ref: c.Named(), DryRun: b.ServerDryRun || slices.Contains(b.CreateOptions.DryRun, metav1.DryRunAll),
	}
	field := wire.ManifestField(kind)
	document := map[string]spec.Document{
		"workflow": b.Workflow, "cronWorkflow": b.CronWorkflow, "template": b.Template, "binding": b.Binding,
		"notifier": b.Notifier,
	}[field]
	if document.IsZero() {
		message := fmt.Sprintf("the body must be a JSON object with the manifest in its field %q", field)
		request.Manifest = spec.Manifest{Kind: kind, DecodeFaults: spec.Faults{{Message: message}}}
	} else {
		request.Manifest, _ = spec.ReadManifest(kind, document) // The kind is a route's.
	}
	return request
}

type manifestRoutes struct{ manifests *app.Manifests }

func (m manifestRoutes) mount(routes *web.Routes) {
	routes.Post(collection(events.KindWorkflow)+"/lint", writeManifest(events.KindWorkflow, m.manifests.Lint))
	for _, kind := range storedKinds {
		add := func(route *web.Route, verb, summary string) {
			if body := ownWrites[kind]; body != nil {
				summary = fmt.Sprintf(summary, wire.ManifestField(kind))
				route.Describe(web.Doc{Summary: summary, Needs: app.May(verb, kind), Answer: app.Object{}, Body: body})
			}
		}
		all, update := collection(kind), writeManifest(kind, m.manifests.Update)
		add(routes.Post(all, writeManifest(kind, m.manifests.Create)), "create", "Stores a %s.")
		add(routes.Post(all+"/lint", writeManifest(kind, m.manifests.Lint)), "create", "Checks a %s, and stores nothing.")
		add(routes.Put(member(kind), update), "update", "Stores a new version of a %s.")
		// The argo CLI leaves the name to the manifest.
		add(routes.Put(all+"/", update), "update", "Stores a new version of the %s that the manifest names.")
	}
}

func writeManifest(
	kind events.Kind, useCase func(context.Context, *app.Caller, app.WriteRequest) (app.Written, error),
) web.Handler {
	return write(func(c *web.Call, body manifestBody) (app.Written, error) {
		return useCase(c.Context(), c.Caller, body.request(c, kind))
	})
}
