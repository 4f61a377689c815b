package projections

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/api/dashboard/pages/runtest"
	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

func minute(count int) time.Time { return runtest.Start.Add(time.Duration(count) * time.Minute) }

func tickAt(count int) events.Tick { return events.Tick{ScheduledTime: minute(count)} }

func cronHistory(after ...events.Event) (history []events.Record) {
	created := events.CronCreated{Manifest: []byte(`{"spec": {"schedules": ["* * * * *"]}}`)}
	for i, event := range append([]events.Event{created}, after...) {
		history = append(history, events.Record{Version: i + 1, Time: minute(i), Event: event})
	}
	return history
}

func TestWhichCronsNeedAttention(t *testing.T) {
	forbidden := events.CronTickSkipped{Tick: tickAt(1), Reason: "concurrencyPolicy is Forbid"}
	for name, c := range map[string]struct {
		history []events.Event
		kind    string
	}{
		"new":      {},
		"skipping": {[]events.Event{forbidden}, TroubleSkipping},
		"missing":  {[]events.Event{events.CronTickMissed{Tick: tickAt(1), Reason: "late"}}, TroubleSkipping},
		"not submitting": {
			[]events.Event{events.CronTickFailed{Tick: tickAt(1), Error: "no template"}}, TroubleUnsubmitted,
		},
		"halted":        {[]events.Event{events.StreamHalted{Reason: "a fault"}}, explain.TroubleHalted},
		"running again": {[]events.Event{forbidden, events.CronTickFired{Tick: tickAt(2)}}, ""},
		"backfilled":    {[]events.Event{forbidden, events.CronTickFired{Tick: tickAt(0), Overtaken: true}}, TroubleSkipping},
		"suspended":     {[]events.Event{forbidden, events.CronSuspended{}}, ""},
		"deleted":       {[]events.Event{forbidden, events.CronDeleted{}}, ""},
		"with a false when": {
			[]events.Event{events.CronTickSkipped{Tick: tickAt(1), Reason: "when 'x' evaluated false"}}, "",
		},
	} {
		kind := ""
		for _, concern := range ConcernsOf([]Listing{OfCron(Fold(cron.New(events.Stream{}), cronHistory(c.history...)), 0)}, minute(1)) {
			kind = concern.Kind
		}
		assert.Equal(t, c.kind, kind, name)
	}
}

func TestAWaitingPodNeedsAttentionAfterAWhileAndAHaltAtOnce(t *testing.T) {
	waiting, halted := submit(t, runtest.Loop(1)), submit(t, runtest.Loop(1)).After(
		time.Second, workflow.Halt{Reason: "a fault"},
	)
	waiting.Apply(events.Record{
		Version: waiting.Version + 1, Time: runtest.Start,
		Event: events.PodWaiting{Node: "w.first", Reason: "ImagePullBackOff"},
	})
	reasonsAfter := func(wait time.Duration) (reasons []string) {
		for _, concern := range ConcernsOf([]Listing{OfWorkflow(waiting.State, 0), OfWorkflow(halted.State, 0)}, runtest.Start.Add(wait)) {
			reasons = append(reasons, concern.Reason)
		}
		return reasons
	}
	assert.Equal(t, []string{"a fault"}, reasonsAfter(Patience-time.Second))
	assert.Equal(t, []string{"a fault", "ImagePullBackOff"}, reasonsAfter(Patience))
}

func TestEachScheduledTimeIsOneTick(t *testing.T) {
	first, third := events.Run{Name: "first"}, events.Run{Name: "third"}
	history := cronHistory(
		events.CronRunFinished{Run: events.Run{Name: "before the part that was read"}},
		events.CronTickFired{Tick: tickAt(1), Run: first}, events.CronTickSkipped{Tick: tickAt(2), Reason: "busy"},
		events.CronTickQueued{Tick: tickAt(3)}, events.CronTickMissed{Tick: tickAt(4)},
		events.CronRunFinished{Run: first, Phase: events.Failed}, events.CronTickFired{Tick: tickAt(3), Run: third},
		events.CronTickSkipped{Tick: tickAt(1), Reason: "it has run"},
	)
	var said []string
	state := Fold(cron.New(events.Stream{}), history)
	for _, tick := range RecentTicksOf(state, history, 10, minute(9)).Ticks {
		said = append(said, string(tick.Outcome)+string(tick.Phase)+tick.Reason)
	}
	assert.Equal(t, []string{"RanFailed", "Skippedbusy", "RanRunning", "Missed"}, said)
	assert.Equal(t, TickMissed, RecentTicksOf(state, history, 1, minute(9)).Ticks[0].Outcome)

	assert.Equal(t, []time.Time{minute(6), minute(7)}, NextTicks(Fold(cron.New(events.Stream{}), history), minute(5), 2))
	assert.Empty(t, NextTicks(Fold(cron.New(events.Stream{}), cronHistory(events.CronSuspended{})), minute(5), 2))
}

