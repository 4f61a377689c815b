// Package pods serves the routes that steps' pods call. Each bears a token and a key of its own.
package pods

import (
	"encoding/json"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/shim/protocol"
)

// Mount adds the routes.
func Mount(routes *web.Routes, useCases *app.Pods) {
	const one = app.PodsRoute + "/{uid}/{pod}"
	routes = routes.Taking(web.None)
	routes.Post(one, web.Empty(func(c *web.Call) error {
		return useCases.Report(c.Context(), proofOf(c), reader[protocol.Report](c, protocol.MaxUploadBytes))
	})).Describe(web.Doc{
		Summary: "Takes a step's outputs from its pod, which bears a token and a key of its own.",
		Body:    json.RawMessage{}, Answer: wire.Nothing{},
	})
	routes.Post(one+protocol.SuccessRoute, web.Empty(func(c *web.Call) error {
		return useCases.Announce(c.Context(), proofOf(c), reader[protocol.Success](c, protocol.MaxSuccessBytes))
	})).Describe(web.Doc{
		Summary: "Hears from a step's pod that it is about to exit with 0.",
		Body:    protocol.Success{}, Answer: wire.Nothing{},
	})
	routes.Post(protocol.WorkerRoute+"/{namespace}/{uid}/{pod}", web.JSON(func(c *web.Call) (protocol.Answer, error) {
		proof := app.WorkerProof{
			Namespace: c.Namespace(), OwnerUID: c.Param("uid"), Pod: c.Param("pod"),
			Token: c.Bearer(), Identity: access.Secret(c.Header.Get(protocol.IdentityHeader)),
		}
		return useCases.Work(c.Context(), proof, reader[protocol.Call](c, protocol.MaxCallBytes))
	})).Describe(web.Doc{
		Summary: "Takes what a worker has to report, and gives it steps. It waits up to 20 s for one.",
		Body:    json.RawMessage{}, Answer: json.RawMessage{},
	})
}

func proofOf(c *web.Call) app.PodProof {
	return app.PodProof{WorkflowUID: c.Param("uid"), Pod: c.Param("pod"), Token: c.Bearer(), Key: c.Header.Get(protocol.KeyHeader)}
}

func reader[Body any](c *web.Call, limit int) func(*Body) error {
	return func(into *Body) error {
		body, err := c.ReadBody(limit)
		if err != nil {
			return err
		}
		if err := json.Unmarshal(body, into); err != nil {
			return app.Invalid("the report is not JSON: %v", err)
		}
		return nil
	}
}
