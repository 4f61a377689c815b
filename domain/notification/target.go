// Package notification says what a notifier tells people, and where: the [Message], the [Target], and the [Outcome]
// of one attempt.
//
// A target is checked by [Target.Validate] when it is stored, and shown as [Target.Redacted]. Before each attempt,
// [Target.Resolved] puts the values of its Secrets in place. adapters/notify then sends the message:
//
//	func (s *Sender) Send(ctx context.Context, resolved Target, message Message) Outcome
package notification

// Target is where messages go. Exactly one field is set. A Notifier's spec embeds it.
type Target struct {
	Webhook   *Webhook   `json:"webhook,omitempty"`
	Slack     *Chat      `json:"slack,omitempty"`
	Teams     *Chat      `json:"teams,omitempty"`
	PagerDuty *PagerDuty `json:"pagerDuty,omitempty"`
	Email     *Email     `json:"email,omitempty"`
}

// SecretKey names a value in a Secret of the notifier's namespace.
type SecretKey struct {
	Name string `json:"name"`
	Key  string `json:"key"`
}

// Webhook is posted a CloudEvent, or a body of the user's own.
type Webhook struct {
	URL       string     `json:"url,omitempty"`
	URLSecret *SecretKey `json:"urlSecret,omitempty"`
	// SigningKey signs each request as Standard Webhooks specifies. It holds several keys while one replaces another.
	SigningKey       string     `json:"signingKey,omitempty"`
	SigningKeySecret *SecretKey `json:"signingKeySecret,omitempty"`
	Headers          []Header   `json:"headers,omitempty"`
	// Template is the body, with tags. ContentType is its type, and JSON by default.
	Template    string `json:"template,omitempty"`
	ContentType string `json:"contentType,omitempty"`
}

// Header is one more header of a webhook's requests.
type Header struct {
	Name        string     `json:"name"`
	Value       string     `json:"value,omitempty"`
	ValueSecret *SecretKey `json:"valueSecret,omitempty"`
}

// Chat is a channel's incoming webhook, whose URL is its credential.
type Chat struct {
	URL       string     `json:"url,omitempty"`
	URLSecret *SecretKey `json:"urlSecret,omitempty"`
}

// PagerDuty is an integration of the Events API v2.
type PagerDuty struct {
	RoutingKey       string     `json:"routingKey,omitempty"`
	RoutingKeySecret *SecretKey `json:"routingKeySecret,omitempty"`
	// Severity stands for the one that follows from the occasion.
	Severity string `json:"severity,omitempty"`
	// URL is that of another region's API.
	URL string `json:"url,omitempty"`
}

// Email is sent through an SMTP server.
type Email struct {
	// Server is HOST:PORT.
	Server         string     `json:"server"`
	TLS            TLSMode    `json:"tls,omitempty"`
	From           string     `json:"from"`
	To             []string   `json:"to"`
	Username       string     `json:"username,omitempty"`
	UsernameSecret *SecretKey `json:"usernameSecret,omitempty"`
	Password       string     `json:"password,omitempty"`
	PasswordSecret *SecretKey `json:"passwordSecret,omitempty"`
}

// TLSMode says how a connection to an SMTP server is protected.
type TLSMode string

// The modes. No mode falls back to plain text.
const (
	StartTLS    TLSMode = "starttls"
	ImplicitTLS TLSMode = "implicit"
	NoTLS       TLSMode = "none"
)

// Mode is the field tls, or what is usual on the server's port.
func (e Email) Mode() TLSMode {
	if e.TLS != "" {
		return e.TLS
	}
	if _, port, _ := splitServer(e.Server); port == 465 {
		return ImplicitTLS
	}
	return StartTLS
}

// Kind is the name of the field that is set.
func (t Target) Kind() string {
	kinds := t.kinds()
	if len(kinds) == 0 {
		return ""
	}
	return kinds[0]
}

func (t Target) kinds() []string {
	var kinds []string
	add := func(name string, isSet bool) {
		if isSet {
			kinds = append(kinds, name)
		}
	}
	add("webhook", t.Webhook != nil)
	add("slack", t.Slack != nil)
	add("teams", t.Teams != nil)
	add("pagerDuty", t.PagerDuty != nil)
	add("email", t.Email != nil)
	return kinds
}

// IsReadByPeople reports whether a storm should reach the target as digests. A webhook's receiver is a program, and
// PagerDuty needs each alert by itself in order to resolve it.
func (t Target) IsReadByPeople() bool { return t.Slack != nil || t.Teams != nil || t.Email != nil }

// ResolvesIncidents reports whether the target must hear of recoveries, whatever occasions its notifier lists.
func (t Target) ResolvesIncidents() bool { return t.PagerDuty != nil }
