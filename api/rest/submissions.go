package rest

import (
	"encoding/json"

	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

type submissionRoutes struct{ submissions *app.Submissions }

func (s submissionRoutes) mount(routes *web.Routes) {
	const kind = events.KindWorkflow
	routes.Post(collection(kind), write(s.create))
	routes.Post(collection(kind)+"/submit", write(s.submitFrom))
	routes.Put(member(kind)+"/resubmit", write(s.resubmit))
	routes.Post(collection(kind)+"/import", web.JSON(s.importRun)).Describe(web.Doc{
		Summary: "Stores a run that Argo has finished, unless its UID is there already.", Needs: app.May("import", kind),
		Body: wire.ImportRequest[app.Object]{}, Answer: wire.Imported{},
	})
	for _, discriminator := range []string{"", "/", "/{name}"} {
		routes.Taking(web.OrSignature).Post("/api/v1/events/{namespace}"+discriminator, web.JSON(s.receiveEvent))
	}
}

func (s submissionRoutes) create(c *web.Call, body manifestBody) (app.Written, error) {
	request := app.SubmitRequest{WriteRequest: body.request(c, events.KindWorkflow), Key: keyOf(c)}
	return s.submissions.Submit(c.Context(), c.Caller, request)
}

func (s submissionRoutes) submitFrom(c *web.Call, body wire.SubmitRequest) (app.Written, error) {
	return s.submissions.SubmitFrom(c.Context(), c.Caller, app.SubmitFromRequest{
		Namespace: c.Namespace(), Kind: body.ResourceKind, Name: body.ResourceName, Options: body.SubmitOptions, Key: keyOf(c),
	})
}

func (s submissionRoutes) resubmit(c *web.Call, body wire.ResubmitRequest) (app.Written, error) {
	request := app.ResubmitRequest{Ref: c.Ref(), Memoized: body.Memoized, Parameters: body.Parameters, Key: keyOf(c)}
	return s.submissions.Resubmit(c.Context(), c.Caller, request)
}

func (s submissionRoutes) importRun(c *web.Call) (wire.Imported, error) {
	read := func() (*app.ArgoRun, error) {
		encoded, err := c.ReadBody(wire.MaxImportBytes)
		if err != nil {
			return nil, err
		}
		var body wire.ImportRequest[*app.ArgoRun]
		if err := json.Unmarshal(encoded, &body); err != nil {
			return nil, app.Invalid("the body is not a run of Argo's: %v", err)
		}
		if body.Workflow == nil || !app.IsText(string(encoded)) {
			return nil, app.Invalid(`the body must be a JSON object, in UTF-8, with the run in its field "workflow"`)
		}
		return body.Workflow, nil
	}
	imported, err := s.submissions.Import(c.Context(), c.Caller, app.ImportRequest{Namespace: c.Namespace(), Read: read})
	return wire.Imported(imported), err
}

func (s submissionRoutes) receiveEvent(c *web.Call) (answer wire.Deliveries, _ error) {
	payload, err := c.ReadBody(spec.MaxManifestBytes)
	if err != nil {
		return answer, err
	}
	deliveries, err := s.submissions.Deliver(c.Context(), c.Caller, app.EventRequest{
		Namespace: c.Namespace(), Discriminator: c.Param("name"), Header: c.HeaderWithoutCredentials(), Payload: payload, Key: keyOf(c),
	})
	for _, made := range deliveries {
		list := &answer.Submitted
		if made.Repeated {
			list = &answer.AlreadySubmitted
		}
		*list = append(*list, wire.Delivery{Binding: made.Binding, Workflow: made.Workflow})
	}
	return answer, err
}
