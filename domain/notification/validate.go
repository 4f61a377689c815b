package notification

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/mail"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
)

const (
	maxCredentialBytes = 8 << 10
	maxHeaders         = 32
	// maxRecipients is what every SMTP server must take, by RFC 5321.
	maxRecipients = 100
)

// Fault is one thing that is wrong with a target. It never repeats a credential.
type Fault struct {
	Path    *field.Path
	Message string
}

func (f Fault) String() string { return f.Path.String() + ": " + f.Message }

type faults []Fault

func (f *faults) add(path *field.Path, format string, args ...any) {
	*f = append(*f, Fault{path, fmt.Sprintf(format, args...)})
}

func (f *faults) addError(path *field.Path, err error) {
	if err != nil {
		f.add(path, "%v", err)
	}
}

func (f *faults) addChoice(path *field.Path, value string, allowed ...string) {
	if value != "" && !slices.Contains(allowed, value) {
		f.add(path, "%q is not one of %s", expression.Abbreviate(value), strings.Join(allowed, ", "))
	}
}

// Validate gives every fault of the target. path is that of the spec that embeds it.
func (t Target) Validate(path *field.Path) []Fault {
	var found faults
	switch kinds := t.kinds(); {
	case len(kinds) == 0:
		found.add(path, "needs a target: webhook, slack, teams, pagerDuty or email")
	case len(kinds) > 1:
		found.add(path, "has the targets %s, and a notifier has one", strings.Join(kinds, " and "))
	}
	for _, c := range t.credentials(path) {
		found.addCredential(c)
	}
	if t.Webhook != nil {
		found.addWebhook(path.Child("webhook"), *t.Webhook)
	}
	if t.PagerDuty != nil {
		found.addPagerDuty(path.Child("pagerDuty"), *t.PagerDuty)
	}
	if t.Email != nil {
		found.addEmail(path.Child("email"), *t.Email)
	}
	return found
}

func (f *faults) addCredential(c credential) {
	switch value, key := *c.value, *c.secret; {
	case value != "" && key != nil:
		f.add(c.parent, "cannot have both %s and %sSecret", c.name, c.name)
	case key != nil:
		if len(validation.IsDNS1123Subdomain(key.Name)) > 0 {
			f.add(c.secretPath().Child("name"), "%q is not the name of a Secret", expression.Abbreviate(key.Name))
		}
		if len(validation.IsConfigMapKey(key.Key)) > 0 {
			f.add(c.secretPath().Child("key"), "%q is not a key of a Secret", expression.Abbreviate(key.Key))
		}
	case strings.Contains(value, Hidden):
		f.add(c.path(), "is %s, as it was shown: give its value again", Hidden)
	case value != "":
		f.addError(c.path(), c.check(value))
	case c.required:
		f.add(c.parent, "needs %s or %sSecret", c.name, c.name)
	}
}

// ownHeaders are set by the sender or by HTTP itself.
var ownHeaders = []string{
	"connection", "content-length", "content-type", "host", "transfer-encoding", "trailer", "upgrade",
	"webhook-id", "webhook-signature", "webhook-timestamp",
}

func (f *faults) addWebhook(path *field.Path, webhook Webhook) {
	if len(webhook.Headers) > maxHeaders {
		f.add(path.Child("headers"), "has more than %d", maxHeaders)
	}
	for i, header := range webhook.Headers {
		switch path := path.Child("headers").Index(i).Child("name"); {
		case !httpguts.ValidHeaderFieldName(header.Name):
			f.add(path, "%q is not the name of a header", expression.Abbreviate(header.Name))
		case slices.Contains(ownHeaders, strings.ToLower(header.Name)):
			f.add(path, "Wakeline sets %s itself", header.Name)
		}
	}
	f.addTemplate(path, webhook)
}

func (f *faults) addPagerDuty(path *field.Path, pagerDuty PagerDuty) {
	f.addChoice(path.Child("severity"), pagerDuty.Severity, "critical", "error", "warning", "info")
	if pagerDuty.URL != "" {
		f.addError(path.Child("url"), checkURL(pagerDuty.URL))
	}
}

