package postgres

import (
	"context"
	"crypto/sha256"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
	"github.com/wakeline/wakeline/controller"
)

// SavedLogs keeps containers' logs beside their workflows' histories.
type SavedLogs struct{ queries *queries.Queries }

// SaveLog keeps a container's log. A write for a workflow that has been purged is dropped.
func (l *SavedLogs) SaveLog(ctx context.Context, workflowUID, pod, container string, replaced, compressed []byte) error {
	hash := sha256.Sum256(replaced)
	done, err := l.queries.SaveLog(ctx, queries.SaveLogParams{
		UID: workflowUID, Pod: pod, Container: container, ReplacedHash: hash[:], Compressed: compressed,
	})
	if err == nil && !done {
		return controller.ErrConflict
	}
	return err
}

// SavedLog gives what SaveLog was given, or controller.ErrNotFound.
func (l *SavedLogs) SavedLog(ctx context.Context, workflowUID, pod, container string) ([]byte, error) {
	compressed, err := l.queries.SavedLog(ctx, queries.SavedLogParams{Stream: workflowUID, Pod: pod, Container: container})
	return compressed, orNotFound(err)
}
