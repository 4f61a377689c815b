package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/shim/protocol"
)

func (s *Server) workflowRoutes(router *routes) {
	const kind = events.KindWorkflow
	all := s.readRoutes(router, kind)
	one := all + "/{name}"
	router.post(all, may("create", kind), s.handle(s.createWorkflow(false)))
	router.post(all+"/lint", may("create", kind), s.handle(s.createWorkflow(true)))
	router.post(all+"/submit", may("create", kind), s.handle(s.submitFrom))
	router.delete(one, may("delete", kind), s.handle(s.deleteWorkflow))
	s.operationRoutes(router, one)
	router.get(one+"/explain", may("get", kind), s.handle(s.explain(kind)))
	router.get(one+"/log", readLogs, s.stream(s.logs))
	router.get(one+"/{pod}/log", readLogs, s.stream(s.logs))
	router.get("/api/v1/workflow-events/", may("watch", kind), s.stream(s.watch))
	router.get("/api/v1/workflow-events/{namespace}", may("watch", kind), s.stream(s.watch))
	// It has a token of its own, for one pod.
	router.post(pod.UploadRoute+"/{uid}/{pod}", anyone, s.handle(s.receiveOutputs))
}

// answer shows what a write has left, or names its object in the error.
func answer(kind events.Kind, name string) func(projections.Listing, error) (any, error) {
	return func(listing projections.Listing, err error) (any, error) {
		if err != nil {
			return nil, about(kind, name, err)
		}
		return projections.ObjectOf(listing), nil
	}
}

func (s *Server) createWorkflow(lint bool) func(*http.Request) (any, error) {
	return func(r *http.Request) (any, error) {
		var manifest spec.Workflow
		request, err := readManifest(r, events.KindWorkflow, &manifest, &manifest.Header)
		if err != nil {
			return nil, err
		}
		request.Lint = lint
		return s.submit(r, request, &manifest)
	}
}

func (s *Server) submit(r *http.Request, request controller.Request, manifest *spec.Workflow) (any, error) {
	ctx, cancel := writing(r)
	defer cancel()
	listing, err := s.Controller.Submit(ctx, request, manifest)
	return s.answerRun(ctx, manifest.Metadata.Name, listing, err)
}

// answerRun shows a workflow that a write has set going.
func (s *Server) answerRun(ctx context.Context, name string, listing projections.Listing, err error) (any, error) {
	if err == nil && listing.Phase.Finished() {
		return s.render(ctx, listing, fields{}) // It needed no pod, and a client that sees the end asks no more.
	}
	return answer(events.KindWorkflow, name)(listing, err)
}

// SubmitRequest submits a stored template, or a cron's workflow.
type SubmitRequest struct {
	Namespace     string             `json:"namespace,omitempty"`
	ResourceKind  string             `json:"resourceKind"`
	ResourceName  string             `json:"resourceName"`
	SubmitOptions spec.SubmitOptions `json:"submitOptions"`
}

// ParseKind reads a kind's name, singular or plural, or its abbreviation.
func ParseKind(text string) (events.Kind, bool) {
	name := strings.TrimSuffix(strings.ReplaceAll(strings.ToLower(text), "-", ""), "s")
	kind, known := map[string]events.Kind{
		"workflow": events.KindWorkflow, "wf": events.KindWorkflow,
		"cronworkflow": events.KindCron, "cronwf": events.KindCron, "cron": events.KindCron,
		"workflowtemplate": events.KindTemplate, "wftmpl": events.KindTemplate, "template": events.KindTemplate,
		"clusterworkflowtemplate": events.KindClusterTemplate, "cwftmpl": events.KindClusterTemplate, "clustertemplate": events.KindClusterTemplate,
	}[name]
	return kind, known
}

func (s *Server) submitFrom(r *http.Request) (any, error) {
	var body SubmitRequest
	if err := decodeBody(r, &body); err != nil {
		return nil, err
	}
	kind, known := ParseKind(body.ResourceKind)
	if !known || kind == events.KindWorkflow {
		return nil, invalid("resourceKind: %q is not one of WorkflowTemplate, ClusterWorkflowTemplate, CronWorkflow", body.ResourceKind)
	}
	source, err := s.Controller.FindLive(r.Context(), kind, namespaceOf(r), body.ResourceName)
	if err != nil {
		return nil, about(kind, body.ResourceName, err)
	}
	manifest := spec.FromTemplate(events.Origin{Kind: kind, Name: body.ResourceName})
	if kind == events.KindCron {
		var stored spec.CronWorkflow
		if err := json.Unmarshal(source.Manifest, &stored); err != nil {
			return nil, err
		}
		manifest = cron.WorkflowOf(&stored, s.Store.Now().Truncate(time.Second))
		manifest.Metadata.GenerateName = body.ResourceName + "-"
	}
	manifest.Metadata.Namespace = namespaceOf(r)
	if err := body.SubmitOptions.Apply(manifest); err != nil {
		return nil, err
	}
	return s.submit(r, controller.Request{Actor: actorOf(r), DryRun: body.SubmitOptions.DryRun || body.SubmitOptions.ServerDryRun}, manifest)
}

func (s *Server) deleteWorkflow(r *http.Request) (any, error) {
	listing, err := s.findLive(r, events.KindWorkflow)
	if err == nil {
		_, err = s.commandWorkflow(r, listing.Stream, workflow.Delete{Actor: actorOf(r)})
	}
	return nothing{}, err
}

func (s *Server) commandWorkflow(r *http.Request, stream events.Stream, input workflow.Input) (projections.Listing, error) {
	ctx, cancel := writing(r)
	defer cancel()
	return s.Controller.CommandWorkflow(ctx, stream, input)
}

// receiveOutputs takes a report that was too large for its pod's termination message.
func (s *Server) receiveOutputs(r *http.Request) (any, error) {
	uid, podName := chi.URLParam(r, "uid"), chi.URLParam(r, "pod")
	if !bears(r, s.Controller.Pods.Shim.Token(uid, podName)) {
		return nil, errUnauthenticated
	}
	body, err := readBody(r, protocol.MaxUploadBytes)
	if err != nil {
		return nil, err
	}
	upload := workflow.Upload{Pod: podName}
	if err := json.Unmarshal(body, &upload.Report); err != nil {
		return nil, invalid("the report is not JSON: %v", err)
	}
	heads, err := s.Store.Heads(r.Context(), uid)
	if err != nil || len(heads) == 0 {
		return nil, cmp.Or(err, about(events.KindWorkflow, uid, controller.ErrNotFound))
	}
	_, err = s.commandWorkflow(r, heads[0].Stream, upload)
	return nothing{}, err
}
