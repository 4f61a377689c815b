package app

import (
	"context"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// attemptsShown is how many of a notifier's last events an overview has.
const attemptsShown = 50

// Notifiers has what only notifiers can do. They are stored, read and deleted as other kinds are.
type Notifiers struct {
	guard    guard
	store    Store
	engine   *controller.Controller
	finder   finder
	redactor redactor
}

// Test sends a sample, and gives the attempt as it is recorded. A receiver's refusal is no error of the request's.
func (n *Notifiers) Test(ctx context.Context, caller *Caller, ref Ref) (projections.NotifierTest, error) {
	if err := n.guard.requireOn(ctx, caller, "update", events.KindNotifier, ref); err != nil {
		return projections.NotifierTest{}, err
	}
	ctx, cancel := writing(ctx)
	defer cancel()
	recorded, err := n.engine.Notifiers.Test(ctx, caller.Name, ref.Namespace, ref.Name)
	if err != nil {
		return projections.NotifierTest{}, about(events.KindNotifier, ref.Name, err)
	}
	return projections.NotifierTestOf(recorded.Event), nil
}

// NotifierOverview is a notifier with the end of its history.
type NotifierOverview struct {
	Listing projections.Listing
	Latest  []events.Record
}

// Overview gives one notifier, live or removed.
func (n *Notifiers) Overview(ctx context.Context, caller *Caller, ref Ref) (shown NotifierOverview, err error) {
	if err := n.guard.require(ctx, caller, May("get", events.KindNotifier), ref); err != nil {
		return shown, err
	}
	shown.Listing, err = n.finder.find(ctx, events.KindNotifier, ref, true)
	if err != nil {
		return shown, err
	}
	records, err := n.store.Events(ctx, shown.Listing.Stream.UID, max(0, shown.Listing.Version-attemptsShown), attemptsShown)
	for _, record := range records {
		shown.Latest = append(shown.Latest, n.redactor.record(ctx, caller, events.KindNotifier, record))
	}
	return shown, err
}

// requireTold asks of a notifier's author the right to read all that it passes on.
func (g guard) requireTold(ctx context.Context, caller *Caller, manifest *spec.Notifier) error {
	in := Ref{Namespace: manifest.Metadata.Namespace}
	if manifest.Spec.AllNamespaces {
		in.Namespace = ""
		if err := g.require(ctx, caller, May("create", events.KindNotifier), in); err != nil {
			return err
		}
	}
	if manifest.Spec.LogTail > 0 {
		return g.require(ctx, caller, ReadLogs, in)
	}
	return g.require(ctx, caller, May("get", events.KindWorkflow), in)
}
