package workflow

import (
	"cmp"
	"fmt"
	"time"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// control has what holds a whole workflow back or cuts it short: a suspension, its deadline, a stop or an abort.
type control struct {
	run      *facts
	journal  *journal
	schedule *schedule

	deadline time.Time
	// seconds is the activeDeadlineSeconds that holds, and inheritedSeconds the one that was not the manifest's own.
	seconds, inheritedSeconds *int64
	windDown                  windDown
}

// windDown is why nothing new may start, if that is so.
type windDown struct {
	since time.Time
	phase events.Phase
	cause events.Cause
	// message is the workflow's, and podMessage that of a pod which is stopped.
	message, podMessage string
	// final stops exit handlers too.
	final bool
}

func (ct *control) apply(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.WorkflowSubmitted:
		ct.readSeconds()
	case events.DeadlineChanged:
		ct.seconds, ct.deadline = cmp.Or(e.Seconds, ct.inheritedSeconds), e.Deadline
	case events.WorkflowStarted:
		ct.deadline = e.Deadline
	case events.WorkflowResumed:
		ct.schedule.enqueueBetweenGroups()
	case events.WorkflowRetried:
		ct.deadline, ct.windDown = time.Time{}, windDown{}
		if e.Redefinition != nil {
			ct.readSeconds()
		}
	case events.ShutdownRequested:
		ct.beginWindDown(windDown{
			since: at, phase: events.Failed, cause: events.CauseShutdown, final: e.Strategy == spec.ShutdownTerminate,
			message: e.Message, podMessage: "workflow shutdown with strategy:  " + e.Strategy,
		})
	case events.DeadlineExceeded:
		ct.beginWindDown(windDown{since: at, phase: events.Failed, cause: events.CauseDeadline, message: e.Message})
	case events.WorkflowAborted:
		ct.beginWindDown(windDown{
			since: at, phase: events.Error, cause: events.CauseAborted, message: e.Message, final: true,
		})
	}
}

func (ct *control) readSeconds() {
	ct.seconds = ct.run.Program.Spec.ActiveDeadlineSeconds
	if ct.run.Manifest != nil && ct.run.Manifest.Spec.ActiveDeadlineSeconds == nil {
		ct.inheritedSeconds = ct.seconds
	}
}

// beginWindDown keeps the first cause, unless a later one also stops exit handlers.
func (ct *control) beginWindDown(cause windDown) {
	if ct.run.Finished() || ct.windDown.final || (ct.windingDown() && !cause.final) {
		return
	}
	// One that has not had its turn runs nothing at all.
	cause.podMessage, cause.final = cmp.Or(cause.podMessage, cause.message), cause.final || ct.run.StartedAt.IsZero()
	ct.windDown = cause
	for _, n := range ct.run.Nodes {
		if !n.isOver() {
			ct.schedule.enqueue(n)
		}
	}
}

// cutOff says why nothing new may start inside the node, if that is so.
func (ct *control) cutOff(n *Node) reason {
	switch {
	case ct.windsDown(n):
		return reason{cause: ct.windDown.cause, message: ct.windDown.message}
	case moment.Reached(n.deadline.At, ct.journal.now):
		return reason{cause: events.CauseDeadline, message: n.deadline.Message}
	}
	return reason{}
}

func (ct *control) abort(format string, args ...any) {
	if !ct.windDown.final && !ct.run.Finished() {
		ct.journal.Emit(events.WorkflowAborted{Message: fmt.Sprintf(format, args...)})
	}
}

// isOverdue reports whether the deadline has passed, and nothing has come of that yet.
func (ct *control) isOverdue() bool {
	return !ct.windingDown() && moment.Reached(ct.deadline, ct.journal.now)
}

func (ct *control) enforceDeadline() {
	if ct.isOverdue() {
		ct.journal.Emit(events.DeadlineExceeded{Message: messageDeadline})
	}
}

func (ct *control) abortUnlessWaiting(err error) {
	if err != nil && !isWaiting(err) {
		ct.abort("%v", err)
	}
}

func (ct *control) windingDown() bool { return !ct.windDown.since.IsZero() }

// windsDown reports whether the workflow's wind-down reaches the node.
func (ct *control) windsDown(n *Node) bool {
	return ct.windingDown() && (!n.handler || ct.windDown.final)
}

// deadlineOver is the workflow's deadline, if the node is bound by it.
func (ct *control) deadlineOver(n *Node) time.Time {
	if n.handler {
		return time.Time{}
	}
	return ct.deadline
}

// isPaused lets a stop or a deadline through, so that the exit handler runs and the workflow ends.
func (ct *control) isPaused() bool { return ct.run.Suspended && !ct.windingDown() }

// outcome is the root's, unless a wind-down cut that short or came before it began.
func (ct *control) outcome() (events.Phase, events.WorkflowEnd) {
	if len(ct.run.Nodes) > 0 {
		root := ct.run.Nodes[0]
		if !ct.windingDown() || root.Phase == events.Succeeded || root.FinishedAt.Before(ct.windDown.since) {
			return root.Phase, blame(root)
		}
	}
	return ct.windDown.phase, events.WorkflowEnd{Message: ct.windDown.message, Cause: ct.windDown.cause}
}

// verdict is the outcome once the root's hooks have run. An exit handler can spoil a success, and never rescues a
// failure. Other hooks need only have started.
func (ct *control) verdict() (events.Phase, events.WorkflowEnd) {
	phase, end := ct.outcome()
	if phase != events.Succeeded {
		return phase, end
	}
	for _, hook := range ct.run.Nodes[0].Hooks {
		if hook.Phase.Unsuccessful() && (hook.Hook == spec.ExitHook || hook.Type == events.NodeTypeSkipped) {
			phase, end = hook.Phase, blame(hook)
		}
	}
	return phase, end
}
