package registry

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	memory "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/pod"
)

// TestMain sees to it that no test finds this machine's identity in a cloud, or looks for one.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if prefix, _, _ := strings.Cut(name, "_"); prefix == "AWS" || prefix == "AZURE" || prefix == "GCE" || prefix == "GOOGLE" {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	_ = os.Setenv("HOME", os.DevNull)
	// The clouds' SDKs have clients of their own, which must get no further than the mocks on loopback.
	_ = os.Setenv("NO_PROXY", "*")
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("these tests look no host up")
	}}
	os.Exit(m.Run())
}

const (
	ecrRegistry    = "123456789012.dkr.ecr.eu-west-1.amazonaws.com"
	googleRegistry = "europe-west1-docker.pkg.dev"
	azureRegistry  = "team.azurecr.io"
)

// world answers for every host, in the test's own process. All its registries have the image team/app:1.
type world struct {
	images http.Handler
	// logins has the one that each private registry admits.
	logins map[string]string
	// sent has the last login that each host was sent.
	sent          map[string]string
	manifestReads int
}

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	if r.Body == nil {
		r.Body = http.NoBody
	}
	w.serve(answer, r)
	response := answer.Result()
	response.Request = r
	return response, nil
}

func (w *world) serve(answer http.ResponseWriter, r *http.Request) {
	answer.Header().Set("Content-Type", "application/json")
	user, password, _ := r.BasicAuth()
	w.sent[r.URL.Host] = user + ":" + password
	switch address := r.URL.Host + r.URL.Path; {
	case address == "entra.example/tenant/oauth2/v2.0/token" && r.FormValue("client_assertion") == "projected":
		fmt.Fprint(answer, `{"access_token": "entra"}`)
	case address == azureRegistry+"/oauth2/exchange" && r.FormValue("access_token") == "entra":
		fmt.Fprint(answer, `{"refresh_token": "acr"}`)
	case w.sent[r.URL.Host] != w.logins[r.URL.Host]:
		answer.Header().Set("WWW-Authenticate", "Basic")
		answer.WriteHeader(http.StatusUnauthorized)
	default:
		if r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/manifests/") {
			w.manifestReads++
		}
		w.images.ServeHTTP(answer, r)
	}
}

func newWorld(t *testing.T, mirror string) (*world, *client) {
	w := &world{images: memory.New(memory.Logger(log.New(io.Discard, "", 0))), sent: map[string]string{}, logins: map[string]string{
		ecrRegistry: "AWS:ecr", googleRegistry: "oauth2accesstoken:google",
		azureRegistry: "00000000-0000-0000-0000-000000000000:acr", "public.example": ":", "gcr.io": ":",
	}}
	w.push(t, "serve")
	c, err := newClient(mirror)
	require.NoError(t, err)
	c.transport = w
	return w, c
}

func (w *world) push(t *testing.T, command string) {
	image, err := mutate.Config(empty.Image, v1.Config{Cmd: []string{command}})
	require.NoError(t, err)
	ref := name.MustParseReference("public.example/team/app:1")
	require.NoError(t, remote.Write(ref, image, remote.WithTransport(w), remote.WithAuth(authn.Anonymous)))
}

// giveIdentities points the three clouds' variables at a server on loopback.
func giveIdentities(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/computeMetadata/v1/instance/service-accounts/default/token":
			fmt.Fprint(w, `{"access_token": "google", "expires_in": 300}`)
		case r.FormValue("WebIdentityToken") == "projected":
			fmt.Fprint(w, `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
				<AccessKeyId>role</AccessKeyId><SecretAccessKey>secret</SecretAccessKey><SessionToken>session</SessionToken>
				<Expiration>2100-01-01T00:00:00Z</Expiration>
				</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`)
		case r.URL.Path == "/pod-identity" && r.Header.Get("Authorization") == "projected":
			fmt.Fprint(w, `{"AccessKeyId": "role", "SecretAccessKey": "secret", "Token": "session"}`)
		case strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/ecr/") && r.Header.Get("X-Amz-Security-Token") == "session":
			fmt.Fprintf(w, `{"authorizationData": [{"authorizationToken": %q}]}`, base64.StdEncoding.EncodeToString([]byte("AWS:ecr")))
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	token := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(token, []byte("projected"), 0o600))
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL_STS": server.URL, "AWS_ENDPOINT_URL_ECR": server.URL,
		"AWS_WEB_IDENTITY_TOKEN_FILE": token, "AWS_ROLE_ARN": "arn:aws:iam::123456789012:role/wakeline",
		"AWS_CONTAINER_CREDENTIALS_FULL_URI": server.URL + "/pod-identity", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": token,
		"GCE_METADATA_HOST":          server.Listener.Addr().String(),
		"AZURE_FEDERATED_TOKEN_FILE": token, "AZURE_AUTHORITY_HOST": "https://entra.example/", "AZURE_TENANT_ID": "tenant",
	} {
		t.Setenv(name, value)
	}
}

