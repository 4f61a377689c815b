package postgres

import (
	"context"
	"time"
)

var endSessionQuery = query("end_session")

// EndSession records a sign-out, which may be forgotten after keepUntil.
func (s *Store) EndSession(ctx context.Context, id string, keepUntil time.Time) error {
	_, err := s.pool.Exec(ctx, endSessionQuery, id, keepUntil)
	return err
}

// SessionEnded reports whether any replica has ended the session.
func (s *Store) SessionEnded(ctx context.Context, id string) (ended bool, err error) {
	err = s.pool.QueryRow(ctx, "SELECT EXISTS (SELECT FROM ended_sessions WHERE id = $1)", id).Scan(&ended)
	return ended, err
}
