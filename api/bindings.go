package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/binding"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func (s *Server) bindingRoutes(router *routes) {
	serve := func(store func(context.Context, controller.Request, *spec.WorkflowEventBinding) (projections.Listing, error), lint bool) http.HandlerFunc {
		return writeManifest(s, events.KindBinding, lint, func(m *spec.WorkflowEventBinding) *spec.Header { return &m.Header }, store)
	}
	s.storedRoutes(router, events.KindBinding,
		serve(s.Controller.Bindings.Create, false), serve(s.Controller.Bindings.Create, true), serve(s.Controller.Bindings.Update, false))
	for _, route := range []string{"", "/", "/{name}"} {
		router.post("/api/v1/events/{namespace}"+route, may("create", events.KindWorkflow).orSigned(), s.handle(s.receiveEvent))
	}
}

// Deliveries are the workflows that an event has submitted.
type Deliveries struct {
	Submitted []Delivery `json:"submitted,omitempty"`
	// AlreadySubmitted are those that the same signed body made earlier. They may be gone by now.
	AlreadySubmitted []Delivery `json:"alreadySubmitted,omitempty"`
}

// Delivery is the workflow that one binding has submitted.
type Delivery struct {
	Binding  string `json:"binding"`
	Workflow string `json:"workflow"`
}

// receiveEvent offers the event to every binding, whatever becomes of the others.
func (s *Server) receiveEvent(r *http.Request) (any, error) {
	if err := s.permit(r, may("list", events.KindBinding), namespaceOf(r)); err != nil {
		return nil, err
	}
	event, err := s.readEvent(r)
	if err != nil {
		return nil, err
	}
	ctx, cancel := writing(r)
	defer cancel()
	bindings, err := s.Store.List(ctx, projections.Query{Kind: events.KindBinding, Namespace: namespaceOf(r), WithManifest: true})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(bindings, func(a, b projections.Listing) int { return cmp.Compare(a.Stream.Name, b.Stream.Name) })
	var deliveries Deliveries
	var lines []string
	code := 0
	for _, listing := range bindings {
		name, repeated, err := s.deliver(r, listing, event)
		switch {
		case err != nil:
			failure := s.publicError(r, about(events.KindWorkflow, name, err))
			s.Log.Warn().Str("namespace", namespaceOf(r)).Str("binding", listing.Stream.Name).Str("reason", failure.Message).Msg("WorkflowEventBindingError")
			// The highest code is the likeliest to pass, and so to be worth sending the event again for.
			code, lines = max(code, failure.Code), append(lines, fmt.Sprintf("binding %q failed: %s", listing.Stream.Name, failure.Message))
		case repeated:
			deliveries.AlreadySubmitted = append(deliveries.AlreadySubmitted, Delivery{listing.Stream.Name, name})
			lines = append(lines, fmt.Sprintf("binding %q had already submitted %s", listing.Stream.Name, name))
		case name != "":
			deliveries.Submitted = append(deliveries.Submitted, Delivery{listing.Stream.Name, name})
			lines = append(lines, fmt.Sprintf("binding %q submitted %s", listing.Stream.Name, name))
		}
	}
	if code != 0 {
		return nil, &Error{Code: code, Message: strings.Join(lines, "\n")}
	}
	return deliveries, nil
}

// deliver gives each binding time of its own.
func (s *Server) deliver(r *http.Request, to projections.Listing, event binding.Event) (name string, repeated bool, err error) {
	submit := func(ctx context.Context, request controller.Request) (projections.Listing, error) {
		return s.Controller.Bindings.Deliver(ctx, request, to, event)
	}
	if visitOf(r).Signature != "" {
		return s.oncePerSignature(r, to.Stream.Name, submit)
	}
	made, err := s.once(r, namespaceOf(r), to.Stream.Name, submit)
	return made.Stream.Name, false, err
}

func (s *Server) readEvent(r *http.Request) (binding.Event, error) {
	if namespaceOf(r) == "" {
		return binding.Event{}, invalid("an event needs a namespace")
	}
	body, err := readBody(r, spec.MaxManifestBytes)
	if err != nil {
		return binding.Event{}, err
	}
	// A proxy may repeat the token under any name.
	headers, token := r.Header.Clone(), string(bearerOf(r))
	headers.Del("X-Hook-UUID") // It is Bitbucket's secret.
	for name, values := range headers {
		if slices.ContainsFunc(values, func(value string) bool { return token != "" && strings.TrimPrefix(value, "Bearer ") == token }) {
			delete(headers, name)
		}
	}
	event, err := binding.ReadEvent(namespaceOf(r), nameOf(r), headers, body)
	if err != nil {
		return event, invalid("%v", err)
	}
	return event, nil
}