func (f *faults) addEmail(path *field.Path, email Email) {
	if _, _, isValid := splitServer(email.Server); !isValid {
		f.add(path.Child("server"), "must be HOST:PORT, such as smtp.example.com:587")
	}
	f.addChoice(path.Child("tls"), string(email.TLS), string(StartTLS), string(ImplicitTLS), string(NoTLS))
	f.addAddress(path.Child("from"), email.From)
	if len(email.To) == 0 || len(email.To) > maxRecipients {
		f.add(path.Child("to"), "needs between 1 and %d addresses", maxRecipients)
	}
	for i, address := range email.To {
		f.addAddress(path.Child("to").Index(i), address)
	}
	hasUser := email.Username != "" || email.UsernameSecret != nil
	hasPassword := email.Password != "" || email.PasswordSecret != nil
	if hasUser != hasPassword {
		f.add(path, "needs both a username and a password, or neither")
	}
	if hasPassword && email.TLS == NoTLS {
		f.add(path.Child("tls"), "is none, and a password is sent only over TLS")
	}
}

func (f *faults) addAddress(path *field.Path, text string) {
	const longestAddress = 254
	parsed, err := mail.ParseAddress(text)
	isUnusual := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"<>,`, r) }
	if err != nil || len(text) > longestAddress || checkOneLine(text) != nil || strings.ContainsFunc(parsed.Address, isUnusual) {
		f.add(path, "%q is not one e-mail address in ASCII, such as team@example.com or Team <team@example.com>",
			expression.Abbreviate(text))
	}
}

func splitServer(server string) (host string, port uint64, isValid bool) {
	parsed, err := url.Parse("//" + server)
	if err != nil || parsed.Host != server || parsed.Hostname() == "" {
		return "", 0, false
	}
	port, err = strconv.ParseUint(parsed.Port(), 10, 16)
	return parsed.Hostname(), port, err == nil && port != 0
}

// Host is the server's name, which its certificate must have.
func (e Email) Host() string {
	host, _, _ := splitServer(e.Server)
	return host
}

func checkOneLine(value string) error {
	if len(value) > maxCredentialBytes {
		return fmt.Errorf("is over %d KiB", maxCredentialBytes>>10)
	}
	if strings.ContainsFunc(value, unicode.IsControl) {
		return errors.New("has a line break or another control character")
	}
	return nil
}

func checkURL(value string) error {
	if err := checkOneLine(value); err != nil {
		return err
	}
	parsed, err := url.Parse(value)
	if err != nil || (parsed.Scheme != "https" && parsed.Scheme != "http") || parsed.Hostname() == "" {
		return errors.New("is not a URL that begins with https:// or http:// and a host")
	}
	return nil
}

func checkSigningKeys(value string) error {
	_, err := signingKeys(value)
	return err
}

// SigningKeys are the keys of a resolved webhook, of which there may be none.
func (w Webhook) SigningKeys() ([][]byte, error) {
	if w.SigningKey == "" {
		return nil, nil
	}
	return signingKeys(w.SigningKey)
}

// signingKeys reads keys as Standard Webhooks writes them. Its libraries take one without the prefix too.
func signingKeys(value string) ([][]byte, error) {
	const shortest, longest, most = 24, 64, 4
	written := strings.Fields(value)
	if len(written) == 0 || len(written) > most {
		return nil, fmt.Errorf("needs between 1 and %d keys", most)
	}
	keys := make([][]byte, len(written))
	for i, text := range written {
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(text, "whsec_"))
		if err != nil || len(key) < shortest || len(key) > longest {
			return nil, fmt.Errorf("is not whsec_ and %d to %d bytes in base64, as from: echo whsec_$(openssl rand -base64 32)",
				shortest, longest)
		}
		keys[i] = key
	}
	return keys, nil
}
