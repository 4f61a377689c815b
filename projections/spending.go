package projections

import (
	"maps"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/spec"
)

// Spending is a workflow's part of the usage. In a write it has only the entries that have changed.
type Spending struct {
	// Labels are stored with each entry, so that a report reads nothing else.
	Labels  map[string]string
	Entries []history.Entry
}

// These bound what each entry repeats. No valid label is longer.
const mostUsageLabels, longestUsageLabel = 64, 380

// spendingOf gives nil if a store that has it as of version since has it all.
func spendingOf(w *history.Workflow, since int) *Spending {
	if w.Definition.Version > since {
		since = 0 // Its labels may have changed.
	}
	entries := w.Ledger.Since(since)
	if len(entries) == 0 {
		return nil
	}
	labels := map[string]string{}
	origins := []string{spec.LabelCron, spec.LabelTemplate, spec.LabelClusterTemplate}
	for _, key := range append(origins, slices.Sorted(maps.Keys(w.Definition.Labels))...) {
		value, has := w.Definition.Labels[key]
		if has && !followsTheRun(key) && len(labels) < mostUsageLabels && len(key)+len(value) <= longestUsageLabel {
			labels[key] = value
		}
	}
	return &Spending{Labels: labels, Entries: entries}
}

// followsTheRun reports whether a label is one that Wakeline changes as a workflow goes on.
func followsTheRun(key string) bool {
	return key == spec.LabelPhase || key == spec.LabelCompleted || strings.HasPrefix(key, "wakeline.io/")
}

// With gives what a store has after a write. Either may be nil.
func (s *Spending) With(written *Spending) *Spending {
	switch {
	case s == nil:
		return written
	case written == nil:
		return s
	}
	entries := slices.Concat(written.Entries, s.Entries)
	slices.SortStableFunc(entries, history.Entry.Compare)
	entries = slices.CompactFunc(entries, func(a, b history.Entry) bool { return a.Compare(b) == 0 })
	return &Spending{Labels: written.Labels, Entries: entries}
}
