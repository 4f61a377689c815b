package notify

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/domain/notification"
)

const token = "T0123456789abcdefghij"

func TestAnAnswerSaysWhetherToTryAgain(t *testing.T) {
	for status, want := range map[int]notification.Outcome{
		202: {},
		400: {Error: "the receiver answered 400 Bad Request: no /REDACTED here", Permanent: true},
		404: {Error: "the receiver answered 404 Not Found: no /REDACTED here"},
		429: {Error: "the receiver answered 429 Too Many Requests: no /REDACTED here", RetryAfter: 7 * time.Second},
		503: {Error: "the receiver answered 503 Service Unavailable: no /REDACTED here"},
	} {
		hook := receive(t, func(w http.ResponseWriter, r *http.Request) {
			if status == http.StatusTooManyRequests {
				w.Header().Set("Retry-After", "7")
			}
			w.WriteHeader(status)
			fmt.Fprintf(w, "no %s\r\n\x00here", r.URL.Path)
		})
		want.Status = status
		assert.Equal(t, want, newSender(t, "127.0.0.1").Send(t.Context(), webhookAt(hook.URL+"/"+token), failure()))
	}
}

func TestRetryAfter(t *testing.T) {
	now := failure().Time
	for header, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-1": 0, "30": 30 * time.Second, "4000000000": time.Hour,
		now.Add(time.Minute).Format(http.TimeFormat): time.Minute, now.Add(-time.Minute).Format(http.TimeFormat): 0,
	} {
		assert.Equal(t, want, retryAfter(header, now), header)
	}
}

func TestAnEndlessAnswerIsCut(t *testing.T) {
	hook := receive(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
		for r.Context().Err() == nil {
			fmt.Fprint(w, "and so on, ")
		}
	})
	outcome := newSender(t, "127.0.0.1").Send(t.Context(), webhookAt(hook.URL), failure())
	assert.Equal(t, http.StatusBadGateway, outcome.Status)
	assert.Len(t, outcome.Error, 400)
}

func TestASilentReceiverEndsWithTheDeadline(t *testing.T) {
	silent := listen(t, "127.0.0.1").Addr().String()
	email := &notification.Email{Server: silent, From: "a@example.com", To: []string{"b@example.com"}}
	for _, target := range []notification.Target{webhookAt("http://" + silent), {Email: email}} {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		assert.Equal(t, notification.Outcome{Error: "the receiver did not answer in time"},
			newSender(t, "127.0.0.1").Send(ctx, target, failure()))
		cancel()
	}
}

func TestACertificateIsCheckedAndTheURLStaysSecret(t *testing.T) {
	hook := newReceiver(t, "127.0.0.1", nil)
	hook.StartTLS()
	sender, target := newSender(t, "127.0.0.1"), webhookAt(hook.URL+"/short")

	outcome := sender.Send(t.Context(), target, failure())
	assert.Contains(t, outcome.Error, "certificate")
	assert.NotContains(t, outcome.Error, "short")

	trust(sender, hook.Certificate())
	assert.Empty(t, sender.Send(t.Context(), target, failure()).Error)
}

func TestRedirects(t *testing.T) {
	sender, elsewhere := newSender(t, "127.0.0.1"), receive(t, nil)
	send := func(from receiver) notification.Outcome {
		target := webhookAt(from.URL + "/" + token)
		target.Webhook.Headers = []notification.Header{{Name: "X-Key", Value: "hunter2"}}
		return sender.Send(t.Context(), target, failure())
	}

	assert.Empty(t, send(receive(t, http.RedirectHandler(elsewhere.URL, http.StatusPermanentRedirect).ServeHTTP)).Error)
	arrived := elsewhere.only(t)
	assert.Equal(t, "m-1", arrived.Header.Get("Webhook-Id"))
	assert.NotContains(t, fmt.Sprint(arrived.Header), "hunter2")
	assert.NotContains(t, fmt.Sprint(arrived.Header), token)

	assert.Contains(t, send(receive(t, http.RedirectHandler(elsewhere.URL, http.StatusFound).ServeHTTP)).Error, "302 Found")

	loop := receive(t, http.RedirectHandler("/again", http.StatusTemporaryRedirect).ServeHTTP)
	assert.Contains(t, send(loop).Error, "more than 5 times")
	assert.Equal(t, "hunter2", loop.all()[maxRedirects].Header.Get("X-Key"))

	secure := newReceiver(t, "127.0.0.1", http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP)
	secure.StartTLS()
	trust(sender, secure.Certificate())
	assert.Contains(t, send(secure).Error, "from https to http")
	assert.Empty(t, elsewhere.all())
}
