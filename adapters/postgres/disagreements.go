package postgres

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// disagreements names the parts of the stored listing that are not as rebuilt from the history.
func (s *storedStream) disagreements(rebuilt projections.Listing) (parts []string) {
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
		"checkpoint":  stored.Checkpoint == nil || s.checkpointAgrees,
		"usage":       s.spending.isExcused || s.spending.agreesWith(rebuilt),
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

// sameCheckpoint takes a list that has been emptied for one that never had an item, since a trim loses the difference.
func sameCheckpoint(stored, rebuilt json.RawMessage) bool {
	plain := func(checkpoint []byte) []byte { return bytes.ReplaceAll(checkpoint, []byte(":[]"), []byte(":null")) }
	return bytes.Equal(plain(stored), plain(rebuilt))
}

// versionOfCheckpoint gives 0 for what is not a listing's checkpoint.
func versionOfCheckpoint(checkpoint json.RawMessage) int {
	var saved struct{ State struct{ Version int } }
	if json.Unmarshal(checkpoint, &saved) != nil {
		return 0
	}
	return saved.State.Version
}
