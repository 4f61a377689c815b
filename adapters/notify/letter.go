package notify

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"mime/quotedprintable"
	"net/mail"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/wakeline/wakeline/domain/notification"
)

// letter is an e-mail in plain text, with the addresses of its envelope.
type letter struct {
	from *mail.Address
	to   []*mail.Address
	data []byte
}

func letterOf(email notification.Email, message notification.Message) (letter, error) {
	from, err := mail.ParseAddress(email.From)
	if err != nil {
		return letter{}, fmt.Errorf("email.from: %w", err)
	}
	l := letter{from: from}
	var recipients []string
	for i, text := range email.To {
		to, err := mail.ParseAddress(text)
		if err != nil {
			return letter{}, fmt.Errorf("email.to[%d]: %w", i, err)
		}
		l.to, recipients = append(l.to, to), append(recipients, to.String())
	}
	p := pageOf(message)
	var data bytes.Buffer
	for _, header := range [][2]string{
		{"From", from.String()},
		{"To", strings.Join(recipients, ",\r\n ")},
		{"Subject", subjectOf(p.title)},
		{"Date", message.Time.UTC().Format(time.RFC1123Z)},
		// Mailboxes drop a second copy that has the same ID.
		{"Message-ID", "<" + message.ID + "@" + l.domain() + ">"},
		{"Auto-Submitted", "auto-generated"},
		{"MIME-Version", "1.0"},
		{"Content-Type", "text/plain; charset=utf-8"},
		{"Content-Transfer-Encoding", "quoted-printable"},
	} {
		fmt.Fprintf(&data, "%s: %s\r\n", header[0], header[1])
	}
	data.WriteString("\r\n")
	body := quotedprintable.NewWriter(&data)
	fmt.Fprint(body, plainTextOf(p))
	if err := body.Close(); err != nil {
		return letter{}, fmt.Errorf("encode the message: %w", err)
	}
	l.data = data.Bytes()
	return l, nil
}

// domain is the sender's.
func (l letter) domain() string {
	return l.from.Address[strings.LastIndexByte(l.from.Address, '@')+1:]
}

// subjectOf encodes as RFC 2047 says. The standard library would leave ASCII alone that looks encoded already.
func subjectOf(title string) string {
	if len(title) == utf8.RuneCountInString(title) && !strings.Contains(title, "=?") {
		return title
	}
	const maxWordBytes = 39
	var words []string
	for title != "" {
		end := min(len(title), maxWordBytes)
		for end < len(title) && !utf8.RuneStart(title[end]) {
			end--
		}
		words = append(words, "=?utf-8?b?"+base64.StdEncoding.EncodeToString([]byte(title[:end]))+"?=")
		title = title[end:]
	}
	return strings.Join(words, "\r\n ")
}

func plainTextOf(p page) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s\n\n", p.title)
	for _, fact := range p.facts {
		fmt.Fprintf(&text, "%s: %s\n", fact.Label, fact.Text)
	}
	for _, entry := range p.entries {
		fmt.Fprintf(&text, "\n%s\n", entry.title)
		for _, line := range []string{entry.reason, entry.link} {
			if line != "" {
				fmt.Fprintf(&text, "  %s\n", line)
			}
		}
	}
	if p.more != "" {
		fmt.Fprintf(&text, "\n%s\n", p.more)
	}
	if p.link != "" {
		fmt.Fprintf(&text, "\n%s: %s\n", linkText, p.link)
	}
	if p.log != "" {
		text.WriteString("\nThe end of the log:\n")
		for line := range strings.Lines(p.log) {
			text.WriteString("    " + line)
		}
	}
	return text.String()
}
