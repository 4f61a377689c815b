package artifacts

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/artifacts/emulator"
	"github.com/wakeline/wakeline/events"
)

var cloudVariable = regexp.MustCompile(`(?i)^((AWS|AZURE|GOOGLE|GCE|IDENTITY|IMDS|MSI|STORAGE_EMULATOR)_|\w+_PROXY$)`)

// TestMain sees to it that no test finds this machine's identity in a cloud, or connects to anything but loopback.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "home-")
	if err != nil {
		log.Fatal(err)
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); cloudVariable.MatchString(name) {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	_ = os.Setenv("HOME", home)
	_ = os.Setenv("SSL_CERT_FILE", filepath.Join(home, "authority.pem"))
	if err := trustLoopback(os.Getenv("SSL_CERT_FILE")); err != nil {
		log.Fatal(err)
	}
	dialer.Control = onlyLoopback
	dialer.Resolver = &net.Resolver{PreferGo: true, Dial: askNoNameServer}
	firstPause = time.Millisecond
	code := m.Run()
	for _, server := range emulators {
		server.Stop()
	}
	_ = os.RemoveAll(home)
	os.Exit(code)
}

func onlyLoopback(_, address string, _ syscall.RawConn) error {
	if !netip.MustParseAddrPort(address).Addr().IsLoopback() {
		panic("a test was about to connect to " + address)
	}
	return nil
}

var (
	privateKey         *rsa.PrivateKey
	trustedCertificate tls.Certificate
)

// trustLoopback makes the certificate of serveTLS, which Azure's libraries demand.
func trustLoopback(file string) (err error) {
	privateKey, err = rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	self := &x509.Certificate{IPAddresses: []net.IP{{127, 0, 0, 1}}, NotAfter: time.Now().Add(24 * time.Hour)}
	signed, err := x509.CreateCertificate(rand.Reader, self, self, privateKey.Public(), privateKey)
	if err != nil {
		return err
	}
	trustedCertificate = tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: privateKey}
	return os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), 0o600)
}

func serveTLS(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{trustedCertificate}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

// Each emulator is started once, by the first test that needs it.
var (
	emulators []*emulator.Server
	azurite   = startedOnce(emulator.StartAzurite)
	fakeGCS   = startedOnce(emulator.StartFakeGCS)
)

func startedOnce(start func() (*emulator.Server, error)) func(*testing.T) *emulator.Server {
	started := sync.OnceValues(func() (*emulator.Server, error) {
		server, err := start()
		if err == nil {
			emulators = append(emulators, server)
		}
		return server, err
	})
	return func(t *testing.T) *emulator.Server {
		server, err := started()
		if errors.Is(err, exec.ErrNotFound) && os.Getenv("CI") == "" {
			t.Skip("scripts/install-store-emulators installs what this needs:", err)
		}
		require.NoError(t, err)
		return server
	}
}

// inFrontOf lets a test see and answer what is sent to an emulator.
func inFrontOf(t *testing.T, server *emulator.Server, intercept interceptor) http.Handler {
	address, err := url.Parse(server.URL)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept == nil || !intercept(w, r) {
			proxy.ServeHTTP(w, r)
		}
	})
}

func newBucketName() string { return strings.ToLower(rand.Text()) }

func containerAt(endpoint, name string) events.Location {
	return events.Location{Azure: &events.Azure{Blob: "key", AzureContainer: events.AzureContainer{
		Endpoint: endpoint + "/" + emulator.Account, Container: name, AccountKeySecret: secretOf(emulator.AccountKey + "\n"),
	}}}
}

func newContainer(t *testing.T, intercept interceptor) events.Location {
	server, name := azurite(t), newBucketName()
	_, err := server.CreateContainer(t.Context(), name)
	require.NoError(t, err)
	return containerAt(serve(t, inFrontOf(t, server, intercept)).URL, name)
}

func googleKey(t *testing.T, tokenURL string) string {
	encoded := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(privateKey)})
	key, err := json.Marshal(map[string]string{
		"type": "service_account", "client_email": "steps@example.test", "private_key": string(encoded), "token_uri": tokenURL,
	})
	require.NoError(t, err)
	return string(key)
}

func grant(w http.ResponseWriter, token string, seconds int) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "expires_in": %d}`, token, seconds)
}

// googleBucketAt makes a handler stand in for Google's store, beside a mock of its token service.
func googleBucketAt(t *testing.T, store http.Handler, name string) events.Location {
	address := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" {
			grant(w, "of-the-key", 3600)
		} else {
			store.ServeHTTP(w, r)
		}
	})).URL
	t.Setenv("STORAGE_EMULATOR_HOST", address)
	key := secretOf(googleKey(t, address+"/token"))
	return events.Location{GCS: &events.GCS{Key: "key", GCSBucket: events.GCSBucket{Bucket: name, ServiceAccountKeySecret: key}}}
}

func newGoogleBucket(t *testing.T, intercept interceptor) events.Location {
	server, name := fakeGCS(t), newBucketName()
	require.NoError(t, server.CreateBucket(name))
	return googleBucketAt(t, inFrontOf(t, server, intercept), name)
}

func askNoNameServer(context.Context, string, string) (net.Conn, error) {
	panic("a test was about to look up a host")
}
