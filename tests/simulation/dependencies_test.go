package simulation

import (
	"slices"
	"time"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

const sequelName, awaitedName = "sequel", "cron"

// planDependencies stores its bindings before any workflow is submitted, so each is owed every end.
func (w *world) planDependencies() {
	if !w.chance(0.12) {
		return
	}
	for _, name := range []string{"first", "second"}[:pick(w, 1, 1, 2)] {
		w.plan(0, func(c *controller.Controller) (projections.Listing, error) {
			return c.Bindings.Create(ctx, request, followingBinding(name))
		})
	}
	// Until it is there, the bindings fail.
	w.plan(pick(w, 0, w.upTo(30*time.Second)), func(c *controller.Controller) (projections.Listing, error) {
		sequel := &spec.WorkflowTemplate{Spec: briefSpec()}
		sequel.Metadata.Namespace, sequel.Metadata.Name = namespace, sequelName
		return c.Templates.Create(ctx, request, events.KindTemplate, sequel)
	})
}

// followingBinding selects all but errors, and so its own runs too.
func followingBinding(name string) *spec.WorkflowEventBinding {
	binding := &spec.WorkflowEventBinding{Spec: spec.BindingSpec{
		Event:  spec.EventSelector{Selector: `payload.phase != "Error"`},
		Submit: &spec.BindingSubmit{WorkflowTemplateRef: spec.WorkflowTemplateRef{Name: sequelName}},
	}}
	binding.Metadata.Namespace, binding.Metadata.Name = namespace, name
	binding.Metadata.Annotations = map[string]string{spec.AnnotationEvent: spec.EventRunEnded}
	return binding
}

func briefSpec() spec.WorkflowSpec {
	return spec.WorkflowSpec{Entrypoint: "rest", Templates: []spec.Template{{Name: "rest", Suspend: &spec.Suspend{Duration: "1s"}}}}
}

// planWaitingCron adds one that waits for the generated cron.
func (w *world) planWaitingCron() {
	if !w.chance(0.4) {
		return
	}
	waiter := &spec.CronWorkflow{Spec: spec.CronSpec{
		Schedules: []string{"* * * * *"}, WorkflowSpec: briefSpec(),
		ConcurrencyPolicy: pick(w, spec.ConcurrencyAllow, spec.ConcurrencyForbid, spec.ConcurrencyReplace),
	}}
	waiter.Metadata.Namespace, waiter.Metadata.Name = namespace, "waiter"
	waiter.Metadata.Annotations = map[string]string{
		spec.AnnotationWaitFor: awaitedName, spec.AnnotationWaitTimeout: pick(w, "20s", "2m"),
		spec.AnnotationCatchUp: pick(w, "true", "false"),
	}
	w.plan(time.Second, func(c *controller.Controller) (projections.Listing, error) {
		return c.Crons.Create(ctx, request, waiter)
	})
}

// isNoticed reports whether a binding has yet to read one of a run's ends.
func (w *world) isNoticed(uid string) bool {
	return w.store.HasNotices() && slices.ContainsFunc(w.store.All(), func(head controller.Head) bool {
		notices, _ := w.store.Notices(ctx, head.Stream.UID, 1_000)
		return slices.ContainsFunc(notices, func(notice controller.Notice) bool { return notice.UID == uid })
	})
}

// checkSequels sees that each end which a binding selects has had exactly one outcome: a run, or a reason.
func (w *world) checkSequels(binding events.Stream, history []events.Record) {
	owed := map[string]int{}
	for _, record := range history {
		if failed, is := record.Event.(events.BindingFailed); is {
			owed[failed.Run.UID]--
		}
	}
	for uid, run := range w.ledger.workflows {
		for _, record := range w.history(uid) {
			switch record.Event.(type) {
			case events.WorkflowSucceeded, events.WorkflowFailed:
				owed[uid]++
			}
		}
		if after := run.After; after != nil && slices.Index(after.Bindings, binding.Name) >= 0 {
			if at := slices.Index(after.Bindings, binding.Name); at == len(after.Bindings)-1 {
				owed[after.Runs[0].UID]--
				w.counts["(runs started by another's end)"]++
			} else if slices.Contains(after.Bindings[at+1:], binding.Name) {
				w.fail("the chain of %s goes round: %v", run.Stream.Name, after.Bindings)
			}
		}
	}
	for _, head := range w.store.All() {
		if left := owed[head.Stream.UID]; left != 0 {
			w.fail("exactly once: binding %s owes %d outcomes for the ends of %s", binding.Name, left, head.Stream.UID)
		}
	}
}

// checkWaits sees that each tick that waited has one outcome, and that it ran only after a success of the other cron's
// run of its minute, or a false `when`.
func (w *world) checkWaits(history []events.Record) {
	waiting, released := map[int64]bool{}, map[int64]bool{}
	end := func(tick events.Tick) {
		if tick.Waited && !waiting[tick.ScheduledTime.Unix()] {
			w.fail("the tick of %s has a second outcome", tick.ScheduledTime)
		} else if tick.Waited {
			delete(waiting, tick.ScheduledTime.Unix())
		}
	}
	for _, record := range history {
		switch e := record.Event.(type) {
		case events.CronTickWaiting:
			waiting[e.ScheduledTime.Unix()] = true
		case events.CronTickReleased:
			released[e.ScheduledTime.Unix()] = true
			w.checkRelease(e.ScheduledTime, record.Time)
		case events.CronTickSkipped:
			end(e.Tick)
		case events.CronTickFailed:
			end(e.Tick)
		case events.CronTickFired:
			end(e.Tick)
			if len(waiting)+len(released) > 0 && !released[e.ScheduledTime.Unix()] {
				w.fail("the tick of %s ran without having been released", e.ScheduledTime)
			}
		}
	}
	for scheduled := range waiting {
		if !released[scheduled] { // One that was released may have met the cron's suspension.
			w.fail("never stuck: a tick has waited to the end")
		}
	}
}

// checkRelease also finds a notice that was lost, where no fault can have delayed one.
func (w *world) checkRelease(scheduled, at time.Time) {
	if !w.hadSettled(scheduled, at) {
		w.fail("the tick of %s was released before the run that it waits for had succeeded", scheduled)
	}
	if before := at.Add(-time.Second); w.calm && before.After(scheduled) && w.hadSettled(scheduled, before) {
		w.fail("the tick of %s was released late", scheduled)
	}
}

// hadSettled reports whether the generated cron's tick had a success, or a false `when`, by a time.
func (w *world) hadSettled(scheduled, by time.Time) bool {
	isInTime := func(record events.Record) bool { return !record.Time.After(by) || w.database.clockJumped }
	for _, head := range w.store.All() {
		if head.Stream.Kind != events.KindCron || head.Stream.Name != awaitedName {
			continue
		}
		for _, record := range w.history(head.Stream.UID) {
			switch e := record.Event.(type) {
			case events.CronTickSkipped:
				if e.ScheduledTime.Equal(scheduled) && e.Cause == events.CauseWhenFalse && isInTime(record) {
					return true
				}
			case events.CronTickFired:
				if e.ScheduledTime.Equal(scheduled) && slices.ContainsFunc(w.history(e.Run.UID), func(r events.Record) bool {
					_, succeeded := r.Event.(events.WorkflowSucceeded)
					return succeeded && isInTime(r)
				}) {
					return true
				}
			}
		}
	}
	return false
}
