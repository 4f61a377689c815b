package notification

import (
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Hidden stands for a credential that was given inline.
const Hidden = "REDACTED"

// shortestToken is the length from which a segment of a webhook's path is taken for a credential.
const shortestToken = 16

// credential is a pair of fields, such as url and urlSecret.
type credential struct {
	// parent and name are the inline field's place.
	parent   *field.Path
	name     string
	value    *string
	secret   **SecretKey
	required bool
	// check says what is wrong with a value, and never repeats it.
	check func(value string) error
	hide  func(value string) string
}

func (c credential) path() *field.Path       { return c.parent.Child(c.name) }
func (c credential) secretPath() *field.Path { return c.parent.Child(c.name + "Secret") }

// credentials point into the target.
func (t Target) credentials(path *field.Path) []credential {
	var all []credential
	if w := t.Webhook; w != nil {
		path := path.Child("webhook")
		all = append(all,
			credential{path, "url", &w.URL, &w.URLSecret, true, checkURL, hideTokens},
			credential{path, "signingKey", &w.SigningKey, &w.SigningKeySecret, false, checkSigningKeys, hideAll})
		for i := range w.Headers {
			header, path := &w.Headers[i], path.Child("headers").Index(i)
			all = append(all, credential{path, "value", &header.Value, &header.ValueSecret, true, checkOneLine, hideAll})
		}
	}
	if c := t.Slack; c != nil {
		all = append(all, credential{path.Child("slack"), "url", &c.URL, &c.URLSecret, true, checkURL, hidePath})
	}
	if c := t.Teams; c != nil {
		all = append(all, credential{path.Child("teams"), "url", &c.URL, &c.URLSecret, true, checkURL, hidePath})
	}
	if p := t.PagerDuty; p != nil {
		path := path.Child("pagerDuty")
		all = append(all, credential{path, "routingKey", &p.RoutingKey, &p.RoutingKeySecret, true, checkOneLine, hideAll})
	}
	if e := t.Email; e != nil {
		path := path.Child("email")
		all = append(all,
			credential{path, "username", &e.Username, &e.UsernameSecret, false, checkOneLine, hideNothing},
			credential{path, "password", &e.Password, &e.PasswordSecret, false, checkOneLine, hideAll})
	}
	return all
}

// clone can have its credentials changed.
func (t Target) clone() Target {
	t.Webhook, t.Slack, t.Teams = copyOf(t.Webhook), copyOf(t.Slack), copyOf(t.Teams)
	t.PagerDuty, t.Email = copyOf(t.PagerDuty), copyOf(t.Email)
	if t.Webhook != nil {
		t.Webhook.Headers = slices.Clone(t.Webhook.Headers)
	}
	return t
}

func copyOf[T any](original *T) *T {
	if original == nil {
		return nil
	}
	copied := *original
	return &copied
}

// Secrets lists the values that the target takes from Secrets.
func (t Target) Secrets() []SecretKey {
	var keys []SecretKey
	for _, c := range t.credentials(nil) {
		if key := *c.secret; key != nil && !slices.Contains(keys, *key) {
			keys = append(keys, *key)
		}
	}
	return keys
}

// Resolved is the target with its Secrets' values inline. It must not be stored. An error names the field, and holds
// no value.
func (t Target) Resolved(read func(SecretKey) (string, error)) (Target, error) {
	resolved := t.clone()
	for _, c := range resolved.credentials(nil) {
		key := *c.secret
		if key == nil {
			continue
		}
		value, err := read(*key)
		if err != nil {
			return Target{}, fmt.Errorf("%s: %w", c.secretPath(), err)
		}
		// A Secret that was made from a file or by echo ends in a newline.
		value = strings.TrimRight(value, "\r\n")
		if value == "" {
			return Target{}, fmt.Errorf("%s: the key %q of the Secret %q is empty", c.secretPath(), key.Key, key.Name)
		}
		if err := c.check(value); err != nil {
			return Target{}, fmt.Errorf("%s: the key %q of the Secret %q %w", c.secretPath(), key.Key, key.Name, err)
		}
		*c.value, *c.secret = value, nil
	}
	return resolved, nil
}

// Redacted is the target as it is shown: its inline credentials are [Hidden].
func (t Target) Redacted() Target {
	shown := t.clone()
	for _, c := range shown.credentials(nil) {
		if *c.value != "" {
			*c.value = c.hide(*c.value)
		}
	}
	return shown
}

// KeepingCredentialsOf lets a notifier be read, edited and written back: what is still as [Target.Redacted] showed it
// takes its stored value again. Nothing is kept if the messages would then go elsewhere, since whoever may edit could
// otherwise have the credentials sent to themselves. Validate refuses what stays hidden.
func (t Target) KeepingCredentialsOf(stored Target) Target {
	before := map[string]string{}
	for _, c := range stored.credentials(nil) {
		before[c.path().String()] = *c.value
	}
	kept := t.clone()
	for _, c := range kept.credentials(nil) {
		if value := before[c.path().String()]; value != "" && *c.value == c.hide(value) {
			*c.value = value
		}
	}
	if !reflect.DeepEqual(kept.destination(), stored.destination()) {
		return t
	}
	return kept
}

// destination is the target less all that has no say in who receives its credentials.
func (t Target) destination() Target {
	if w := t.Webhook; w != nil {
		t.Webhook = &Webhook{URL: w.URL, URLSecret: w.URLSecret}
	}
	if p := t.PagerDuty; p != nil {
		t.PagerDuty = &PagerDuty{URL: p.URL}
	}
	if e := t.Email; e != nil {
		t.Email = &Email{Server: e.Server}
	}
	return t
}

// Scrub takes a resolved target's credentials out of what a receiver has answered.
func (t Target) Scrub(text string) string {
	var values []string
	for _, c := range t.credentials(nil) {
		if c.hide(*c.value) != *c.value || c.name == "url" {
			values = append(append(values, *c.value), strings.FieldsFunc(withoutHost(*c.value), separatesTokens)...)
		}
	}
	// Shorter parts, such as "https" and "Bearer", are words and no secrets.
	const shortestPart = 8
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	for _, value := range values {
		if len(value) >= shortestPart {
			text = strings.ReplaceAll(text, value, Hidden)
		}
	}
	return text
}

// withoutHost leaves a URL's host out of the secrets, since no error of the network makes sense without it.
func withoutHost(value string) string {
	parsed, err := url.Parse(value)
	if err != nil || parsed.Host == "" {
		return value
	}
	return strings.Replace(value, parsed.Host, "", 1)
}

func separatesTokens(r rune) bool { return strings.ContainsRune(" \n/?&=:@", r) }

func hideNothing(value string) string { return value }

func hideAll(string) string { return Hidden }

func hidePath(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return Hidden
	}
	return (&url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: "/" + Hidden}).String()
}

// hideTokens leaves enough of a URL to tell what it is for.
func hideTokens(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return Hidden
	}
	shown := url.URL{Scheme: parsed.Scheme, Host: parsed.Host}
	segments := strings.Split(parsed.Path, "/")
	for i, segment := range segments {
		if len(segment) >= shortestToken {
			segments[i] = Hidden
		}
	}
	shown.Path = strings.Join(segments, "/")
	if parsed.User != nil {
		shown.User = url.User(Hidden)
	}
	if parsed.RawQuery != "" {
		shown.RawQuery = Hidden
	}
	return shown.String()
}
