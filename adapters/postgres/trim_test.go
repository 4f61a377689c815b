package postgres_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/retention"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

var (
	afterAnHour = retention.Ages{Default: time.Hour}
	everyMinute = []byte(`{"spec":{"schedules":["* * * * *"]}}`)
)

// aged has its next events dated that long ago.
func (s *story) aged(age time.Duration) *story {
	s.at = s.store.Now().Add(-age)
	return s
}

// resume takes in the trims that have been appended to the stream.
func (s *story) resume() *story {
	later, err := s.store.Events(s.t.Context(), s.UID, len(s.history), 0)
	require.NoError(s.t, err)
	s.history = append(s.history, later...)
	return s
}

func lockStory(t *testing.T, store *postgres.Store, kind lock.Type) *story {
	s := newStory(t, store, events.KindLock, "team", "")
	s.Stream = lock.Name{Namespace: "team", Type: kind, Key: "m"}.Stream()
	return s
}

func claimOf(workflow string, request int) events.ClaimQueued {
	return events.ClaimQueued{Claim: events.Claim{Ticket: events.Ticket{Workflow: workflow, Request: request}, Holder: "team/w"}}
}

// uses are that many claims that come and go.
func uses(count int) (happened []events.Event) {
	for range count {
		claim := claimOf(uuid.NewString(), 2)
		happened = append(happened, claim, events.ClaimGranted{Ticket: claim.Ticket}, events.ClaimEnded{Ticket: claim.Ticket})
	}
	return happened
}

func skips(from time.Time, count int) (happened []events.Event) {
	for i := range count {
		tick := events.Tick{ScheduledTime: from.Add(time.Duration(i) * time.Minute)}
		happened = append(happened, events.CronTickSkipped{Tick: tick, Reason: "a\x00"})
	}
	return happened
}

func trim(t *testing.T, store *postgres.Store, ages retention.Ages) int {
	t.Helper()
	removed, err := store.TrimOlder(t.Context(), ages)
	require.NoError(t, err)
	requireSound(t, store)
	return removed
}

// outline gives each record that a reader gets, by its version and type.
func (s *story) outline() (lines []string) {
	records, err := s.store.Events(s.t.Context(), s.UID, 0, 0)
	require.NoError(s.t, err)
	for _, record := range records {
		lines = append(lines, fmt.Sprint(record.Version, " ", events.Name(record.Event)))
	}
	return lines
}

// requireSameListing drops the projections, and holds the rebuilt listing against the one from before any trim.
func (s *story) requireSameListing(url string, want projections.Listing) {
	postgrestest.Exec(s.t, url, "TRUNCATE listings, listing_labels")
	outcome, err := s.store.Integrity.Rebuild(s.t.Context(), nil)
	require.NoError(s.t, err)
	require.Zero(s.t, outcome.Damaged)
	got := s.listing()
	want.Version = got.Version
	require.Equal(s.t, want, got)
	requireSound(s.t, s.store)
}

func (s *story) listing() projections.Listing {
	listing, err := s.store.Get(s.t.Context(), s.UID, true)
	require.NoError(s.t, err)
	return listing
}

func TestATrimmedCronKeepsItsEditsAndItsPlace(t *testing.T) {
	url := postgrestest.NewDatabase(t)
	store := open(t, url)
	first, second := removed(t, store, "first"), removed(t, store, "second")
	kept, active := events.Run{Name: first.Name, UID: first.UID}, events.Run{Name: second.Name, UID: second.UID}
	now := store.Now()
	last := now.Truncate(time.Minute)
	s := newStory(t, store, events.KindCron, "team", "often")
	s.wakeAt = now.Add(time.Hour)
	s.aged(9 * time.Hour).add(events.CronCreated{Manifest: everyMinute}).add(skips(now.Add(-8*time.Hour), 300)...)
	s.add(events.CronUpdated{Manifest: everyMinute},
		events.CronBackfillRequested{Times: []time.Time{last.Add(-time.Hour), last.Add(-2 * time.Hour)}, Parallelism: 1},
		events.CronTickFired{Tick: events.Tick{ScheduledTime: last.Add(-time.Minute)}, Run: kept},
		events.CronRunFinished{Run: kept, Phase: events.Failed, FinishedAt: now},
		events.CronTickFired{Tick: events.Tick{ScheduledTime: last.Add(-time.Hour), FromBacklog: true}, Run: active},
		events.CronTickFailed{Tick: events.Tick{ScheduledTime: last}, Error: "no template"},
		events.StreamHalted{Reason: "a panic"})
	before := s.listing()
	want := projections.Fold(cron.New(s.Stream), s.history)

	assert.Zero(t, trim(t, store, retention.Ages{Default: time.Hour, ByNamespace: map[string]time.Duration{"team": 0}}))
	assert.Equal(t, 304, trim(t, store, afterAnHour))
	assert.Zero(t, trim(t, store, afterAnHour))
	assert.Equal(t, []string{
		"1 CronCreated", "302 CronUpdated", "303 CronBackfillRequested", "307 Checkpoint", "308 StreamHalted", "309 HistoryTrimmed",
	}, s.outline())
	heads, err := store.Heads(t.Context(), s.UID)
	require.NoError(t, err)
	assert.Equal(t, s.wakeAt, heads[0].WakeAt)

	// From the listing's checkpoint or without, and from a state that was cached before the trim.
	loaded, err := controller.LoadCron(t.Context(), store, s.Stream)
	require.NoError(t, err)
	cold, stale := cron.New(s.Stream), projections.Fold(cron.New(s.Stream), s.history[:100])
	want.Version++
	for _, state := range []*cron.State{loaded, cold, stale} {
		require.NoError(t, controller.CatchUp(t.Context(), store, s.UID, state.Version, state.Apply))
		state.Tip = events.Tip{} // It is the loader's, and not from the history.
		assert.Equal(t, want, state)
		assert.False(t, state.HasDueTick(last.Add(59*time.Second)), "a tick would fire again")
	}
	s.requireSameListing(url, before)
}

