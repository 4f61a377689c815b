package notifier

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/notification"
	"github.com/wakeline/wakeline/events"
)

const (
	// A program is sent up to mostAtOnce messages at a time, from among the first lookAhead that wait.
	mostAtOnce, lookAhead = 16, 64
	// mostInDigest is how many occasions one digest stands for at most.
	mostInDigest = 2_000
	// LongestWait is how long an occasion waits for its receiver before it is given up.
	LongestWait = 7 * 24 * time.Hour
)

// Delivery is an occasion that one notifier has yet to send.
type Delivery struct {
	notification.Message
	QueuedAt time.Time
}

// Letter is a message, with the deliveries that it stands for.
type Letter struct {
	notification.Message
	Of []Delivery
}

// Plan is what a notifier does next: it drops, it sends, or it waits.
type Plan struct {
	Dropped []Delivery
	// Letters may be sent at the same time.
	Letters []Letter
	WakeAt  time.Time
}

// PageSize is how many of its first deliveries Plan wants.
func (s *State) PageSize() int {
	if s.Spec.IsReadByPeople() || !s.Live {
		return mostInDigest
	}
	return lookAhead
}

// PausedUntil is zero if the notifier may send now. A pause that was set by a clock which has gone back is void.
func (s *State) PausedUntil(now time.Time) time.Time {
	until := s.Failing.RetryAt
	if s.Spec.IsReadByPeople() && s.QuietUntil.After(until) && s.QuietUntil.Sub(now) <= longestGap {
		until = s.QuietUntil
	}
	if !s.Live || !until.After(now) || s.LastAttemptAt.Sub(now) > shortestGap {
		return time.Time{}
	}
	return until
}

// Plan takes the first deliveries that wait, of which there is at least one.
func (s *State) Plan(waiting []Delivery, now time.Time) Plan {
	if until := s.PausedUntil(now); !until.IsZero() {
		return Plan{WakeAt: until}
	}
	dropped := slices.DeleteFunc(slices.Clone(waiting), func(d Delivery) bool { return s.whyDropped(d, now) == "" })
	switch {
	case len(dropped) > 0:
		return Plan{Dropped: dropped}
	case !s.Spec.IsReadByPeople():
		return s.planForProgram(waiting, now)
	case len(waiting) > 1 && len(waiting) > burst-s.streakAt(now):
		return Plan{Letters: []Letter{s.digestOf(waiting)}}
	}
	return Plan{Letters: []Letter{s.letterOf(waiting[0])}}
}

// whyDropped is empty for a delivery that is still to be sent.
func (s *State) whyDropped(delivery Delivery, now time.Time) string {
	switch {
	case !s.Live:
		return "the notifier has been deleted"
	case !s.Spec.AllNamespaces && delivery.Namespace != s.Stream.Namespace:
		return "the notifier is no longer for all namespaces"
	case now.Sub(delivery.QueuedAt) > LongestWait:
		return fmt.Sprintf("they have waited for %d days", LongestWait/(24*time.Hour))
	}
	return ""
}

// planForProgram sends a receiver that takes nothing one message at a time, and each in turn, since the fault may be
// in one of them.
func (s *State) planForProgram(waiting []Delivery, now time.Time) (plan Plan) {
	for i, delivery := range waiting {
		if slices.ContainsFunc(waiting[:i], delivery.follows) {
			continue
		}
		letter := s.letterOf(delivery)
		retryAt := s.retryOf(letter.ID).RetryAt
		if retryAt.After(now) && retryAt.Sub(now) <= longestBackoff {
			plan.WakeAt = moment.Earliest(plan.WakeAt, retryAt)
		} else {
			plan.Letters = append(plan.Letters, letter)
		}
	}
	if s.Failing.Attempts > 0 && len(plan.Letters) > 0 {
		plan.Letters = []Letter{slices.MinFunc(plan.Letters, func(a, b Letter) int {
			return cmp.Compare(s.retryOf(a.ID).Attempts, s.retryOf(b.ID).Attempts)
		})}
	}
	plan.Letters = plan.Letters[:min(len(plan.Letters), mostAtOnce)]
	return plan
}

// follows keeps the order of one run's messages, and of an incident and its end.
func (d Delivery) follows(earlier Delivery) bool {
	isResolvedBy := func(incident string, other Delivery) bool { return slices.Contains(other.Resolves, incident) }
	return d.UID == earlier.UID || isResolvedBy(earlier.Incident, d) || isResolvedBy(d.Incident, earlier)
}

// letterOf gives the message an ID of this notifier's own, since two notifiers may share a receiver.
func (s *State) letterOf(delivery Delivery) Letter {
	message := delivery.Message
	message.ID, message.Notifier = idOf(s.Stream.UID, delivery.ID), s.name()
	return Letter{message, []Delivery{delivery}}
}

func (s *State) name() string { return path.Join(s.Stream.Namespace, s.Stream.Name) }

// digestOf has what needs somebody as its first examples.
func (s *State) digestOf(waiting []Delivery) Letter {
	urgency := []notification.Occasion{
		notification.Approval, notification.Late, notification.TickLost, notification.Trouble, notification.Failed,
		notification.Recovered, notification.Succeeded,
	}
	digest, ids := &notification.Digest{}, []string{s.Stream.UID}
	for _, delivery := range slices.SortedStableFunc(slices.Values(waiting), func(a, b Delivery) int {
		return cmp.Compare(slices.Index(urgency, a.Occasion), slices.Index(urgency, b.Occasion))
	}) {
		digest.Add(delivery.Message)
		ids = append(ids, delivery.ID)
	}
	message := notification.Message{
		ID: idOf(ids...), Occasion: notification.Digested, Time: waiting[len(waiting)-1].Time, Notifier: s.name(),
		Digest: digest,
	}
	if !s.Spec.AllNamespaces {
		message.Namespace = s.Stream.Namespace
	}
	return Letter{message, waiting}
}

// Sample is the letter of a test. id must be a new UUID.
func (s *State) Sample(id string, now time.Time) Letter {
	return Letter{Message: notification.Message{
		ID: id, Occasion: notification.Test, Time: now, Notifier: s.name(), Text: "If you can read this, the notifier works.",
		Subject: notification.Subject{
			Kind: events.KindNotifier, Namespace: s.Stream.Namespace, Name: s.Stream.Name, UID: s.Stream.UID,
		},
	}}
}
