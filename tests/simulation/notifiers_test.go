package simulation

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/notification"
	"github.com/wakeline/wakeline/domain/notifier"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// The notifiers. The first two want every occasion, and the last is deleted while its receiver is down.
const forProgram, forPeople, doomed = "program", "people", "doomed"

// receivers are those of a seed that has notifiers.
type receivers struct {
	downFrom, downUntil time.Time
	// taken has what each notifier's receiver has taken, repeats and all.
	taken map[string][]notification.Message
}

// owedOccasion is an event that was committed while a notifier was live.
type owedOccasion struct {
	occasion notification.Occasion
	stream   events.Stream
	record   events.Record
}

func (w *world) planNotifiers() {
	if !w.chance(0.15) {
		return
	}
	w.receivers = &receivers{taken: map[string][]notification.Message{}}
	if w.chance(0.5) {
		w.receivers.downFrom = w.now.Add(w.upTo(40 * time.Second))
		w.receivers.downUntil = w.receivers.downFrom.Add(w.upTo(pick(w, 10*time.Second, 2*time.Minute)))
	}
	for _, name := range []string{forProgram, forPeople, doomed}[:pick(w, 1, 2, 3)] {
		w.plan(0, func(c *controller.Controller) (projections.Listing, error) {
			return c.Notifiers.Create(ctx, request, notifierOf(name))
		})
	}
	w.plan(w.upTo(time.Minute), func(c *controller.Controller) (projections.Listing, error) {
		return c.Notifiers.Update(ctx, request, notifierOf(forProgram))
	})
	w.plan(w.upTo(time.Minute), deleteNotifier(doomed))
	// A failover may lose the first deletion.
	w.plan(70*time.Second, deleteNotifier(doomed))
}

func deleteNotifier(name string) func(*controller.Controller) (projections.Listing, error) {
	return func(c *controller.Controller) (projections.Listing, error) {
		found, err := c.Catalog.FindLive(ctx, events.KindNotifier, namespace, name)
		if err == nil {
			err = c.Notifiers.DeleteListed(ctx, user, found)
		}
		if errors.Is(err, controller.ErrConflict) {
			err = errInjected // The user asks again.
		}
		return projections.Listing{}, err
	}
}

func notifierOf(name string) *spec.Notifier {
	manifest := &spec.Notifier{Spec: spec.NotifierSpec{Occasions: notification.Occasions}}
	manifest.Metadata.Namespace, manifest.Metadata.Name = namespace, name
	if name == forPeople {
		manifest.Spec.Slack = &notification.Chat{URL: "https://chat.example/" + name}
	} else {
		manifest.Spec.Webhook = &notification.Webhook{URL: "https://hooks.example/" + name}
	}
	return manifest
}

func (p *process) notifications() controller.Notifications {
	if p.receivers == nil {
		return controller.Notifications{}
	}
	return controller.Notifications{Outbox: outboxPort{storePort{p}}, Sender: senderPort{p}}
}

type senderPort struct{ *process }

