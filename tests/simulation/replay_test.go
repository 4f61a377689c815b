package simulation

import (
	"encoding/json"
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

var replaySeeds = flag.Uint64("replay-seeds", 300, "how many seeds' histories to replay")

// eachWorkflow gives every workflow's history of some seeds, as it is read back from its stored form.
func eachWorkflow(seeds uint64, use func(seed uint64, stream events.Stream, history []events.Record)) {
	for seed := *first; seed < *first+seeds; seed++ {
		w := newWorld(seed)
		w.run()
		for _, head := range w.store.All() {
			if head.Stream.Kind != events.KindWorkflow {
				continue
			}
			history := w.history(head.Stream.UID)
			for i, record := range history {
				history[i] = projections.WholeEntryOf(record).Record()
			}
			use(seed, head.Stream, history)
		}
	}
}

func firstDifference(stream events.Stream, history []events.Record) *workflow.Difference {
	replay := workflow.NewReplay(stream)
	for _, record := range history {
		replay.Add(record)
	}
	if replay.Folded() > 0 {
		return &workflow.Difference{Problem: "its first events have no input"}
	}
	return replay.Finish()
}

func described(record *events.Record) string {
	if record == nil {
		return "nothing"
	}
	data, _ := json.Marshal(record.Event)
	return events.Name(record.Event) + " " + string(data)
}

func TestReplayRaisesNoFalseAlarm(t *testing.T) {
	var histories, records, alarms int
	eachWorkflow(*replaySeeds, func(seed uint64, stream events.Stream, history []events.Record) {
		histories, records = histories+1, records+len(history)
		if found := firstDifference(stream, history); found != nil {
			t.Errorf("seed %d, %s, event %d: %s\nrecorded %s\ndecided  %s",
				seed, stream.Name, found.Version, found.Problem, described(found.Recorded), described(found.Decided))
			alarms++
			if alarms == 10 {
				t.FailNow()
			}
		}
	})
	t.Logf("%d histories, %d events", histories, records)
}

// altered gives an event with another outcome of a decision, or nil if it records none that is changed here.
func altered(event events.Event) events.Event {
	switch e := event.(type) {
	case events.NodeStarted:
		e.Inputs = append(slices.Clone(e.Inputs), events.Parameter{Name: "extra"})
		return e
	case events.LoopExpanded:
		e.Items = e.Items[1:]
		return e
	case events.RetryScheduled:
		e.DueAt = e.DueAt.Add(time.Second)
		return e
	case events.NodeSkipped:
		return events.NodeOmitted(e)
	case events.NodeOmitted:
		return events.NodeSkipped(e)
	case events.WorkflowSucceeded:
		return events.WorkflowFailed(e)
	case events.WorkflowFailed:
		return events.WorkflowErrored(e)
	case events.PDBTranslated:
		e.MinAvailable++
		return e
	case events.LockRequested:
		e.Locks = []string{"sim/Mutex/other"}
		return e
	case events.PodStopRequested:
		e.Reason += "!"
		return e
	case events.PodCleanupScheduled:
		e.DueAt = e.DueAt.Add(time.Hour)
		return e
	}
	return nil
}

func TestReplayFindsEveryAlteration(t *testing.T) {
	const perHistory = 3
	tried := 0
	eachWorkflow(*replaySeeds/3, func(seed uint64, stream events.Stream, history []events.Record) {
		places := rand.New(rand.NewPCG(seed, 0)).Perm(len(history))
		places = slices.DeleteFunc(places, func(at int) bool { return altered(history[at].Event) == nil })
		for _, at := range places[:min(len(places), perHistory)] {
			changed := slices.Clone(history)
			changed[at].Event = altered(changed[at].Event)
			edits := map[string][]events.Record{"changed": changed, "doubled": slices.Insert(slices.Clone(history), at, history[at])}
			if !mayBeAbsent(history[at].Event) && ranItsCourse(history) {
				edits["dropped"] = slices.Delete(slices.Clone(history), at, at+1)
			}
			for how, edited := range edits {
				tried++
				if firstDifference(stream, edited) == nil {
					t.Errorf("seed %d, %s: event %d was %s unnoticed: %s", seed, stream.Name, at+1, how, described(&history[at]))
				}
			}
		}
	})
	t.Logf("%d alterations", tried)
}

// mayBeAbsent is for events without which a history can still be one that the rules make: had the pod been
// found missing, or had two inputs of one instant come to one decision.
func mayBeAbsent(event events.Event) bool {
	switch event.(type) {
	case events.PodCleanupScheduled, events.PodStopRequested, events.PDBTranslated:
		return true
	}
	return false
}

// ranItsCourse is false for a run in which a step may have been waiting for its turn when that ceased to come.
func ranItsCourse(history []events.Record) bool {
	at := slices.IndexFunc(history, func(record events.Record) bool {
		switch record.Event.(type) {
		case events.WorkflowSucceeded, events.ShutdownRequested, events.WorkflowDeleted, events.DeadlineExceeded, events.WorkflowAborted,
			events.NodeFailed, events.NodeErrored:
			return true
		}
		return false
	})
	_, succeeded := history[max(0, at)].Event.(events.WorkflowSucceeded)
	return succeeded && !slices.ContainsFunc(history, func(record events.Record) bool { return events.Name(record.Event) == "WorkflowRetried" })
}
