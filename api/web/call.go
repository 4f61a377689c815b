package web

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Call is one request, with its caller and the way back.
type Call struct {
	*http.Request
	W http.ResponseWriter
	// Caller has no name and no rights on a route that takes no credential.
	Caller *app.Caller

	service *app.Service
	options Options
	// body is set once it has been read.
	body []byte
}

// Param undoes the escapes of a path, which the router leaves in only if it matched the raw path.
func (c *Call) Param(key string) string {
	value := chi.URLParam(c.Request, key)
	if plain, err := url.PathUnescape(value); err == nil && c.URL.RawPath != "" {
		return plain
	}
	return value
}

// Namespace is the path's, and empty for all.
func (c *Call) Namespace() string { return chi.URLParam(c.Request, "namespace") }

// Named is what the path names.
func (c *Call) Named() app.Ref { return app.Ref{Namespace: c.Namespace(), Name: c.Param("name")} }

// Ref is what the path names, with the query's `uid`.
func (c *Call) Ref() app.Ref {
	ref := c.Named()
	ref.UID = c.URL.Query().Get("uid")
	return ref
}

// ReadWithin bounds how long the rest of the request may take to arrive.
func (c *Call) ReadWithin(longest time.Duration) {
	_ = http.NewResponseController(c.W).SetReadDeadline(time.Now().Add(longest)) // A test's recorder has none.
}

// WriteWithin bounds how long the rest of the answer may take to be sent, since it holds memory until then.
func (c *Call) WriteWithin(bytes int) {
	const slowestBytesPerSecond = 1 << 20
	longest := time.Minute + time.Duration(bytes/slowestBytesPerSecond)*time.Second
	_ = http.NewResponseController(c.W).SetWriteDeadline(time.Now().Add(longest)) // A test's recorder has none.
}

// ReadBody leaves the body to be read again.
func (c *Call) ReadBody(limit int) ([]byte, error) {
	if c.body != nil {
		return c.body, nil
	}
	body, err := c.service.Bodies.Read(c.Context(), http.MaxBytesReader(nil, c.Body, int64(limit)))
	if err != nil {
		return nil, Unread(err)
	}
	c.body, c.Body = body, io.NopCloser(bytes.NewReader(body))
	return body, nil
}

// Unread is what a caller is told of a body that could not be read.
func Unread(err error) error {
	if _, isPublic := errors.AsType[*app.Error](err); isPublic {
		return err
	}
	if tooLarge, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return app.Invalid("the request is over %d MiB", tooLarge.Limit>>20)
	}
	return app.Invalid("the request's body did not arrive: %v", err)
}

// Query reads typed values from a query. Err is the first that could not be read.
type Query struct {
	url.Values
	Err error
}

// Query starts to read the request's.
func (c *Call) Query() *Query { return &Query{Values: c.URL.Query()} }

// Parsed gives the zero value for a parameter that is not there.
func Parsed[T any](q *Query, key string, parse func(string) (T, error)) (none T) {
	text := q.Get(key)
	if text == "" {
		return none
	}
	value, err := parse(text)
	if err != nil && q.Err == nil {
		q.Err = app.Invalid("%s: %v", key, err)
	}
	return value
}

// Bool reads true or false.
func (q *Query) Bool(key string) bool { return Parsed(q, key, strconv.ParseBool) }

// Count reads a number that is not negative.
func (q *Query) Count(key string) int {
	return int(Parsed(q, key, func(text string) (uint64, error) { return strconv.ParseUint(text, 10, 31) }))
}

// Time reads RFC 3339.
func (q *Query) Time(key string) time.Time {
	return Parsed(q, key, func(text string) (time.Time, error) { return time.Parse(time.RFC3339, text) })
}

// Labels reads a Kubernetes label selector.
func (q *Query) Labels(key string) labels.Requirements {
	return Parsed(q, key, func(text string) (labels.Requirements, error) { return labels.ParseToRequirements(text) })
}

// Audit reads the filters that the audit's routes and its page share.
func (q *Query) Audit(namespace string) projections.AuditQuery {
	query := projections.AuditQuery{
		Namespace: namespace, Name: q.Get("name"), Actor: q.Get("actor"), Since: q.Time("since"), Until: q.Time("until"),
		Types: q.list("type"), After: projections.AuditCursor(q.Get("after")), Limit: q.Count("limit"),
	}
	for _, kind := range q.list("kind") {
		query.Kinds = append(query.Kinds, events.Kind(kind))
	}
	return query
}

func (q *Query) list(key string) []string {
	if q.Get(key) == "" {
		return nil
	}
	return strings.Split(q.Get(key), ",")
}
