package app

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/projections/rebuild"
)

// Objects reads and deletes objects of any kind.
type Objects struct {
	guard    guard
	store    Store
	engine   *controller.Controller
	finder   finder
	renderer renderer
	redactor redactor
}

// GetRequest asks for one object. At, if set, shows it as it stood, even if it has been deleted since.
type GetRequest struct {
	Kind events.Kind
	Ref
	Fields Fields
	At     projections.Moment
}

// Get gives an object as JSON, which must not be changed. Of those that have been removed it gives only workflows.
func (o *Objects) Get(ctx context.Context, caller *Caller, request GetRequest) (json.RawMessage, error) {
	kind := request.Kind
	if err := o.guard.requireOn(ctx, caller, "get", kind, request.Ref); err != nil {
		return nil, err
	}
	if !request.At.IsZero() {
		return o.getAt(ctx, caller, request)
	}
	find := o.finder.findLive
	if kind == events.KindWorkflow {
		find = o.finder.find
	}
	listing, err := find(ctx, kind, request.Ref, needsManifest(kind, request.Fields))
	if err != nil {
		return nil, err
	}
	if kind == events.KindCron && projections.LeavesOutRuns(listing) {
		state, err := controller.LoadCron(ctx, o.store, listing.Stream)
		if err != nil {
			return nil, err
		}
		listing = projections.WholeCron(state)
	}
	listing.Status, err = o.redactor.status(ctx, caller, kind, listing.Status)
	if err != nil {
		return nil, err
	}
	return o.renderer.one(ctx, listing, request.Fields)
}

func (o *Objects) getAt(ctx context.Context, caller *Caller, request GetRequest) (json.RawMessage, error) {
	kind := request.Kind
	stream, err := o.finder.findAt(ctx, kind, request.Ref, request.At)
	if err != nil {
		return nil, err
	}
	share := o.renderer.reads.newShare(holdsNothing)
	defer untilAnswered(ctx, share.Release)
	if kind == events.KindWorkflow {
		state := workflow.New(stream)
		share = share.and(func() int { return state.Size().Held })
		if err := foldUntil(ctx, share, stream, request.At, state.Apply); err != nil {
			return nil, err
		}
		encoded, err := encodeWorkflow(ctx, share, state, request.Fields)
		share.Shrink(cap(encoded))
		share.Settle()
		return encoded, err
	}
	folder := rebuild.NewFolder(stream)
	if err := foldUntil(ctx, share, stream, request.At, folder.Apply); err != nil {
		return nil, err
	}
	object := folder.Show()
	object.Status, err = o.redactor.status(ctx, caller, kind, object.Status)
	if err != nil {
		return nil, err
	}
	return request.Fields.encode(object)
}

// foldUntil refuses a moment that the history has not reached.
func foldUntil(ctx context.Context, share share, stream events.Stream, at projections.Moment, apply func(events.Record)) error {
	reached, err := readUntil(ctx, share, stream.UID, at, apply)
	if err != nil {
		return about(stream.Kind, stream.Name, err)
	}
	if err := at.Check(reached); err != nil {
		return notFound("%s %q: %v", stream.Kind, stream.Name, err)
	}
	return nil
}

// List hands over the live objects that a request selects as it reads them, and so needs no more memory than a page.
func (o *Objects) List(ctx context.Context, caller *Caller, request ListRequest) (metav1.ListMeta, error) {
	kind := request.Query.Kind
	if err := request.authorize(ctx, o.guard, caller, "list"); err != nil {
		return metav1.ListMeta{}, err
	}
	selected, _ := request.Fields.under("items")
	request.Query.WithManifest = needsManifest(kind, selected)
	return request.send(ctx, o.renderer.reads, func(listing projections.Listing) (_ shown, err error) {
		listing.Status, err = o.redactor.status(ctx, caller, kind, listing.Status)
		if err != nil {
			return shown{}, err
		}
		return o.renderer.amongMany(ctx, listing, selected)
	})
}

// ExplainRequest names a workflow or a cron.
type ExplainRequest struct {
	Kind events.Kind
	Ref
}

// Explain says what a workflow or a cron is waiting for.
func (o *Objects) Explain(ctx context.Context, caller *Caller, request ExplainRequest) (projections.Explanation, error) {
	if err := o.guard.require(ctx, caller, May("get", request.Kind), request.Ref); err != nil {
		return projections.Explanation{}, err
	}
	listing, err := o.finder.find(ctx, request.Kind, request.Ref, false)
	if err != nil {
		return projections.Explanation{}, err
	}
	var explanation projections.Explanation
	if request.Kind == events.KindWorkflow {
		explanation, err = o.renderer.folds.explain(ctx, listing.Stream)
	} else {
		explanation, err = controller.Explain(ctx, o.store, listing.Stream)
	}
	if err == nil {
		explanation.Chain, err = chainOf(ctx, o.guard, o.store, caller, listing)
	}
	return explanation, about(request.Kind, request.Name, err)
}
