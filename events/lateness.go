package events

import "time"

// Due is when a run should have finished. Nothing is stopped then: the run is only late.
type Due struct {
	At time.Time `json:"at"`
	// Rule is the annotation that asks for it, as in "finish-within: 2h" or "finish-by: 06:00 Europe/Paris".
	Rule string `json:"rule"`
}

// OrEarlier gives whichever comes first. The zero value never does.
func (d Due) OrEarlier(other Due) Due {
	if d.At.IsZero() || (!other.At.IsZero() && other.At.Before(d.At)) {
		return other
	}
	return d
}

// WorkflowLate says that a workflow had not finished when it was due. It comes once for one due time.
type WorkflowLate struct {
	fact `level:"2"`
	Due  Due `json:"due"`
	// Reason says how the workflow stood, as in "it has not started".
	Reason string `json:"reason"`
}

// CronTickLate says that a tick had started no run when that was due to have finished. A run that it starts
// afterwards is late from its submission, and has no WorkflowLate.
type CronTickLate struct {
	fact          `level:"2"`
	ScheduledTime time.Time `json:"scheduledTime"`
	Due           Due       `json:"due"`
	// Reason says why there is no run.
	Reason string `json:"reason"`
}

// CronTickWithheld is a scheduled time of a suspended cron. Only a cron with a deadline records it, since the tick
// will be late.
type CronTickWithheld struct {
	fact `level:"2"`
	Tick
}

// UnrunTick is a tick that has a due time, and has started no run.
type UnrunTick struct {
	ScheduledTime time.Time `json:"scheduledTime"`
	Due           Due       `json:"due"`
	Reason        string    `json:"reason"`
}

// Estimate is how long an earlier run took, in whole seconds.
type Estimate struct {
	From    Run   `json:"from"`
	Seconds int64 `json:"seconds"`
	// Nodes are by their places in the manifest. Those that took no time are left out.
	Nodes map[string]int64 `json:"nodes,omitempty"`
}
