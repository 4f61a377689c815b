package projections

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/api/dashboard/pages/runtest"
	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

const withinAMinute = "{workflowMetadata: {annotations: {wakeline.io/finish-within: 1m}}, "

func kindsOf(listings ...Listing) (kinds []string) {
	for _, concern := range ConcernsOf(listings, minute(5)) {
		kinds = append(kinds, concern.Kind)
	}
	return kinds
}

func TestALateRunAndAnApprovalNeedAttentionUntilTheyEnd(t *testing.T) {
	r := submit(t, withinAMinute+"entrypoint: a, templates: [{name: a, suspend: {}}]}")
	assert.Equal(t, []string{ConcernApproval}, kindsOf(OfWorkflow(r.State, 0)))

	late := OfWorkflow(r.After(time.Minute).State, 0)
	assert.Equal(t, []string{ConcernLate, ConcernApproval}, kindsOf(late))
	assert.Subset(t, late.Labels, map[string]string{spec.LabelLate: "unfinished", spec.LabelAwaits: "approval"})

	ended := OfWorkflow(r.After(time.Second, workflow.ResumeAll{}).State, 0)
	assert.Empty(t, kindsOf(ended))
	assert.Equal(t, "finished", ended.Labels[spec.LabelLate])
	assert.NotContains(t, ended.Labels, spec.LabelAwaits)
}

func TestAPauseIsNoApprovalAndAManifestCannotSetTheLabels(t *testing.T) {
	r := submit(t, `{workflowMetadata: {labels: {wakeline.io/late: unfinished, wakeline.io/awaits: approval}},
		entrypoint: a, templates: [{name: a, suspend: {duration: 1h}}]}`)
	listing := OfWorkflow(r.State, 0)
	assert.NotContains(t, listing.Labels, spec.LabelLate)
	assert.NotContains(t, listing.Labels, spec.LabelAwaits)
}

func TestAHaltedRunIsLateToo(t *testing.T) {
	r := submit(t, strings.Replace(runtest.Loop(1), "{", withinAMinute, 1)).After(time.Second, workflow.Halt{Reason: "a fault"})
	assert.False(t, r.NextWake(r.Now).After(minute(1)))
	assert.Equal(t, []string{explain.TroubleHalted, ConcernLate}, kindsOf(OfWorkflow(r.After(time.Minute).State, 0)))
}

func TestACronNeedsAttentionForAFailedRunOrALateTick(t *testing.T) {
	ended := func(at int, phase events.Phase) events.Event {
		return events.CronRunFinished{Run: events.Run{Name: "run"}, Phase: phase, ScheduledTime: minute(at)}
	}
	failed, late := ended(1, events.Failed), events.CronTickLate{ScheduledTime: minute(2), Due: events.Due{At: minute(3)}}
	withDeadline := events.CronUpdated{Manifest: []byte(`{"metadata": {"annotations": {"wakeline.io/finish-within": "1m"}}}`)}
	for name, c := range map[string]struct {
		history []events.Event
		kinds   []string
	}{
		"failed":               {[]events.Event{failed}, []string{ConcernRunFailed}},
		"and running again":    {[]events.Event{failed, events.CronTickFired{Tick: tickAt(2)}}, []string{ConcernRunFailed}},
		"and then stopped":     {[]events.Event{failed, events.CronStopped{Reason: "enough"}}, []string{ConcernRunFailed}},
		"and then succeeded":   {[]events.Event{failed, ended(2, events.Succeeded)}, nil},
		"and being retried":    {[]events.Event{failed, events.CronRunRetried{Run: events.Run{Name: "run"}}}, nil},
		"and then suspended":   {[]events.Event{failed, events.CronSuspended{}}, nil},
		"late while suspended": {[]events.Event{withDeadline, events.CronSuspended{}, late}, []string{ConcernTickLate}},
		"late, and then ran":   {[]events.Event{withDeadline, late, events.CronTickFired{Tick: tickAt(4)}}, nil},
	} {
		assert.Equal(t, c.kinds, kindsOf(OfCron(Fold(cron.New(events.Stream{Kind: events.KindCron}), cronHistory(c.history...)), 0)), name)
	}
}

func TestAnEstimateIsTheMedianRunAndCoversLoopsOfAnyLength(t *testing.T) {
	var listings []Listing
	var runs []*runtest.Run
	for _, delay := range []time.Duration{time.Hour, 0, time.Minute} {
		r := submit(t, runtest.Loop(2)).After(delay).Finish()
		runs, listings = append(runs, r), append(listings, OfWorkflow(r.State, 0))
	}
	typical := TypicalRun(listings)
	assert.Equal(t, runs[2].Stream, typical.Stream)

	next := submit(t, runtest.Loop(3)).Finish()
	next.Timing.Estimate = EstimateFrom(typical, runs[2].History)
	status, estimated := StatusOf(next.Workflow), map[string]int64{}
	for _, n := range status.Nodes {
		estimated[n.DisplayName] = n.EstimatedDuration
	}
	assert.EqualValues(t, 66, status.EstimatedDuration)
	assert.Equal(t, map[string]int64{
		"w": 66, "first": 62, "each": 2, "each(0:0)": 2, "each(1:1)": 2, "each(2:2)": 2, "last": 2,
	}, estimated)
}
