package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
)

// BridgeMirrors keeps which Kubernetes object stands for which stream.
type BridgeMirrors struct{ queries *queries.Queries }

// Mirror gives the zero value for a name that has none.
func (b *BridgeMirrors) Mirror(ctx context.Context, kind events.Kind, namespace, name string) (controller.Mirror, error) {
	row, err := b.queries.GetMirror(ctx, queries.GetMirrorParams{Kind: string(kind), Namespace: namespace, Name: name})
	if errors.Is(err, pgx.ErrNoRows) {
		return controller.Mirror{}, nil
	} else if err != nil {
		return controller.Mirror{}, err
	}
	return mirrorOf(row)
}

// Mirrors gives all of a kind.
func (b *BridgeMirrors) Mirrors(ctx context.Context, kind events.Kind) ([]controller.Mirror, error) {
	rows, err := b.queries.ListMirrors(ctx, string(kind))
	if err != nil {
		return nil, err
	}
	mirrors := make([]controller.Mirror, len(rows))
	for i, row := range rows {
		mirrors[i], err = mirrorOf(row)
		if err != nil {
			return nil, err
		}
	}
	return mirrors, nil
}

func mirrorOf(row queries.Mirror) (controller.Mirror, error) {
	m := controller.Mirror{
		Stream: streamOf(row.Stream, row.Kind, row.Namespace, row.Name),
		Object: row.ObjectUID, Definition: row.DefinitionUID, Revision: row.Revision,
	}
	if err := json.Unmarshal(row.Agreed, &m.Agreed); err != nil {
		return m, fmt.Errorf("read the mirror of %s %s/%s: %w", row.Kind, row.Namespace, row.Name, err)
	}
	return m, nil
}

// SaveMirror gives the new revision, or controller.ErrConflict if the mirror's is not the stored one.
func (b *BridgeMirrors) SaveMirror(ctx context.Context, m controller.Mirror) (int, error) {
	agreed, err := json.Marshal(m.Agreed)
	if err != nil {
		return 0, err
	}
	revision, err := b.queries.SaveMirror(ctx, queries.SaveMirrorParams{
		Kind: string(m.Stream.Kind), Namespace: m.Stream.Namespace, Name: m.Stream.Name, Stream: m.Stream.UID,
		ObjectUID: m.Object, DefinitionUID: m.Definition, Agreed: agreed, Revision: m.Revision,
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, controller.ErrConflict
	}
	return revision, err
}

// DropMirror does nothing if the mirror has been saved again since it was read.
func (b *BridgeMirrors) DropMirror(ctx context.Context, m controller.Mirror) error {
	return b.queries.DropMirror(ctx, queries.DropMirrorParams{
		Kind: string(m.Stream.Kind), Namespace: m.Stream.Namespace, Name: m.Stream.Name, Stream: m.Stream.UID,
		Revision: m.Revision,
	})
}
