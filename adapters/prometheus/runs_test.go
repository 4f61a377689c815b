package prometheus

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func TestEachEndOfARunIsCountedOnce(t *testing.T) {
	f := setUp()
	assert.Contains(t, f.scrape(), `wakeline_workflows_ended_total{phase="Failed"} 0`)
	commit := func(finishedAt time.Time, event events.Event) {
		f.Committed(controller.Change{
			Stream: oneWorkflow, Listing: projections.Listing{FinishedAt: finishedAt}, Records: []events.Record{{Time: f.now, Event: event}},
		})
	}
	for _, event := range []events.Event{
		events.WorkflowFailed{}, events.WorkflowRetried{}, events.WorkflowSucceeded{}, events.WorkflowDeleted{},
		events.WorkflowImported{}, events.WorkflowErrored{}, events.WorkflowAbandoned{},
	} {
		commit(f.now, event)
	}
	commit(f.now.Add(-time.Hour), events.WorkflowAbandoned{})
	for _, want := range []string{`"Succeeded"} 1`, `"Failed"} 1`, `"Error"} 2`} {
		assert.Contains(t, f.scrape(), "wakeline_workflows_ended_total{phase="+want+"\n")
	}
}

func TestACronsLastRunHasFailedUntilItIsRetriedOrAnotherSucceeds(t *testing.T) {
	d := newDatabase(t)
	scrape := d.replica("", maxCrons)
	ended := func(name string, hour time.Duration, phase events.Phase) events.Event {
		return events.CronRunFinished{Run: events.Run{Name: name}, ScheduledTime: noon.Add(hour * time.Hour), Phase: phase, FinishedAt: noon}
	}
	for i, step := range []struct {
		happened events.Event
		want     string
	}{
		{hourly, "0"},
		{ended("a", 1, events.Failed), "1"},
		{ended("backfill", 0, events.Succeeded), "1"},
		{events.CronRunRetried{Run: events.Run{Name: "a"}, Uncounted: events.Failed}, "0"},
		{ended("b", 2, events.Error), "1"},
		{events.CronSuspended{}, "0"},
		{events.CronResumed{}, "1"},
		{ended("c", 3, events.Succeeded), "0"},
	} {
		d.add(events.KindCron, "hourly", time.Time{}, step.happened)
		assert.Contains(t, scrape(), `wakeline_cron_last_run_failed{cron="hourly",cron_namespace="team"} `+step.want+"\n", "step %d", i)
	}
}
