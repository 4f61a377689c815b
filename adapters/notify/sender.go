// Package notify sends one message to one target, once: a webhook, Slack, Teams, PagerDuty or an SMTP server.
// What to send, and whether to try again, is the caller's business.
//
// Targets are tenants' own, so every connection passes the [Guard], and every answer is bounded in size and time.
package notify

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/wakeline/wakeline/domain/notification"
)

// Timeout is the longest that one attempt takes.
const Timeout = 15 * time.Second

// Sender sends messages. It is safe for concurrent use.
type Sender struct {
	dialer *net.Dialer
	tls    *tls.Config
	client *http.Client
}

// New gives a sender that connects only where the guard lets it.
func New(guard Guard) *Sender {
	s := &Sender{dialer: &net.Dialer{Timeout: Timeout, Control: guard.control}, tls: &tls.Config{MinVersion: tls.VersionTLS12}}
	// There is no proxy: it would make the connections, and the guard would see only the proxy's address.
	s.client = &http.Client{CheckRedirect: checkRedirect, Transport: &http.Transport{
		DialContext:            s.dialer.DialContext,
		TLSClientConfig:        s.tls,
		TLSHandshakeTimeout:    Timeout,
		MaxIdleConns:           128,
		MaxIdleConnsPerHost:    16,
		IdleConnTimeout:        30 * time.Second,
		MaxResponseHeaderBytes: maxAnswerBytes,
	}}
	return s
}

// Close closes the connections that are kept for further messages.
func (s *Sender) Close() { s.client.CloseIdleConnections() }

// Send makes one attempt. The target must be valid and resolved.
func (s *Sender) Send(ctx context.Context, resolved notification.Target, message notification.Message) notification.Outcome {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()

	var outcome notification.Outcome
	if resolved.Email != nil {
		outcome = s.mail(ctx, *resolved.Email, message)
	} else {
		outcome = s.postAll(ctx, resolved, message)
	}
	if !outcome.Delivered() && outcome.Status == 0 && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		outcome.Error = "the receiver did not answer in time"
	}
	// Credentials go before the cut, which could leave the half of one that Scrub does not know.
	const longest = 400
	outcome.Error = head(oneLine(resolved.Scrub(outcome.Error)), longest)
	outcome.Warning = head(oneLine(resolved.Scrub(outcome.Warning)), longest)
	return outcome
}

// postAll stops at the first request that fails. PagerDuty alone takes several, each of which can be repeated.
func (s *Sender) postAll(ctx context.Context, target notification.Target, message notification.Message) notification.Outcome {
	requests, err := requestsFor(target, message, time.Now())
	if err != nil {
		return notification.Outcome{Error: err.Error(), Permanent: true}
	}
	var outcome notification.Outcome
	for _, request := range requests {
		outcome = s.post(ctx, request)
		if !outcome.Delivered() {
			break
		}
	}
	return outcome
}

func requestsFor(target notification.Target, message notification.Message, now time.Time) ([]request, error) {
	switch {
	case target.Webhook != nil:
		one, err := webhookRequest(*target.Webhook, message, now)
		return []request{one}, err
	case target.Slack != nil:
		return jsonRequests(target.Slack.URL, slackMessageOf(pageOf(message)))
	case target.Teams != nil:
		return jsonRequests(target.Teams.URL, teamsMessageOf(pageOf(message)))
	case target.PagerDuty != nil:
		return pagerDutyRequests(*target.PagerDuty, message)
	}
	return nil, fmt.Errorf("the notifier %s has no target", message.Notifier)
}
