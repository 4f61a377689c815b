package app_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/app/apptest"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func TestACronsChainShowsWhatIsMissing(t *testing.T) {
	w := apptest.New(t, apptest.Options{})
	for name, awaited := range map[string]string{"extract": "gone", "report": "extract", "mail": "report", "alone": ""} {
		w.Apply(events.KindCron, app.Ref{Namespace: "ours"},
			"metadata: {name: "+name+", annotations: {wakeline.io/wait-for: '"+awaited+"'}}\nspec: "+apptest.LeapDays)
	}
	chainOf := func(name string) *projections.Chain {
		request := app.ExplainRequest{Kind: events.KindCron, Ref: app.Ref{Namespace: "ours", Name: name}}
		explanation, err := w.Objects.Explain(t.Context(), apptest.As(access.RoleViewer, "ours"), request)
		require.NoError(t, err)
		return explanation.Chain
	}
	assert.Nil(t, chainOf("alone"))
	chain := chainOf("report")
	require.Len(t, chain.Earlier, 2)
	require.Len(t, chain.Later, 1)
	assert.Equal(t, [2]string{"extract", "mail"}, [2]string{chain.Earlier[0].Name, chain.Later[0].Name})
	assert.Equal(t, projections.ChainLink{
		Kind: events.KindCron, Name: "gone", Distance: 2, Note: "there is no such cron", Trouble: true,
	}, chain.Earlier[1])
}

// allBut is a cluster that allows everything but one verb on one resource.
type allBut struct {
	access.Cluster
	denied app.Right
}

func (a allBut) ReviewAccess(_ context.Context, _ access.User, action access.Action) (bool, error) {
	return a.denied != app.Right{Verb: action.Verb, Resource: action.Resource}, nil
}

func TestABindingThatFollowsRunsLendsItsAuthorNoRight(t *testing.T) {
	const body = "\nspec: {event: {selector: 'true'}, submit: {workflowTemplateRef: {name: t}}}"
	for _, denied := range []app.Right{
		app.May("get", events.KindWorkflow), app.May("create", events.KindWorkflow), app.May("get", events.KindTemplate),
	} {
		w := apptest.New(t, apptest.Options{Cluster: allBut{denied: denied}})
		author := &app.Caller{Identity: access.Identity{Name: "user:ann", Users: []access.User{{Name: "ann"}}}}
		plain := w.Request(events.KindBinding, job, "metadata: {name: job}"+body)
		following := w.Request(events.KindBinding, job, "metadata: {name: job, annotations: {wakeline.io/event: run-ended}}"+body)
		assert.True(t, app.HasCode(failure(w.Manifests.Create(t.Context(), author, following)), app.CodeForbidden), denied)
		require.NoError(t, failure(w.Manifests.Create(t.Context(), author, plain)))
		assert.True(t, app.HasCode(failure(w.Manifests.Update(t.Context(), author, following)), app.CodeForbidden), denied)
	}
}
