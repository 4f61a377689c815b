package notifier

import (
	"cmp"
	"time"

	"github.com/wakeline/wakeline/domain/notification"
	"github.com/wakeline/wakeline/events"
)

const (
	// People get a burst of messages one by one. Then the gap before the next doubles with each.
	burst                   = 5
	shortestGap, longestGap = 10 * time.Second, 5 * time.Minute

	// A retry waits for a quarter as long as the failure has lasted, so a day's outage costs about 300 attempts.
	shortestBackoff, longestBackoff = time.Second, 5 * time.Minute
	longestRetryAfter               = time.Hour

	mostMentions = 10
)

// Result is what came of sending a letter.
type Result struct {
	Letter
	Outcome notification.Outcome
}

// Settlement is the events of a round, and the IDs of the deliveries that are over.
type Settlement struct {
	Records []events.Record
	Over    []string
}

// Settle applies the results of letters that were sent together.
func (s *State) Settle(now time.Time, actor string, results []Result) (settled Settlement) {
	journal := events.NewJournal(s.Version, now, s.Apply)
	// Deliveries come first, since they show that a failure beside them is one message's.
	for _, result := range results {
		if result.Outcome.Delivered() {
			journal.EmitAs(actor, s.sent(result, now))
			settled.Over = append(settled.Over, IDsOf(result.Of)...)
		}
	}
	for _, result := range results {
		if result.Outcome.Delivered() {
			continue
		}
		failed := s.failed(result, now)
		journal.EmitAs(actor, failed)
		if failed.RetryAt.IsZero() {
			settled.Over = append(settled.Over, IDsOf(result.Of)...)
		}
	}
	settled.Records = journal.Records
	return settled
}

// Drop applies a plan's Dropped.
func (s *State) Drop(now time.Time, dropped []Delivery) Settlement {
	reason := s.whyDropped(dropped[0], now)
	journal := events.NewJournal(s.Version, now, s.Apply)
	journal.Emit(events.NotificationsDropped{About: mentionsOf(dropped), Count: len(dropped), Reason: reason})
	return Settlement{journal.Records, IDsOf(dropped)}
}

func (s *State) attemptOf(result Result) events.Attempt {
	return events.Attempt{
		ID: result.ID, Occasion: string(result.Occasion), About: mentionsOf(result.Of), Count: len(result.Of),
		Number: s.retryOf(result.ID).Attempts + 1, Status: result.Outcome.Status, Test: result.Occasion == notification.Test,
	}
}

func (s *State) sent(result Result, now time.Time) events.NotificationSent {
	sent := events.NotificationSent{Attempt: s.attemptOf(result), Warning: result.Outcome.Warning}
	if !s.Spec.IsReadByPeople() || sent.Test {
		return sent
	}
	sent.Streak = s.streakAt(now) + 1
	if result.Digest != nil {
		sent.Streak = max(sent.Streak, burst)
	}
	// A full digest leaves more waiting, which a gap would only keep longer.
	if gap := gapAfter(sent.Streak); gap > 0 && len(result.Of) < mostInDigest {
		sent.QuietUntil = now.Add(gap)
	}
	return sent
}

// streakAt is 0 once nothing has had to be sent for twice the gap.
func (s *State) streakAt(now time.Time) int {
	if now.Sub(s.LastSentAt).Abs() >= 2*max(shortestGap, gapAfter(s.Streak)) {
		return 0
	}
	return s.Streak
}

func gapAfter(streak int) time.Duration {
	const enoughDoublings = 8
	if streak < burst {
		return 0
	}
	return min(shortestGap<<min(streak-burst, enoughDoublings), longestGap)
}

func (s *State) failed(result Result, now time.Time) events.NotificationFailed {
	outcome := result.Outcome
	failed := events.NotificationFailed{Attempt: s.attemptOf(result), Error: outcome.Error}
	if outcome.Permanent || failed.Test {
		return failed
	}
	since := cmp.Or(s.retryOf(result.ID).Since, now)
	failed.Alone = !s.LastSentAt.Before(since) && outcome.RetryAfter == 0 && !s.Spec.IsReadByPeople()
	if !failed.Alone {
		since = cmp.Or(s.Failing.Since, now)
	}
	backoff := min(max(now.Sub(since)/4, shortestBackoff), longestBackoff)
	failed.RetryAt = now.Add(max(backoff, min(outcome.RetryAfter, longestRetryAfter))).Truncate(time.Millisecond)
	return failed
}

// IDsOf gives what the store knows deliveries by.
func IDsOf(deliveries []Delivery) (ids []string) {
	for _, delivery := range deliveries {
		ids = append(ids, delivery.ID)
	}
	return ids
}

func mentionsOf(deliveries []Delivery) (mentions []events.Mention) {
	for _, d := range deliveries[:min(len(deliveries), mostMentions)] {
		mentions = append(mentions, events.Mention{Kind: d.Kind, Namespace: d.Namespace, Name: d.Name, UID: d.UID})
	}
	return mentions
}
