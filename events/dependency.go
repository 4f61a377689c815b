package events

import "time"

// After says which runs a workflow was started after.
type After struct {
	Runs []Predecessor `json:"runs"`
	// Bindings have started the runs of its chain, the earliest first and its own last. A cron's run has none.
	Bindings []string `json:"bindings,omitempty"`
}

// Predecessor is a run that another was started after. Cron is set if that one waited for it as a cron's.
type Predecessor struct {
	Run
	Cron string `json:"cron,omitempty"`
}

// BindingFailed says why a WorkflowEventBinding started nothing after a run's end.
type BindingFailed struct {
	fact  `level:"2"`
	Run   Run    `json:"run"`
	Cause Cause  `json:"cause"`
	Error string `json:"error"`
}

// BindingRecovered is committed together with the first workflow that a binding starts after it has failed to.
type BindingRecovered struct {
	fact `level:"2"`
	// Run is the one that had ended.
	Run Run `json:"run"`
}

// CronTickWaiting says that a tick starts nothing until other crons' runs of its period have succeeded.
type CronTickWaiting struct {
	fact `level:"2"`
	Tick
	For []string `json:"for"`
	// PeriodStart is the scheduled time before this one, which the period does not include.
	PeriodStart time.Time `json:"periodStart"`
	Backfill    bool      `json:"backfill,omitempty"`
}

// CronTickBlocked says what a waiting tick lacks. It comes again when that changes.
type CronTickBlocked struct {
	fact `level:"2"`
	Tick
	Reason string `json:"reason"`
	// Trouble says that it will not come unless somebody acts.
	Trouble bool `json:"trouble,omitempty"`
}

// CronTickReleased ends a tick's wait for other crons. Its run starts as soon as concurrencyPolicy lets it.
type CronTickReleased struct {
	fact `level:"2"`
	Tick
	// Runs are the latest few of each cron's that it waited for.
	Runs []Predecessor `json:"runs,omitempty"`
}

// WaitingTick is one between its CronTickWaiting and its outcome.
type WaitingTick struct {
	Tick
	PeriodStart time.Time `json:"periodStart"`
	Backfill    bool      `json:"backfill,omitempty"`
	Since       time.Time `json:"since"`
	// Reason and Trouble are the last CronTickBlocked's.
	Reason  string `json:"reason,omitempty"`
	Trouble bool   `json:"trouble,omitempty"`
	// Released and Runs follow from CronTickReleased.
	Released bool          `json:"released,omitempty"`
	Runs     []Predecessor `json:"runs,omitempty"`
}
