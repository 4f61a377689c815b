package artifacts

import (
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
)

// mockEntra is the token service and a host's service for managed identities, which the environment then points at.
// A token says how it was got.
func mockEntra(t *testing.T, requests *atomic.Int32) {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /tenant/v2.0/.well-known/openid-configuration", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"issuer": "https://%s/tenant/v2.0", "authorization_endpoint": "https://%[1]s/tenant/authorize",
			"token_endpoint": "https://%[1]s/tenant/token"}`, r.Host)
	})
	routes.HandleFunc("POST /tenant/token", func(w http.ResponseWriter, r *http.Request) {
		assert.Contains(t, r.FormValue("scope"), "https://storage.azure.com/.default")
		if r.FormValue("client_id") == "stranger" {
			http.Error(w, `{"error": "invalid_client", "error_description": "no matching federated identity"}`, http.StatusUnauthorized)
			return
		}
		grant(w, r.FormValue("client_id")+"-by-"+r.FormValue("client_assertion")+r.FormValue("client_secret"), 3600)
	})
	routes.HandleFunc("GET /managed", func(w http.ResponseWriter, r *http.Request) {
		grant(w, r.FormValue("client_id")+"-by-host", 3600)
	})
	entra := serveTLS(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		routes.ServeHTTP(w, r)
	})).URL
	for name, value := range map[string]string{
		"AZURE_AUTHORITY_HOST": entra + "/", "AZURE_TENANT_ID": "tenant", "AZURE_CLIENT_ID": "app",
		"IDENTITY_ENDPOINT": entra + "/managed", "IDENTITY_HEADER": "header",
	} {
		t.Setenv(name, value)
	}
}

func TestAzureIdentities(t *testing.T) {
	var requests atomic.Int32
	mockEntra(t, &requests)
	container := containerAt(serveTLS(t, echoIdentity).URL, "container")
	container.Azure.UseSDKCreds = true
	for want, variable := range map[string][2]string{
		"app-by-jwt":      {"AZURE_FEDERATED_TOKEN_FILE", files{".": "jwt"}.make(t)},
		"app-by-password": {"AZURE_CLIENT_SECRET", "password"},
		"app-by-host":     {"UNUSED", ""},
	} {
		t.Run(want, func(t *testing.T) {
			t.Setenv(variable[0], variable[1])
			c := newClient(t)
			assert.Equal(t, "Bearer "+want, stored(t, c, container))

			c.SecretsOnly = true
			requests.Store(0)
			assert.ErrorContains(t, tryLoad(t, c, container), "own identity is only for")
			assert.Zero(t, requests.Load())
		})
	}

	t.Setenv("AZURE_FEDERATED_TOKEN_FILE", files{".": "jwt"}.make(t))
	plain := containerAt(serve(t, echoIdentity).URL, "container")
	plain.Azure.UseSDKCreds = true
	assert.ErrorContains(t, tryLoad(t, newClient(t), plain), "https", "a token is not sent in the clear")
	t.Setenv("AZURE_CLIENT_ID", "stranger")
	assert.Regexp(t, `sign in with workload identity: [^\n]*no matching federated identity`, tryLoad(t, newClient(t), container))
}

func TestAzureKeys(t *testing.T) {
	server, name := azurite(t), newBucketName()
	admin, err := server.CreateContainer(t.Context(), name)
	require.NoError(t, err)
	c, container := newClient(t), containerAt(server.URL, name)
	c.SecretsOnly = true
	with := func(key string) events.Location {
		container.Azure.AccountKeySecret = secretOf(key)
		return container
	}
	signature := func(rights sas.ContainerPermissions) string {
		signed, err := admin.GetSASURL(rights, time.Now().Add(time.Hour), nil)
		require.NoError(t, err)
		address, err := url.Parse(signed)
		require.NoError(t, err)
		return address.RawQuery
	}
	for _, start := range []string{"", "?"} {
		save(t, c, with(start+signature(sas.ContainerPermissions{Read: true, Write: true, List: true})), none, files{"a b": "1"})
		assert.Equal(t, files{"a b": "1"}, load(t, c, container, none))
	}
	err = c.Delete(t.Context(), container)
	assert.ErrorContains(t, err, "this needs the right to delete blobs")
	assert.NotContains(t, err.Error(), "sig=")

	assert.ErrorContains(t, tryLoad(t, c, with("d3Jvbmc=")), "403 Forbidden")
	assert.ErrorContains(t, tryLoad(t, c, with("not base64")), "neither an account's key nor a shared access signature")
	assert.ErrorContains(t, tryLoad(t, c, with("")), "accountKeySecret must be given")
	container.Azure.Container = "../other"
	assert.ErrorContains(t, tryLoad(t, c, container), "is not a container's name")
}

func TestTheAccountIsNamedByTheEndpoint(t *testing.T) {
	for _, endpoint := range []string{"https://team.blob.example", "https://team.blob.example/", "http://azurite:10000/team/"} {
		address, err := url.Parse(endpoint)
		require.NoError(t, err)
		assert.Equal(t, "team", accountName(address))
	}
}

// Azurite has no hierarchical namespace, so the test writes the blobs that one shows.
func TestAFolderOfAHierarchicalNamespaceIsNoEmptyFile(t *testing.T) {
	server, name := azurite(t), newBucketName()
	admin, err := server.CreateContainer(t.Context(), name)
	require.NoError(t, err)
	for _, folder := range []string{"key", "key/sub", "key/hollow"} {
		options := &blockblob.UploadBufferOptions{Metadata: map[string]*string{azureFolder: new("true")}}
		_, err := admin.NewBlockBlobClient(folder).UploadBuffer(t.Context(), nil, options)
		require.NoError(t, err)
	}
	c, container := newClient(t), containerAt(server.URL, name)
	save(t, c, container, none, files{"sub/a": "1"})
	assert.Equal(t, files{"sub/a": "1", "hollow/": ""}, load(t, c, container, nil))
	assert.Equal(t, []string{"key/sub/a"}, list(t, c, container))
}

func TestAnUploadStartsOverIfAnotherHasDiscardedItsBlocks(t *testing.T) {
	var commits atomic.Int32
	container := newContainer(t, func(w http.ResponseWriter, r *http.Request) bool {
		return hasQuery("comp", "blocklist")(r) && commits.Add(1) == 1 && refuse(w, r, http.StatusBadRequest, "InvalidBlockList", "")
	})
	c, source := newClient(t), noise(partSize+1)
	save(t, c, container, none, source)
	assert.True(t, source["."] == stored(t, c, container))
}