func TestASuspensionLeavesOneTickForThoseThatNoBackfillHasMadeUpFor(t *testing.T) {
	backfilled := events.Tick{ScheduledTime: minute(2), FromBacklog: true}
	history := cronHistory(
		events.CronSuspended{}, events.CronBackfillRequested{Times: []time.Time{minute(-1), minute(2)}},
		events.CronTickSkipped{Tick: events.Tick{ScheduledTime: minute(-1), FromBacklog: true}, Reason: "when is false"},
		events.CronTickFired{Tick: backfilled}, events.CronResumed{},
	)
	recent := RecentTicksOf(Fold(cron.New(events.Stream{}), history), history, 10, minute(60))
	last := recent.Ticks[len(recent.Ticks)-1]
	assert.Equal(t, []any{3, TickSuspended, minute(3)}, []any{len(recent.Ticks), last.Outcome, last.ScheduledTime})
	assert.Contains(t, last.Reason, "nor had 2 after it")
	assert.Equal(t, "1 of its 2 ticks have had a run, of which 0 failed; 1 started nothing, the last because when is false", recent.Backfill.String())
}

func TestAGridTellsFlakyStepsFromBrokenOnesAndFindsThoseThatSlow(t *testing.T) {
	row := func(cells string, seconds ...int) *GridRow {
		made := &GridRow{}
		for i, cell := range cells {
			phase := map[rune]events.Phase{'.': events.Succeeded, 'r': events.Succeeded, 'x': events.Failed}[cell]
			made.Cells = append(made.Cells, GridCell{Phase: phase, Retried: cell == 'r'})
			if i < len(seconds) {
				made.Cells[i].Took = time.Duration(seconds[i]) * time.Second
			}
		}
		return made
	}
	for cells, flakes := range map[string]int{"....": 0, "..xx": 0, ".xx.": 0, "...x": 0, ".x.r": 2, ". x .": 1} {
		assert.Equal(t, flakes, row(cells).Flakes(), cells)
	}
	for isSlowing, rows := range map[bool][]*GridRow{
		true:  {row("......", 10, 10, 10, 20, 9, 20)},
		false: {row("......", 10, 10, 10, 10, 90, 10), row("......", 1, 1, 1, 2, 2, 2), row("....", 1, 9, 9, 9), row("...xxx", 1, 1, 1, 9, 9, 9)},
	} {
		for _, one := range rows {
			_, _, found := one.Pace()
			assert.Equal(t, isSlowing, found, one.Cells)
		}
	}
}

func TestFailuresAreGroupedByStepAndMessage(t *testing.T) {
	failure := func(name, own, node, message string, at int) Failure {
		listing := Listing{
			Stream: events.Stream{Name: name}, FinishedAt: minute(at), Status: encode(Summary{Message: own}),
		}
		if node == "" {
			return FailureOf(listing, events.FailedStep{})
		}
		return FailureOf(listing, events.FailedStep{Node: name + node, Message: message})
	}
	latest := failure("b", "", "[1].load(7:x(y))(2)", "no b-1", 3)
	stopped := failure("c", "Stopped", "", "", 2)
	assert.Equal(t, []CommonFailure{{"load", "no …-1", 2, latest}, {"", "Stopped", 1, stopped}},
		CommonFailures([]Failure{stopped, failure("a", "child 'a-1' failed", "[0].load(0:z)", "no a-1", 1), latest}, 5))
}

func TestBucketsAddUp(t *testing.T) {
	sum := SumOf([]Bucket{
		{Succeeded: 1, Median: time.Hour}, {Failed: 4, Unfinished: 2}, {Succeeded: 10, Median: time.Minute},
		{Succeeded: 1, Median: time.Second},
	})
	assert.Equal(t, Bucket{Succeeded: 12, Failed: 4, Unfinished: 2, Median: time.Minute}, sum)
	assert.InDelta(t, 0.25, sum.FailureRate(), 0)
	assert.Equal(t, minute(10), WindowUntil(minute(37), 10*time.Minute, 3).From)
}
