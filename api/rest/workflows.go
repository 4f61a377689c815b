package rest

import (
	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

type workflowRoutes struct{ workflows *app.Workflows }

func (w workflowRoutes) mount(routes *web.Routes) {
	one := member(events.KindWorkflow)
	routes.Put(one+"/suspend", write(w.suspend))
	routes.Put(one+"/resume", write(w.resume))
	routes.Put(one+"/set", write(w.set))
	routes.Put(one+"/retry", write(w.retry))
	update := app.May("update", events.KindWorkflow)
	routes.Put(one+"/retry-steps", write(w.retrySteps)).Describe(web.Doc{
		Summary: "Runs the failed steps that match again, and leaves the others as they are. The workflow may be running.",
		Needs:   update, Body: wire.ResumeRequest{}, Answer: app.Object{},
	})
	routes.Put(one+"/mark-done", write(w.markDone)).Describe(web.Doc{
		Summary: "Has the failed steps that match succeed without running, so that the workflow goes on after them.",
		Needs:   update, Body: wire.MarkDoneRequest{}, Answer: app.Object{},
	})
	routes.Get(one+"/template-changes", web.JSON(w.templateChanges)).Describe(web.Doc{
		Summary: "Shows what a retry with latestTemplates would change.", Needs: update, Answer: projections.TemplateChanges{},
	})
	routes.Put(one+"/stop", w.shutDown(spec.ShutdownStop))
	routes.Put(one+"/terminate", w.shutDown(spec.ShutdownTerminate))
	routes.Post(one+"/purge", web.JSON(w.purge)).Describe(web.Doc{
		Summary: "Removes a deleted workflow's history for good, and records that.",
		Needs:   app.May("purge", events.KindWorkflow), Body: wire.PurgeRequest{}, Answer: events.WorkflowPurged{},
		Query: map[string]string{"uid": "Picks an earlier workflow of that name."},
	})
}

func (w workflowRoutes) suspend(c *web.Call, _ wire.PathFields) (app.Written, error) {
	return w.workflows.Suspend(c.Context(), c.Caller, c.Ref())
}

func (w workflowRoutes) resume(c *web.Call, body wire.ResumeRequest) (app.Written, error) {
	return w.workflows.Resume(c.Context(), c.Caller, app.ResumeRequest{Ref: c.Ref(), NodeSelector: body.NodeFieldSelector})
}

func (w workflowRoutes) set(c *web.Call, body wire.SetRequest) (app.Written, error) {
	outputs, err := wire.ParseOutputs(body.OutputParameters)
	if err != nil {
		return app.Written{}, app.Invalid("%v", err)
	}
	return w.workflows.Set(c.Context(), c.Caller, app.SetRequest{
		Ref: c.Ref(), NodeSelector: body.NodeFieldSelector, Phase: body.Phase, Message: body.Message, Outputs: outputs,
	})
}

func (w workflowRoutes) retry(c *web.Call, body wire.RetryRequest) (app.Written, error) {
	parameters, err := wire.ParsePairs("parameters", body.Parameters)
	if err != nil {
		return app.Written{}, app.Invalid("%v", err)
	}
	return w.workflows.Retry(c.Context(), c.Caller, app.RetryRequest{
		Ref: c.Ref(), RestartSuccessful: body.RestartSuccessful, NodeSelector: body.NodeFieldSelector, Parameters: parameters,
		LatestTemplates: body.LatestTemplates, TemplatesDigest: body.TemplatesDigest,
	})
}

func (w workflowRoutes) retrySteps(c *web.Call, body wire.ResumeRequest) (app.Written, error) {
	return w.workflows.Mend(c.Context(), c.Caller, app.MendRequest{Ref: c.Ref(), NodeSelector: body.NodeFieldSelector})
}

func (w workflowRoutes) markDone(c *web.Call, body wire.MarkDoneRequest) (app.Written, error) {
	outputs, err := wire.ParseOutputs(body.OutputParameters)
	if err != nil {
		return app.Written{}, app.Invalid("%v", err)
	}
	return w.workflows.Mend(c.Context(), c.Caller, app.MendRequest{
		Ref: c.Ref(), NodeSelector: body.NodeFieldSelector, Done: &app.Done{Reason: body.Message, Outputs: outputs},
	})
}

func (w workflowRoutes) templateChanges(c *web.Call) (projections.TemplateChanges, error) {
	return w.workflows.TemplateChanges(c.Context(), c.Caller, c.Ref())
}

func (w workflowRoutes) shutDown(strategy string) web.Handler {
	return write(func(c *web.Call, body wire.StopRequest) (app.Written, error) {
		return w.workflows.Shutdown(c.Context(), c.Caller, app.ShutdownRequest{
			Ref: c.Ref(), Strategy: strategy, NodeSelector: body.NodeFieldSelector, Message: body.Message,
		})
	})
}

func (w workflowRoutes) purge(c *web.Call) (events.WorkflowPurged, error) {
	var body wire.PurgeRequest
	if err := decodeBody(c, &body); err != nil {
		return events.WorkflowPurged{}, err
	}
	return w.workflows.Purge(c.Context(), c.Caller, app.PurgeRequest{Ref: c.Ref(), Reason: body.Reason})
}
