package storetest

import (
	"encoding/json"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/notification"
	"github.com/wakeline/wakeline/domain/notifier"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func (f fixture) outbox() controller.Outbox { return f.Store.(controller.Outbox) }

func (f fixture) notifier(namespace, name string, allNamespaces bool) events.Stream {
	stream := events.Stream{UID: uuid.NewString(), Kind: events.KindNotifier, Namespace: namespace, Name: name}
	change := f.change(stream, 0, events.NotifierCreated{Manifest: []byte("{}")})
	change.Listing.Status, _ = json.Marshal(projections.NotifierStatus{AllNamespaces: allNamespaces}) // It always encodes.
	require.NoError(f, f.append(change))
	return stream
}

func (f fixture) occurrence(text string) notifier.Occurrence {
	return notifier.Occurrence{Message: notification.Message{
		ID: uuid.NewString(), Occasion: notification.Failed, Time: f.Now(), Subject: notification.Subject{Namespace: "team"}, Text: text,
	}}
}

func (f fixture) occur(stream events.Stream, expected int, occurrences ...notifier.Occurrence) error {
	change := f.change(stream, expected, events.WorkflowFailed{})
	change.Occurrences = occurrences
	return f.append(change)
}

func (f fixture) unrouted() (texts []string, due []notifier.Occurrence) {
	due, err := f.outbox().Occurrences(f.Context(), "team", 10)
	require.NoError(f, err)
	for _, occurrence := range due {
		texts = append(texts, occurrence.Text)
	}
	return texts, due
}

func (f fixture) deliveries(stream events.Stream) (texts []string) {
	waiting, err := f.outbox().Deliveries(f.Context(), stream.UID, 10)
	require.NoError(f, err)
	for _, delivery := range waiting {
		texts = append(texts, delivery.Text)
	}
	return texts
}

func occurrencesGoWithTheirCommit(f fixture) {
	run := f.stream("run")
	require.NoError(f, f.occur(run, 0, f.occurrence("before there is a notifier")))
	f.notifier("team", "on-call", false)
	first, later := f.occurrence("first \x00"), f.occurrence("not yet due")
	later.DueAt = f.Now().Add(time.Hour)
	require.NoError(f, f.occur(run, 1, first, later, f.occurrence("second")))
	require.ErrorIs(f, f.occur(run, 1, f.occurrence("refused")), controller.ErrConflict)
	require.NoError(f, f.occur(run, 2, first, f.occurrence("third")))
	texts, _ := f.unrouted()
	assert.Equal(f, []string{"first \x00", "second", "third"}, texts)

	own := events.Shards(1) << notifier.Shard("team")
	for shards, want := range map[events.Shards][]string{own: {"team"}, ^own: nil} {
		namespaces, err := f.outbox().Unrouted(f.Context(), shards)
		require.NoError(f, err)
		assert.ElementsMatch(f, want, namespaces)
	}
}

func occurrencesAreRoutedOnce(f fixture) {
	ours, operators := f.notifier("team", "on-call", false), f.notifier("wakeline", "all", true)
	f.notifier("other", "theirs", false)
	listed, err := f.outbox().NotifiersOf(f.Context(), "team")
	require.NoError(f, err)
	require.Len(f, listed, 2)
	assert.ElementsMatch(f, []events.Stream{ours, operators}, []events.Stream{listed[0].Stream, listed[1].Stream})

	require.NoError(f, f.occur(f.stream("run"), 0, f.occurrence("a \x00"), f.occurrence("b"), f.occurrence("c")))
	_, due := f.unrouted()
	incident := notifier.Incident{Name: "team/nightly/failed", Series: "nightly", Occasion: notification.Failed}
	routing := notifier.Routing{Incidents: []notifier.Incident{incident}, Parcels: []notifier.Parcel{
		{Message: due[0].Message, Notifiers: []string{ours.UID, operators.UID}}, {Message: due[1].Message, Notifiers: []string{ours.UID}},
	}}
	require.NoError(f, f.outbox().Route(f.Context(), "team", due[:2], routing))
	again := notifier.Routing{Parcels: []notifier.Parcel{{Message: due[2].Message, Notifiers: []string{ours.UID}}}}
	require.ErrorIs(f, f.outbox().Route(f.Context(), "team", due, again), controller.ErrConflict)
	left, _ := f.unrouted()
	assert.Equal(f, []string{"c"}, left)
	assert.Equal(f, []string{"a \x00", "b"}, f.deliveries(ours))
	assert.False(f, f.head(operators).WakeAt.IsZero(), "it is nudged")
	known, err := f.outbox().Incidents(f.Context(), "team", []string{"nightly", "other"})
	require.NoError(f, err)
	assert.Equal(f, []notifier.Incident{incident}, known)

	settle := func(id string) error {
		change := f.change(ours, 1, events.NotificationSent{})
		change.Settled = []string{id}
		return f.append(change)
	}
	require.NoError(f, settle(due[0].ID))
	require.ErrorIs(f, settle(due[1].ID), controller.ErrConflict)
	assert.Equal(f, []string{"b"}, f.deliveries(ours))
	assert.Equal(f, []string{"a \x00"}, f.deliveries(operators))
}
