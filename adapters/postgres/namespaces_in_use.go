package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
)

var namespacesInUseQuery = query("namespaces_in_use")

// NamespacesInUse gives those that have had any object. Its cost follows their number alone.
func (s *Store) NamespacesInUse(ctx context.Context, limit int) ([]string, error) {
	rows, _ := s.pool.Query(ctx, namespacesInUseQuery, limit)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}
