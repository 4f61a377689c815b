package postgres

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
)

const mirrorsQuery = "SELECT kind, namespace, name, stream, object_uid, definition_uid, agreed, revision FROM mirrors WHERE kind = $1"

var saveMirrorQuery = query("save_mirror")

// Mirror gives the zero value for a name that has none.
func (s *Store) Mirror(ctx context.Context, kind events.Kind, namespace, name string) (controller.Mirror, error) {
	rows, _ := s.pool.Query(ctx, mirrorsQuery+" AND namespace = $2 AND name = $3", kind, namespace, name)
	found, err := pgx.CollectOneRow(rows, scanMirror)
	if errors.Is(err, pgx.ErrNoRows) {
		err = nil
	}
	return found, err
}

// Mirrors gives all of a kind.
func (s *Store) Mirrors(ctx context.Context, kind events.Kind) ([]controller.Mirror, error) {
	rows, _ := s.pool.Query(ctx, mirrorsQuery, kind)
	return pgx.CollectRows(rows, scanMirror)
}

func scanMirror(row pgx.CollectableRow) (m controller.Mirror, err error) {
	err = row.Scan(&m.Stream.Kind, &m.Stream.Namespace, &m.Stream.Name, &m.Stream.UID, &m.Object, &m.Definition, &m.Agreed, &m.Revision)
	return m, err
}

// SaveMirror gives the new revision, or controller.ErrConflict if the mirror's is not the stored one.
func (s *Store) SaveMirror(ctx context.Context, m controller.Mirror) (revision int, err error) {
	agreed, err := json.Marshal(m.Agreed)
	if err == nil {
		err = s.pool.QueryRow(ctx, saveMirrorQuery,
			m.Stream.Kind, m.Stream.Namespace, m.Stream.Name, m.Stream.UID, m.Object, m.Definition, string(agreed), m.Revision).Scan(&revision)
	}
	if errors.Is(err, pgx.ErrNoRows) {
		err = controller.ErrConflict
	}
	return revision, err
}

// DropMirror does nothing if the mirror has been saved again since it was read.
func (s *Store) DropMirror(ctx context.Context, m controller.Mirror) error {
	_, err := s.pool.Exec(ctx, "DELETE FROM mirrors WHERE (kind, namespace, name, stream, revision) = ($1, $2, $3, $4, $5)",
		m.Stream.Kind, m.Stream.Namespace, m.Stream.Name, m.Stream.UID, m.Revision)
	return err
}
