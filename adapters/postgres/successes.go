package postgres

import (
	"context"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/projections"
)

// Successes gives a family's newest runs that have succeeded. It costs the same however many runs there are.
func (l *Listings) Successes(ctx context.Context, family projections.Family, limit int) ([]projections.Listing, error) {
	rows, err := on(l.search).Successes(ctx, queries.SuccessesParams{
		Namespace: family.Namespace, Label: family.Label, Name: family.Name,
		Searched: controller.RunsSearched, AtMost: limit,
	})
	return column(rows, func(row *queries.SuccessesRow) projections.Listing {
		return listingOf(queries.GetListingRow(*row))
	}), err
}
