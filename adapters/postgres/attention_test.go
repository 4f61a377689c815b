package postgres_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/api/dashboard/pages/runtest"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/projections"
)

func TestFlaggedWorkflowsAreTheNewestOfTheNamespacesAskedFor(t *testing.T) {
	store, _ := withRuns(t)
	for i, namespace := range []string{"a", "b", "c"} {
		at := runtest.Start.Add(time.Duration(i) * time.Minute)
		r := runtest.Submit(t, namespace, "ask", "{entrypoint: a, templates: [{name: a, suspend: {}}]}", at)
		change := controller.Change{Stream: r.Stream, Records: r.History, Listing: projections.OfWorkflow(r.State, 0)}
		require.NoError(t, store.Append(t.Context(), change))
	}
	find := func(limit int, namespaces ...string) (found []string) {
		waiting := projections.Flagged{Label: spec.LabelAwaits, Value: spec.AwaitsApproval}
		listings, err := store.FlaggedWorkflows(t.Context(), waiting, namespaces, limit)
		require.NoError(t, err)
		for _, listing := range listings {
			found = append(found, listing.Stream.Namespace)
		}
		return found
	}
	assert.Equal(t, []string{"a", "b", "c"}, find(10, ""))
	assert.Equal(t, []string{"b", "c"}, find(2, ""))
	assert.Equal(t, []string{"a", "c"}, find(10, "a", "c", "ours"))
	assert.Empty(t, find(10, "ours"))
}
