// Package otlp sends spans to an OpenTelemetry collector, by OTLP over HTTP. It uses the protocol's own types and not
// the SDK, which is for spans that are under way in the process, and drops them when its queue is full.
package otlp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	collector "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	"golang.org/x/net/http/httpguts"
	"google.golang.org/protobuf/proto"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/expression"
)

const (
	timeout        = 30 * time.Second
	maxAnswerBytes = 64 << 10
	tracesPath     = "/v1/traces"
)

// Collector is a controller.TraceCollector. It is the operator's, so it may have any address.
type Collector struct {
	url     string
	header  http.Header
	version string
	client  *http.Client
}

// New takes the values of --otlp-endpoint and --otlp-headers, and Wakeline's version.
func New(endpoint string, headers []string, version string) (*Collector, error) {
	address, err := url.Parse(endpoint)
	if err != nil || (address.Scheme != "http" && address.Scheme != "https") || address.Host == "" {
		return nil, errors.New("--otlp-endpoint: is not a URL such as http://collector:4318")
	}
	if !strings.HasSuffix(address.Path, tracesPath) {
		address = address.JoinPath(tracesPath)
	}
	header := http.Header{}
	for i, pair := range headers {
		name, value, isPair := strings.Cut(pair, "=")
		if !isPair || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("--otlp-headers: number %d is not NAME=VALUE", i+1)
		}
		header.Add(name, value)
	}
	header.Set("Content-Type", "application/x-protobuf")
	header.Set("Content-Encoding", "gzip")
	// A redirect could turn the request into a GET that succeeds, or take the headers elsewhere.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Collector{address.String(), header, version, &http.Client{Timeout: timeout, CheckRedirect: stay}}, nil
}

// retryable are the statuses after which OTLP allows another try.
var retryable = []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}

// Send posts what Encode gave.
func (c *Collector) Send(ctx context.Context, encoded []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	request.Header = c.header.Clone()
	response, err := c.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()                                            //nolint:errcheck // It is only read.
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes)) // The status has decided it.
	if response.StatusCode/100 == 2 {
		return partialRefusal(answer)
	}
	reason := fmt.Sprintf("the collector answered %s: %q", response.Status, expression.Abbreviate(string(answer)))
	if slices.Contains(retryable, response.StatusCode) {
		return errors.New(reason)
	}
	return &controller.SpansRefused{Reason: reason}
}

func partialRefusal(answer []byte) error {
	var response collector.ExportTraceServiceResponse
	_ = proto.Unmarshal(answer, &response) // An answer in any other form refuses nothing.
	if partial := response.GetPartialSuccess(); partial.GetRejectedSpans() > 0 {
		return &controller.SpansRefused{Count: int(partial.GetRejectedSpans()), Reason: expression.Abbreviate(partial.GetErrorMessage())}
	}
	return nil
}
