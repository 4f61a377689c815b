package notify

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"mime"
	"mime/quotedprintable"
	"net/mail"
	"strings"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/notification"
)

type mailboxOptions struct {
	tls notification.TLSMode
	// mechanism is how a client must sign in, if it must.
	mechanism string
	maxBytes  int64
}

// mailbox is an SMTP server. It refuses gone@, and puts off full@.
type mailbox struct {
	mailboxOptions
	address     string
	certificate *x509.Certificate
	letters     chan arrival
}

type arrival struct {
	to   []string
	data []byte
}

func startMailbox(t *testing.T, options mailboxOptions) *mailbox {
	t.Helper()
	listener := listen(t, "127.0.0.1")
	m := &mailbox{mailboxOptions: options, address: listener.Addr().String(), letters: make(chan arrival, 10)}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &session{mailbox: m}, nil }))
	server.MaxMessageBytes, server.MaxLineLength, server.ErrorLog = options.maxBytes, 1000, log.New(io.Discard, "", 0)
	if options.tls != "" {
		lender := newReceiver(t, "127.0.0.1", nil)
		lender.StartTLS()
		server.TLSConfig, m.certificate = &tls.Config{Certificates: lender.TLS.Certificates}, lender.Certificate()
	}
	if options.tls == notification.ImplicitTLS {
		listener = tls.NewListener(listener, server.TLSConfig)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return m
}

func (m *mailbox) target(mode notification.TLSMode) notification.Target {
	return notification.Target{Email: &notification.Email{
		Server: m.address, TLS: mode, From: "Équipe <wakeline@example.com>", To: []string{"a@example.com", "B <b@example.com>"},
	}}
}

type session struct {
	*mailbox
	signedIn bool
	answers  []string
	to       []string
}

func (s *session) AuthMechanisms() []string { return strings.Fields(s.mechanism) }

func (s *session) Auth(mechanism string) (sasl.Server, error) {
	if mechanism == sasl.Login {
		return s, nil
	}
	return sasl.NewPlainServer(func(_, username, password string) error { return s.check(username, password) }), nil
}

// Next is the server's side of LOGIN.
func (s *session) Next(answer []byte) (prompt []byte, done bool, err error) {
	if answer != nil {
		s.answers = append(s.answers, string(answer))
	}
	if len(s.answers) < 2 {
		return []byte([]string{"Username:", "Password:"}[len(s.answers)]), false, nil
	}
	return nil, true, s.check(s.answers[0], s.answers[1])
}

func (s *session) check(username, password string) error {
	s.signedIn = username == "robot" && password == "correct horse"
	if !s.signedIn {
		return &smtp.SMTPError{Code: 535, Message: password + " is wrong"}
	}
	return nil
}

