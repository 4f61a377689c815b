package storetest

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// following is a change after which a stream follows these topics.
func (f fixture) following(stream events.Stream, expected int, topics ...string) controller.Change {
	change := f.change(stream, expected, events.TemplateUpdated{Manifest: json.RawMessage("{}")})
	change.Listing.Status, _ = json.Marshal(projections.BindingStatus{Follows: topics}) // Strings always encode.
	return change
}

func (f fixture) follower(kind events.Kind, namespace, name string, topics ...string) events.Stream {
	stream := f.stream(name)
	stream.Kind, stream.Namespace = kind, namespace
	require.NoError(f, f.append(f.following(stream, 0, topics...)))
	return stream
}

func (f fixture) notices(follower events.Stream) []controller.Notice {
	notices, err := f.Notices(f.Context(), follower.UID, 10)
	require.NoError(f, err)
	return notices
}

func (f fixture) isDue(stream events.Stream, shards events.Shards) bool {
	due, err := f.Due(f.Context(), shards, 0, 10)
	require.NoError(f, err)
	return slices.ContainsFunc(due, func(head controller.Head) bool { return head.Stream == stream })
}

func noticesOfRunEnds(f fixture) {
	early, run := f.open("early", time.Time{}), f.open("run", time.Time{})
	require.NoError(f, f.append(f.change(early, 1, events.WorkflowSucceeded{})))
	binding := f.follower(events.KindBinding, "team", "next", projections.TopicRunEnds)
	deaf := f.follower(events.KindBinding, "team", "deaf")
	stranger := f.follower(events.KindBinding, "other", "next", projections.TopicRunEnds)
	assert.False(f, f.isDue(binding, events.AllShards), "what ended before it followed is not for it")

	require.ErrorIs(f, f.append(f.change(run, 7, events.WorkflowFailed{})), controller.ErrConflict)
	end := f.change(run, 1, events.NodeFailed{}, events.WorkflowFailed{}, events.WorkflowDeleted{})
	require.NoError(f, f.append(end))
	notices := f.notices(binding)
	assert.Equal(f, []controller.Notice{{UID: run.UID, Name: "run", Version: 3, Time: end.Records[1].Time}}, notices)
	assert.Empty(f, f.notices(deaf))
	assert.Empty(f, f.notices(stranger))
	assert.True(f, f.isDue(binding, events.AllShards))
	assert.False(f, f.isDue(binding, events.AllShards&^(1<<events.ShardOf(binding.UID))))

	hearing, stale := f.change(binding, 1), f.change(binding, 9)
	hearing.Heard, stale.Heard = notices, notices
	require.ErrorIs(f, f.append(stale), controller.ErrConflict)
	require.ErrorIs(f, f.append(hearing, f.change(run, 0, events.WorkflowStarted{})), controller.ErrExists)
	assert.Equal(f, notices, f.notices(binding), "a commit that fails hears nothing")
	require.NoError(f, f.append(hearing))
	assert.False(f, f.isDue(binding, events.AllShards))
	second := f.change(f.stream("second"), 0, events.WorkflowStarted{})
	require.ErrorIs(f, f.append(hearing, second), controller.ErrConflict, "a notice is heard once")
	f.open("second", time.Time{})

	require.NoError(f, f.append(f.following(binding, 1)))
	require.NoError(f, f.append(f.change(run, 4, events.WorkflowSucceeded{})))
	assert.Empty(f, f.notices(binding))
}

func noticesOfCrons(f fixture) {
	waiter := f.follower(events.KindCron, "team", "report", projections.TopicOfCron("a"), projections.TopicOfCron("b.c"))
	f.follower(events.KindCron, "team", "b")
	f.follower(events.KindCron, "other", "a")
	assert.Empty(f, f.notices(waiter))
	f.follower(events.KindCron, "team", "a")
	f.follower(events.KindCron, "team", "b.c")
	var names []string
	for _, notice := range f.notices(waiter) {
		names = append(names, notice.Name)
	}
	assert.ElementsMatch(f, []string{"a", "b.c"}, names)
}