func commandAt(t *testing.T, c *client, host string, secrets ...corev1.Secret) (string, error) {
	entrypoint, err := c.fetch(t.Context(), pod.ImageQuery{Image: host + "/team/app:1"}, secrets)
	return strings.Join(entrypoint.Cmd, " "), err
}

func requireCommand(t *testing.T, want string, c *client, host string, secrets ...corev1.Secret) {
	t.Helper()
	command, err := commandAt(t, c, host, secrets...)
	require.NoError(t, err, host)
	require.Equal(t, want, command, host)
}

func TestEachCloudsRegistryIsReadByWorkloadIdentity(t *testing.T) {
	_, c := newWorld(t, "")
	hosts := []string{ecrRegistry, googleRegistry, azureRegistry}
	for _, host := range hosts {
		_, err := commandAt(t, c, host)
		assert.ErrorContains(t, err, "401")
		assert.NotContains(t, err.Error(), "sign in", "without its variables, no identity is looked for")
	}
	giveIdentities(t)
	for _, host := range hosts {
		requireCommand(t, "serve", c, host)
	}

	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", "")
	_, byPodIdentity := newWorld(t, "")
	requireCommand(t, "serve", byPodIdentity, ecrRegistry)
}

func TestCredentialsGoOnlyToTheCloudsOwnHosts(t *testing.T) {
	giveIdentities(t)
	w, c := newWorld(t, "")
	for _, host := range []string{
		ecrRegistry + ".example", ecrRegistry + ":8443", "123456789012.dkr.ecr.s3.amazonaws.com",
		"123456789012.dkr.ecr.s3-eu-west-1.amazonaws.com", "notgcr.io", "gcr.io.example", "a-docker.pkg.dev.example",
		"teamazurecr.io", azureRegistry + ".example",
	} {
		_, err := commandAt(t, c, host)
		assert.ErrorContains(t, err, "401", host)
		assert.Equal(t, ":", w.sent[host], host)
	}

	w, c = newWorld(t, "https://mirror.example")
	_, err := commandAt(t, c, ecrRegistry)
	assert.ErrorContains(t, err, "401")
	assert.Equal(t, ":", w.sent["mirror.example"])
}

func TestAPullSecretComesBeforeTheIdentity(t *testing.T) {
	giveIdentities(t)
	w, c := newWorld(t, "")
	w.logins[azureRegistry] = "user:password"
	config := fmt.Appendf(nil, `{"auths": {%q: {"username": "user", "password": "password"}}}`, azureRegistry)
	secret := corev1.Secret{Type: corev1.SecretTypeDockerConfigJson, Data: map[string][]byte{corev1.DockerConfigJsonKey: config}}
	requireCommand(t, "serve", c, azureRegistry, secret)
}

func TestAnIdentityThatFailsStillReadsPublicImages(t *testing.T) {
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(t.TempDir(), "internal-detail"))
	_, c := newWorld(t, "")
	requireCommand(t, "serve", c, "gcr.io")
	_, err := commandAt(t, c, googleRegistry)
	require.ErrorContains(t, err, "could not sign in with its Google Cloud identity")
	assert.NotContains(t, err.Error(), "internal-detail")
	assert.True(t, isTransient(err))
}

func TestAManifestIsReadOnlyWhenItsTagHasMoved(t *testing.T) {
	w, c := newWorld(t, "")
	requireCommand(t, "serve", c, "public.example")
	requireCommand(t, "serve", c, "public.example")
	assert.Equal(t, 1, w.manifestReads)
	w.push(t, "moved")
	requireCommand(t, "moved", c, "public.example")
}