func TestPagesOfATrimmedHistoryAddUp(t *testing.T) {
	store := open(t, postgrestest.NewDatabase(t))
	s := newStory(t, store, events.KindCron, "team", "often").aged(9 * time.Hour).add(events.CronCreated{Manifest: everyMinute})
	for range 3 {
		s.add(skips(s.at, 2)...).add(events.CronUpdated{Manifest: everyMinute})
	}
	s.aged(0).add(skips(s.at, 2)...)
	assert.Equal(t, 6, trim(t, store, afterAnHour))
	whole, err := store.Events(t.Context(), s.UID, 0, 0)
	require.NoError(t, err)
	for limit := 1; limit <= len(whole); limit++ {
		var paged []events.Record
		for after, isFull := 0, true; isFull; {
			page, err := store.Events(t.Context(), s.UID, after, limit)
			require.NoError(t, err)
			paged, isFull = append(paged, page...), len(page) == limit
			after = paged[len(paged)-1].Version
		}
		assert.Equal(t, whole, paged, "pages of %d", limit)
	}
}

func TestATrimmedLockKeepsItsHoldersAndItsQueue(t *testing.T) {
	url := postgrestest.NewDatabase(t)
	store := open(t, url)
	s := lockStory(t, store, lock.Database).aged(9 * time.Hour)
	holder := holding(t, store, s)
	held, waiting := claimOf(holder.UID, 2), claimOf(uuid.NewString(), 2)
	s.add(events.LimitSet{Limit: new(2)}, held, events.ClaimGranted{Ticket: held.Ticket}).add(uses(3500)...).add(waiting)
	s.aged(3 * time.Hour).add(uses(2)...)
	before := s.listing()

	// Two replicas, and more than one transaction of either.
	var replicas sync.WaitGroup
	for range 2 {
		replicas.Go(func() {
			_, err := store.TrimOlder(t.Context(), retention.Ages{Default: 5 * time.Hour})
			assert.NoError(t, err)
		})
	}
	replicas.Wait()
	requireSound(t, store)
	assert.Equal(t, []string{"1 LimitSet", "10504 Checkpoint", "10505 ClaimQueued"}, s.outline()[:3])
	s.requireSameListing(url, before)

	// The next trim takes the earlier ones' events with it.
	s.resume().aged(0).add(events.ClaimGranted{Ticket: waiting.Ticket}, events.ClaimEnded{Ticket: waiting.Ticket})
	before = s.listing()
	trim(t, store, retention.Ages{Default: time.Nanosecond})
	assert.Equal(t, []string{"1 LimitSet", "10515 Checkpoint", "10516 HistoryTrimmed"}, s.outline())
	s.requireSameListing(url, before)
	state, err := controller.LoadLock(t.Context(), store, lock.NameOf(s.Stream))
	require.NoError(t, err)
	assert.True(t, state.IsHeldBy(held.Ticket))
}

