package registry_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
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

	"github.com/wakeline/wakeline/adapters/registry"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
)

// privateRegistry has one image, team/app:1, for the user "user" with the password "password".
func privateRegistry(t *testing.T) (url string, requests *atomic.Int64) {
	images, requests := memory.New(memory.Logger(log.New(io.Discard, "", 0))), &atomic.Int64{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if _, password, _ := r.BasicAuth(); password != "password" {
			w.Header().Set("WWW-Authenticate", "Basic")
			http.Error(w, "an internal detail", http.StatusUnauthorized)
			return
		}
		images.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	image, err := mutate.Config(empty.Image, v1.Config{Entrypoint: []string{"/app"}, Cmd: []string{"serve"}, User: "1000"})
	require.NoError(t, err)
	ref, err := name.ParseReference(strings.TrimPrefix(server.URL, "http://") + "/team/app:1")
	require.NoError(t, err)
	require.NoError(t, remote.Write(ref, image, remote.WithAuth(&authn.Basic{Username: "user", Password: "password"})))
	requests.Store(0)
	return server.URL, requests
}

func secretsFor(hosts ...string) func(context.Context) ([]corev1.Secret, error) {
	return func(context.Context) (secrets []corev1.Secret, _ error) {
		for _, host := range hosts {
			config := fmt.Appendf(nil, `{"auths": {%q: {"username": "user", "password": "password"}}}`, host)
			secrets = append(secrets, corev1.Secret{Type: corev1.SecretTypeDockerConfigJson, Data: map[string][]byte{corev1.DockerConfigJsonKey: config}})
		}
		return secrets, nil
	}
}

func TestAnEntrypointIsReadWithThePodsSecretsAndCached(t *testing.T) {
	url, requests := privateRegistry(t)
	resolver, err := registry.New(nil, url)
	require.NoError(t, err)
	query := pod.ImageQuery{Image: "registry.example/team/app:1", Namespace: "team", PullSecrets: []string{"pull"}}
	var afterFirst int64
	for range 2 {
		entrypoint, err := resolver.Entrypoint(t.Context(), query, secretsFor("registry.example"))
		require.NoError(t, err)
		assert.Equal(t, pod.Entrypoint{Entrypoint: []string{"/app"}, Cmd: []string{"serve"}, User: new("1000")}, entrypoint)
		if afterFirst == 0 {
			afterFirst = requests.Load()
		}
	}
	assert.Equal(t, afterFirst, requests.Load())

	query.Namespace = "strangers"
	_, err = resolver.Entrypoint(t.Context(), query, secretsFor("elsewhere.example"))
	require.ErrorAs(t, err, new(*controller.Refusal))
	require.ErrorContains(t, err, "401")
	assert.NotContains(t, err.Error(), "internal detail")
}

func TestTheTableNeedsNoRegistry(t *testing.T) {
	url, requests := privateRegistry(t)
	listed := pod.Entrypoint{Cmd: []string{"sh"}}
	resolver, err := registry.New(map[string]pod.Entrypoint{"busybox": listed}, url)
	require.NoError(t, err)
	entrypoint, err := resolver.Entrypoint(t.Context(), pod.ImageQuery{Image: "docker.io/library/busybox:latest"}, nil)
	require.NoError(t, err)
	assert.Equal(t, listed, entrypoint)
	assert.Zero(t, requests.Load())
}

func TestAnImagesNameCannotPointAtWakelinesOwnMachine(t *testing.T) {
	url, requests := privateRegistry(t)
	resolver, err := registry.New(nil, "")
	require.NoError(t, err)
	_, err = resolver.Entrypoint(t.Context(), pod.ImageQuery{Image: strings.TrimPrefix(url, "http://") + "/team/app:1"}, secretsFor())
	require.ErrorAs(t, err, new(*controller.Refusal))
	require.ErrorContains(t, err, "loopback or link-local")
	assert.Zero(t, requests.Load())
}
