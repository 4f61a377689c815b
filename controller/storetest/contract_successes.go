package storetest

import (
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func successesOfAFamily(f fixture) {
	for i, run := range []struct {
		name, namespace, family string
		phase                   events.Phase
		live                    bool
	}{
		{"oldest", "team", "etl", events.Succeeded, true}, {"removed", "team", "etl", events.Succeeded, false},
		{"newest", "team", "etl", events.Succeeded, true}, {"failed", "team", "etl", events.Failed, true},
		{"unrelated", "team", "other", events.Succeeded, true}, {"theirs", "other", "etl", events.Succeeded, true},
	} {
		stream := f.stream(run.name)
		stream.Namespace = run.namespace
		change := f.change(stream, 0, events.WorkflowStarted{})
		listing := &change.Listing
		listing.Labels, listing.Phase, listing.Live = map[string]string{"family": run.family}, run.phase, run.live
		listing.CreatedAt = listing.CreatedAt.Add(time.Duration(i) * time.Minute)
		require.NoError(f, f.Append(f.Context(), change))
	}
	found, err := f.Successes(f.Context(), projections.Family{Namespace: "team", Label: "family", Name: "etl"}, 2)
	require.NoError(f, err)
	require.Len(f, found, 2)
	assert.Equal(f, []string{"newest", "removed"}, []string{found[0].Stream.Name, found[1].Stream.Name})
}