func TestATrimmedCacheKeepsItsLastEntry(t *testing.T) {
	url := postgrestest.NewDatabase(t)
	store := open(t, url)
	saved := func(by string) events.Event { return events.CacheEntrySaved{Workflow: events.Run{Name: by}} }
	entry := newStory(t, store, events.KindCacheEntry, "team", "cache/key").aged(9 * time.Hour).add(saved("a"))
	entry.aged(8*time.Hour).add(saved("b"), saved("c"))
	cleared := newStory(t, store, events.KindCacheEntry, "team", "cache").aged(9 * time.Hour)
	cleared.add(events.CacheCleared{}, events.CacheCleared{})
	before := entry.listing()

	assert.Equal(t, 2, trim(t, store, afterAnHour))
	assert.Zero(t, trim(t, store, afterAnHour))
	assert.Equal(t, []string{"2 Checkpoint", "3 CacheEntrySaved", "4 HistoryTrimmed"}, entry.outline())
	assert.Len(t, cleared.outline(), 2)
	entry.requireSameListing(url, before)
}

// edited is a cron whose events 2, 3, 5 and 6 are old ticks, and 7 a new one.
func edited(t *testing.T, store *postgres.Store) *story {
	s := newStory(t, store, events.KindCron, "team", uuid.NewString()).aged(9 * time.Hour)
	s.add(events.CronCreated{Manifest: everyMinute}).add(skips(s.at, 2)...).add(events.CronSuspended{}).add(skips(s.at, 2)...)
	return s.aged(0).add(skips(s.at, 1)...)
}

func TestVerifyFindsDamageToATrimmedHistory(t *testing.T) {
	url := postgrestest.NewDatabase(t)
	store := open(t, url)
	cases := map[string]string{
		"UPDATE events SET actor = 'nobody' WHERE stream = @ AND version = 4":                                 "event 4 does not match its hash",
		"UPDATE events SET actor = 'nobody' WHERE stream = @ AND version = 7":                                 "event 7 does not match its hash",
		"DELETE FROM events WHERE stream = @ AND version = 4":                                                 "event 4 is missing",
		"DELETE FROM events WHERE stream = @ AND version = 7":                                                 "event 7 is missing",
		"DELETE FROM events WHERE stream = @ AND version = 8":                                                 "events 2 to 3 are missing",
		`UPDATE events SET payload = replace(payload::text, '"ticks":4', '"ticks":5')::json WHERE stream = @`: "event 8 does not match",
		// The edit comes with a right hash, and what follows it has gone.
		"UPDATE events SET actor = 'nobody', hash = sha256(stream_seed(stream, kind, namespace, (SELECT name FROM streams " +
			"WHERE uid = @)) || event_content(version, time, payload_schema, type, 'nobody', payload::text)) " +
			"WHERE stream = @ AND version = 1": "what comes before event 2 is not what its trim recorded",
	}
	victims := map[string]*story{}
	for damage := range cases {
		victims[damage] = edited(t, store)
	}
	trim(t, store, afterAnHour)
	_, err := connect(t, url).Exec(t.Context(), "DELETE FROM events WHERE version = 4")
	require.ErrorContains(t, err, "the history is append-only")

	for damage, victim := range victims {
		postgrestest.Exec(t, url, strings.ReplaceAll(damage, "@", "'"+victim.UID+"'"))
	}
	problems, _ := verify(t, store)
	for damage, want := range cases {
		assert.Contains(t, strings.Join(problems, "\n"), victims[damage].Name+": "+want, damage)
	}
}

func TestATrimLeavesDamageToBeFound(t *testing.T) {
	url := postgrestest.NewDatabase(t)
	store := open(t, url)
	damaged, sound := edited(t, store), edited(t, store)
	postgrestest.Exec(t, url, "UPDATE events SET actor = 'nobody' WHERE stream = $1 AND version = 5", damaged.UID)
	removed, err := store.TrimOlder(t.Context(), afterAnHour)
	require.ErrorContains(t, err, damaged.Name+": event 5 does not match its hash")
	assert.Equal(t, 4, removed)
	assert.Len(t, damaged.outline(), 7)
	assert.Contains(t, sound.outline(), "6 Checkpoint")
}

func TestADigestOutlivesATrim(t *testing.T) {
	store := open(t, postgrestest.NewDatabase(t))
	s := lockStory(t, store, lock.Mutex).aged(9 * time.Hour).add(uses(1)...)
	_, inside := verify(t, store)
	s.add(uses(1)...)
	_, atTheEnd := verify(t, store)
	trim(t, store, afterAnHour)

	var problems []string
	forged := postgres.Link{UID: s.UID, Version: atTheEnd[0].Version, Hash: inside[0].Hash}
	gone, err := store.Integrity.CheckLinks(t.Context(), []postgres.Link{inside[0], atTheEnd[0], forged},
		func(f postgres.Finding) { problems = append(problems, f.Problem) })
	require.NoError(t, err)
	assert.Equal(t, postgres.Removed{Trimmed: 2}, gone)
	assert.Equal(t, []string{"its history up to event 6 is not the one in the digest"}, problems)
}
