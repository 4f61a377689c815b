package postgres

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// disagreements names the parts of the stored listing that are not as rebuilt from the history.
func (s *storedStream) disagreements(rebuilt projections.Listing, history []events.Record) (parts []string) {
	stored := s.listing
	if stored == nil {
		return []string{"all"}
	}
	for part, agrees := range map[string]bool{
		"name":        stored.Stream == rebuilt.Stream,
		"version":     stored.Version == rebuilt.Version,
		"live":        stored.Live == rebuilt.Live,
		"labels":      maps.Equal(stored.Labels, rebuilt.Labels),
		"label index": s.labelled,
		"phase":       stored.Phase == rebuilt.Phase,
		"times":       stored.CreatedAt.Equal(rebuilt.CreatedAt) && stored.FinishedAt.Equal(rebuilt.FinishedAt),
		"status":      slices.Equal(stored.Status, rebuilt.Status),
		"manifest":    sameManifest(stored.Manifest, rebuilt.Manifest),
		"checkpoint":  checkpointAgrees(*stored, history),
	} {
		if !agrees {
			parts = append(parts, part)
		}
	}
	slices.Sort(parts)
	return parts
}

// sameManifest lets the order of members differ, as it does between releases in a manifest that a command has changed.
func sameManifest(stored, rebuilt json.RawMessage) bool {
	if slices.Equal(stored, rebuilt) {
		return true
	}
	return json.Valid(stored) && json.Valid(rebuilt) && reflect.DeepEqual(events.Tree(stored), events.Tree(rebuilt))
}

// checkpointAgrees holds a checkpoint against the history up to its own version. Having none is only slower.
func checkpointAgrees(stored projections.Listing, history []events.Record) bool {
	if stored.Checkpoint == nil {
		return true
	}
	var saved struct{ State struct{ Version int } }
	err := json.Unmarshal(stored.Checkpoint, &saved)
	if err != nil || saved.State.Version < 1 || saved.State.Version > len(history) {
		return false
	}
	then, err := rebuildListing(stored.Stream, history[:saved.State.Version])
	return err == nil && slices.Equal(then.Checkpoint, stored.Checkpoint)
}
