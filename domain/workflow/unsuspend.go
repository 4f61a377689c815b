package workflow

import "github.com/wakeline/wakeline/events"

// Unsuspend undoes Suspend. Unlike ResumeAll, it leaves Suspend nodes waiting.
type Unsuspend struct{ Actor string }

func (Unsuspend) check(*State) error { return nil }

func (i Unsuspend) decide(d *decision) {
	if d.Suspended && !d.Finished() {
		d.EmitAs(i.Actor, events.WorkflowResumed{})
	}
}
