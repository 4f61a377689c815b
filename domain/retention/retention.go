// Package retention holds the rules of what may be removed from the histories, and when.
package retention

import (
	"maps"
	"slices"
	"time"

	"github.com/wakeline/wakeline/events"
)

// Ages say how long something is kept in each namespace. 0 is for ever.
type Ages struct {
	Default     time.Duration
	ByNamespace map[string]time.Duration
}

// In gives a namespace's age.
func (a Ages) In(namespace string) time.Duration {
	age, isSet := a.ByNamespace[namespace]
	if !isSet {
		return a.Default
	}
	return age
}

// Shortest is 0 only if everything is kept for ever.
func (a Ages) Shortest() time.Duration {
	ages := append(slices.Collect(maps.Values(a.ByNamespace)), a.Default)
	ages = slices.DeleteFunc(ages, func(age time.Duration) bool { return age == 0 })
	if len(ages) == 0 {
		return 0
	}
	return slices.Min(ages)
}

// TrimmedKinds are those of the streams that grow for as long as they are used.
var TrimmedKinds = []events.Kind{events.KindCron, events.KindLock, events.KindCacheEntry, events.KindNotifier}

// TrimmedTypes are the events that a trim removes. A Checkpoint has all that follows from them. What users did to a
// cron, a lock, a cache or a notifier is not among them, and so stays for the audit.
var TrimmedTypes = namesOf(
	events.CronTickFired{}, events.CronTickSkipped{}, events.CronTickFailed{}, events.CronTickMissed{},
	events.CronTickQueued{}, events.CronRunReplaced{}, events.CronRunFinished{}, events.CronRunRetried{},
	events.CronRunRemoved{}, events.CronTickWithheld{}, events.CronTickLate{},
	events.CronTickWaiting{}, events.CronTickBlocked{}, events.CronTickReleased{},
	events.ClaimQueued{}, events.ClaimGranted{}, events.ClaimEnded{}, events.LimitRead{},
	events.CacheEntrySaved{},
	events.NotificationSent{}, events.NotificationFailed{}, events.NotificationsDropped{},
)

func namesOf(all ...events.Event) (names []string) {
	for _, event := range all {
		names = append(names, events.Name(event))
	}
	return names
}

// IsTrimDue waits until the oldest event that could go is a tenth past the age. So a stream that is in constant use is
// trimmed, and gains a HistoryTrimmed, about ten times within that age.
func IsTrimDue(oldest, now time.Time, age time.Duration) bool {
	return age > 0 && now.Sub(oldest)-age/10 > age
}

// Cut works out one trim, from a history that it is shown in order.
type Cut struct {
	// Before is the time from which events stay, and KeepFrom the version.
	Before   time.Time
	KeepFrom int

	// gaps has the earlier trims' too. superseded are those trims' own events, which go only if a later event does.
	gaps, superseded []events.Gap
	// Removed counts the events that are to go.
	Removed int
}

// Reaches reports whether the cut may go on to the record.
func (c *Cut) Reaches(record events.Record) bool {
	return record.Version < c.KeepFrom && record.Time.Before(c.Before)
}

// PassGap notes what an earlier trim has removed.
func (c *Cut) PassGap(gap events.Gap) { c.gaps = joined(c.gaps, gap) }

// Pass notes a record that it Reaches, with the hash that this follows and its own. It says whether the record is to go.
func (c *Cut) Pass(record events.Record, before, hash string) (removed bool) {
	gap := events.Gap{First: record.Version, Last: record.Version, Before: before, Hash: hash}
	if _, isTrim := record.Event.(events.HistoryTrimmed); isTrim {
		c.superseded = append(c.superseded, gap)
		return false
	}
	if !slices.Contains(TrimmedTypes, events.Name(record.Event)) {
		return false
	}
	for _, gone := range append(c.superseded, gap) {
		c.gaps = joined(c.gaps, gone)
		c.Removed++
	}
	c.superseded = nil
	return true
}

// Gaps are all that the history lacks after the cut.
func (c *Cut) Gaps() []events.Gap { return c.gaps }

func joined(gaps []events.Gap, next events.Gap) []events.Gap {
	last := len(gaps) - 1
	if last < 0 || gaps[last].Last != next.First-1 {
		return append(gaps, next)
	}
	gaps[last].Last, gaps[last].Hash = next.Last, next.Hash
	return gaps
}
