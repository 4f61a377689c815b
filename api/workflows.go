package api

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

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
	router.post(all, may("create", kind), s.handle(s.createWorkflow))
	router.post(all+"/lint", may("create", kind), writeManifest(s, kind, true, func(m *spec.Workflow) *spec.Header { return &m.Header }, s.Controller.Submissions.Submit))
	router.post(all+"/submit", may("create", kind), s.handle(s.submitFrom))
	router.delete(one, may("delete", kind), s.deleting(kind, s.deleteWorkflow))
	s.operationRoutes(router, one)
	s.explainRoute(router, kind)
	router.get(one+"/log", readLogs, s.stream(s.logs))
	router.get(one+"/{pod}/log", readLogs, s.stream(s.logs))
	watch := s.stream(s.watch(newViews(s)))
	router.get("/api/v1/workflow-events/", may("watch", kind), watch)
	router.get("/api/v1/workflow-events/{namespace}", may("watch", kind), watch)
	// These have a token and a key of their own, for one pod.
	router.post(pod.UploadRoute+"/{uid}/{pod}", anyone, s.handle(s.receiveOutputs)).
		describe(doc{Summary: "Takes a step's outputs from its pod, which bears a token and a key of its own.", Body: json.RawMessage{}, Answer: nothing{}})
	router.post(pod.UploadRoute+"/{uid}/{pod}"+protocol.SuccessRoute, anyone, s.handle(s.receiveSuccess)).
		describe(doc{Summary: "Hears from a step's pod that it is about to exit with 0.", Body: protocol.Success{}, Answer: nothing{}})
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

func (s *Server) createWorkflow(r *http.Request) (any, error) {
	var manifest spec.Workflow
	read, err := readManifest(r, events.KindWorkflow, &manifest, &manifest.Header)
	if err != nil {
		return nil, err
	}
	if backfill, is := readArgoBackfill(&manifest); is && len(read.DecodeFaults) == 0 {
		return s.submitArgoBackfill(r, backfill, manifest.Metadata.Labels, read.DryRun)
	}
	return s.start(r, namespaceOf(r), func(ctx context.Context, request controller.Request) (projections.Listing, error) {
		request.DecodeFaults, request.DryRun = read.DecodeFaults, read.DryRun
		return s.submit(ctx, request, &manifest)
	})
}

// start answers a request that makes one workflow.
func (s *Server) start(r *http.Request, namespace string, submit submission) (any, error) {
	listing, err := s.once(r, namespace, "", submit)
	return s.answerRun(r.Context(), listing.Stream.Name, listing, err)
}

func (s *Server) submit(ctx context.Context, request controller.Request, manifest *spec.Workflow) (projections.Listing, error) {
	listing, err := s.Controller.Submissions.Submit(ctx, request, manifest)
	return listing, about(events.KindWorkflow, manifest.Metadata.Name, err)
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
	if kind == events.KindCron { // The answer shows its spec.
		if err := s.permit(r, may("get", kind), namespaceOf(r)); err != nil {
			return nil, err
		}
	}
	return s.start(r, namespaceOf(r), func(ctx context.Context, request controller.Request) (projections.Listing, error) {
		manifest, err := s.workflowFrom(ctx, kind, namespaceOf(r), body)
		if err != nil {
			return projections.Listing{}, err
		}
		request.DryRun = body.SubmitOptions.DryRun || body.SubmitOptions.ServerDryRun
		return s.submit(ctx, request, manifest)
	})
}

func (s *Server) workflowFrom(ctx context.Context, kind events.Kind, namespace string, body SubmitRequest) (*spec.Workflow, error) {
	source, err := s.Controller.Catalog.FindLive(ctx, kind, namespace, body.ResourceName)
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
	manifest.Metadata.Namespace = namespace
	return manifest, body.SubmitOptions.Apply(manifest)
}

func (s *Server) deleteWorkflow(r *http.Request, stream events.Stream) error {
	_, err := s.commandWorkflow(r, stream, workflow.Delete{Actor: actorOf(r)})
	return err
}

func (s *Server) commandWorkflow(r *http.Request, stream events.Stream, input workflow.Input) (projections.Listing, error) {
	ctx, cancel := writing(r)
	defer cancel()
	return s.Controller.Workflows.Command(ctx, stream, input)
}
