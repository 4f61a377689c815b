package app

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/controller/memory"
	"github.com/wakeline/wakeline/projections"
)

const (
	// listPage is how many listings are held at once while a longer list is written.
	listPage = 500
	// longestListedManifest bounds a page. A longer one is read by itself.
	longestListedManifest = 32 << 10
	// mostCounted bounds the work of counting the items that remain.
	mostCounted = 100_000
)

// Selection is what a list or a watch selects. Its namespace is the one that the caller's right is checked in.
type Selection struct {
	Query projections.Query
	// FieldSelector is Kubernetes'. NameFilter says how a name in it is matched, and is Exact unless it is set.
	FieldSelector, NameFilter string
	// Fields are those of the whole answer, of which the objects are a part.
	Fields     Fields
	countsRest bool
}

// authorize also adds the field selector to the query, which can only narrow what has been allowed.
func (s *Selection) authorize(ctx context.Context, guard guard, caller *Caller, verb string) error {
	if err := guard.require(ctx, caller, May(verb, s.Query.Kind), Ref{Namespace: s.Query.Namespace}); err != nil {
		return err
	}
	return s.narrow()
}

func (s *Selection) narrow() error {
	for term := range strings.SplitSeq(s.FieldSelector, ",") {
		if err := s.addTerm(strings.TrimSpace(term)); err != nil {
			return Invalid("listOptions.fieldSelector: %v", err)
		}
	}
	query := s.Query
	names := query.Name + query.NamePrefix + query.NameContains + query.NameIsNot
	return Ref{Namespace: query.Namespace, Name: names}.Check()
}

func (s *Selection) filterName(name, nameFilter string) error {
	switch nameFilter {
	case "Exact":
		s.Query.Name = name
	case "Prefix":
		s.Query.NamePrefix = name
	case "Contains":
		s.Query.NameContains = name
	case "NotEquals":
		s.Query.NameIsNot = name
	default:
		return Invalid("nameFilter %q is not one of Exact, Prefix, Contains, NotEquals", nameFilter)
	}
	return nil
}

func (s *Selection) addTerm(term string) (err error) {
	if term == "" {
		return nil
	}
	at := strings.IndexAny(term, "=!<>")
	if at < 0 {
		return fmt.Errorf("%q has no operator", term)
	}
	value := strings.TrimLeft(term[at:], "=!<>")
	test := strings.Replace(strings.TrimSuffix(term, value), "==", "=", 1)
	switch test {
	case "metadata.name=":
		return s.filterName(value, cmp.Or(s.NameFilter, "Exact"))
	case "ext.showRemainingItemCount=":
		s.countsRest, err = strconv.ParseBool(value)
	case "metadata.name!=":
		s.Query.NameIsNot = value
	case "metadata.namespace=":
		if s.Query.Namespace != "" && s.Query.Namespace != value {
			return errors.New("metadata.namespace is not the request's")
		}
		s.Query.Namespace = value
	case "spec.startedAt>":
		s.Query.CreatedAfter, err = time.Parse(time.RFC3339, value)
	case "spec.startedAt<":
		s.Query.CreatedBefore, err = time.Parse(time.RFC3339, value)
	default:
		return fmt.Errorf("%q is not supported; select by metadata.name, metadata.namespace or spec.startedAt", test)
	}
	return err
}

// ListRequest asks for a page of objects. Each takes them one by one, as JSON that it must not change.
type ListRequest struct {
	Selection
	Each func(json.RawMessage) error
}

