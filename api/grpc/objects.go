package grpc

import (
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// serviceOf has the service of each kind that has one. Its methods are named after the kind.
var serviceOf = map[events.Kind]string{
	events.KindWorkflow: workflowService, events.KindCron: cronService,
	events.KindTemplate: templateService, events.KindClusterTemplate: clusterTemplateService,
}

// objectMethods are those that every kind has.
type objectMethods struct {
	objects   *app.Objects
	manifests *app.Manifests
}

func (o objectMethods) mount(all service) {
	for kind, name := range serviceOf {
		s, noun := all.named(name), string(kind)
		inNamespace, one := s.requiring("namespace"), s.requiring("namespace", "name")
		s.add("List"+noun+"s", list(kind, o.list))
		one.add("Get"+noun, o.get(kind))
		one.add("Delete"+noun, o.delete(kind))
		inNamespace.add("Lint"+noun, writeManifest(kind, o.manifests.Lint))
		if kind != events.KindWorkflow {
			inNamespace.add("Create"+noun, writeManifest(kind, o.manifests.Create))
			inNamespace.add("Update"+noun, writeManifest(kind, o.manifests.Update))
		}
	}
	all.named(eventService).add("ListWorkflowEventBindings", list(events.KindBinding, o.list))
}

func (o objectMethods) list(c *call, _ listRequest, request app.ListRequest) (metav1.ListMeta, error) {
	return o.objects.List(c.Context(), c.Caller, request)
}

type getRequest struct {
	wire.PathFields
	UID    string `json:"uid"`
	Fields string `json:"fields"`
	// GetOptions can only allow an answer that is out of date.
	GetOptions metav1.GetOptions `json:"getOptions"`
}

func (r getRequest) ref() app.Ref { return app.Ref{Namespace: r.Namespace, Name: r.Name, UID: r.UID} }

func (o objectMethods) get(kind events.Kind) handler {
	return unary(func(c *call, r getRequest) (json.RawMessage, error) {
		return o.objects.Get(c.Context(), c.Caller, app.GetRequest{Kind: kind, Ref: r.ref(), Fields: app.ParseFields(r.Fields)})
	})
}

type deleteRequest struct {
	wire.PathFields
	DeleteOptions metav1.DeleteOptions `json:"deleteOptions"`
	// Force removes Argo's finalizers. Nothing holds a delete up here.
	Force bool `json:"force"`
}

func (o objectMethods) delete(kind events.Kind) handler {
	return empty(func(c *call, r deleteRequest) error {
		given := ptr.Deref(r.DeleteOptions.Preconditions, metav1.Preconditions{})
		return o.objects.Delete(c.Context(), c.Caller, app.DeleteRequest{
			Kind: kind, Ref: refOf(r.PathFields), DryRun: len(r.DeleteOptions.DryRun) > 0,
			Preconditions: app.Preconditions{
				UID: string(ptr.Deref(given.UID, "")), ResourceVersion: ptr.Deref(given.ResourceVersion, ""),
			},
		})
	})
}

// manifestRequest is that of every create, lint and update.
type manifestRequest struct {
	wire.PathFields
	Workflow      spec.Document        `json:"workflow"`
	CronWorkflow  spec.Document        `json:"cronWorkflow"`
	Template      spec.Document        `json:"template"`
	ServerDryRun  bool                 `json:"serverDryRun"`
	CreateOptions metav1.CreateOptions `json:"createOptions"`
	InstanceID    spec.Unsupported     `json:"instanceID"`
}

func (r manifestRequest) toWrite(kind events.Kind) app.WriteRequest {
	request := app.WriteRequest{
		Ref: refOf(r.PathFields), DryRun: r.ServerDryRun || slices.Contains(r.CreateOptions.DryRun, metav1.DryRunAll),
	}
	field := wire.ManifestField(kind)
	document := map[string]spec.Document{"workflow": r.Workflow, "cronWorkflow": r.CronWorkflow, "template": r.Template}[field]
	if document.IsZero() {
		request.Manifest = spec.Manifest{Kind: kind, DecodeFaults: spec.Faults{{Path: field, Message: "is required"}}}
	} else {
		request.Manifest, _ = spec.ReadManifest(kind, document) // The kind is a method's.
	}
	return request
}

func writeManifest(kind events.Kind, useCase func(context.Context, *app.Caller, app.WriteRequest) (app.Written, error)) handler {
	return write(func(c *call, r manifestRequest) (app.Written, error) {
		return useCase(c.Context(), c.Caller, r.toWrite(kind))
	})
}
