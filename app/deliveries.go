package app

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/binding"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// EventRequest is an event for a namespace's bindings. Its header must hold no credential.
type EventRequest struct {
	Namespace, Discriminator string
	Header                   map[string][]string
	Payload                  []byte
	Key                      Key
}

// Delivery is the workflow that one binding has submitted. Repeated says that the same signed body made it earlier.
type Delivery struct {
	Binding, Workflow string
	Repeated          bool
}

// Deliver offers an event to every binding, whatever becomes of the others.
func (s *Submissions) Deliver(ctx context.Context, caller *Caller, request EventRequest) ([]Delivery, error) {
	in := Ref{Namespace: request.Namespace, Name: request.Discriminator}
	if err := s.requireCreate(ctx, caller, in); err != nil {
		return nil, err
	}
	if err := s.guard.require(ctx, caller, May("list", events.KindBinding), in); err != nil {
		return nil, err
	}
	if request.Namespace == "" {
		return nil, Invalid("an event needs a namespace")
	}
	event, err := binding.ReadEvent(request.Namespace, request.Discriminator, request.Header, request.Payload)
	if err != nil {
		return nil, Invalid("%v", err)
	}
	ctx, cancel := s.copying(ctx, caller)
	defer cancel()
	query := projections.Query{Kind: events.KindBinding, Namespace: request.Namespace, WithManifest: true}
	bindings, err := s.store.List(ctx, query)
	if err != nil {
		return nil, err
	}
	// No posted event can pass for a run's end, since the bindings that ask for those are offered no other.
	bindings = slices.DeleteFunc(bindings, func(l projections.Listing) bool { return projections.ObjectOf(l).FollowsRuns() })
	slices.SortFunc(bindings, func(a, b projections.Listing) int { return cmp.Compare(a.Stream.Name, b.Stream.Name) })
	var deliveries []Delivery
	var lines []string
	var code Code
	for _, to := range bindings {
		made, err := s.deliver(ctx, caller, to, event, request.Key)
		switch {
		case err != nil:
			failure := s.service.Public(ctx, "deliver an event", about(events.KindWorkflow, made.Workflow, err))
			s.log.Warn().Str("namespace", request.Namespace).Str("binding", made.Binding).
				Str("reason", failure.Message).Msg("WorkflowEventBindingError")
			// The highest code is the likeliest to pass, and so to be worth sending the event again for.
			code = max(code, failure.Code)
			lines = append(lines, fmt.Sprintf("binding %q failed: %s", made.Binding, failure.Message))
		case made.Repeated:
			deliveries = append(deliveries, made)
			lines = append(lines, fmt.Sprintf("binding %q had already submitted %s", made.Binding, made.Workflow))
		case made.Workflow != "":
			deliveries = append(deliveries, made)
			lines = append(lines, fmt.Sprintf("binding %q submitted %s", made.Binding, made.Workflow))
		}
	}
	if code != 0 {
		return nil, &Error{Code: code, Message: strings.Join(lines, "\n")}
	}
	return deliveries, nil
}

func (s *Submissions) deliver(
	ctx context.Context, caller *Caller, to projections.Listing, event binding.Event, key Key,
) (Delivery, error) {
	submit := func(ctx context.Context, request controller.Request) (projections.Listing, error) {
		return s.engine.Bindings.Deliver(ctx, request, to, event)
	}
	if caller.Signature != "" {
		name, repeated, err := s.starter.oncePerSignature(ctx, caller, to.Stream, submit)
		return Delivery{to.Stream.Name, name, repeated}, err
	}
	made, err := s.starter.once(ctx, caller.Name, to.Stream.Namespace, to.Stream.Name, key, submit)
	return Delivery{Binding: to.Stream.Name, Workflow: made.Stream.Name}, err
}
