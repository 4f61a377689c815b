package api

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// listQuery is what a request for a list, or for a watch, selects.
type listQuery struct {
	projections.Query
	countsRest bool
	// listingsOnly leaves out what only a history gives.
	listingsOnly bool
}

func readListQuery(r *http.Request, kind events.Kind, namespace string) (listQuery, error) {
	q := &queryReader{Values: r.URL.Query()}
	query := listQuery{Query: projections.Query{
		Kind: kind, Namespace: namespace, NameContains: q.Get("namePattern"),
		Limit: q.count("listOptions.limit"), CreatedAfter: q.time("createdAfter"), FinishedBefore: q.time("finishedBefore"),
		After:  parsed(q, "listOptions.continue", parseCursor),
		Labels: parsed(q, "listOptions.labelSelector", parseLabels),
	}}
	for term := range strings.SplitSeq(q.Get("listOptions.fieldSelector"), ",") {
		if err := query.addFieldTerm(strings.TrimSpace(term), q.Get("nameFilter")); err != nil {
			return query, invalid("listOptions.fieldSelector: %v", err)
		}
	}
	return query, cmp.Or(q.err, checkNamespace(query.Namespace))
}

func parseLabels(text string) (labels.Requirements, error) { return labels.ParseToRequirements(text) }

func parseCursor(text string) (cursor projections.Cursor, err error) {
	encoded, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || json.Unmarshal(encoded, &cursor) != nil || uuid.Validate(cursor.UID) != nil {
		return cursor, errors.New("is not the `continue` of an earlier page")
	}
	return cursor, nil
}

func (query *listQuery) filterName(name, nameFilter string) error {
	names := map[string]*string{"Exact": &query.Name, "Prefix": &query.NamePrefix, "Contains": &query.NameContains, "NotEquals": &query.NameIsNot}
	filter, known := names[nameFilter]
	if !known {
		return invalid("nameFilter %q is not one of Exact, Prefix, Contains, NotEquals", nameFilter)
	}
	*filter = name
	return nil
}

func (query *listQuery) addFieldTerm(term, nameFilter string) (err error) {
	at := strings.IndexAny(term, "=!<>")
	if term == "" {
		return nil
	} else if at < 0 {
		return fmt.Errorf("%q has no operator", term)
	}
	value := strings.TrimLeft(term[at:], "=!<>")
	switch test := strings.Replace(strings.TrimSuffix(term, value), "==", "=", 1); test {
	case "metadata.name=":
		return query.filterName(value, cmp.Or(nameFilter, "Exact"))
	case "ext.showRemainingItemCount=":
		query.countsRest, err = strconv.ParseBool(value)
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
