package cron

import (
	"fmt"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/spec"
)

// Explain lists all that the cron is waiting for.
func (s *State) Explain() (waits []explain.Wait) {
	if s.Halted != "" {
		waits = append(waits, explain.Wait{For: "a fault in Wakeline to be mended: " + s.Halted, Trouble: true})
	}
	if s.Idle.Ticks > 0 {
		waits = append(waits, explain.Wait{
			For:   fmt.Sprintf("a tick that runs: the last %d did not, the latest because %s", s.Idle.Ticks, s.Idle.Reason),
			Since: s.Idle.Since, Trouble: true,
		})
	}
	waits = append(waits, s.explainLateness()...)
	waits = append(waits, s.explainWaiting()...)
	if last := s.LastRun; last.Phase.Unsuccessful() && s.Live {
		waits = append(waits, explain.Wait{
			For: fmt.Sprintf("a run that succeeds: the last, %s, ended as %s", last.Name, last.Phase), Since: last.FinishedAt,
			Trouble: true,
		})
	}
	for _, run := range s.Active {
		wait := explain.Wait{Subject: run.Name, For: "this run to finish", Since: run.StartedAt}
		if run.Replaced {
			wait.For = "this run to stop, since a later one has replaced it"
		}
		waits = append(waits, wait)
	}
	if len(s.Backlog) > 0 {
		waits = append(waits, explain.Wait{
			For: fmt.Sprintf("room to run a backlog of %d ticks", len(s.Backlog)), Since: s.Backlog[0].QueuedAt,
			Next: "the tick of " + s.Backlog[0].Time.Format(time.RFC3339) + " runs when a run ends",
		})
	}
	switch {
	case !s.Live || s.Corrupt:
	case s.Stopped != "":
		waits = append(waits, explain.Wait{For: "an edit, having stopped because " + s.Stopped})
	case !s.SuspendedAt.IsZero():
		waits = append(waits, explain.Wait{For: "somebody to resume it", Since: s.SuspendedAt})
	case len(s.Manifest.Spec.Schedules) == 0:
		waits = append(waits, explain.Wait{For: "an edit that gives it a schedule"})
	case s.nextTick().IsZero():
		waits = append(waits, explain.Wait{For: "somebody to submit it, since its schedules name no day that exists"})
	default:
		waits = append(waits, explain.Wait{For: "its next tick", Since: s.Cursor, Next: s.nextTickWill(), At: s.nextTick()})
	}
	return waits
}

func (s *State) nextTickWill() string {
	switch policy := s.Manifest.Spec.ConcurrencyPolicy; {
	case len(s.Active) > 0 && policy == spec.ConcurrencyForbid:
		return "it is skipped, unless " + s.Active[0].Name + " has finished"
	case len(s.Awaits()) > 0:
		return "it waits for the runs of " + strings.Join(s.Awaits(), ", ")
	case len(s.Active) > 0 && policy == spec.ConcurrencyReplace:
		return "a run starts, and terminates " + s.Active[0].Name + " if that is still active"
	case s.Manifest.Spec.When != "":
		return "a run starts if `when` holds"
	}
	return "a run starts"
}
