package artifacts

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/wakeline/wakeline/events"
)

const (
	connectTimeout = 30 * time.Second
	answerTimeout  = 5 * time.Minute
	maxRedirects   = 10
)

var dialer = net.Dialer{Timeout: connectTimeout}

func (t *transfer) newTransport() *http.Transport {
	transport := &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           dialer.DialContext,
		TLSClientConfig:       &tls.Config{},
		TLSHandshakeTimeout:   connectTimeout,
		ResponseHeaderTimeout: answerTimeout,
		IdleConnTimeout:       connectTimeout,
		MaxIdleConnsPerHost:   parallelObjects * parallelParts,
	}
	t.transports = append(t.transports, transport)
	return transport
}

type httpStore struct {
	events.HTTPLocation
	client  *http.Client
	scratch string
	// basic is the value of Authorization, unless oauth is set to ask for one.
	basic string
	oauth *clientcredentials.Config
}

func (t *transfer) httpStore(location events.HTTPLocation) (store, error) {
	address, err := url.Parse(location.URL)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("url is not an http or https URL")
	}
	transport := t.newTransport()
	h := &httpStore{
		HTTPLocation: location,
		scratch:      t.Scratch,
		client:       &http.Client{Transport: transport, CheckRedirect: checkRedirect},
	}
	auth := location.Auth
	if auth == nil {
		return h, nil
	}
	values, err := t.secrets(auth.BasicAuth.UsernameSecret, auth.BasicAuth.PasswordSecret,
		auth.ClientCert.ClientCertSecret, auth.ClientCert.ClientKeySecret)
	if err != nil {
		return nil, err
	}
	user, password, certificate, key := values[0], values[1], values[2], values[3]
	if user != "" || password != "" {
		h.basic = "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
	}
	if certificate != "" || key != "" {
		pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
		if err != nil {
			return nil, fmt.Errorf("clientCert: %w", err)
		}
		transport.TLSClientConfig.Certificates = []tls.Certificate{pair}
	}
	h.oauth, err = t.oauth(auth.OAuth2)
	return h, err
}

func (t *transfer) oauth(options events.OAuth2) (*clientcredentials.Config, error) {
	values, err := t.secrets(options.ClientIDSecret, options.ClientSecretSecret, options.TokenURLSecret)
	if err != nil {
		return nil, err
	}
	config := &clientcredentials.Config{
		ClientID:       values[0],
		ClientSecret:   values[1],
		TokenURL:       values[2],
		Scopes:         options.Scopes,
		EndpointParams: url.Values{},
	}
	switch {
	case config.ClientID == "" && config.ClientSecret == "" && config.TokenURL == "":
		return nil, nil
	case config.TokenURL == "":
		return nil, errors.New("oauth2 needs tokenURLSecret")
	}
	for _, param := range options.EndpointParams {
		config.EndpointParams.Add(param.Key, param.Value)
	}
	return config, nil
}

// checkRedirect keeps headers, any of which may be a credential, for the server that the manifest names.
func checkRedirect(next *http.Request, before []*http.Request) error {
	first := before[0]
	switch {
	case len(before) > maxRedirects:
		return fmt.Errorf("there are more than %d redirects", maxRedirects)
	case next.Method != first.Method:
		// Following it would end in a GET that succeeds, with nothing stored.
		return StatusError(next.Response.StatusCode)
	case next.URL.Host != first.URL.Host || first.URL.Scheme == "https" && next.URL.Scheme != "https":
		clear(next.Header)
	}
	return nil
}

func (h *httpStore) authorization(ctx context.Context) (string, error) {
	if h.oauth == nil {
		return h.basic, nil
	}
	token, err := h.oauth.Token(context.WithValue(ctx, oauth2.HTTPClient, h.client))
	var refusal *oauth2.RetrieveError
	if errors.As(err, &refusal) {
		// Its own text quotes the whole answer.
		err = fmt.Errorf("%w, with the error %q", StatusError(refusal.Response.StatusCode), refusal.ErrorCode)
	}
	if err != nil {
		return "", fmt.Errorf("get an OAuth2 token: %w", err)
	}
	return token.Type() + " " + token.AccessToken, nil
}

// send gives the body and the length of a successful answer.
func (h *httpStore) send(ctx context.Context, method string, file *io.SectionReader) (io.ReadCloser, int64, error) {
	request, err := http.NewRequestWithContext(ctx, method, h.URL, nil)
	if err != nil {
		return nil, 0, err
	}
	for _, header := range h.Headers {
		request.Header.Add(header.Name, header.Value)
	}
	request.Host = request.Header.Get("Host")
	authorization, err := h.authorization(ctx)
	if err != nil {
		return nil, 0, err
	}
	if authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	if file != nil && file.Size() > 0 {
		request.ContentLength, request.Body = file.Size(), content{file: file}.reader()
		request.GetBody = func() (io.ReadCloser, error) { return content{file: file}.reader(), nil }
	}
	response, err := h.client.Do(request)
	if err != nil {
		return nil, 0, err
	}
	if response.StatusCode/100 != 2 {
		_ = response.Body.Close()
		if method == http.MethodGet && response.StatusCode == http.StatusNotFound {
			return nil, 0, ErrNotFound
		}
		return nil, 0, StatusError(response.StatusCode)
	}
	return download{response.Body}, response.ContentLength, nil
}

func (h *httpStore) open(ctx context.Context, _ string) (io.ReadCloser, int64, error) {
	return h.send(ctx, http.MethodGet, nil)
}

// put always goes by way of a file, saveStreamViaFile or not: many servers refuse a body without a length,
// and some store it as empty.
func (h *httpStore) put(ctx context.Context, key string, from content) error {
	if from.file == nil {
		stream := from.reader()
		defer discard(stream)
		file, _, err := spool(h.scratch, stream)
		if err != nil {
			return err
		}
		defer discard(file)
		return putFile(ctx, h, key, file)
	}
	return retry(ctx, func() error {
		answer, _, err := h.send(ctx, http.MethodPut, from.file)
		if err == nil {
			discard(answer)
		}
		return err
	})
}
