package replay

import (
	"time"

	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Verdict is what today's rules make of a history.
type Verdict struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
	Events    int    `json:"events"`
	// Folded counts the first events that have no recorded input. Of those it is only checked that they fold to the
	// recorded result.
	Folded int `json:"folded,omitempty"`
	// Difference is nil if they decide all of it the same.
	Difference *Difference `json:"difference,omitempty"`
}

// Difference is the first decision that differs.
type Difference struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	// Recorded is nil if nothing more was decided at that time, and Decided if nothing is today.
	Recorded *projections.Entry `json:"recorded"`
	Decided  *projections.Entry `json:"decided"`
	// Changes go from the recorded to the decided, if those are of one type.
	Changes []projections.Change `json:"changes,omitempty"`
	// Problem is set if today's rules refuse a command, fail, or cannot read the history.
	Problem string `json:"problem,omitempty"`
}

// Check feeds the history's recorded inputs to today's rules. It reads on after a difference, to see that the file
// is whole.
func (r *Reader) Check() (Verdict, error) {
	replay := workflow.NewReplay(r.Stream)
	err := r.Each(func(entry projections.Entry) bool {
		replay.Add(entry.Record())
		return true
	})
	if err != nil {
		return Verdict{}, err
	}
	verdict := Verdict{Namespace: r.Stream.Namespace, Name: r.Stream.Name, UID: r.Stream.UID, Events: r.count}
	verdict.Folded = replay.Folded()
	if found := replay.Finish(); found != nil {
		shown := &Difference{
			Version: found.Version, Time: found.Time, Recorded: entryOf(found.Recorded),
			Decided: entryOf(found.Decided), Problem: found.Problem,
		}
		if shown.Recorded != nil && shown.Decided != nil && shown.Recorded.Type == shown.Decided.Type {
			shown.Changes = projections.DiffJSON(shown.Recorded.Data, shown.Decided.Data)
		}
		verdict.Difference = shown
	}
	return verdict, nil
}

func entryOf(record *events.Record) *projections.Entry {
	if record == nil {
		return nil
	}
	return new(projections.EntryOf(*record))
}
