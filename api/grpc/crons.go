package grpc

import (
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
)

type cronMethods struct{ crons *app.Crons }

func (m cronMethods) mount(all service) {
	one := all.named(cronService).requiring("namespace", "name")
	one.add("SuspendCronWorkflow", write(func(c *call, r wire.PathFields) (app.Written, error) {
		return m.crons.Suspend(c.Context(), c.Caller, refOf(r))
	}))
	one.add("ResumeCronWorkflow", write(func(c *call, r wire.PathFields) (app.Written, error) {
		return m.crons.Resume(c.Context(), c.Caller, refOf(r))
	}))
}
