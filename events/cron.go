package events

import (
	"encoding/json"
	"time"
)

// CronCreated opens a CronWorkflow's stream. Its ticks count from here.
type CronCreated struct {
	fact
	Manifest json.RawMessage `json:"manifest"`
}

// CronUpdated is a new version of the manifest.
type CronUpdated struct {
	fact
	Manifest json.RawMessage `json:"manifest"`
	// Restarted says that ticks count from here, because the schedule changed or a suspension ended.
	Restarted bool `json:"restarted,omitempty"`
}

// CronSuspended pauses a cron. No tick falls due until CronResumed.
type CronSuspended struct{ fact }

// CronResumed ends a suspension. Ticks count from here.
type CronResumed struct{ fact }

// CronStopped says that stopStrategy has ended a cron.
type CronStopped struct {
	fact
	Reason string `json:"reason"`
}

// CronDeleted takes a cron off the live listing. Its runs are deleted after it.
type CronDeleted struct{ fact }

// Tick is one scheduled time.
type Tick struct {
	ScheduledTime time.Time `json:"scheduledTime"`
	// FromBacklog is set on a tick that a catch-up or a backfill had queued.
	FromBacklog bool `json:"fromBacklog,omitempty"`
	// Waited is set on a tick that has had its CronTickWaiting.
	Waited bool `json:"waited,omitempty" level:"2"`
	// Due is set when the tick first comes, if its cron has a deadline.
	Due Due `json:"due,omitzero" level:"2"`
}

// Run is a workflow that a cron started.
type Run struct {
	Name string `json:"name"`
	UID  string `json:"uid"`
}

// CronTickFired is committed together with its run's WorkflowSubmitted.
type CronTickFired struct {
	fact
	Tick
	Run Run `json:"run"`
	// Overtaken says that a later tick has come already, so that this one says nothing of how the cron is doing.
	Overtaken bool `json:"overtaken,omitempty" level:"2"`
}

// CronTickSkipped says why a tick started nothing.
type CronTickSkipped struct {
	fact
	Tick
	Reason    string `json:"reason"`
	BlockedBy []Run  `json:"blockedBy,omitempty"`
	// Cause is set if no run blocks it.
	Cause Cause `json:"cause,omitempty" level:"2"`
}

// CronTickFailed says that a tick's workflow could not be submitted.
type CronTickFailed struct {
	fact
	Tick
	Error string `json:"error"`
}

// CronTickMissed says that a tick was noticed too late to run.
type CronTickMissed struct {
	fact
	Tick
	Reason string `json:"reason"`
}

// CronTickQueued puts a tick in the backlog of a cron that catches up.
type CronTickQueued struct {
	fact
	Tick
	Reason string `json:"reason"`
}

// CronBackfillRequested puts past ticks in the backlog.
type CronBackfillRequested struct {
	fact
	Times       []time.Time `json:"times"`
	Parallelism int         `json:"parallelism"`
}

// CronBackfillCancelled takes all backfills' ticks out of the backlog.
type CronBackfillCancelled struct {
	fact `level:"2"`
	// Ticks counts them.
	Ticks int `json:"ticks"`
}

// CronRunReplaced decides to terminate a run, because of concurrencyPolicy: Replace.
type CronRunReplaced struct {
	fact
	Run Run `json:"run"`
}

// CronRunFinished says that a run is no longer active.
type CronRunFinished struct {
	fact
	Run        Run       `json:"run"`
	Phase      Phase     `json:"phase"`
	FinishedAt time.Time `json:"finishedAt"`
	// ScheduledTime is its tick's.
	ScheduledTime time.Time `json:"scheduledTime,omitzero" level:"2"`
}

// LastRun is, of a cron's runs that have finished, that of the latest scheduled time.
type LastRun struct {
	Run
	ScheduledTime time.Time `json:"scheduledTime"`
	// Phase is Running, and FinishedAt zero, while it is being retried.
	Phase      Phase     `json:"phase"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
}

// CronRunRetried says that a run which had finished is active again.
type CronRunRetried struct {
	fact
	Run Run `json:"run"`
	// Uncounted is the outcome that the run had, which no longer counts.
	Uncounted Phase `json:"uncounted,omitempty" level:"2"`
}

// CronRunRemoved says that a run is no longer live, through a history limit or otherwise.
type CronRunRemoved struct {
	fact
	Run Run `json:"run"`
}
