package workflow

import (
	"cmp"
	"math"
	"time"

	"github.com/wakeline/wakeline/events"
)

// SetDeadline changes activeDeadlineSeconds, which counts from the workflow's start. Without Seconds, what the
// workflow's template or the operator's defaults gave holds again.
type SetDeadline struct {
	Actor   string `json:"actor,omitzero"`
	Seconds *int64 `json:"seconds,omitzero"`
}

func (i SetDeadline) check(s *State) error {
	switch {
	case i.Seconds != nil && (*i.Seconds < 0 || *i.Seconds > math.MaxInt32):
		return refuse("spec.activeDeadlineSeconds: must be from 0 to %d", math.MaxInt32)
	case s.Finished():
		return refuse("cannot change the deadline of a completed workflow: %q is %s", s.Stream.Name, s.Phase)
	}
	return nil
}

func (i SetDeadline) decide(s *State) {
	if sameSeconds(i.Seconds, s.Manifest.Spec.ActiveDeadlineSeconds) {
		return
	}
	changed := events.DeadlineChanged{Seconds: i.Seconds}
	if !s.StartedAt.IsZero() {
		changed.Deadline = deadlineAfter(s.StartedAt, cmp.Or(i.Seconds, s.control.inheritedSeconds))
	}
	s.journal.EmitAs(i.Actor, changed)
	// It would have no time once it had its turn, so it need not wait for that.
	if s.StartedAt.IsZero() && isTermination(i.Seconds) && !s.control.windingDown() {
		s.journal.Emit(events.DeadlineExceeded{Message: messageDeadline})
	}
}

const messageDeadline = "Step exceeded its deadline"

// isTermination reports the deadline by which Kubeflow Pipelines ends a workflow.
func isTermination(seconds *int64) bool { return seconds != nil && *seconds == 0 }

// IsTerminatedByDeadline reports whether the manifest has a deadline that no retry or resubmission keeps.
func (f *facts) IsTerminatedByDeadline() bool {
	return f.Manifest != nil && isTermination(f.Manifest.Spec.ActiveDeadlineSeconds)
}

func sameSeconds(a, b *int64) bool { return a == b || (a != nil && b != nil && *a == *b) }

func deadlineAfter(start time.Time, seconds *int64) time.Time {
	if seconds == nil {
		return time.Time{}
	}
	return start.Add(time.Duration(*seconds) * time.Second)
}
