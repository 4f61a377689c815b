package postgres

import (
	"context"
	"crypto/sha256"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/wakeline/wakeline/controller"
)

var saveLogQuery = query("save_log")

// SaveLog keeps a container's log. A write for a workflow that has been purged is dropped.
func (s *Store) SaveLog(ctx context.Context, workflowUID, pod, container string, replaced, compressed []byte) error {
	var done bool
	hash := sha256.Sum256(replaced)
	err := s.pool.QueryRow(ctx, saveLogQuery, workflowUID, pod, container, hash[:], compressed).Scan(&done)
	if err == nil && !done {
		return controller.ErrConflict
	}
	return err
}

// SavedLog gives what SaveLog was given, or controller.ErrNotFound.
func (s *Store) SavedLog(ctx context.Context, workflowUID, pod, container string) (compressed []byte, err error) {
	const statement = "SELECT compressed FROM saved_logs WHERE stream = $1 AND pod = $2 AND container = $3"
	err = s.pool.QueryRow(ctx, statement, workflowUID, pod, container).Scan(&compressed)
	if errors.Is(err, pgx.ErrNoRows) {
		err = controller.ErrNotFound
	}
	return compressed, err
}
