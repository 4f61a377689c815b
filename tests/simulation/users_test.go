package simulation

import (
	"errors"
	"slices"
	"time"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

const user = "user"

var request = controller.Request{Actor: user}

// userAction is one request. A listing without an error is an acknowledgement.
type userAction struct {
	at time.Time
	do func(*controller.Controller) (projections.Listing, error)
}

func (w *world) plan(after time.Duration, do func(*controller.Controller) (projections.Listing, error)) {
	w.users = append(w.users, userAction{w.now.Add(after), do})
	slices.SortStableFunc(w.users, func(a, b userAction) int { return a.at.Compare(b.at) })
}

func (w *world) planUsers() {
	w.plan(0, func(c *controller.Controller) (projections.Listing, error) {
		return c.Templates.Create(ctx, request, events.KindTemplate, w.generateLibrary())
	})
	w.plan(0, func(c *controller.Controller) (projections.Listing, error) {
		return projections.Listing{}, c.Locks.SetLimit(ctx, user, namespace, storedSemaphore, new(semaphoreLimit))
	})
	if w.chance(0.2) {
		w.plan(w.upTo(time.Minute), func(c *controller.Controller) (projections.Listing, error) {
			return c.Templates.Update(ctx, request, events.KindTemplate, w.generateLibrary())
		})
	}
	w.planDependencies()
	span := time.Minute
	if w.chance(0.25) {
		span = 3 * time.Minute
		w.planCron(span)
		w.planWaitingCron()
	}
	for range 1 + w.random.IntN(2) {
		w.planWorkflow(w.upTo(20 * time.Second))
	}
	w.planOperations(span)
	// The faults go on until the users' last action.
	w.plan(span, func(*controller.Controller) (projections.Listing, error) { return projections.Listing{}, nil })
}

// planWorkflow reuses a few names, so that an old run's timers and pods meet a new run.
func (w *world) planWorkflow(after time.Duration) {
	manifest := &spec.Workflow{}
	manifest.Metadata.Namespace, manifest.Metadata.Name = namespace, pick(w, "a", "b")
	manifest.Spec, manifest.Metadata.Annotations = w.generateSpec(2)
	w.addDeadline(events.KindWorkflow, manifest.Metadata.Annotations)
	w.plan(after, func(c *controller.Controller) (projections.Listing, error) {
		return c.Submissions.Submit(ctx, request, manifest)
	})
	if !w.chance(0.3) {
		return
	}
	input := pick[workflow.Input](w, workflow.Delete{Actor: user}, workflow.Shutdown{Actor: user, Strategy: pick(w, spec.ShutdownStop, spec.ShutdownTerminate)},
		workflow.SetDeadline{Actor: user, Seconds: pick(w, nil, new(int64(0)), new(int64(15)))})
	after += w.upTo(pick(w, time.Second, 20*time.Second))
	w.plan(after, func(c *controller.Controller) (projections.Listing, error) {
		found, err := c.Catalog.FindLive(ctx, events.KindWorkflow, namespace, manifest.Metadata.Name)
		if err != nil {
			return found, err
		}
		w.ledger.disturbed[found.Stream.UID] = true
		if command, mayBeRefused := input.(workflow.Command); mayBeRefused {
			return c.Workflows.Execute(ctx, found.Stream, command)
		}
		return c.Workflows.Command(ctx, found.Stream, input)
	})
	if w.chance(0.5) {
		w.plan(after+w.upTo(5*time.Second), func(c *controller.Controller) (projections.Listing, error) {
			return c.Submissions.Submit(ctx, request, manifest)
		})
	}
}

func (w *world) planCron(span time.Duration) {
	w.plan(time.Second, func(c *controller.Controller) (projections.Listing, error) {
		return c.Crons.Create(ctx, request, w.generateCron())
	})
	command := func(after time.Duration, command cron.Command) {
		w.plan(after, func(c *controller.Controller) (projections.Listing, error) {
			found, err := c.Catalog.FindLive(ctx, events.KindCron, namespace, "cron")
			if err != nil {
				return found, err
			}
			return c.Crons.Command(ctx, found.Stream, user, command)
		})
	}
	switch at := w.upTo(span); w.random.IntN(8) {
	case 0:
		command(at, cron.Suspend)
		command(at+w.upTo(3*time.Minute), cron.Resume)
	case 1:
		command(at, cron.Backfill{Start: w.now.Add(-time.Minute)}.Command)
		if w.chance(0.3) {
			command(at+time.Second, cron.Backfill{Start: w.now.Add(-10 * time.Minute)}.Command)
			command(at+w.upTo(20*time.Second), cron.CancelBackfill)
		}
	case 2:
		w.plan(at, func(c *controller.Controller) (projections.Listing, error) {
			return c.Crons.Update(ctx, request, w.generateCron())
		})
	case 3:
		command(at, cron.Delete)
	case 4:
		// A tick that refers to it then fails, and so may any workflow.
		w.ledger.libraryMayBeGone = true
		w.plan(at, func(c *controller.Controller) (projections.Listing, error) {
			return projections.Listing{}, c.Templates.Delete(ctx, user, events.KindTemplate, namespace, libraryName)
		})
	}
}

// nextUserAction tries again after an unknown outcome, as a careful client would.
func (w *world) nextUserAction() {
	action, server := w.users[0], w.anyProcess()
	var listing projections.Listing
	err := errInjected
	if server != nil {
		listing, err = action.do(server.controller)
	}
	faults, invalid := errors.AsType[spec.Faults](err)
	switch {
	case errors.Is(err, errInjected):
		w.users[0].at = w.now.Add(w.upTo(2 * time.Second))
		return
	case invalid && !w.ledger.libraryMayBeGone && faults[0].Path != "start":
		w.fail("the generator made an invalid manifest: %v", err)
	case err == nil && listing.Version > 0:
		w.checkAcknowledged(listing)
	}
	w.users = w.users[1:]
}

// eachLive gives every live stream of a kind to a command, once the faults have stopped.
func (w *world) eachLive(kind events.Kind, do func(*controller.Controller, events.Stream) (projections.Listing, error)) {
	for _, head := range w.store.All() {
		if head.Live && head.Stream.Kind == kind {
			w.plan(0, func(c *controller.Controller) (projections.Listing, error) { return do(c, head.Stream) })
		}
	}
	w.stepWhile("commanding", func() bool { return len(w.users) > 0 })
}

func (w *world) suspendCrons() {
	w.eachLive(events.KindCron, func(c *controller.Controller, stream events.Stream) (projections.Listing, error) {
		return c.Crons.Command(ctx, stream, user, suspendForGood)
	})
}

func (w *world) deleteEverything() {
	w.eachLive(events.KindCron, func(c *controller.Controller, stream events.Stream) (projections.Listing, error) {
		return c.Crons.Command(ctx, stream, user, cron.Delete)
	})
	w.eachLive(events.KindWorkflow, func(c *controller.Controller, stream events.Stream) (projections.Listing, error) {
		if w.ledger.workflows[stream.UID].Cron != "" {
			return projections.Listing{}, nil // Its cron's deletion must see to it.
		}
		return c.Workflows.Command(ctx, stream, workflow.Delete{Actor: user})
	})
}
