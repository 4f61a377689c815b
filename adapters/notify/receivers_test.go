package notify

import (
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/notification"
	"github.com/wakeline/wakeline/events"
)

// listening has the addresses of the tests' own listeners.
var listening sync.Map

func listen(t *testing.T, host string) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", host+":0")
	require.NoError(t, err)
	listening.Store(listener.Addr().String(), true)
	t.Cleanup(func() {
		listening.Delete(listener.Addr().String())
		_ = listener.Close()
	})
	return listener
}

// newSender has a fence behind its guard, so that a test reaches only those listeners even if the guard is broken.
func newSender(t *testing.T, allowed ...string) *Sender {
	t.Helper()
	guard, err := NewGuard(allowed)
	require.NoError(t, err)
	sender := New(guard)
	t.Cleanup(sender.Close)
	guarded := sender.dialer.Control
	sender.dialer.Control = func(network, address string, conn syscall.RawConn) error {
		if _, isOurs := listening.Load(address); !isOurs {
			t.Errorf("%s is not a listener of the test's", address)
			return errors.New("fenced")
		}
		return guarded(network, address, conn)
	}
	return sender
}

func trust(sender *Sender, certificate *x509.Certificate) {
	sender.tls.RootCAs = x509.NewCertPool()
	sender.tls.RootCAs.AddCert(certificate)
}

type received struct {
	*http.Request
	body []byte
}

type receiver struct {
	*httptest.Server
	requests chan received
}

// newReceiver is not started. It answers 200 unless answer does otherwise.
func newReceiver(t *testing.T, host string, answer http.HandlerFunc) receiver {
	t.Helper()
	r := receiver{requests: make(chan received, 100)}
	r.Server = &httptest.Server{Listener: listen(t, host), Config: &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			body, _ := io.ReadAll(request.Body)
			r.requests <- received{request, body}
			if answer != nil {
				answer(w, request)
			}
		}),
	}}
	t.Cleanup(r.Close)
	return r
}

func receive(t *testing.T, answer http.HandlerFunc) receiver {
	t.Helper()
	r := newReceiver(t, "127.0.0.1", answer)
	r.Start()
	return r
}

// all are the requests since the last call.
func (r receiver) all() []received {
	var all []received
	for len(r.requests) > 0 {
		all = append(all, <-r.requests)
	}
	return all
}

func (r receiver) only(t *testing.T) received {
	t.Helper()
	all := r.all()
	require.Len(t, all, 1)
	return all[0]
}

func webhookAt(url string) notification.Target {
	return notification.Target{Webhook: &notification.Webhook{URL: url}}
}

const link = "https://wakeline.example/workflows/data/etl-1"

func failure() notification.Message {
	return notification.Message{
		ID: "m-1", Occasion: notification.Failed, Time: time.Date(2026, 3, 1, 2, 0, 0, 0, time.UTC), Notifier: "data/on-call",
		Subject: notification.Subject{Kind: "Workflow", Namespace: "data", Name: "etl-1", Phase: "Failed", Cron: "etl"},
		Cause:   events.CauseStepFailed, Text: "child 'load' failed", Link: link, Incident: "failed/data/etl",
		Step: &notification.Step{Name: "load", Cause: "PodFailed", Message: "out of memory"},
		Log:  "reading\n\x1b[31mKilled\x1b[0m\n",
	}
}

// markup means something in one format or another.
const markup = `<!channel> <@U1> <https://a.example|b> *c* [d](https://a.example) <at>e</at> {{DATE(2026-03-01T02:00:00Z)}} "},{" \ &amp;`

func withText(text string) notification.Message {
	message := failure()
	message.Name, message.Text, message.Log, message.Cause = text, text+".", text, "Other"
	message.Step = &notification.Step{Name: text, Message: text}
	return message
}

func digestOf(message notification.Message, count int) notification.Message {
	digest := &notification.Digest{}
	for range count {
		digest.Add(message)
	}
	return notification.Message{ID: "d-1", Occasion: notification.Digested, Time: message.Time, Digest: digest}
}
