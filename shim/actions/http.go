package actions

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

const (
	maxRedirects = 10
	// maxTimeoutSeconds is a year, well short of what overflows a time.Duration.
	maxTimeoutSeconds = 365 * 24 * 60 * 60
)

type secretReader func(events.SecretKey) (string, error)

// call makes the request once. The response's body is the result even if the step fails.
func call(ctx context.Context, template spec.HTTP, secret secretReader, stdout io.Writer) error {
	if template.SuccessCondition != "" {
		if err := expression.Check(template.SuccessCondition); err != nil {
			return fmt.Errorf("http.successCondition: %w", err)
		}
	}
	request, err := requestOf(ctx, template, secret)
	if err != nil {
		return err
	}
	client, err := clientFor(template)
	if err != nil {
		return err
	}
	// No connection serves two steps: Go would send a request again if it found one closed.
	defer client.CloseIdleConnections()
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close() //nolint:errcheck // It is only read.
	body, err := io.ReadAll(io.LimitReader(response.Body, protocol.MaxActionResultBytes+1))
	if err != nil {
		return fmt.Errorf("reading the response's body: %w", err)
	}
	if err := writeResult(stdout, fmt.Sprintf("the body of the %d response", response.StatusCode), body); err != nil {
		return err
	}
	return judge(template, response, body)
}

func requestOf(ctx context.Context, template spec.HTTP, secret secretReader) (*http.Request, error) {
	body := []byte(template.Body)
	if template.BodyFrom != nil {
		body = template.BodyFrom.Bytes
	}
	request, err := http.NewRequestWithContext(ctx, template.Method, template.URL, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("http: %w", err)
	}
	for _, header := range template.Headers {
		value := header.Value
		if isSecret(header) {
			value, err = secret(*header.ValueFrom.SecretKeyRef)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, fmt.Errorf("http.headers.%s: %w", header.Name, err)
			}
			// A Secret that was made from a file ends in a newline, which no header may hold.
			value = strings.TrimSpace(value)
			if value == "" {
				continue
			}
		}
		if strings.EqualFold(header.Name, "Host") {
			request.Host = value
		} else {
			request.Header.Add(header.Name, value)
		}
	}
	return request, nil
}

func isSecret(header spec.HTTPHeader) bool {
	return header.ValueFrom != nil && header.ValueFrom.SecretKeyRef != nil
}

func clientFor(template spec.HTTP) (*http.Client, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: template.InsecureSkipVerify}
	transport.MaxResponseHeaderBytes = http.DefaultMaxHeaderBytes
	client := &http.Client{Transport: transport}
	if seconds := template.TimeoutSeconds; seconds != nil {
		if *seconds < 1 {
			return nil, errors.New("http.timeoutSeconds: it must be at least 1")
		}
		client.Timeout = time.Duration(min(*seconds, maxTimeoutSeconds)) * time.Second
	}
	client.CheckRedirect = func(next *http.Request, earlier []*http.Request) error {
		if len(earlier) > maxRedirects {
			return fmt.Errorf("stopped after %d redirects", maxRedirects)
		}
		// Go keeps back only the headers that it knows to be credentials. A move up to TLS on the same host is safe.
		first := earlier[0].URL
		if next.URL.Host == first.Host && (next.URL.Scheme == first.Scheme || next.URL.Scheme == "https") {
			return nil
		}
		for _, header := range template.Headers {
			if isSecret(header) {
				next.Header.Del(header.Name)
			}
		}
		return nil
	}
	return client, nil
}

// judge shows the condition no header's secret value, since an expression's error may quote what it read.
func judge(template spec.HTTP, response *http.Response, body []byte) error {
	if template.SuccessCondition == "" {
		if response.StatusCode/100 != 2 {
			return fmt.Errorf("received non-2xx response code: %d", response.StatusCode)
		}
		return nil
	}
	headers := map[string][]string{}
	for _, header := range template.Headers {
		if !isSecret(header) {
			headers[header.Name] = append(headers[header.Name], header.Value)
		}
	}
	met, err := scopeOf(expression.Variables{
		"request.method":      expression.Constant(template.Method),
		"request.url":         expression.Constant(template.URL),
		"request.body":        expression.Constant(template.Body),
		"request.bodyBytes":   expression.Constant(cmp.Or(template.BodyFrom, &spec.HTTPBody{}).Bytes),
		"request.headers":     expression.Constant(http.Header(headers)),
		"response.statusCode": expression.Constant(response.StatusCode),
		"response.body":       expression.Constant(string(body)),
		"response.headers":    expression.Constant(response.Header),
	}).EvaluateBool(template.SuccessCondition)
	switch {
	case err != nil:
		return fmt.Errorf("successCondition '%s': %w", template.SuccessCondition, err)
	case !met:
		return fmt.Errorf("successCondition '%s' evaluated false", template.SuccessCondition)
	}
	return nil
}
