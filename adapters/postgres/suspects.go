package postgres

import (
	"context"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
	"github.com/wakeline/wakeline/controller"
)

// Suspects is a controller.SuspectStore on the store's database.
type Suspects struct{ queries *queries.Queries }

// Suspects shares the store's connections.
func (s *Store) Suspects() *Suspects { return &Suspects{on(s.pools.shared)} }

// NoteSuspects adds the workflows and crons among the streams.
func (s *Suspects) NoteSuspects(ctx context.Context, uids []string) error {
	return s.queries.NoteSuspects(ctx, onlyUIDs(uids))
}

// ClearSuspects takes streams out.
func (s *Suspects) ClearSuspects(ctx context.Context, uids []string) error {
	return s.queries.ClearSuspects(ctx, onlyUIDs(uids))
}

// SaveSuspect adds or replaces one.
func (s *Suspects) SaveSuspect(ctx context.Context, suspect controller.Suspect) error {
	return s.queries.SaveSuspect(ctx, queries.SaveSuspectParams{
		UID: suspect.Stream.UID, Version: suspect.Version, Deaths: suspect.Deaths, HaltedBy: suspect.HaltedBy,
	})
}

// Suspects gives those that have not moved since they were noted, and those that are halted.
func (s *Suspects) Suspects(ctx context.Context) ([]controller.Suspect, error) {
	rows, err := s.queries.Suspects(ctx)
	return column(rows, func(row *queries.SuspectsRow) controller.Suspect {
		return controller.Suspect{
			Stream:  streamOf(row.UID, row.Kind, row.Namespace, row.Name),
			Version: row.Version, Deaths: row.Deaths, HaltedBy: row.HaltedBy, Ended: row.Ended,
		}
	}), err
}

// onlyUIDs leaves out what a pod's label may have put in a UID's place.
func onlyUIDs(texts []string) (uids []string) {
	for _, text := range texts {
		if isUID(text) {
			uids = append(uids, text)
		}
	}
	return uids
}
