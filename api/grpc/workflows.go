package grpc

import (
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/domain/spec"
)

type workflowMethods struct{ workflows *app.Workflows }

func (w workflowMethods) mount(all service) {
	one := all.named(workflowService).requiring("namespace", "name")
	one.add("SuspendWorkflow", write(w.suspend))
	one.add("ResumeWorkflow", write(w.resume))
	one.add("SetWorkflow", write(w.set))
	one.add("RetryWorkflow", write(w.retry))
	one.add("StopWorkflow", w.shutDown(spec.ShutdownStop))
	one.add("TerminateWorkflow", w.shutDown(spec.ShutdownTerminate))
}

func (w workflowMethods) suspend(c *call, r wire.PathFields) (app.Written, error) {
	return w.workflows.Suspend(c.Context(), c.Caller, refOf(r))
}

func (w workflowMethods) resume(c *call, r wire.ResumeRequest) (app.Written, error) {
	return w.workflows.Resume(c.Context(), c.Caller, app.ResumeRequest{Ref: refOf(r.PathFields), NodeSelector: r.NodeFieldSelector})
}

func (w workflowMethods) set(c *call, r wire.SetRequest) (app.Written, error) {
	outputs, err := wire.ParseOutputs(r.OutputParameters)
	if err != nil {
		return app.Written{}, app.Invalid("%v", err)
	}
	return w.workflows.Set(c.Context(), c.Caller, app.SetRequest{
		Ref: refOf(r.PathFields), NodeSelector: r.NodeFieldSelector, Phase: r.Phase, Message: r.Message, Outputs: outputs,
	})
}

func (w workflowMethods) retry(c *call, r wire.RetryRequest) (app.Written, error) {
	parameters, err := wire.ParsePairs("parameters", r.Parameters)
	if err != nil {
		return app.Written{}, app.Invalid("%v", err)
	}
	return w.workflows.Retry(c.Context(), c.Caller, app.RetryRequest{
		Ref: refOf(r.PathFields), RestartSuccessful: r.RestartSuccessful, NodeSelector: r.NodeFieldSelector, Parameters: parameters,
	})
}

func (w workflowMethods) shutDown(strategy string) handler {
	return write(func(c *call, r wire.StopRequest) (app.Written, error) {
		return w.workflows.Shutdown(c.Context(), c.Caller, app.ShutdownRequest{
			Ref: refOf(r.PathFields), Strategy: strategy, NodeSelector: r.NodeFieldSelector, Message: r.Message,
		})
	})
}
