package workflow

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// checkLateness says once that a workflow has missed its due time. It stops nothing.
type checkLateness struct{}

func (checkLateness) decide(s *State) {
	if moment.Reached(lateAt(s.facts), s.journal.now) {
		s.journal.Emit(events.WorkflowLate{Due: s.Timing.Due, Reason: expression.Abbreviate(whyUnfinished(s))})
	}
}

// lateAt is when the workflow will be late, or the zero time. Nobody waits for one that has been deleted.
func lateAt(run *facts) time.Time {
	if run.Finished() || !run.Live || run.Timing.Late {
		return time.Time{}
	}
	return run.Timing.Due.At
}

// dueOfRetry keeps a due time that is still ahead. Otherwise finish-within counts anew.
func dueOfRetry(run *facts, now time.Time) events.Due {
	if run.Timing.Due.At.After(now) {
		return run.Timing.Due
	}
	return spec.DueWithin(now, run.Timing.FinishWithin)
}

// whyUnfinished follows from the history alone, so that a replay agrees.
func whyUnfinished(s *State) string {
	if s.Halted != "" {
		return "it is halted: " + s.Halted
	}
	if trouble := s.Trouble(); trouble != nil {
		return fmt.Sprintf("it is in trouble (%s): %s", trouble.Kind, trouble.Reason)
	}
	switch approvals := s.Approvals(1); {
	case s.control.isPaused():
		return "it is suspended"
	case len(approvals) > 0:
		return approvals[0].ShortName() + " waits for approval"
	case len(s.Nodes) == 0 || s.StartedAt.IsZero():
		return withMessage("it has not started", s.Message)
	}
	at := slices.IndexFunc(s.Nodes, isInnermostUnfinished)
	if at < 0 {
		return "its last step has only just ended"
	}
	n := s.Nodes[at]
	return withMessage(n.ShortName()+" is "+strings.ToLower(string(n.Phase)), n.Message)
}

func isInnermostUnfinished(n *Node) bool {
	isUnfinished := func(child *Node) bool { return !child.Finished() }
	return isUnfinished(n) && !n.Daemoned && !slices.ContainsFunc(n.Children, isUnfinished)
}

func withMessage(text, message string) string { return strings.TrimSuffix(text+": "+message, ": ") }