func (s *session) Mail(string, *smtp.MailOptions) error {
	if s.mechanism != "" && !s.signedIn {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	if code := map[string]int{"gone@example.com": 550, "full@example.com": 452}[to]; code != 0 {
		return &smtp.SMTPError{Code: code, Message: "no"}
	}
	s.to = append(s.to, to)
	return nil
}

func (s *session) Data(r io.Reader) error {
	data, err := io.ReadAll(r)
	if err == nil {
		s.letters <- arrival{s.to, data}
	}
	return err
}

func (*session) Reset()        {}
func (*session) Logout() error { return nil }

func mailed(t *testing.T, message notification.Message) (header mail.Header, subject, body string) {
	t.Helper()
	m := startMailbox(t, mailboxOptions{})
	require.Equal(t, notification.Outcome{Status: 250}, newSender(t, "127.0.0.1").Send(t.Context(), m.target("none"), message))
	arrived := <-m.letters
	assert.Equal(t, []string{"a@example.com", "b@example.com"}, arrived.to)
	parsed, err := mail.ReadMessage(bytes.NewReader(arrived.data))
	require.NoError(t, err)
	subject, err = new(mime.WordDecoder).DecodeHeader(parsed.Header.Get("Subject"))
	require.NoError(t, err)
	text, err := io.ReadAll(quotedprintable.NewReader(parsed.Body))
	require.NoError(t, err)
	return parsed.Header, subject, strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestAnEmail(t *testing.T) {
	header, subject, body := mailed(t, failure())
	assert.Equal(t, "Workflow data/etl-1 failed", subject)
	assert.Equal(t, "<m-1@example.com>", header.Get("Message-ID"))
	assert.Equal(t, "text/plain; charset=utf-8", header.Get("Content-Type"))
	from, err := header.AddressList("From")
	require.NoError(t, err)
	assert.Equal(t, []*mail.Address{{Name: "Équipe", Address: "wakeline@example.com"}}, from)
	assert.Equal(t, "Workflow data/etl-1 failed\n\nStep: load\nCause: PodFailed\nReason: out of memory\nCron: etl\n"+
		"Time: 2026-03-01 02:00:00 UTC\n\nOpen in Wakeline: "+link+"\n\nThe end of the log:\n    reading\n    Killed\n", body)

	_, _, body = mailed(t, digestOf(failure(), 12))
	assert.Equal(t, 10, strings.Count(body, "  load: out of memory\n  "+link))
	assert.Contains(t, body, "and 2 more")
}

func TestTextStaysTextInAnEmail(t *testing.T) {
	for _, text := range []string{markup, "a\r\nBcc: c@example.com\r\n\r\n.\r\nQUIT", "=?utf-8?q?a?=", strings.Repeat("é€", 70)} {
		header, subject, body := mailed(t, withText(text))
		assert.Empty(t, header.Get("Bcc"))
		assert.Equal(t, "Workflow data/"+oneLine(text)+" failed", subject)
		assert.Contains(t, body, "Reason: "+oneLine(text)+"\n")
	}
}

func TestSigningInOverTLS(t *testing.T) {
	for _, options := range []mailboxOptions{{tls: "starttls", mechanism: sasl.Plain}, {tls: "implicit", mechanism: sasl.Login}} {
		m, sender := startMailbox(t, options), newSender(t, "127.0.0.1")
		target := m.target(options.tls)
		target.Email.Username, target.Email.Password = "robot", "battery-staple"
		assert.Contains(t, sender.Send(t.Context(), target, failure()).Error, "certificate")

		trust(sender, m.certificate)
		outcome := sender.Send(t.Context(), target, failure())
		assert.Contains(t, outcome.Error, "REDACTED is wrong")
		assert.Equal(t, 535, outcome.Status)
		assert.False(t, outcome.Permanent)

		target.Email.Password = "correct horse"
		assert.Empty(t, sender.Send(t.Context(), target, failure()).Error)
		assert.Len(t, m.letters, 1)
	}
}

func TestRefusalsByAnSMTPServer(t *testing.T) {
	m, sender := startMailbox(t, mailboxOptions{}), newSender(t, "127.0.0.1")
	sendTo := func(to ...string) notification.Outcome {
		target := m.target("none")
		target.Email.To = to
		return sender.Send(t.Context(), target, failure())
	}

	assert.Contains(t, sender.Send(t.Context(), m.target(""), failure()).Error, "does not offer STARTTLS")
	assert.Equal(t, 452, sendTo("a@example.com", "full@example.com").Status)
	assert.Contains(t, sendTo("gone@example.com").Error, "the recipient gone@example.com: 550")
	assert.Empty(t, m.letters)

	partly := sendTo("gone@example.com", "a@example.com")
	require.Empty(t, partly.Error)
	assert.Contains(t, partly.Warning, "gone@example.com")
	assert.Equal(t, []string{"a@example.com"}, (<-m.letters).to)

	tooLarge := sender.Send(t.Context(), startMailbox(t, mailboxOptions{maxBytes: 10}).target("none"), failure())
	assert.Equal(t, 552, tooLarge.Status)
	assert.True(t, tooLarge.Permanent)
}
