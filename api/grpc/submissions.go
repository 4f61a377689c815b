package grpc

import (
	"encoding/json"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/events"
)

type submissionMethods struct{ submissions *app.Submissions }

func (s submissionMethods) mount(all service) {
	workflows := all.named(workflowService).requiring("namespace", "name")
	workflows.add("CreateWorkflow", write(s.create))
	workflows.add("SubmitWorkflow", write(s.submitFrom))
	workflows.add("ResubmitWorkflow", write(s.resubmit))
	all.named(eventService).requiring("namespace").add("ReceiveEvent", s.receiveEvent)
}

func (s submissionMethods) create(c *call, r manifestRequest) (app.Written, error) {
	return s.submissions.Submit(c.Context(), c.Caller, app.SubmitRequest{WriteRequest: r.toWrite(events.KindWorkflow), Key: c.key()})
}

func (s submissionMethods) submitFrom(c *call, r wire.SubmitRequest) (app.Written, error) {
	return s.submissions.SubmitFrom(c.Context(), c.Caller, app.SubmitFromRequest{
		Namespace: r.Namespace, Kind: r.ResourceKind, Name: r.ResourceName, Options: r.SubmitOptions, Key: c.key(),
	})
}

func (s submissionMethods) resubmit(c *call, r wire.ResubmitRequest) (app.Written, error) {
	request := app.ResubmitRequest{Ref: refOf(r.PathFields), Memoized: r.Memoized, Parameters: r.Parameters, Key: c.key()}
	return s.submissions.Resubmit(c.Context(), c.Caller, request)
}

// receiveEvent passes the payload on as it was sent.
func (s submissionMethods) receiveEvent(c *call) error {
	var r struct {
		Namespace     string          `json:"namespace"`
		Discriminator string          `json:"discriminator"`
		Payload       json.RawMessage `json:"payload"`
	}
	if err := json.Unmarshal(c.request, &r); err != nil {
		return app.Invalid("payload: %v", err)
	}
	if !app.IsText(r.Discriminator) {
		return app.Invalid("discriminator: holds NUL")
	}
	_, err := s.submissions.Deliver(c.Context(), c.Caller, app.EventRequest{
		Namespace: r.Namespace, Discriminator: r.Discriminator, Header: c.HeaderWithoutCredentials(), Payload: r.Payload, Key: c.key(),
	})
	if err != nil {
		return err
	}
	return c.reply(nil)
}
