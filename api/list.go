package api

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// List is a page of objects.
type List[T any] struct {
	Metadata metav1.ListMeta `json:"metadata"`
	Items    []T             `json:"items"`
}

// listPage is how many listings are held at once while a longer list is written.
const listPage = 500

// mostCounted bounds the work of counting the items that remain.
const mostCounted = 100_000

func (s *Server) list(kind events.Kind) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if query, err := readListQuery(r, kind, namespaceOf(r)); err != nil {
			s.refuse(w, r, err)
		} else {
			s.writeList(w, r, query)
		}
	}
}

// writeList writes items as it reads them, so that a list without a limit needs no more memory than a page.
func (s *Server) writeList(w http.ResponseWriter, r *http.Request, query listQuery) {
	selected, keepsItems := parseFields(r.URL.Query().Get("fields")).under("items")
	query.WithManifest = query.listingsOnly || needsManifest(query.Kind, selected)
	written := 0
	next, err := eachPage(r.Context(), s.Store.List, query.Query, func(page []projections.Listing) (err error) {
		slices.SortStableFunc(page, inArgoOrder)
		for i := 0; keepsItems && err == nil && i < len(page); i++ {
			var item json.RawMessage
			if query.listingsOnly {
				item, err = json.Marshal(projections.ObjectOf(page[i]))
			} else {
				item, err = s.render(r.Context(), page[i], selected)
			}
			if err == nil {
				beforeItem(w, written)
				_, err = w.Write(s.hideHolders(r, query.Kind, item))
				written++
			}
		}
		return err
	})
	var metadata metav1.ListMeta
	if err == nil {
		metadata, err = s.whatRemains(r, query, next)
	}
	switch {
	case err != nil && written > 0:
		panic(http.ErrAbortHandler) // Half a list must not pass for a whole one.
	case err != nil:
		s.refuse(w, r, err)
	case written == 0:
		writeJSON(w, http.StatusOK, List[nothing]{Metadata: metadata, Items: []nothing{}})
	default:
		encoded, _ := json.Marshal(metadata) // Strings and numbers always encode.
		_, _ = fmt.Fprintf(w, `],"metadata":%s}`+"\n", encoded)
	}
}

func (s *Server) whatRemains(r *http.Request, query listQuery, next projections.Cursor) (metadata metav1.ListMeta, err error) {
	remaining := 0
	if next.UID != "" {
		cursor, _ := json.Marshal(next) // A stored time always encodes.
		if metadata.Continue, query.After = base64.RawURLEncoding.EncodeToString(cursor), next; query.countsRest {
			remaining, err = s.Store.Count(r.Context(), query.Query, mostCounted)
		}
	}
	if query.countsRest {
		metadata.RemainingItemCount = new(int64(remaining))
	}
	return metadata, err
}

func beforeItem(w http.ResponseWriter, written int) {
	separator := ","
	if written == 0 {
		w.Header().Set("Content-Type", "application/json")
		separator = `{"items":[`
	}
	_, _ = io.WriteString(w, separator) // The item's own write reports a caller that has gone.
}

type lister func(context.Context, projections.Query) ([]projections.Listing, error)

// eachPage reads up to the query's limit, and gives the place to go on from if there is more.
func eachPage(ctx context.Context, list lister, query projections.Query, use func([]projections.Listing) error) (projections.Cursor, error) {
	for left := cmp.Or(query.Limit, math.MaxInt); ; {
		size := min(left, listPage)
		query.Limit = size + 1
		page, err := list(ctx, query)
		if err != nil || len(page) == 0 {
			return projections.Cursor{}, err
		}
		more := len(page) > size
		page = page[:min(size, len(page))]
		last := page[len(page)-1]
		query.After = projections.Cursor{CreatedAt: last.CreatedAt, UID: last.Stream.UID}
		if err := use(page); err != nil || !more {
			return projections.Cursor{}, err
		}
		if left -= size; left == 0 {
			return query.After, nil
		}
	}
}

// inArgoOrder puts unfinished workflows first, and then the latest finished.
func inArgoOrder(a, b projections.Listing) int {
	never := time.Unix(math.MaxInt32*4, 0)
	return cmp.Or(b.FinishedAt, never).Compare(cmp.Or(a.FinishedAt, never))
}
