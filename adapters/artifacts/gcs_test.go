package artifacts

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
)

// echoIdentity is a store in which each object holds the credential that it was asked for with.
var echoIdentity = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, r.Header.Get("Authorization"))
})

// mockGoogle is the token service, the exchange for federation and the metadata server. A token says how it was got.
func mockGoogle(t *testing.T, requests *atomic.Int32) (host string) {
	routes := http.NewServeMux()
	routes.HandleFunc("POST /keys", func(w http.ResponseWriter, r *http.Request) {
		claims, err := base64.RawURLEncoding.DecodeString(strings.Split(r.FormValue("assertion"), ".")[1])
		assert.NoError(t, err)
		assert.Contains(t, string(claims), `"iss":"steps@example.test"`)
		grant(w, "key", 3600)
	})
	routes.HandleFunc("POST /exchange", func(w http.ResponseWriter, r *http.Request) {
		grant(w, "federation-by-"+r.FormValue("subject_token"), 3600)
	})
	routes.HandleFunc("GET /computeMetadata/v1/instance/service-accounts/default/token", func(w http.ResponseWriter, r *http.Request) {
		grant(w, "metadata-of-"+r.Header.Get("Metadata-Flavor"), 3600)
	})
	host = serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		routes.ServeHTTP(w, r)
	})).Listener.Addr().String()
	t.Setenv("GCE_METADATA_HOST", host)
	return host
}

func TestGoogleCredentials(t *testing.T) {
	var requests atomic.Int32
	google := "http://" + mockGoogle(t, &requests)
	key := googleKey(t, google+"/keys")
	federation := fmt.Sprintf(`{"type": "external_account", "audience": "pool", "token_url": %q,
		"subject_token_type": "urn:ietf:params:oauth:token-type:jwt", "credential_source": {"file": %q}}`,
		google+"/exchange", files{".": "jwt"}.make(t))
	for name, test := range map[string]struct {
		secret                *events.SecretKey
		variable, value, want string
	}{
		"a Secret":             {secretOf(key), "GOOGLE_APPLICATION_CREDENTIALS", files{".": federation}.make(t), "Bearer key"},
		"a key's file":         {nil, "GOOGLE_APPLICATION_CREDENTIALS", files{".": key}.make(t), "Bearer key"},
		"not gcloud's file":    {nil, "HOME", files{".config/gcloud/application_default_credentials.json": key}.make(t), "Bearer metadata-of-Google"},
		"federation":           {nil, "GOOGLE_APPLICATION_CREDENTIALS", files{".": federation}.make(t), "Bearer federation-by-jwt"},
		"workload identity":    {nil, "UNUSED", "", "Bearer metadata-of-Google"},
		"an empty Secret":      {secretOf(""), "UNUSED", "", "Bearer metadata-of-Google"},
		"an emulator, no more": {nil, "GCE_METADATA_HOST", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(test.variable, test.value)
			c, bucket := newClient(t), googleBucketAt(t, echoIdentity, "bucket")
			bucket.GCS.ServiceAccountKeySecret = test.secret
			assert.Equal(t, test.want, stored(t, c, bucket))

			c.SecretsOnly = true
			requests.Store(0)
			assert.Regexp(t, "own identity is only for|token_uri .* is not Google's", tryLoad(t, c, bucket))
			assert.Zero(t, requests.Load(), "the service lends neither its identity nor its network")
		})
	}

	c, bucket := newClient(t), googleBucketAt(t, echoIdentity, "bucket")
	c.SecretsOnly = true
	assert.Equal(t, "Bearer of-the-key", stored(t, c, bucket))
	c.SecretsOnly, bucket.GCS.ServiceAccountKeySecret = false, secretOf(federation)
	assert.ErrorContains(t, tryLoad(t, c, bucket), "does not hold the JSON key of a service account")
}

func TestASignInToGoogleIsTriedAgainOnlyIfThatMayHelp(t *testing.T) {
	c, bucket := newClient(t), googleBucketAt(t, echoIdentity, "bucket")
	for status, wantTries := range map[int]int{http.StatusServiceUnavailable: tries, http.StatusBadRequest: 1} {
		var requests atomic.Int32
		tokens := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			http.Error(w, `{"error": "invalid_grant"}`, status)
		}))
		bucket.GCS.ServiceAccountKeySecret = secretOf(googleKey(t, tokens.URL))
		assert.Regexp(t, `^load gs://bucket/key: .*sign in with serviceAccountKeySecret: [^\n]*invalid_grant`, tryLoad(t, c, bucket))
		assert.EqualValues(t, wantTries, requests.Load())
	}

	t.Setenv("GCE_METADATA_HOST", serve(t, http.NotFoundHandler()).Listener.Addr().String())
	bucket.GCS.ServiceAccountKeySecret = nil
	err := tryLoad(t, c, bucket)
	assert.ErrorContains(t, err, "sign in with the metadata server, as there is no serviceAccountKeySecret")
	assert.NotErrorIs(t, err, ErrNotFound)
}

func TestATokenOfGooglesIsKeptUntilItRunsOut(t *testing.T) {
	for seconds, want := range map[int]int{3600: 1, 1: 3} {
		var requests atomic.Int32
		metadata := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			grant(w, "token", seconds)
		}))
		t.Setenv("GCE_METADATA_HOST", metadata.Listener.Addr().String())
		tokens := (&transfer{}).metadataTokens()
		for range 3 {
			_, err := tokens.Token()
			require.NoError(t, err)
		}
		assert.EqualValues(t, want, requests.Load())
	}
}
