package storetest

import (
	"context"
	"slices"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Successes gives a family's newest runs that have succeeded.
func (m *Memory) Successes(_ context.Context, family projections.Family, limit int) (found []projections.Listing, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	searched := 0
	for _, s := range slices.Backward(m.streams) {
		run := s.listing
		if run.Stream.Kind != events.KindWorkflow || run.Stream.Namespace != family.Namespace || run.Labels[family.Label] != family.Name {
			continue
		}
		searched++
		if run.Phase == events.Succeeded && len(found) < limit && searched <= controller.RunsSearched {
			run.Manifest, run.Checkpoint = nil, nil
			found = append(found, run)
		}
	}
	return found, nil
}
