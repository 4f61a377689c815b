package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func (s *Server) operationRoutes(router *routes, one string) {
	update, patch := may("update", events.KindWorkflow), may("patch", events.KindWorkflow)
	router.put(one+"/suspend", update, operation(s, func(_ pathFields, actor string) (workflow.Command, error) { return workflow.Suspend{Actor: actor}, nil }))
	router.put(one+"/resume", update, operation(s, ResumeRequest.command))
	router.put(one+"/set", update, operation(s, SetRequest.command))
	router.put(one+"/retry", update, operation(s, RetryRequest.command))
	router.put(one+"/resubmit", may("create", events.KindWorkflow), s.handle(s.resubmit))
	router.put(one+"/stop", patch, s.handle(s.shutDown(spec.ShutdownStop)))
	router.put(one+"/terminate", patch, s.handle(s.shutDown(spec.ShutdownTerminate)))
}

// operation serves a route whose body makes one command.
func operation[Body any](s *Server, read func(body Body, actor string) (workflow.Command, error)) http.HandlerFunc {
	return s.handle(func(r *http.Request) (any, error) {
		var body Body
		if err := decodeBody(r, &body); err != nil {
			return nil, err
		}
		command, err := read(body, actorOf(r))
		if err != nil {
			return nil, err
		}
		return s.execute(r, command)
	})
}

// execute finds a removed workflow too, whose state says why it takes no command.
func (s *Server) execute(r *http.Request, command workflow.Command) (any, error) {
	listing, err := s.find(r, events.KindWorkflow, false)
	if err != nil {
		return nil, err
	}
	ctx, cancel := writing(r)
	defer cancel()
	listing, err = s.Controller.Workflows.Execute(ctx, listing.Stream, command)
	return s.answerRun(ctx, nameOf(r), listing, err)
}

// ResumeRequest resumes the workflow and all its Suspend nodes, or with a selector only those that match.
type ResumeRequest struct {
	pathFields
	NodeFieldSelector string `json:"nodeFieldSelector,omitempty"`
}

func (body ResumeRequest) command(actor string) (workflow.Command, error) {
	if body.NodeFieldSelector == "" {
		return workflow.ResumeAll{Actor: actor}, nil
	}
	return SetRequest{NodeFieldSelector: body.NodeFieldSelector, Phase: events.Succeeded}.command(actor)
}

// SetRequest gives waiting Suspend nodes values, or ends them.
type SetRequest struct {
	pathFields
	NodeFieldSelector string       `json:"nodeFieldSelector"`
	Phase             events.Phase `json:"phase,omitempty"`
	Message           string       `json:"message,omitempty"`
	// OutputParameters is the text of a JSON object of strings.
	OutputParameters string `json:"outputParameters,omitempty"`
}

func (body SetRequest) command(actor string) (_ workflow.Command, err error) {
	set := workflow.SetNodes{Actor: actor, Phase: body.Phase, Message: body.Message}
	if json.Unmarshal([]byte(cmp.Or(body.OutputParameters, "{}")), &set.Outputs) != nil {
		return nil, invalid(`outputParameters: must be the text of a JSON object of strings, as in "{\"name\": \"value\"}"`)
	}
	set.Selector, err = workflow.ParseSelector(body.NodeFieldSelector)
	return set, err
}

// RetryRequest runs a finished workflow's failed nodes again. Parameters are NAME=VALUE.
type RetryRequest struct {
	pathFields
	RestartSuccessful bool     `json:"restartSuccessful,omitempty"`
	NodeFieldSelector string   `json:"nodeFieldSelector,omitempty"`
	Parameters        []string `json:"parameters,omitempty"`
}

func (body RetryRequest) command(actor string) (_ workflow.Command, err error) {
	retry := workflow.Retry{Actor: actor, RestartSuccessful: body.RestartSuccessful}
	if retry.Parameters, err = ParsePairs("parameters", body.Parameters); err == nil {
		retry.Selector, err = workflow.ParseSelector(body.NodeFieldSelector)
	}
	return retry, err
}

// ParsePairs reads a list of NAME=VALUE. field names it in an error.
func ParsePairs(field string, pairs []string) (map[string]string, error) {
	values := make(map[string]string, len(pairs))
	for _, pair := range pairs {
		name, value, found := strings.Cut(pair, "=")
		if !found || name == "" {
			return nil, invalid("%s: %q is not NAME=VALUE", field, expression.Abbreviate(pair))
		}
		values[name] = value
	}
	return values, nil
}

// ResubmitRequest submits a copy of a workflow, live or removed. Parameters are NAME=VALUE.
type ResubmitRequest struct {
	pathFields
	Memoized   bool     `json:"memoized,omitempty"`
	Parameters []string `json:"parameters,omitempty"`
}

func (s *Server) resubmit(r *http.Request) (any, error) {
	// The answer shows the old workflow's spec.
	if err := s.permitNamed(r, may("get", events.KindWorkflow), namespaceOf(r), nameOf(r)); err != nil {
		return nil, err
	}
	var body ResubmitRequest
	if err := decodeBody(r, &body); err != nil {
		return nil, err
	}
	listing, err := s.find(r, events.KindWorkflow, false)
	if err != nil {
		return nil, err
	}
	return s.submitCopy(r, listing.Stream, controller.ResubmitOptions{Memoized: body.Memoized, Parameters: body.Parameters})
}

func (s *Server) submitCopy(r *http.Request, of events.Stream, options controller.ResubmitOptions) (any, error) {
	return s.start(r, of.Namespace, func(ctx context.Context, request controller.Request) (projections.Listing, error) {
		listing, err := s.Controller.Submissions.Resubmit(ctx, request, of, options)
		return listing, about(events.KindWorkflow, of.Name, err)
	})
}

// StopRequest stops the workflow, or with a selector only fails the waiting Suspend nodes that match.
type StopRequest struct {
	ResumeRequest
	Message string `json:"message,omitempty"`
}

func (s *Server) shutDown(strategy string) func(*http.Request) (any, error) {
	return func(r *http.Request) (any, error) {
		var body StopRequest
		if err := decodeBody(r, &body); err != nil {
			return nil, err
		}
		if body.NodeFieldSelector != "" {
			if strategy != spec.ShutdownStop {
				return nil, invalid("nodeFieldSelector: terminate ends the whole workflow; stop takes a selector")
			}
			command, err := SetRequest{NodeFieldSelector: body.NodeFieldSelector, Phase: events.Failed, Message: body.Message}.command(actorOf(r))
			if err != nil {
				return nil, err
			}
			return s.execute(r, command)
		}
		listing, err := s.findLive(r, events.KindWorkflow)
		if err != nil {
			return nil, err
		}
		if listing.Phase.Finished() {
			return nil, invalid("cannot shutdown a completed workflow: %q is %s", listing.Stream.Name, listing.Phase)
		}
		shutdown := workflow.Shutdown{Actor: actorOf(r), Strategy: strategy, Message: body.Message}
		return answer(events.KindWorkflow, nameOf(r))(s.commandWorkflow(r, listing.Stream, shutdown))
	}
}
