package artifacts

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	// A step's image may have no certificate authorities. These count only then.
	_ "golang.org/x/crypto/x509roots/fallback"

	"github.com/wakeline/wakeline/events"
)

// transfer is one call of a Client. It remembers the credentials that it read, to keep them out of its error.
type transfer struct {
	Client
	credentials []string
	transports  []*http.Transport
}

func (c Client) attempt(verb string, location events.Location, do func(*transfer) error) error {
	t := &transfer{Client: c}
	err := do(t)
	for _, transport := range t.transports {
		transport.CloseIdleConnections()
	}
	if err == nil {
		return nil
	}
	return failure{fmt.Sprintf("%s %s: %s", verb, describe(location), t.redact(err.Error())), err}
}

// failure answers errors.Is for its cause, but does not give out the cause, whose text may hold a credential.
type failure struct {
	message string
	cause   error
}

func (f failure) Error() string        { return f.message }
func (f failure) Is(target error) bool { return errors.Is(f.cause, target) }

// secret is empty for a key that is nil, or optional and missing.
func (t *transfer) secret(key *events.SecretKey) (string, error) {
	if key == nil {
		return "", nil
	}
	if t.Secret == nil {
		return "", fmt.Errorf("secret %q cannot be read here", key.Name)
	}
	value, err := t.Secret(*key)
	if err != nil && (!key.Optional || !errors.Is(err, fs.ErrNotExist)) {
		return "", fmt.Errorf("key %q of secret %q: %w", key.Key, key.Name, err)
	}
	t.conceal(value)
	return value, nil
}

// secrets reads several, without the line end that `echo` leaves in a Secret.
func (t *transfer) secrets(keys ...*events.SecretKey) ([]string, error) {
	values := make([]string, len(keys))
	for i, key := range keys {
		value, err := t.secret(key)
		if err != nil {
			return nil, err
		}
		values[i] = strings.TrimRight(value, "\r\n")
	}
	return values, nil
}

func (t *transfer) conceal(credential string) {
	credential = strings.TrimSpace(credential)
	if credential != "" {
		t.credentials = append(t.credentials, credential)
	}
}

// redact is needed because servers and libraries quote what they were sent.
func (t *transfer) redact(message string) string {
	slices.SortFunc(t.credentials, func(a, b string) int { return len(b) - len(a) })
	for _, credential := range t.credentials {
		message = strings.ReplaceAll(message, credential, "***")
	}
	return withoutURLSecrets(message)
}

var (
	urlUser  = regexp.MustCompile(`://[^/\s"]*@`)
	urlQuery = regexp.MustCompile(`(://[^\s"?]*)\?[^\s"]*`)
)

// withoutURLSecrets drops the user and the query of each URL: either may be a token.
func withoutURLSecrets(text string) string {
	return urlQuery.ReplaceAllString(urlUser.ReplaceAllString(text, "://"), "$1")
}

func describe(location events.Location) string {
	switch bucket := location.Bucket(); {
	case bucket.Endpoint != "":
		return bucket.String() + " at " + withoutURLSecrets(bucket.Endpoint)
	case location.InBucket():
		return bucket.String()
	case location.Folder != nil:
		return fmt.Sprintf("%q in the folder store", location.Folder.Key)
	case location.HTTP != nil:
		if address, err := url.Parse(location.HTTP.URL); err == nil && address.Host != "" {
			return address.Scheme + "://" + address.Host + address.EscapedPath()
		}
		return "an http artifact"
	case location.Git != nil:
		return "git repository " + withoutURLSecrets(location.Git.Repo)
	case location.Raw != nil:
		return "a raw artifact"
	}
	return "an artifact"
}
