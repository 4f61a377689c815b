package storetest

import (
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Run checks the contract of controller.Store. open gives an empty store.
func Run(t *testing.T, open func(t *testing.T) controller.Store) {
	for name, check := range map[string]func(fixture){
		"events come back as they were appended":          roundTrip,
		"of writers that race, one wins":                  fencing,
		"a change from another history is refused":        tips,
		"a live name is unique, and is free afterwards":   names,
		"a newer archived stream hides no live one":       liveFirst,
		"several changes commit together or not at all":   atomicity,
		"a conflict fails no other stream":                independence,
		"due streams come earliest first":                 wakeTimes,
		"postponing does not overwrite a nudge":           nudges,
		"a nudge counts until a writer has heard of it":   heardNudges,
		"attended streams are found whenever they wake":   attendedStreams,
		"demands on workers are those of the last change": demandsOnWorkers,
		"a run's end is noticed until it is heard":        noticesOfRunEnds,
		"a cron's events are noticed by its name":         noticesOfCrons,
		"an occurrence goes with its commit":              occurrencesGoWithTheirCommit,
		"an occurrence is routed, and settled, once":      occurrencesAreRoutedOnce,
		"a family's successes come newest first":          successesOfAFamily,
		"a listing keeps what a write leaves out":         partialListings,
		"a log replaces only the one that was read":       savedLogs,
		"a page ends by count or by size":                 pagesEndByCountOrBySize,
	} {
		t.Run(name, func(t *testing.T) { check(fixture{t, open(t)}) })
	}
}

type fixture struct {
	*testing.T
	controller.Store
}

func (f fixture) stream(name string) events.Stream {
	return events.Stream{UID: uuid.NewString(), Kind: events.KindWorkflow, Namespace: "team", Name: name}
}

func (f fixture) change(stream events.Stream, expected int, appended ...events.Event) controller.Change {
	journal := events.NewJournal(expected, f.Now(), func(events.Record) {})
	for _, event := range appended {
		journal.Emit(event)
	}
	return controller.Change{Stream: stream, Expected: expected, Records: journal.Records, Listing: projections.Listing{
		Stream: stream, Version: expected + len(appended), Live: true, CreatedAt: f.Now(), Labels: map[string]string{"a": "b"},
	}}
}

func (f fixture) append(changes ...controller.Change) error { return f.Append(f.Context(), changes...) }

func (f fixture) open(name string, wakeAt time.Time) events.Stream {
	change := f.change(f.stream(name), 0, events.WorkflowStarted{})
	change.WakeAt = wakeAt
	require.NoError(f, f.append(change))
	return change.Stream
}

func (f fixture) head(stream events.Stream) controller.Head {
	heads, err := f.Heads(f.Context(), stream.UID, uuid.NewString(), "not a UID")
	require.NoError(f, err)
	require.Len(f, heads, 1)
	return heads[0]
}

func (f fixture) events(stream events.Stream, after, limit int) []events.Record {
	records, err := f.Events(f.Context(), stream.UID, after, limit)
	require.NoError(f, err)
	return records
}

func roundTrip(f fixture) {
	awkward := "NUL \x00, its escape \\u0000, its symbols ␀ ␀0 ␀1, and <&> '\"\\"
	change := f.change(f.stream("a"), 0,
		events.WorkflowStarted{Parameters: []events.Parameter{{Name: "text", Value: awkward}}},
		events.LoopExpanded{Items: []json.RawMessage{[]byte(`{"z":9007199254740993,"a":1.10}`)}},
		events.PDBDeleted{})
	change.Records[0].Input, change.Records[2].Input = []byte(`{"move":"\u0000 ␀ }"}`), []byte(`{"move":"b"}`)
	require.NoError(f, f.append(change))
	stored := f.events(change.Stream, 0, 0)
	for i, record := range stored {
		assert.NotEmpty(f, record.Hash)
		change.Records[i].Hash = record.Hash
	}
	assert.Equal(f, change.Records, stored)
	assert.Equal(f, change.Records[1:2], f.events(change.Stream, 1, 1))
	assert.Empty(f, f.events(change.Stream, 3, 0))
}

func pagesEndByCountOrBySize(f fixture) {
	large := events.WorkflowStarted{Parameters: []events.Parameter{{Value: strings.Repeat("x", controller.PageBytes/2)}}}
	change := f.change(f.stream("a"), 0, events.PDBDeleted{}, large, large, events.PDBDeleted{})
	require.NoError(f, f.append(change))
	for _, example := range []struct {
		after, limit, count int
		more                bool
	}{{0, 1, 1, true}, {0, 10, 3, true}, {2, 10, 2, false}, {4, 10, 0, false}} {
		page, err := f.Page(f.Context(), change.Stream.UID, example.after, example.limit)
		require.NoError(f, err)
		assert.Equal(f, example.count, len(page.Records), "%+v", example)
		assert.Equal(f, example.more, page.More, "%+v", example)
	}
}

func fencing(f fixture) {
	stream, results := f.open("a", time.Time{}), make([]error, 8)
	var writers sync.WaitGroup
	for i := range results {
		writers.Go(func() { results[i] = f.append(f.change(stream, 1, events.PDBCreated{MinAvailable: i})) })
	}
	writers.Wait()
	appended := f.events(stream, 1, 0)
	require.Len(f, appended, 1)
	for i, err := range results {
		if i == appended[0].Event.(events.PDBCreated).MinAvailable {
			require.NoError(f, err)
		} else {
			require.ErrorIs(f, err, controller.ErrConflict)
		}
	}
	require.ErrorIs(f, f.append(f.change(stream, 1)), controller.ErrConflict, "a change without records checks the version too")
	require.ErrorIs(f, f.append(f.change(stream, 5, events.PDBDeleted{})), controller.ErrConflict)
}

func tips(f fixture) {
	var tip, other events.Tip
	from := func(tip *events.Tip, stream events.Stream, appended ...events.Event) controller.Change {
		change := f.change(stream, tip.Version, appended...)
		change.Tip = tip
		return change
	}
	stream, twin := f.stream("a"), f.stream("twin")
	require.NoError(f, f.append(from(&tip, stream, events.WorkflowStarted{}, events.PDBCreated{})))
	require.NoError(f, f.append(from(&other, twin, events.WorkflowStarted{}, events.PDBDeleted{})))
	assert.Equal(f, f.events(stream, 1, 0)[0].Tip(), tip)

	stale := other
	require.ErrorIs(f, f.append(from(&stale, stream, events.PDBDeleted{})), controller.ErrConflict)
	require.ErrorIs(f, f.append(from(&stale, stream)), controller.ErrConflict)
	before := tip
	require.ErrorIs(f, f.append(from(&tip, stream, events.PDBDeleted{}), from(&before, twin)), controller.ErrConflict)
	assert.Equal(f, []events.Tip{other, before}, []events.Tip{stale, tip}, "a tip moves only with a commit")
	folded := func(events.Record) { f.Error("a record of another history was folded") }
	require.ErrorIs(f, controller.Follow(f.Context(), f, stream.UID, &stale, folded), controller.ErrDiverged)

	require.NoError(f, f.append(from(&tip, stream)))
	require.NoError(f, f.append(from(&tip, stream, events.PDBDeleted{}), from(&other, twin, events.PDBDeleted{})))
	var versions []int
	note := func(record events.Record) { versions = append(versions, record.Version) }
	require.NoError(f, controller.Follow(f.Context(), f, stream.UID, &before, note))
	assert.Equal(f, []int{3}, versions)
	assert.Equal(f, tip, before)
}

func names(f fixture) {
	first := f.open("a", time.Time{})
	require.ErrorIs(f, f.append(f.change(f.stream("a"), 0, events.WorkflowStarted{})), controller.ErrExists)
	deletion := f.change(first, 1, events.WorkflowDeleted{})
	deletion.Listing.Live = false
	require.NoError(f, f.append(deletion))
	require.NoError(f, f.append(f.change(first, 2)))
	find := func(name string) (projections.Listing, error) {
		return f.Find(f.Context(), first.Kind, first.Namespace, name, false)
	}

	found, err := find("a")
	require.NoError(f, err)
	assert.Equal(f, first, found.Stream)
	assert.False(f, found.Live || f.head(first).Live)
	require.ErrorIs(f, f.append(f.change(first, 0, events.WorkflowStarted{})), controller.ErrExists, "a UID is taken for good")

	second := f.open("a", time.Time{})
	found, err = find("a")
	require.NoError(f, err)
	assert.Equal(f, second, found.Stream)
	_, err = find("b")
	require.ErrorIs(f, err, controller.ErrNotFound)
}

func liveFirst(f fixture) {
	archived := f.change(f.stream("a"), 0, events.WorkflowStarted{})
	archived.Listing.Live, archived.Listing.CreatedAt = false, f.Now().Add(time.Hour)
	require.NoError(f, f.append(archived))
	live := f.open("a", time.Time{})
	found, err := f.Find(f.Context(), live.Kind, live.Namespace, live.Name, false)
	require.NoError(f, err)
	assert.Equal(f, live, found.Stream)
}

func atomicity(f fixture) {
	parent, child := f.open("parent", time.Time{}), f.stream("child")
	require.ErrorIs(f, f.append(f.change(parent, 7, events.PDBDeleted{}), f.change(child, 0, events.WorkflowStarted{})),
		controller.ErrConflict)
	require.ErrorIs(f, f.append(f.change(parent, 1, events.PDBDeleted{}), f.change(f.stream("parent"), 0, events.WorkflowStarted{})),
		controller.ErrExists)
	assert.Empty(f, f.events(child, 0, 0))
	assert.Equal(f, 1, f.head(parent).Version)

	require.NoError(f, f.append(f.change(parent, 1, events.PDBDeleted{}), f.change(child, 0, events.WorkflowStarted{})))
	assert.Equal(f, []int{2, 1}, []int{f.head(parent).Version, f.head(child).Version})
}

func independence(f fixture) {
	var writers sync.WaitGroup
	streams := make([]events.Stream, 40)
	for i := range streams {
		streams[i] = f.open(uuid.NewString(), time.Time{})
	}
	for i, stream := range streams {
		writers.Go(func() {
			err := f.append(f.change(stream, 1+i%2, events.PDBDeleted{}))
			assert.Equal(f, []error{nil, controller.ErrConflict}[i%2], err)
		})
	}
	writers.Wait()
	for i, stream := range streams {
		assert.Len(f, f.events(stream, 0, 0), 2-i%2)
	}
}

func wakeTimes(f fixture) {
	now := f.Now()
	late, early, future := f.open("late", now.Add(-time.Second)), f.open("early", now.Add(-time.Hour)), f.open("future", now.Add(time.Hour))
	f.open("never", time.Time{})
	due := func(within time.Duration, limit int) (streams []events.Stream) {
		heads, err := f.Due(f.Context(), events.AllShards, within, limit)
		require.NoError(f, err)
		for _, head := range heads {
			streams = append(streams, head.Stream)
		}
		return streams
	}
	assert.Equal(f, []events.Stream{early, late}, due(0, 0))
	assert.Equal(f, []events.Stream{early}, due(0, 1))
	assert.Equal(f, []events.Stream{early, late, future}, due(2*time.Hour, 0))
	require.NoError(f, f.append(f.change(early, 1)))
	assert.Equal(f, []events.Stream{late}, due(0, 0))
	for shard := range events.ShardCount {
		heads, err := f.Due(f.Context(), 1<<shard, 0, 0)
		require.NoError(f, err)
		assert.Equal(f, shard == events.ShardOf(late.UID), len(heads) == 1, "shard %d", shard)
	}
}

func nudges(f fixture) {
	later := f.Now().Add(time.Hour)
	parent, child := f.open("parent", later), f.open("child", time.Time{})
	nudging := f.change(child, 1, events.WorkflowSucceeded{})
	nudging.Nudge = []string{parent.UID}
	require.NoError(f, f.append(nudging))

	for _, wakeAt := range []time.Time{later, {}} {
		unaware := f.change(parent, 1)
		unaware.WakeAt = wakeAt
		require.NoError(f, f.append(unaware))
		assert.WithinRange(f, f.head(parent).WakeAt, later.Add(-time.Hour-time.Second), f.Now().Add(time.Second))
	}
	aware := f.change(parent, 1)
	aware.WakeAt, aware.Nudges = later, f.head(parent).Nudges
	require.NoError(f, f.append(aware))
	assert.Equal(f, later, f.head(parent).WakeAt)
}

func partialListings(f fixture) {
	first := f.change(f.stream("a"), 0, events.WorkflowStarted{})
	first.Listing.Manifest, first.Listing.Checkpoint = []byte(`{"z":"\u0000","a":1}`), []byte(`{"format":1}`)
	second := f.change(first.Stream, 1, events.WorkflowFailed{})
	second.Listing.CreatedAt, second.Listing.FinishedAt = first.Listing.CreatedAt, f.Now()
	second.Listing.Phase, second.Listing.Status = events.Failed, []byte(`{"message":"\u0000"}`)
	require.NoError(f, f.append(first))
	require.NoError(f, f.append(second))

	for _, want := range []json.RawMessage{nil, first.Listing.Manifest} {
		found, err := f.Find(f.Context(), events.KindWorkflow, "team", "a", want != nil)
		require.NoError(f, err)
		second.Listing.Manifest = want
		assert.Equal(f, second.Listing, found)
	}
	checkpoint, err := f.Checkpoint(f.Context(), first.Stream.UID)
	require.NoError(f, err)
	assert.Equal(f, first.Listing.Checkpoint, checkpoint)
	assert.Equal(f, controller.Head{
		Stream: first.Stream, Version: 2, Live: true, Phase: events.Failed, FinishedAt: second.Listing.FinishedAt,
	}, f.head(first.Stream))
}

func savedLogs(f fixture) {
	uid := f.open("a", time.Time{}).UID
	save := func(replaced []byte, log string) error {
		return f.SaveLog(f.Context(), uid, "a-1", "main", replaced, []byte(log))
	}
	require.NoError(f, save(nil, "first\x00"))
	require.ErrorIs(f, save(nil, "blind"), controller.ErrConflict)
	require.NoError(f, save([]byte("first\x00"), "second"))
	require.ErrorIs(f, save([]byte("first\x00"), "stale"), controller.ErrConflict)

	saved, err := f.SavedLog(f.Context(), uid, "a-1", "main")
	require.NoError(f, err)
	assert.Equal(f, "second", string(saved))
	_, err = f.SavedLog(f.Context(), uid, "a-1", "sidecar")
	require.ErrorIs(f, err, controller.ErrNotFound)
}
