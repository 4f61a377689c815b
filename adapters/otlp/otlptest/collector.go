// Package otlptest is a collector on loopback, which reads OTLP with the protocol's own types.
package otlptest

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	collector "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	trace "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// Span is one as it has arrived.
type Span = trace.Span

// Collector keeps the spans that it takes.
type Collector struct {
	URL string

	mu     sync.Mutex
	spans  []*Span
	answer http.HandlerFunc
}

// Start serves until the test ends, and fails it for a request that breaks the protocol.
func Start(t *testing.T) *Collector {
	c := &Collector{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		spans := read(t, r)
		c.mu.Lock()
		answer := c.answer
		if answer == nil {
			c.spans = append(c.spans, spans...)
		}
		c.mu.Unlock()
		if answer != nil {
			answer(w, r)
		}
	}))
	t.Cleanup(server.Close)
	c.URL = server.URL
	return c
}

func read(t *testing.T, r *http.Request) (spans []*Span) {
	assert.Equal(t, "POST /v1/traces application/x-protobuf gzip",
		r.Method+" "+r.URL.Path+" "+r.Header.Get("Content-Type")+" "+r.Header.Get("Content-Encoding"))
	unzipped, err := gzip.NewReader(r.Body)
	if err != nil {
		return nil // The sender has been killed.
	}
	body, err := io.ReadAll(unzipped)
	if err != nil {
		return nil
	}
	var request collector.ExportTraceServiceRequest
	assert.NoError(t, proto.Unmarshal(body, &request))
	for _, resource := range request.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			spans = append(spans, scope.GetSpans()...)
		}
	}
	for _, span := range spans {
		assert.Len(t, span.GetTraceId(), 16)
		assert.Len(t, span.GetSpanId(), 8)
		assert.NotEmpty(t, span.GetName())
		assert.LessOrEqual(t, span.GetStartTimeUnixNano(), span.GetEndTimeUnixNano())
	}
	return spans
}

// Answer has the collector keep nothing and answer so, or with nil work again.
func (c *Collector) Answer(answer http.HandlerFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answer = answer
}

// Spans are all that it has taken, in their order.
func (c *Collector) Spans() []*Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.spans)
}
