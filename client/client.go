// Package client calls Wakeline's REST API. The CLI and the end-to-end tests use it.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Client works in one namespace.
type Client struct {
	Server, Token, Namespace string
	// Transport is the default one unless it is set.
	Transport http.RoundTripper
	// Header is laid over each request's own.
	Header http.Header
	// Warn, if set, hears each warning that an answer has.
	Warn func(text string)
}

// Object is an object of any kind, its status left as JSON.
type Object = projections.Object[json.RawMessage]

// UnreachableError is a request that got no answer. A write may or may not have been stored.
type UnreachableError struct{ error }

func (e UnreachableError) Unwrap() error { return e.error }

// HasCode reports whether the server answered with that error code.
func HasCode(err error, code int) bool {
	refusal, answered := errors.AsType[*wire.Error](err)
	return answered && refusal.Code == code
}

// Route is the route of a kind's collection, or of what the elements name within it.
func (c *Client) Route(kind events.Kind, elements ...string) string {
	route := wire.Collection(kind, url.PathEscape(c.Namespace))
	for _, element := range elements {
		route += "/" + url.PathEscape(element)
	}
	return route
}

func (c *Client) send(ctx context.Context, method, route string, query url.Values, body any) (*http.Response, error) {
	var encoded []byte
	var err error
	if body != nil {
		encoded, err = json.Marshal(body)
		if err != nil {
			return nil, err
		}
	}
	address := strings.TrimSuffix(c.Server, "/") + route + "?" + query.Encode()
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.Token)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json")
	maps.Copy(request.Header, c.Header)
	response, err := (&http.Client{Transport: c.Transport}).Do(request)
	if err != nil {
		return nil, UnreachableError{fmt.Errorf("no answer from %s: %w", c.Server, errors.Unwrap(err))}
	}
	if response.StatusCode == http.StatusOK {
		c.passOnWarnings(response.Header)
		return response, nil
	}
	defer response.Body.Close() //nolint:errcheck // It is only read.
	refusal := &wire.Error{}
	if json.NewDecoder(response.Body).Decode(refusal) != nil || refusal.Message == "" {
		refusal.Message = c.Server + " answered " + response.Status
	}
	if response.StatusCode > http.StatusInternalServerError || response.StatusCode == http.StatusTooManyRequests {
		return nil, UnreachableError{refusal}
	}
	return nil, refusal
}

func (c *Client) passOnWarnings(header http.Header) {
	if c.Warn == nil {
		return
	}
	warnings, _ := utilnet.ParseWarningHeaders(header.Values("Warning")) // One that cannot be read is a proxy's.
	for _, warning := range warnings {
		c.Warn(warning.Text)
	}
}

// Call makes one request, and decodes its answer.
func Call[Answer any](ctx context.Context, c *Client, method, route string, query url.Values, body any) (answer Answer, err error) {
	response, err := c.send(ctx, method, route, query, body)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close() //nolint:errcheck // It is only read.
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return answer, UnreachableError{fmt.Errorf("the answer from %s broke off: %w", c.Server, err)}
	}
	return answer, nil
}

// Stream makes one request, and hands each message of its answer to use.
func Stream[Message any](ctx context.Context, c *Client, route string, query url.Values, use func(Message) error) error {
	response, err := c.send(ctx, http.MethodGet, route, query, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close() //nolint:errcheck // It is only read.
	for decoder := json.NewDecoder(response.Body); ; {
		var line wire.StreamLine[Message]
		err := decoder.Decode(&line)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return UnreachableError{fmt.Errorf("the stream from %s broke off: %w", c.Server, err)}
		case line.Error != nil:
			return &wire.Error{Code: line.Error.GRPCCode, Message: line.Error.Message}
		}
		if err := use(line.Result); err != nil {
			return err
		}
	}
}

// Create stores a manifest. For a workflow, that submits it.
func (c *Client) Create(ctx context.Context, kind events.Kind, manifest any) (Object, error) {
	return c.write(ctx, http.MethodPost, c.Route(kind), kind, manifest)
}

// Lint has the server check a manifest, and stores nothing.
func (c *Client) Lint(ctx context.Context, kind events.Kind, manifest any) (Object, error) {
	return c.write(ctx, http.MethodPost, c.Route(kind, "lint"), kind, manifest)
}

// DryRun says whether the server would take a manifest, and stores nothing.
func (c *Client) DryRun(ctx context.Context, kind events.Kind, manifest any) error {
	body := map[string]any{wire.ManifestField(kind): manifest, "serverDryRun": true}
	_, err := Call[Object](ctx, c, http.MethodPost, c.Route(kind), nil, body)
	return err
}

// Update stores a new version of a template or a cron.
func (c *Client) Update(ctx context.Context, kind events.Kind, name string, manifest any) (Object, error) {
	return c.write(ctx, http.MethodPut, c.Route(kind, name), kind, manifest)
}

func (c *Client) write(ctx context.Context, method, route string, kind events.Kind, manifest any) (Object, error) {
	return Call[Object](ctx, c, method, route, nil, map[string]any{wire.ManifestField(kind): manifest})
}

// Get gives one object, with the fields that are named or else all.
func (c *Client) Get(ctx context.Context, kind events.Kind, name string, fields ...string) (Object, error) {
	return Call[Object](ctx, c, http.MethodGet, c.Route(kind, name), url.Values{"fields": {strings.Join(fields, ",")}}, nil)
}

// List gives the live objects that the query selects.
func (c *Client) List(ctx context.Context, kind events.Kind, query url.Values) (wire.List[Object], error) {
	return Call[wire.List[Object]](ctx, c, http.MethodGet, c.Route(kind), query, nil)
}

// Delete takes an object off the live listing.
func (c *Client) Delete(ctx context.Context, kind events.Kind, name string) error {
	_, err := Call[struct{}](ctx, c, http.MethodDelete, c.Route(kind, name), nil, nil)
	return err
}

// Act is one of stop, terminate, suspend and resume.
func (c *Client) Act(ctx context.Context, kind events.Kind, name, action string) (Object, error) {
	return Call[Object](ctx, c, http.MethodPut, c.Route(kind, name, action), nil, nil)
}

// Explain says what a workflow or a cron is waiting for.
func (c *Client) Explain(ctx context.Context, kind events.Kind, name string) (projections.Explanation, error) {
	return Call[projections.Explanation](ctx, c, http.MethodGet, c.Route(kind, name, "explain"), nil, nil)
}