// send leaves out a workflow that is purged between its listing and its history.
func (r ListRequest) send(
	ctx context.Context, reads reads, show func(projections.Listing) (shown, error),
) (meta metav1.ListMeta, _ error) {
	store, claim := reads.store, reads.budget.Lists.Claim()
	defer claim.Release()
	r.Query.LongestManifest = longestListedManifest
	sendOne := func(listing projections.Listing) (err error) {
		if r.Query.WithManifest && listing.Manifest == nil {
			listing, err = store.Get(ctx, listing.Stream.UID, true)
			if err != nil {
				return err
			}
		}
		item, err := show(listing)
		if err != nil {
			return err
		}
		defer item.sent()
		return r.Each(item.json)
	}
	next, err := eachPage(ctx, countedLister(store, claim), r.Query, func(page []projections.Listing) error {
		if !r.Fields.keeps("items") {
			return nil
		}
		slices.SortStableFunc(page, inArgoOrder)
		for _, listing := range page {
			err := sendOne(listing)
			if err != nil && !errors.Is(err, ErrNotFound) {
				return err
			}
		}
		return nil
	})
	meta.Continue = continueAt(next)
	if err != nil || !r.countsRest {
		return meta, err
	}
	remaining := 0
	if meta.Continue != "" {
		r.Query.After = next
		remaining, err = store.Count(ctx, r.Query, mostCounted)
	}
	meta.RemainingItemCount = new(int64(remaining))
	return meta, err
}

// continueAt is the token of a cursor, and empty for none.
func continueAt(cursor projections.Cursor) string {
	if cursor.UID == "" {
		return ""
	}
	encoded, _ := json.Marshal(cursor) // A stored time always encodes.
	return base64.RawURLEncoding.EncodeToString(encoded)
}

// ParseCursor reads the token that a page has ended with.
func ParseCursor(text string) (cursor projections.Cursor, err error) {
	encoded, err := base64.RawURLEncoding.DecodeString(text)
	if err == nil {
		err = json.Unmarshal(encoded, &cursor)
	}
	if err != nil || uuid.Validate(cursor.UID) != nil {
		return cursor, errors.New("is not the `continue` of an earlier page")
	}
	return cursor, nil
}

func cursorAfter(last projections.Listing) projections.Cursor {
	return projections.Cursor{CreatedAt: last.CreatedAt, UID: last.Stream.UID}
}

type lister func(context.Context, projections.Query) ([]projections.Listing, error)

func listerOf(store Store) lister {
	return func(ctx context.Context, query projections.Query) ([]projections.Listing, error) {
		return store.List(ctx, query)
	}
}

// across lists each of some namespaces, and merges their pages.
func (list lister) across(namespaces []string) lister {
	return func(ctx context.Context, query projections.Query) (merged []projections.Listing, _ error) {
		for _, namespace := range namespaces {
			query.Namespace = namespace
			page, err := list(ctx, query)
			if err != nil {
				return nil, err
			}
			merged = append(merged, page...)
			slices.SortFunc(merged, func(a, b projections.Listing) int {
				return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(b.Stream.UID, a.Stream.UID))
			})
			merged = merged[:min(len(merged), query.Limit)]
		}
		return merged, nil
	}
}

// countedLister has the claim stand for the last page that it gave. It holds no page while it waits.
func countedLister(store Store, claim *memory.Claim) lister {
	const perListing, perLabel = 512, 64
	return func(ctx context.Context, query projections.Query) ([]projections.Listing, error) {
		for {
			page, err := store.List(ctx, query)
			bytes := 0
			for _, listing := range page {
				bytes += perListing + len(listing.Status) + len(listing.Manifest) + perLabel*len(listing.Labels)
			}
			if err != nil || claim.Resize(bytes) {
				return page, err
			}
			if err := await(ctx, claim, bytes); err != nil {
				return nil, err
			}
		}
	}
}

// eachPage reads up to the query's limit, and gives the place to go on from if there is more.
func eachPage(
	ctx context.Context, list lister, query projections.Query, use func([]projections.Listing) error,
) (projections.Cursor, error) {
	for left := cmp.Or(query.Limit, math.MaxInt); left > 0; left -= listPage {
		size := min(left, listPage)
		query.Limit = size + 1
		page, err := list(ctx, query)
		if err != nil || len(page) == 0 {
			return projections.Cursor{}, err
		}
		more := len(page) > size
		page = page[:min(size, len(page))]
		query.After = cursorAfter(page[len(page)-1])
		if err := use(page); err != nil || !more {
			return projections.Cursor{}, err
		}
	}
	return query.After, nil
}

// inArgoOrder puts unfinished workflows first, and then the latest finished.
func inArgoOrder(a, b projections.Listing) int {
	never := time.Unix(math.MaxInt32*4, 0)
	return cmp.Or(b.FinishedAt, never).Compare(cmp.Or(a.FinishedAt, never))
}
