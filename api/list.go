package api

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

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

// list writes items as it reads them, so that a list without a limit needs no more memory than a page.
func (s *Server) list(kind events.Kind) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		query, err := readListQuery(r, kind)
		if err != nil {
			s.refuse(w, r, err)
			return
		}
		selected, keepsItems := parseFields(r.URL.Query().Get("fields")).under("items")
		query.WithManifest = needsManifest(kind, selected)
		written := 0
		next, err := s.eachPage(r, query, func(page []projections.Listing) error {
			for i := 0; keepsItems && i < len(page); i++ {
				item, err := s.render(r.Context(), page[i], selected)
				if err != nil {
					return err
				}
				beforeItem(w, written)
				if _, err := w.Write(item); err != nil {
					return err
				}
				written++
			}
			return nil
		})
		switch {
		case err != nil && written > 0:
			panic(http.ErrAbortHandler) // Half a list must not pass for a whole one.
		case err != nil:
			s.refuse(w, r, err)
		case written == 0:
			writeJSON(w, http.StatusOK, List[nothing]{Metadata: metav1.ListMeta{Continue: next}, Items: []nothing{}})
		default:
			metadata, _ := json.Marshal(metav1.ListMeta{Continue: next}) // Strings always encode.
			_, _ = fmt.Fprintf(w, `],"metadata":%s}`+"\n", metadata)
		}
	}
}

func beforeItem(w http.ResponseWriter, written int) {
	separator := ","
	if written == 0 {
		w.Header().Set("Content-Type", "application/json")
		separator = `{"items":[`
	}
	_, _ = io.WriteString(w, separator) // The item's own write reports a caller that has gone.
}

// eachPage reads up to the query's limit, and gives the token to go on from if there is more.
func (s *Server) eachPage(r *http.Request, query projections.Query, use func([]projections.Listing) error) (string, error) {
	for left := cmp.Or(query.Limit, math.MaxInt); ; {
		size := min(left, listPage)
		query.Limit = size + 1
		page, err := s.Store.List(r.Context(), query)
		if err != nil || len(page) == 0 {
			return "", err
		}
		more := len(page) > size
		page = page[:min(size, len(page))]
		last := page[len(page)-1]
		query.After = projections.Cursor{CreatedAt: last.CreatedAt, UID: last.Stream.UID}
		slices.SortStableFunc(page, inArgoOrder)
		if err := use(page); err != nil || !more {
			return "", err
		}
		if left -= size; left == 0 {
			cursor, err := json.Marshal(query.After)
			return base64.RawURLEncoding.EncodeToString(cursor), err
		}
	}
}

// inArgoOrder puts unfinished workflows first, and then the latest finished.
func inArgoOrder(a, b projections.Listing) int {
	never := time.Unix(math.MaxInt32*4, 0)
	return cmp.Or(b.FinishedAt, never).Compare(cmp.Or(a.FinishedAt, never))
}

func readListQuery(r *http.Request, kind events.Kind) (projections.Query, error) {
	q := &queryReader{Values: r.URL.Query()}
	query := projections.Query{
		Kind: kind, Namespace: namespaceOf(r), NameContains: q.Get("namePattern"),
		Limit: q.count("listOptions.limit"), CreatedAfter: q.time("createdAfter"), FinishedBefore: q.time("finishedBefore"),
		After:  parsed(q, "listOptions.continue", parseCursor),
		Labels: parsed(q, "listOptions.labelSelector", func(text string) (labels.Requirements, error) { return labels.ParseToRequirements(text) }),
	}
	for term := range strings.SplitSeq(q.Get("listOptions.fieldSelector"), ",") {
		if err := addFieldTerm(&query, strings.TrimSpace(term), q.Get("nameFilter")); err != nil {
			return query, invalid("listOptions.fieldSelector: %v", err)
		}
	}
	return query, q.err
}

func parseCursor(text string) (cursor projections.Cursor, err error) {
	encoded, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || json.Unmarshal(encoded, &cursor) != nil || uuid.Validate(cursor.UID) != nil {
		return cursor, errors.New("is not the `continue` of an earlier page")
	}
	return cursor, nil
}

func addFieldTerm(query *projections.Query, term, nameFilter string) (err error) {
	at := strings.IndexAny(term, "=!<>")
	if term == "" {
		return nil
	} else if at < 0 {
		return fmt.Errorf("%q has no operator", term)
	}
	value := strings.TrimLeft(term[at:], "=!<>")
	switch test := strings.Replace(strings.TrimSuffix(term, value), "==", "=", 1); test {
	case "metadata.name=":
		names := map[string]*string{"Exact": &query.Name, "Prefix": &query.NamePrefix, "Contains": &query.NameContains, "NotEquals": &query.NameIsNot}
		filter, known := names[cmp.Or(nameFilter, "Exact")]
		if !known {
			return fmt.Errorf("nameFilter %q is not one of Exact, Prefix, Contains, NotEquals", nameFilter)
		}
		*filter = value
	case "metadata.name!=":
		query.NameIsNot = value
	case "metadata.namespace=":
		if query.Namespace != "" && query.Namespace != value {
			return errors.New("metadata.namespace is not the request's")
		}
		query.Namespace = value
	case "spec.startedAt>":
		query.CreatedAfter, err = time.Parse(time.RFC3339, value)
	case "spec.startedAt<":
		query.CreatedBefore, err = time.Parse(time.RFC3339, value)
	default:
		return fmt.Errorf("%q is not supported; select by metadata.name, metadata.namespace or spec.startedAt", test)
	}
	return err
}
