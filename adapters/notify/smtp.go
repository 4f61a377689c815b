package notify

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/smtp"
	"net/textproto"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/domain/notification"
)

// maxSessionBytes bounds all that a server says in one session, its certificates included. net/smtp has no limit.
const maxSessionBytes = 512 << 10

type boundedConn struct {
	net.Conn
	bounded io.Reader
}

func (c boundedConn) Read(p []byte) (int, error) { return c.bounded.Read(p) }

func (s *Sender) mail(ctx context.Context, email notification.Email, message notification.Message) notification.Outcome {
	l, err := letterOf(email, message)
	if err != nil {
		return notification.Outcome{Error: err.Error(), Permanent: true}
	}
	conn, err := s.dialer.DialContext(ctx, "tcp", email.Server)
	if err != nil {
		return notification.Outcome{Error: err.Error()}
	}
	hangUp := func() { _ = conn.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()

	client, err := s.openSession(boundedConn{conn, io.LimitReader(conn, maxSessionBytes)}, email, l.domain())
	if err != nil {
		return smtpFailure(err)
	}
	refused, err := address(client, l)
	if err != nil {
		return smtpFailure(err)
	}
	if err := transmit(client, l.data); err != nil {
		// Here alone it is the message that is refused. Earlier refusals end when the account or the notifier is mended.
		outcome := smtpFailure(fmt.Errorf("send the message: %w", err))
		outcome.Permanent = outcome.Status >= 500
		return outcome
	}
	// The server has the message, whatever it says to this.
	_ = client.Quit()
	outcome := notification.Outcome{Status: 250}
	if refused != nil {
		outcome.Warning = errors.Join(refused...).Error()
	}
	return outcome
}

func smtpFailure(err error) notification.Outcome {
	return notification.Outcome{Error: err.Error(), Status: smtpCode(err)}
}

func smtpCode(err error) int {
	if answer, is := errors.AsType[*textproto.Error](err); is {
		return answer.Code
	}
	return 0
}

func (s *Sender) openSession(conn net.Conn, email notification.Email, domain string) (*smtp.Client, error) {
	config := &tls.Config{ServerName: email.Host(), RootCAs: s.tls.RootCAs, MinVersion: s.tls.MinVersion}
	if email.Mode() == notification.ImplicitTLS {
		conn = tls.Client(conn, config)
	}
	client, err := smtp.NewClient(conn, email.Host())
	if err != nil {
		return nil, fmt.Errorf("read the server's greeting: %w", err)
	}
	// Some relays refuse "localhost", which is the default.
	if err := client.Hello(domain); err != nil {
		return nil, fmt.Errorf("greet the server: %w", err)
	}
	if email.Mode() == notification.StartTLS {
		if offered, _ := client.Extension("STARTTLS"); !offered {
			return nil, errors.New("the server does not offer STARTTLS; email.tls: none sends without it")
		}
		if err := client.StartTLS(config); err != nil {
			return nil, fmt.Errorf("start TLS: %w", err)
		}
	}
	if email.Username != "" {
		if err := signIn(client, email); err != nil {
			return nil, fmt.Errorf("sign in: %w", err)
		}
	}
	return client, nil
}

func signIn(client *smtp.Client, email notification.Email) error {
	if _, isEncrypted := client.TLSConnectionState(); !isEncrypted {
		return errors.New("a password is sent only over TLS")
	}
	_, offer := client.Extension("AUTH")
	switch mechanisms := strings.Fields(strings.ToUpper(offer)); {
	case slices.Contains(mechanisms, "PLAIN"):
		return client.Auth(smtp.PlainAuth("", email.Username, email.Password, email.Host()))
	case slices.Contains(mechanisms, "LOGIN"):
		return client.Auth(&loginAuth{answers: []string{email.Username, email.Password}})
	}
	return errors.New("the server offers neither PLAIN nor LOGIN")
}

// loginAuth is the mechanism LOGIN, for Exchange, which has no PLAIN. Its prompts vary, and their order does not.
type loginAuth struct{ answers []string }

func (*loginAuth) Start(*smtp.ServerInfo) (string, []byte, error) { return "LOGIN", nil, nil }

func (a *loginAuth) Next(_ []byte, more bool) ([]byte, error) {
	if !more {
		return nil, nil
	}
	if len(a.answers) == 0 {
		return nil, errors.New("the server asks for more than a username and a password")
	}
	answer := a.answers[0]
	a.answers = a.answers[1:]
	return []byte(answer), nil
}

// address goes on without recipients that are refused for good. One that is only put off fails the attempt, since
// there would be no other for it.
func address(client *smtp.Client, l letter) (refused []error, err error) {
	if err := client.Mail(l.from.Address); err != nil {
		return nil, fmt.Errorf("the sender %s: %w", l.from.Address, err)
	}
	for _, to := range l.to {
		err := client.Rcpt(to.Address)
		if err == nil {
			continue
		}
		err = fmt.Errorf("the recipient %s: %w", to.Address, err)
		if smtpCode(err) < 500 {
			return nil, err
		}
		refused = append(refused, err)
	}
	if len(refused) == len(l.to) {
		return nil, errors.Join(refused...)
	}
	return refused, nil
}

func transmit(client *smtp.Client, data []byte) error {
	writer, err := client.Data()
	if err != nil {
		return err
	}
	if _, err := writer.Write(data); err != nil {
		return err
	}
	return writer.Close()
}
