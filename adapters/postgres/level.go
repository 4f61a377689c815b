package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
)

// codeOutdated is what begin_append raises.
const codeOutdated = "WL001"

// Level is the database's format level, as of the last renewal of a lease.
func (s *Store) Level() events.Level { return s.levels.Writable() }

// Outdated is closed once a renewal has found that this release no longer reads the database's level.
func (s *Store) Outdated() <-chan struct{} { return s.levels.Outdated() }

// RunAlone is for a process that takes no lease, since it has the database to itself. It raises the level to its own.
func (s *Store) RunAlone(ctx context.Context) error {
	_, err := s.Peers().Renew(ctx, "", 0)
	return err
}

// asOutdated gives begin_append's refusal its type, and passes any other error on.
func asOutdated(err error) error {
	if refusal, refused := errors.AsType[*pgconn.PgError](err); refused && refusal.Code == codeOutdated {
		return controller.ErrOutdated
	}
	return err
}
