// Package queries has the static statements. sqlc generates all of it but this file.
package queries

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// EachEvent is Events, holding one row at a time, for as long as use gives true. sqlc generates no such method.
func (q *Queries) EachEvent(ctx context.Context, arg EventsParams, use func(*EventsRow) bool) error {
	rows, err := q.db.Query(ctx, Events, arg.UID, arg.After, arg.AtMost)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		row, err := pgx.RowToAddrOfStructByPos[EventsRow](rows)
		if err != nil {
			return err
		}
		if !use(row) {
			return nil
		}
	}
	return rows.Err()
}
