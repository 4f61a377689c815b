package cron

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// RunStatus is where one of the cron's runs stands.
type RunStatus struct {
	Phase      events.Phase
	FinishedAt time.Time
	Live       bool
}

// RunUIDs are the runs that it keeps track of.
func (s *State) RunUIDs() (uids []string) {
	for _, run := range s.Active {
		uids = append(uids, run.UID)
	}
	for _, run := range s.Kept {
		uids = append(uids, run.UID)
	}
	return uids
}

// noteRuns goes by a run's outcome alone, never by its clean-up.
func (s *State) noteRuns(journal *events.Journal, runs map[string]RunStatus) {
	if len(runs) == 0 {
		return
	}
	for _, run := range slices.Clone(s.Kept) {
		// A retry may have begun and ended since the last look.
		status, known := runs[run.UID]
		if known && (status.Phase != run.Phase || !status.FinishedAt.Equal(run.FinishedAt)) {
			journal.Emit(events.CronRunRetried{Run: run.Run, Uncounted: run.Phase})
		}
	}
	for _, run := range s.finishedAmong(runs) {
		journal.Emit(events.CronRunFinished{
			Run: run, Phase: runs[run.UID].Phase, FinishedAt: runs[run.UID].FinishedAt, ScheduledTime: s.scheduledTimeOf(run),
		})
	}
	for _, run := range slices.Clone(s.Kept) {
		if status, known := runs[run.UID]; known && !status.Live {
			journal.Emit(events.CronRunRemoved{Run: run.Run})
		}
	}
}

func (s *State) finishedAmong(runs map[string]RunStatus) (finished []events.Run) {
	for i := range s.Active {
		if runs[s.Active[i].UID].Phase.Finished() {
			finished = append(finished, s.Active[i].Run)
		}
	}
	return finished
}

// RunFor names a tick's run. Its UID is a function of the cron and the time, so the store's key
// admits one run for a scheduled time, whoever asks.
func (s *State) RunFor(tick events.Tick) events.Run {
	seconds := tick.ScheduledTime.Unix()
	return events.Run{
		Name: fmt.Sprintf("%s-%d", s.Stream.Name, seconds),
		UID:  uuid.NewSHA1(uuid.NameSpaceURL, fmt.Appendf(nil, "wakeline:cron/%s/%d", s.Stream.UID, seconds)).String(),
	}
}

// scheduledTimeOf undoes RunFor, since a run that has been retried is active without its tick.
func (s *State) scheduledTimeOf(run events.Run) time.Time {
	scheduled, _ := timeInName(s.Stream.Name, run.Name) // RunFor has made the name.
	return scheduled
}

func timeInName(cron, run string) (time.Time, error) {
	seconds, err := strconv.ParseInt(strings.TrimPrefix(run, cron+"-"), 10, 64)
	return time.Unix(seconds, 0).UTC(), err
}

// WorkflowOf is the manifest of a cron's run for a scheduled time, without a name.
func WorkflowOf(cron *spec.CronWorkflow, scheduled time.Time) *spec.Workflow {
	workflow := &spec.Workflow{Spec: cron.Spec.WorkflowSpec}
	meta := &workflow.Metadata
	if declared := cron.Spec.WorkflowMetadata; declared != nil {
		meta.Labels, meta.Annotations, meta.Finalizers = declared.Labels, declared.Annotations, declared.Finalizers
	}
	meta.Namespace = cron.Metadata.Namespace
	meta.Labels = spec.Union(meta.Labels, map[string]string{spec.LabelCron: cron.Metadata.Name})
	scheduledTime := map[string]string{spec.AnnotationScheduledTime: scheduled.UTC().Format(time.RFC3339)}
	meta.Annotations = spec.Union(meta.Annotations, scheduledTime)
	if within := cron.FinishWithin(); within != "" {
		meta.Annotations[spec.AnnotationFinishWithin] = within
	}
	if creator, known := cron.Metadata.Labels[spec.LabelCreator]; known {
		meta.Labels[spec.LabelCreator] = creator
	}
	return workflow
}

// Launch is what came of preparing a due tick's run.
type Launch struct {
	Tick events.Tick
	// AlreadyRan says that the scheduled time has had its run. Error says why there can be none.
	AlreadyRan bool
	Error      string
}

// Settle applies and returns the events of a launch.
func (s *State) Settle(now time.Time, launch Launch) []events.Record {
	journal, run := events.NewJournal(s.Version, now, s.Apply), s.RunFor(launch.Tick)
	switch {
	case launch.AlreadyRan:
		journal.EmitAs(s.Actor(), s.skipAsRun(launch.Tick))
	case launch.Error != "":
		journal.EmitAs(s.Actor(), events.CronTickFailed{Tick: launch.Tick, Error: launch.Error})
	default:
		for _, active := range s.Active {
			if s.Manifest.Spec.ConcurrencyPolicy == spec.ConcurrencyReplace && !active.Replaced {
				journal.EmitAs(s.Actor(), events.CronRunReplaced{Run: active.Run})
			}
		}
		isOvertaken := launch.Tick.FromBacklog && s.Idle.Ticks > 0 && launch.Tick.ScheduledTime.Before(s.Cursor)
		journal.EmitAs(s.Actor(), events.CronTickFired{Tick: launch.Tick, Run: run, Overtaken: isOvertaken})
	}
	return journal.Records
}

func (s *State) skipAsRun(tick events.Tick) events.CronTickSkipped {
	run := s.RunFor(tick)
	tick.Due = events.Due{} // That run has it.
	return events.CronTickSkipped{Tick: tick, Reason: "this time has had its run, " + run.Name, BlockedBy: []events.Run{run}}
}

// ToTerminate are the runs that a later one has replaced, until they finish.
func (s *State) ToTerminate() (runs []events.Run) {
	for _, run := range s.Active {
		if run.Replaced {
			runs = append(runs, run.Run)
		}
	}
	return runs
}

// ToDelete are the runs beyond the history limits, or all the runs of a deleted cron.
func (s *State) ToDelete() (runs []events.Run) {
	var room map[bool]int32
	switch {
	case !s.Live:
		for _, run := range s.Active {
			runs = append(runs, run.Run)
		}
	case s.Corrupt:
		return nil
	default:
		room = map[bool]int32{true: s.Manifest.Spec.HistoryLimit(true), false: s.Manifest.Spec.HistoryLimit(false)}
	}
	kept := map[bool]int32{}
	latestFirst := func(a, b KeptRun) int { return b.FinishedAt.Compare(a.FinishedAt) }
	for _, run := range slices.SortedStableFunc(slices.Values(s.Kept), latestFirst) {
		succeeded := run.Phase == events.Succeeded
		kept[succeeded]++
		if kept[succeeded] > room[succeeded] {
			runs = append(runs, run.Run)
		}
	}
	return runs
}
