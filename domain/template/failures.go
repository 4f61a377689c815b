package template

import (
	"slices"
	"time"

	"github.com/wakeline/wakeline/events"
)

// keptFailures is how many of a binding's failures its state has. Its history has them all.
const keptFailures = 20

// Failures are the ends of runs after which a binding has started nothing, though it may have been meant to.
type Failures struct {
	// Latest has the last few, the earliest first.
	Latest []Failure `json:"failures,omitempty"`
	// FailingSince is zero once it has started a workflow again, or has been edited. A cycle that is cut does not count.
	FailingSince time.Time `json:"failingSince,omitzero"`
	// Unedited counts the events that these have added to the history since the last that a user caused.
	Unedited int `json:"eventsSinceEdit,omitempty"`
}

// Failure is a BindingFailed.
type Failure struct {
	Run   events.Run   `json:"run"`
	Time  time.Time    `json:"time"`
	Cause events.Cause `json:"cause"`
	Error string       `json:"error"`
}

func (f *Failures) apply(record events.Record) {
	switch e := record.Event.(type) {
	case events.BindingFailed:
		kept := f.Latest[max(0, len(f.Latest)+1-keptFailures):]
		f.Latest = append(slices.Clip(kept), Failure{Run: e.Run, Time: record.Time, Cause: e.Cause, Error: e.Error})
		if f.FailingSince.IsZero() && e.Cause != events.CauseCycle {
			f.FailingSince = record.Time
		}
		f.Unedited++
	case events.BindingRecovered:
		f.FailingSince = time.Time{}
		f.Unedited++
	case events.TemplateUpdated, events.TemplateDeleted:
		f.FailingSince, f.Unedited = time.Time{}, 0
	default:
		f.Unedited = 0
	}
}
