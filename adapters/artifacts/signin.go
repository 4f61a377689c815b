package artifacts

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"
)

// metadataTimeout is short, since the server is on the node or else is not there.
const metadataTimeout = 10 * time.Second

// signIn carries a library's requests for tokens. The libraries flatten their errors to text, so it remembers whether
// the last answer was one that may pass.
type signIn struct {
	transport http.RoundTripper
	client    *http.Client
	mayPass   atomic.Bool
}

func (t *transfer) newSignIn() *signIn {
	s := &signIn{transport: t.newTransport()}
	s.client = &http.Client{Transport: s, Timeout: connectTimeout, CheckRedirect: followNoRedirect}
	return s
}

// newMetadataSignIn is for a server on the node, which a proxy would not reach.
func (t *transfer) newMetadataSignIn() *signIn {
	direct := t.newTransport()
	direct.Proxy = nil
	s := &signIn{transport: direct}
	s.client = &http.Client{Transport: s, Timeout: metadataTimeout, CheckRedirect: followNoRedirect}
	return s
}

func followNoRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

func (s *signIn) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		s.mayPass.Store(request.Context().Err() != nil || transient(&url.Error{Err: err}))
		return nil, err
	}
	s.mayPass.Store(busy(response.StatusCode))
	return response, nil
}

var rulesAndSpaces = regexp.MustCompile(`(\s|-{4,})+`)

// explain puts a library's error on one line, after the identity that was tried.
func (s *signIn) explain(identity string, err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("sign in with %s: %s", identity, strings.TrimSpace(rulesAndSpaces.ReplaceAllString(err.Error(), " ")))
	if s.mayPass.Load() {
		return interrupted{err}
	}
	return err
}
