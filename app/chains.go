package app

import (
	"context"
	"errors"
	"slices"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// One side of a chain has this many links at most, and looks at this many of a topic's followers.
const linksOfSide, followersRead = 25, 200

// chainWalk gathers one side of a chain, depth first.
type chainWalk struct {
	store     Store
	namespace string
	// mayList hides what the caller could find only by a list.
	mayList func(events.Kind) bool

	links   []projections.ChainLink
	partial bool
}

// chainOf is for a caller who may get the workflow or the cron. It gives nil for one that stands alone.
func chainOf(ctx context.Context, g guard, store Store, caller *Caller, listing projections.Listing) (*projections.Chain, error) {
	namespace := listing.Stream.Namespace
	earlier := chainWalk{store: store, namespace: namespace, mayList: func(kind events.Kind) bool {
		return g.permits(ctx, caller, May("list", kind), namespace)
	}}
	later := earlier
	var back, forth error
	if listing.Stream.Kind == events.KindCron {
		path := []string{listing.Stream.Name}
		back, forth = earlier.awaitedCrons(ctx, listing, path), later.waitingCrons(ctx, path)
	} else {
		back, forth = earlier.predecessors(ctx, listing, 1), later.successors(ctx, listing, 1)
	}
	if err := errors.Join(back, forth); err != nil || len(earlier.links)+len(later.links) == 0 {
		return nil, err
	}
	return &projections.Chain{Earlier: earlier.links, Later: later.links, Partial: earlier.partial || later.partial}, nil
}

// add reports whether there was room.
func (w *chainWalk) add(link projections.ChainLink) bool {
	if len(w.links) == linksOfSide {
		w.partial = true
		return false
	}
	w.links = append(w.links, link)
	return true
}

func linkOf(listing projections.Listing, distance int, note string) projections.ChainLink {
	stream := listing.Stream
	return projections.ChainLink{
		Kind: stream.Kind, Name: stream.Name, UID: stream.UID, Phase: listing.Phase, Distance: distance, Note: note,
	}
}

// afterOf reads a run's first event, if a binding or a cron has started it.
func (w *chainWalk) afterOf(ctx context.Context, run projections.Listing) (*events.After, error) {
	if run.Labels[projections.LabelAfter] == "" && run.Labels[spec.LabelCron] == "" {
		return nil, nil
	}
	first, err := w.store.Events(ctx, run.Stream.UID, 0, 1)
	if len(first) == 0 {
		return nil, err
	}
	submitted, _ := first[0].Event.(events.WorkflowSubmitted)
	return submitted.After, nil
}

func (w *chainWalk) predecessors(ctx context.Context, of projections.Listing, distance int) error {
	after, err := w.afterOf(ctx, of)
	if after == nil {
		return err
	}
	for _, run := range after.Runs {
		link := projections.ChainLink{
			Kind: events.KindWorkflow, Name: run.Name, Distance: distance, Note: "waited for as a run of cron " + run.Cron,
		}
		if len(after.Bindings) > 0 {
			link.Note = "its end was taken by binding " + after.Bindings[len(after.Bindings)-1]
		}
		listing, err := w.store.Get(ctx, run.UID, false)
		if errors.Is(err, ErrNotFound) {
			link.Note += "; it has been purged"
		} else if err != nil {
			return err
		}
		link.UID, link.Phase = listing.Stream.UID, listing.Phase
		if !w.add(link) {
			return nil
		}
		if err := w.predecessors(ctx, listing, distance+1); err != nil {
			return err
		}
	}
	return nil
}

func (w *chainWalk) successors(ctx context.Context, run projections.Listing, distance int) error {
	if err := w.startedByBindings(ctx, run, distance); err != nil {
		return err
	}
	if err := w.failedBindings(ctx, run, distance); err != nil {
		return err
	}
	return w.waitingRuns(ctx, run, distance)
}

// visit adds a later run, and all that comes after it.
func (w *chainWalk) visit(ctx context.Context, run projections.Listing, distance int, note string) error {
	if !w.add(linkOf(run, distance, note)) {
		return nil
	}
	return w.successors(ctx, run, distance+1)
}

func (w *chainWalk) startedByBindings(ctx context.Context, run projections.Listing, distance int) error {
	after, _ := Labelled(projections.LabelAfter, run.Stream.UID) // A UID is a valid value.
	started, err := w.store.List(ctx, projections.Query{
		Kind: events.KindWorkflow, Scope: projections.ScopeAll, Namespace: w.namespace, Labels: after, Limit: linksOfSide + 1,
	})
	if len(started) == 0 || !w.mayList(events.KindWorkflow) {
		return err
	}
	for _, next := range slices.Backward(started) {
		if err := w.visit(ctx, next, distance, "started by binding "+next.Labels[spec.LabelBinding]); err != nil {
			return err
		}
	}
	return nil
}

func (w *chainWalk) followers(ctx context.Context, kind events.Kind, topic string) ([]projections.Listing, error) {
	found, err := w.store.Followers(ctx, w.namespace, topic, followersRead)
	found = slices.DeleteFunc(found, func(l projections.Listing) bool { return l.Stream.Kind != kind })
	if len(found) == 0 || !w.mayList(kind) {
		return nil, err
	}
	return found, nil
}

func (w *chainWalk) failedBindings(ctx context.Context, run projections.Listing, distance int) error {
	bindings, err := w.followers(ctx, events.KindBinding, projections.TopicRunEnds)
	for _, binding := range bindings {
		for _, failure := range projections.FailuresOf(binding).Latest {
			if failure.Run.UID == run.Stream.UID {
				link := linkOf(binding, distance, "started nothing: "+failure.Error)
				link.Trouble = true
				w.add(link)
			}
		}
	}
	return err
}

// waitingRuns adds, for each cron that waits for a run's, its run of that period, or else the cron.
func (w *chainWalk) waitingRuns(ctx context.Context, run projections.Listing, distance int) error {
	name := run.Labels[spec.LabelCron]
	if name == "" {
		return nil
	}
	waiters, err := w.followers(ctx, events.KindCron, projections.TopicOfCron(name))
	if err != nil {
		return err
	}
	for _, waiter := range waiters {
		if w.partial {
			return nil
		}
		if err := w.waitingRun(ctx, waiter, name, run.Stream.Name, distance); err != nil {
			return err
		}
	}
	return nil
}

func (w *chainWalk) waitingRun(ctx context.Context, waiter projections.Listing, cron, run string, distance int) error {
	state, err := controller.LoadCron(ctx, w.store, waiter.Stream)
	if err != nil {
		return err
	}
	tick, isScheduled := state.TickAwaiting(cron, run)
	if !isScheduled {
		return nil
	}
	next, err := w.store.Get(ctx, state.RunFor(tick).UID, false)
	if errors.Is(err, ErrNotFound) {
		w.add(linkOf(waiter, distance, state.DescribeUnrun(tick)))
		return nil
	} else if err != nil {
		return err
	}
	after, err := w.afterOf(ctx, next)
	if after == nil || !slices.ContainsFunc(after.Runs, func(p events.Predecessor) bool { return p.Cron == cron }) {
		return err // It ran before its cron began to wait for this one.
	}
	return w.visit(ctx, next, distance, "waited for it, as a run of cron "+waiter.Stream.Name)
}

// addCron reports whether to go on beyond a cron. path leads to its neighbour.
func (w *chainWalk) addCron(listing projections.Listing, path []string) bool {
	link := linkOf(listing, len(path), "")
	isCycle := slices.Contains(path, link.Name)
	switch trouble := projections.TroubleOf(listing); {
	case !listing.Live:
		link.UID, link.Note = "", "there is no such cron"
	case isCycle:
		link.Note = "this closes a cycle, whose crons skip their ticks"
	case trouble != nil:
		link.Note = trouble.Reason
	}
	link.Trouble = link.Note != ""
	return w.add(link) && listing.Live && !isCycle
}

func (w *chainWalk) awaitedCrons(ctx context.Context, waiter projections.Listing, path []string) error {
	for _, name := range projections.CronsAwaitedBy(waiter) {
		if w.partial {
			return nil
		}
		awaited, err := w.store.Find(ctx, events.KindCron, w.namespace, name, false)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		awaited.Stream.Kind, awaited.Stream.Name = events.KindCron, name
		if !w.addCron(awaited, path) {
			continue
		}
		if err := w.awaitedCrons(ctx, awaited, append(slices.Clip(path), name)); err != nil {
			return err
		}
	}
	return nil
}

func (w *chainWalk) waitingCrons(ctx context.Context, path []string) error {
	waiters, err := w.followers(ctx, events.KindCron, projections.TopicOfCron(path[len(path)-1]))
	if err != nil {
		return err
	}
	for _, waiter := range waiters {
		if !w.addCron(waiter, path) {
			continue
		}
		if err := w.waitingCrons(ctx, append(slices.Clip(path), waiter.Stream.Name)); err != nil {
			return err
		}
	}
	return nil
}
