package storetest

import (
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pool"
	"github.com/wakeline/wakeline/events"
)

func heardNudges(f fixture) {
	later := f.Now().Add(time.Hour)
	parent, first, second := f.open("parent", later), f.open("first", time.Time{}), f.open("second", time.Time{})
	nudge := func(source events.Stream) {
		nudging := f.change(source, 1)
		nudging.Nudge = []string{parent.UID}
		require.NoError(f, f.append(nudging))
	}
	postpone := func(wakeAt time.Time, heard int) {
		change := f.change(parent, 1)
		change.WakeAt, change.Nudges = wakeAt, heard
		require.NoError(f, f.append(change))
	}
	nudge(first)
	heard := f.head(parent).Nudges
	nudge(second)
	assert.Equal(f, []string{first.UID, second.UID}, f.head(parent).NudgedBy)

	for _, count := range []int{heard, 0, 99} {
		postpone(later, count)
		assert.Equal(f, []string{second.UID}, f.head(parent).NudgedBy, "after a writer that has heard of %d", count)
		assert.True(f, f.head(parent).WakeAt.Before(later))
	}
	postpone(later, f.head(parent).Nudges)
	assert.Empty(f, f.head(parent).NudgedBy)
	assert.Equal(f, later, f.head(parent).WakeAt)

	postpone(time.Time{}, 0)
	assert.Zero(f, f.head(parent).WakeAt, "a later writer need not know of nudges that another has heard of")
}

func attendedStreams(f fixture) {
	later := f.Now().Add(time.Hour)
	running := f.open("running", later)
	f.open("idle", later)
	attended := func(shards events.Shards) []events.Stream {
		streams, err := f.Attended(f.Context(), shards)
		require.NoError(f, err)
		return streams
	}
	change := f.change(running, 1)
	change.WakeAt, change.Attended = later, true
	require.NoError(f, f.append(change))
	assert.Equal(f, []events.Stream{running}, attended(events.AllShards))
	assert.Empty(f, attended(events.AllShards&^(1<<events.ShardOf(running.UID))))

	change.Attended = false
	require.NoError(f, f.append(change))
	assert.Empty(f, attended(events.AllShards))
}

func demandsOnWorkers(f fixture) {
	waiting := f.open("waiting", f.Now())
	f.open("other", f.Now())
	stored := func() []controller.Demands {
		all, err := f.Demands(f.Context())
		require.NoError(f, err)
		return all
	}
	change := f.change(waiting, 1)
	change.Demands = []pool.Demand{{
		Pool: events.Pool{ID: "a", NamespaceWide: true, Capacity: 1, Max: 2}, Queued: 3, Delay: "NUL: \x00",
		Engaged: []pool.Engagement{{Worker: "worker", UID: "uid", Steps: 1, Stopping: 1, Since: f.Now()}},
	}}
	require.NoError(f, f.append(change))
	assert.Equal(f, []controller.Demands{{Stream: waiting, Demands: change.Demands}}, stored())

	change.Demands = nil
	require.NoError(f, f.append(change))
	assert.Empty(f, stored())
}
