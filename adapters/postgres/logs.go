package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/wakeline/wakeline/controller"
)

var saveLogQuery = query("save_log")

// SaveLog keeps a container's log. The first write stays, and one for a workflow that has been purged is dropped.
func (s *Store) SaveLog(ctx context.Context, workflowUID, pod, container string, compressed []byte) error {
	_, err := s.pool.Exec(ctx, saveLogQuery, workflowUID, pod, container, compressed)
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
