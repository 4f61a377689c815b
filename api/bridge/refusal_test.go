package bridge

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/app/apptest"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/projections/rebuild"
)

// refusal gives the latest of the fixture's name, and sees that its history would rebuild it.
func (f *fixture) refusal() projections.Listing {
	name := projections.RefusalName(f.key.kind, f.key.name)
	listing, err := f.Store.Find(f.t.Context(), events.KindRefusal, f.key.namespace, name, true)
	require.NoError(f.t, err)
	records, err := f.Store.Events(f.t.Context(), listing.Stream.UID, 0, 0)
	require.NoError(f.t, err)
	listing.Labels = nil // The store gives an empty map.
	assert.Equal(f.t, listing, rebuild.Listing(listing.Stream, records))
	return listing
}

func TestARefusalStandsUntilTheObjectIsMendedOrDeleted(t *testing.T) {
	for kind, valid := range map[events.Kind]string{
		events.KindWorkflow: apptest.Waiting, events.KindCron: apptest.LeapDays, events.KindTemplate: apptest.Waiting,
	} {
		t.Run(string(kind), func(t *testing.T) {
			f := newFixture(t, kind, apptest.Options{})
			f.apply(strings.Replace(valid, "suspend", "suspnd", 1))
			f.change(func() {})
			require.Equal(t, 1, f.refusal().Version, "it is recorded once")
			assert.Equal(t, projections.TroubleRefused, projections.TroubleOf(f.refusal()).Kind)
			assert.Contains(t, projections.TroubleOf(f.refusal()).Reason, "suspnd")
			f.apply(strings.Replace(valid, "suspend", "suspent", 1))
			assert.Contains(t, projections.TroubleOf(f.refusal()).Reason, "suspent")
			f.change(func() { f.cluster.object = nil })
			assert.False(t, f.refusal().Live)

			f.apply(strings.Replace(valid, "suspend", "suspnd", 1))
			assert.True(t, f.refusal().Live)
			f.apply(valid)
			assert.False(t, f.refusal().Live)
			assert.True(t, f.stored().Live)
		})
	}
}

func TestARefusedEditIsInTheHistoryOfWhatStaysInForce(t *testing.T) {
	for kind, valid := range map[events.Kind]string{events.KindCron: apptest.LeapDays, events.KindTemplate: apptest.Waiting} {
		f := newFixture(t, kind, apptest.Options{})
		f.apply(valid)
		f.apply(strings.Replace(valid, "suspend", "suspnd", 1))
		f.change(func() {})
		assert.Equal(t, 1, count[events.ObjectRefused](f), kind)
		assert.Equal(t, projections.TroubleEditRefused, projections.TroubleOf(f.refusal()).Kind, kind)
		f.apply(valid)
		assert.False(t, f.refusal().Live, kind)
	}
}

func TestASuspendedCronNeedsNoSchedule(t *testing.T) {
	f := newFixture(t, events.KindCron, apptest.Options{})
	f.apply(apptest.LeapDays)
	f.apply("{suspend: true, schedules: [], timezone: null, workflowSpec: " + apptest.Waiting + "}")
	assert.Equal(t, 1, count[events.CronUpdated](f))
	assert.Zero(t, count[events.ObjectRefused](f))

	f.patchSpec(`{"suspend": false}`)
	assert.Zero(t, count[events.CronResumed](f))
	assert.Contains(t, projections.TroubleOf(f.refusal()).Reason, "needs at least one schedule")
}

func TestFinalizersAndOwnersNeedTheBridge(t *testing.T) {
	const tied = "{metadata: {finalizers: [example.com/a], " +
		"ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: a, uid: b, blockOwnerDeletion: true}]}, spec: " + apptest.Waiting + "}"
	job := app.Ref{Namespace: "ours", Name: "job"}
	without := apptest.New(t, apptest.Options{})
	_, err := without.Manifests.Create(t.Context(), apptest.Admin(), without.Request(events.KindTemplate, job, tied))
	assert.ErrorContains(t, err, "metadata.finalizers: needs a Kubernetes object")

	for _, kind := range []events.Kind{events.KindWorkflow, events.KindTemplate} {
		f := newFixture(t, kind, apptest.Options{Policy: controller.Policy{Bridged: true}})
		f.Apply(kind, job, tied)
		f.change(func() {})
		meta := f.cluster.object.Metadata
		assert.Equal(t, []string{"example.com/a"}, meta.Finalizers)
		assert.JSONEq(t, `[{"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "uid": "b"}]`, string(encode(meta.OwnerReferences)))
	}
}