// SendAll has faults around each message, so a receiver may take one whose sender never hears of that.
func (s senderPort) SendAll(_ context.Context, _ notification.Target, messages []notification.Message) (outcomes []notification.Outcome) {
	for _, message := range messages {
		name, r := message.Notifier[len(namespace)+1:], s.receivers
		err := callForError(s.process, func() error {
			isDown := !s.now.Before(r.downFrom) && s.now.Before(r.downUntil)
			if isDown || (name == doomed && !s.approving) {
				return errors.New("the receiver is down")
			}
			r.taken[name] = append(r.taken[name], message)
			return nil
		})
		var outcome notification.Outcome
		if err != nil {
			outcome.Error = err.Error()
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}

type outboxPort struct{ storePort }

func (o outboxPort) Unrouted(_ context.Context, shards events.Shards) ([]string, error) {
	return callStore(o.storePort, func() ([]string, error) { return o.store.Unrouted(ctx, shards) })
}

func (o outboxPort) Occurrences(_ context.Context, namespace string, limit int) ([]notifier.Occurrence, error) {
	return callStore(o.storePort, func() ([]notifier.Occurrence, error) { return o.store.Occurrences(ctx, namespace, limit) })
}

func (o outboxPort) NotifiersOf(_ context.Context, namespace string) ([]projections.Listing, error) {
	return callStore(o.storePort, func() ([]projections.Listing, error) { return o.store.NotifiersOf(ctx, namespace) })
}

func (o outboxPort) Incidents(_ context.Context, namespace string, series []string) ([]notifier.Incident, error) {
	return callStore(o.storePort, func() ([]notifier.Incident, error) { return o.store.Incidents(ctx, namespace, series) })
}

func (o outboxPort) Route(_ context.Context, namespace string, taken []notifier.Occurrence, routing notifier.Routing) error {
	_, err := callStore(o.storePort, func() (bool, error) {
		if o.refusesWrites() {
			return false, errReadOnly
		}
		return true, o.store.Route(ctx, namespace, taken, routing)
	})
	return err
}

func (o outboxPort) Deliveries(_ context.Context, uid string, limit int) ([]notifier.Delivery, error) {
	return callStore(o.storePort, func() ([]notifier.Delivery, error) { return o.store.Deliveries(ctx, uid, limit) })
}

func (o outboxPort) ListingOf(_ context.Context, uid string, withManifest bool) (projections.Listing, error) {
	return callStore(o.storePort, func() (projections.Listing, error) { return o.store.ListingOf(ctx, uid, withManifest) })
}

// occasionOf is the manual's table, apart from the rule that it checks.
func occasionOf(event events.Event) notification.Occasion {
	switch e := event.(type) {
	case events.WorkflowSucceeded:
		return notification.Succeeded
	case events.WorkflowFailed, events.WorkflowErrored:
		return notification.Failed
	case events.WorkflowLate, events.CronTickLate:
		return notification.Late
	case events.CronTickMissed, events.CronTickFailed:
		return notification.TickLost
	case events.CronTickSkipped:
		if e.Cause != events.CauseWhenFalse {
			return notification.TickLost
		}
	case events.NodeStarted:
		if e.Type == events.NodeSuspend && e.ResumeAfter == nil {
			return notification.Approval
		}
	}
	return ""
}

// commitOf goes by the hashes of the store in memory, which count its commits.
func commitOf(record events.Record) int {
	commit, _ := strconv.Atoi(string(record.Hash))
	return commit
}

// owedTo gives the occasions that the histories have had since a notifier's creation, each stream's in order.
func (w *world) owedTo(name string) (owed []owedOccasion) {
	created, err := w.store.Find(ctx, events.KindNotifier, namespace, name, false)
	if err != nil {
		return nil
	}
	since := commitOf(w.history(created.Stream.UID)[0])
	for _, head := range w.store.All() {
		for _, record := range w.history(head.Stream.UID) {
			if occasion := occasionOf(record.Event); occasion != "" && commitOf(record) > since {
				owed = append(owed, owedOccasion{occasion, head.Stream, record})
			}
		}
	}
	w.counts["(occasions that were owed)"] += len(owed)
	return owed
}

// checkNotifications runs once nothing is left to do. Every occasion has been delivered by then.
func (w *world) checkNotifications() {
	if w.receivers != nil {
		w.checkToldPrograms(w.owedTo(forProgram))
		w.checkToldPeople(w.owedTo(forPeople))
	}
}

// firstArrivals is what a receiver keeps that goes by IDs.
func (w *world) firstArrivals(name string) (kept []notification.Message) {
	for _, message := range w.receivers.taken[name] {
		at := slices.IndexFunc(kept, func(earlier notification.Message) bool { return earlier.ID == message.ID })
		switch {
		case at < 0:
			kept = append(kept, message)
		case w.calm:
			w.fail("a healthy receiver got %q twice", message.Title())
		case w.database.failedOver && kept[at].UID == message.UID && kept[at].Occasion == message.Occasion:
			// A binding has started its run again, under another generated name.
		case kept[at].Title() != message.Title():
			w.fail("%q and %q have one ID", kept[at].Title(), message.Title())
		}
	}
	return kept
}

// checkToldPrograms wants exactly a stream's occasions, in order. Lost commits may have told of others besides, and what
// is decided again after them keeps its ID, though its time is another.
func (w *world) checkToldPrograms(owed []owedOccasion) {
	told := map[string][]notification.Message{}
	for _, message := range w.firstArrivals(forProgram) {
		if message.Occasion != notification.Recovered && message.Occasion != notification.Trouble {
			told[message.UID] = append(told[message.UID], message)
		}
	}
	for _, o := range owed {
		left := told[o.stream.UID]
		at := slices.IndexFunc(left, func(message notification.Message) bool {
			return message.Occasion == o.occasion && (w.database.failedOver || message.Time.Equal(o.record.Time))
		})
		if at < 0 || (at > 0 && !w.database.failedOver) {
			w.fail("event %d of %s, which is %s, was not delivered in its turn", o.record.Version, o.stream.Name, o.occasion)
			return
		}
		told[o.stream.UID] = slices.Delete(left, at, at+1)
	}
	for _, head := range w.store.All() {
		if left := told[head.Stream.UID]; len(left) > 0 && !w.database.failedOver {
			w.fail("%q had no event, or came under two IDs", left[0].Title())
		}
	}
}

func (w *world) checkToldPeople(owed []owedOccasion) {
	told := map[notification.Occasion]int{}
	for _, message := range w.firstArrivals(forPeople) {
		told[message.Occasion]++
		if message.Digest != nil {
			w.counts["(digests)"]++
			for occasion, count := range message.Digest.Counts {
				told[occasion] += count
			}
		}
	}
	for _, o := range owed {
		told[o.occasion]--
		if told[o.occasion] < 0 {
			w.fail("people were told of too few occasions that are %s", o.occasion)
		}
	}
}
