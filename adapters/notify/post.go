package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/notification"
)

const (
	maxAnswerBytes = 64 << 10
	maxRedirects   = 5
	maxRetryAfter  = time.Hour
	userAgent      = "Wakeline"
)

// request is one POST.
type request struct {
	url    string
	header http.Header
	body   []byte
}

func jsonRequests[Body any](url string, bodies ...Body) ([]request, error) {
	requests := make([]request, len(bodies))
	for i, body := range bodies {
		encoded, err := encode(body)
		if err != nil {
			return nil, err
		}
		requests[i] = request{url: url, header: http.Header{"Content-Type": {"application/json"}}, body: encoded}
	}
	return requests, nil
}

// encode leaves <, > and & as they are, since six bytes for each could pass a service's limit.
func encode(body any) ([]byte, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(body); err != nil {
		return nil, fmt.Errorf("encode the message: %w", err)
	}
	return bytes.TrimSpace(encoded.Bytes()), nil
}

func (s *Sender) post(ctx context.Context, r request) notification.Outcome {
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url, bytes.NewReader(r.body))
	if err != nil {
		return notification.Outcome{Error: "the target's URL is not valid", Permanent: true}
	}
	post.Header = r.header
	if post.Header.Get("User-Agent") == "" {
		post.Header.Set("User-Agent", userAgent)
	}
	response, err := s.client.Do(post)
	if err != nil {
		return notification.Outcome{Error: withoutURL(err).Error()}
	}
	defer func() { _ = response.Body.Close() }()
	// The status has decided it. The body only explains a refusal, and is read so that the connection can be used again.
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	return outcomeOf(response, string(answer))
}

// withoutURL drops the URL that net/http puts in its errors, since it is often the credential.
func withoutURL(err error) error {
	if failure, is := errors.AsType[*url.Error](err); is {
		return failure.Err
	}
	return err
}

// refusalsOfTheMessage will be the same tomorrow. Others, such as 401 and 404, end when a key or a deployment is mended.
var refusalsOfTheMessage = []int{
	http.StatusBadRequest, http.StatusGone, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType,
	http.StatusUnprocessableEntity,
}

func outcomeOf(response *http.Response, answer string) notification.Outcome {
	status := response.StatusCode
	if status/100 == 2 {
		return notification.Outcome{Status: status}
	}
	if status/100 == 3 {
		answer = "only a redirect by 307 or 308 keeps a message, so give the URL that it leads to"
	}
	text := strings.TrimSpace(fmt.Sprintf("the receiver answered %d %s", status, http.StatusText(status)))
	if answer != "" {
		text += ": " + answer
	}
	return notification.Outcome{
		Error:      text,
		Status:     status,
		Permanent:  slices.Contains(refusalsOfTheMessage, status),
		RetryAfter: retryAfter(response.Header.Get("Retry-After"), time.Now()),
	}
}

func retryAfter(header string, now time.Time) time.Duration {
	var wait time.Duration
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if until, err := http.ParseTime(header); err == nil {
		wait = until.Sub(now)
	}
	return min(max(wait, 0), maxRetryAfter)
}

// keptAcrossOrigins are the headers that are no credential.
var keptAcrossOrigins = []string{"Content-Type", "User-Agent", headerID, headerTimestamp, headerSignature}

func checkRedirect(next *http.Request, via []*http.Request) error {
	switch {
	case next.Method != http.MethodPost:
		// A GET would be answered with 200, and the message lost.
		return http.ErrUseLastResponse
	case len(via) > maxRedirects:
		return fmt.Errorf("the receiver redirected more than %d times", maxRedirects)
	case via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https":
		return errors.New("the receiver redirected from https to http")
	}
	next.Header.Del("Referer")
	if first := via[0].URL; next.URL.Scheme == first.Scheme && next.URL.Host == first.Host {
		return nil
	}
	for name := range next.Header {
		if !slices.Contains(keptAcrossOrigins, name) {
			delete(next.Header, name)
		}
	}
	return nil
}
