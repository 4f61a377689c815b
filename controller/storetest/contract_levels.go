package storetest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/events/eventstest"
)

// Join opens one database for one more replica, which reads format.
type Join func(format events.Format) (controller.Store, controller.Peers, error)

// RunLevels checks what a Store and its Peers promise of format levels, between this release and a pretended next
// one. create gives an empty database.
func RunLevels(t *testing.T, create func(t *testing.T) Join) {
	for name, check := range map[string]func(upgrade){
		"a level is not written while an older replica has a lease": heldBack,
		"a replica that has just got its lease raises nothing":      tooSoon,
		"a lease that has ended holds nothing back":                 lapsed,
		"once a level is raised, an older replica can do nothing":   fencedOff,
	} {
		t.Run(name, func(t *testing.T) {
			u := upgrade{T: t, join: create(t)}
			u.older = u.replica("older", events.Current)
			u.older.renew(0) // As a release does that has run alone.
			u.newer = u.replica("newer", eventstest.Next)
			check(u)
		})
	}
}

type upgrade struct {
	*testing.T
	join         Join
	older, newer replica
}

type replica struct {
	fixture
	peers controller.Peers
	name  string
}

func (u upgrade) replica(name string, format events.Format) replica {
	store, peers, err := u.join(format)
	require.NoError(u, err)
	return replica{fixture{u.T, store}, peers, name}
}

// renew with a length of 0 stands for a lease that has been held for its whole length.
func (r replica) renew(length time.Duration) {
	_, err := r.peers.Renew(r.Context(), r.name, length)
	require.NoError(r, err)
}

var additions = []events.Event{eventstest.Foretold{}, eventstest.WorkflowSuspended{Reason: "a new field"}}

func heldBack(u upgrade) {
	u.older.renew(time.Hour)
	u.newer.renew(0)
	assert.Equal(u, events.Latest, u.newer.Level())
	stream := u.older.open("a", time.Time{})
	for _, addition := range additions {
		require.ErrorIs(u, u.newer.append(u.newer.change(stream, 1, addition)), events.ErrLevelTooHigh)
	}
	require.NoError(u, u.newer.append(u.newer.change(stream, 1, eventstest.WorkflowSuspended{})))
	read, err := u.older.Events(u.Context(), stream.UID, 1, 0)
	require.NoError(u, err)
	assert.Equal(u, events.WorkflowSuspended{}, read[0].Event)
	u.replica("another", events.Current).renew(time.Hour)

	require.NoError(u, u.older.peers.Resign(u.Context(), "older"))
	u.newer.renew(0)
	assert.Equal(u, events.Latest, u.newer.Level())
	require.NoError(u, u.older.peers.Resign(u.Context(), "another"))
	u.newer.renew(0)
	assert.Equal(u, eventstest.NextLevel, u.newer.Level())
}

func tooSoon(u upgrade) {
	u.newer.renew(time.Hour)
	u.newer.renew(time.Hour)
	assert.Equal(u, events.Latest, u.newer.Level())
	u.older.renew(time.Hour)
}

func lapsed(u upgrade) {
	bystander := u.replica("bystander", eventstest.Next)
	u.older.renew(-time.Second)
	u.newer.renew(0)
	assert.Equal(u, eventstest.NextLevel, u.newer.Level())
	bystander.renew(time.Hour)
	assert.Equal(u, eventstest.NextLevel, bystander.Level())
	assert.Equal(u, eventstest.NextLevel, u.replica("late", eventstest.Next).Level())
}

func fencedOff(u upgrade) {
	untouched := u.older.open("untouched", time.Time{})
	u.newer.renew(0)
	for _, addition := range additions {
		stream := u.newer.open(events.Name(addition), time.Time{})
		require.NoError(u, u.newer.append(u.newer.change(stream, 1, addition)))
		read, err := u.newer.Events(u.Context(), stream.UID, 1, 0)
		require.NoError(u, err)
		assert.Equal(u, addition, read[0].Event)

		read, err = u.older.Events(u.Context(), stream.UID, 0, 0)
		require.ErrorIs(u, err, events.ErrNewerFormat)
		assert.Empty(u, read)
	}

	before := u.newer.head(untouched)
	event, wake := u.older.change(untouched, 1, events.WorkflowResumed{}), u.older.change(untouched, 1)
	opening := u.older.change(u.older.stream("new"), 0, events.WorkflowStarted{})
	wake.WakeAt, wake.Nudge = u.older.Now(), []string{untouched.UID}
	for _, changes := range [][]controller.Change{{event}, {wake}, {opening}, {event, opening}} {
		require.ErrorIs(u, u.older.append(changes...), controller.ErrOutdated)
	}
	assert.Equal(u, before, u.newer.head(untouched))

	_, err := u.older.peers.Renew(u.Context(), "older", time.Hour)
	require.ErrorIs(u, err, controller.ErrOutdated)
	leaseholders, err := u.newer.peers.Renew(u.Context(), "newer", time.Hour)
	require.NoError(u, err)
	assert.Equal(u, []string{"newer"}, leaseholders)
	_, _, err = u.join(events.Current)
	assert.ErrorIs(u, err, controller.ErrOutdated)
}
