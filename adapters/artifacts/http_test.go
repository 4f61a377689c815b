package artifacts

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
)

func atURL(url string) events.Location { return events.Location{HTTP: &events.HTTPLocation{URL: url}} }

// oneObject keeps what was last put, and demands its length.
func oneObject(t *testing.T, intercept interceptor) string {
	var object atomic.Pointer[[]byte]
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case intercept != nil && intercept(w, r):
		case r.ContentLength < 0:
			w.WriteHeader(http.StatusLengthRequired)
		case r.Method == http.MethodPut:
			body, _ := io.ReadAll(r.Body)
			object.Store(&body)
		case object.Load() == nil:
			w.WriteHeader(http.StatusNotFound)
		default:
			_, _ = w.Write(*object.Load())
		}
	})).URL
}

func TestHTTPPutsAndGetsWithHeadersAndAPassword(t *testing.T) {
	var seen recorder
	c, location := newClient(t), atURL(oneObject(t, seen.intercept))
	location.HTTP.Headers = []events.Header{{Name: "X-Team", Value: "a"}}
	location.HTTP.Auth = &events.HTTPAuth{BasicAuth: events.BasicAuth{UsernameSecret: secretOf("me"), PasswordSecret: secretOf("pw\n")}}
	assert.ErrorIs(t, tryLoad(t, c, location), ErrNotFound)
	for archive, source := range map[*events.Archive]files{nil: {"a": "1"}, zipped: {"b": "2"}, none: {".": ""}} {
		save(t, c, location, archive, source)
		assert.Equal(t, source, load(t, c, location, archive))
	}
	for _, method := range []string{"PUT", "GET"} {
		assert.Equal(t, "a", seen.header(method, "X-Team"))
		assert.Equal(t, "Basic bWU6cHc=", seen.header(method, "Authorization"))
	}
	assert.ErrorContains(t, c.Save(t.Context(), events.Artifact{Location: location, Archive: none}, t.TempDir()), "only as an archive")
	assert.Equal(t, files{"./": ""}, filesAt(t, c.Scratch))
}

func TestTransientFailuresAreRetried(t *testing.T) {
	var requests atomic.Int32
	source := noise(3 * bufferSize)
	c, location := newClient(t), atURL(oneObject(t, func(w http.ResponseWriter, r *http.Request) bool {
		switch requests.Add(1) % 4 {
		case 1:
			return refuse(w, r, http.StatusBadGateway, "", "")
		case 2:
			panic(http.ErrAbortHandler)
		case 3:
			if r.Method == http.MethodGet {
				_, _ = io.WriteString(w, source["."][:2*bufferSize])
			}
			panic(http.ErrAbortHandler)
		}
		return false
	}))
	save(t, c, location, nil, source)
	assert.True(t, source["."] == load(t, c, location, nil)["."])
}

func TestRetriesEndAndTheErrorHoldsNoPartOfAURLThatMayBeSecret(t *testing.T) {
	var requests atomic.Int32
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	location := atURL(strings.Replace(server.URL, "//", "//hidden:hidden@", 1) + "/file?signature=hidden")
	assert.EqualError(t, tryLoad(t, newClient(t), location), "load "+server.URL+"/file: the server answered 503 Service Unavailable")
	assert.EqualValues(t, tries, requests.Load())

	server.Config.Handler = http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	err := tryLoad(t, newClient(t), location)
	assert.ErrorContains(t, err, "EOF")
	assert.NotContains(t, err.Error(), "hidden")
	assert.ErrorContains(t, tryLoad(t, newClient(t), atURL("file:///a")), "not an http or https URL")
}

func TestRedirects(t *testing.T) {
	var seen recorder
	c, target := newClient(t), oneObject(t, seen.intercept)
	redirect := func(status int) events.Location {
		location := atURL(serve(t, http.RedirectHandler(target, status)).URL + "?signature=hidden")
		location.HTTP.Headers = []events.Header{{Name: "Private-Token", Value: "hidden"}}
		return location
	}
	save(t, c, redirect(http.StatusTemporaryRedirect), nil, files{".": "1"})
	assert.Equal(t, files{".": "1"}, load(t, c, redirect(http.StatusFound), nil))
	assert.Empty(t, seen.header("GET", "Private-Token")+seen.header("GET", "Referer"))
	assert.ErrorContains(t, trySave(t, c, redirect(http.StatusFound)), "302 Found", "a PUT that became a GET has stored nothing")
}

func TestOAuth2(t *testing.T) {
	tokens := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if id, secret, _ := r.BasicAuth(); id != "my-id" || secret != "right" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, `{"error": "invalid_client", "error_description": "hidden"}`)
			return
		}
		fmt.Fprintf(w, `{"access_token": "%s for %s"}`, r.FormValue("scope"), r.FormValue("audience"))
	}))
	var seen recorder
	c, location := newClient(t), atURL(oneObject(t, seen.intercept))
	location.HTTP.Auth = &events.HTTPAuth{OAuth2: events.OAuth2{
		ClientIDSecret: secretOf("my-id"), ClientSecretSecret: secretOf("right"), TokenURLSecret: secretOf(tokens.URL + "/token"),
		Scopes: []string{"read", "write"}, EndpointParams: []events.EndpointParam{{Key: "audience", Value: "files"}},
	}}
	require.NoError(t, trySave(t, c, location))
	assert.Equal(t, "Bearer read write for files", seen.header("PUT", "Authorization"))
	location.HTTP.Auth.OAuth2.ClientSecretSecret = secretOf("wrong")
	assert.Regexp(t, `401 Unauthorized, with the error "invalid_client"$`, trySave(t, c, location))
}

func TestAClientCertificate(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, len(r.TLS.PeerCertificates))
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	call := &transfer{Client: newClient(t)}
	store, err := call.httpStore(events.HTTPLocation{URL: server.URL, Auth: &events.HTTPAuth{ClientCert: events.ClientCert{
		ClientCertSecret: secretOf(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))),
		ClientKeySecret:  secretOf(string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))),
	}}})
	require.NoError(t, err)
	call.transports[0].TLSClientConfig.RootCAs = server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	require.NoError(t, read(t.Context(), store, "", func(body io.Reader) error {
		certificates, err := io.ReadAll(body)
		assert.Equal(t, "1", string(certificates))
		return err
	}))
}
