package local

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/api"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/controller"
)

// otherReplica serves the routes on the machine's database, and shares nothing else with it.
func (m machine) otherReplica() string {
	store, err := postgres.Open(m.t.Context(), m.database())
	require.NoError(m.t, err)
	m.t.Cleanup(store.Close)
	gate, err := access.New(access.Options{AdminToken: access.Secret(m.Token)})
	require.NoError(m.t, err)
	engine := controller.New(controller.Config{Store: store, Executor: controller.NewWorkers()})
	useCases := app.New(app.Config{
		Engine: engine, Store: store, Changes: &app.Changes{}, Access: gate, Sealer: store.Secret, Draining: m.t.Context(),
	})
	server := httptest.NewServer(api.Router(useCases, api.Options{}))
	m.t.Cleanup(server.Close)
	return server.URL
}

func TestSigningOutEndsEveryCopyOfTheSession(t *testing.T) {
	m := startDev(t)
	site, other := m.Client.Server, m.otherReplica()
	signIn := func(browser cookieClient) string {
		signedIn := browser.send(http.MethodPost, site+"/signin/token", "token="+m.Token)
		cookie, _, _ := strings.Cut(signedIn.Header.Get("Set-Cookie"), ";")
		return cookie
	}
	status := func(replica, cookie string) int {
		return newCookieClient(t, nil).send(http.MethodGet, replica+"/api/v1/userinfo", "", "Cookie", cookie).Status
	}
	person := newCookieClient(t, nil)
	replaced, copied, elsewhere := signIn(person), signIn(person), signIn(newCookieClient(t, nil))
	assert.Equal(t, http.StatusUnauthorized, status(other, replaced), "signing in again ends the browser's earlier session")
	require.Equal(t, http.StatusOK, status(other, copied))

	watch, err := http.NewRequestWithContext(t.Context(), http.MethodGet, other+"/api/v1/workflow-events/default", nil)
	require.NoError(t, err)
	watch.Header.Set("Cookie", copied)
	stream, err := http.DefaultClient.Do(watch)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, stream.StatusCode)

	require.Equal(t, site+"/signin", person.send(http.MethodPost, site+"/signout", "").location)
	assert.Equal(t, http.StatusUnauthorized, status(other, copied))
	said, err := io.ReadAll(stream.Body)
	require.NoError(t, err)
	require.NoError(t, stream.Body.Close())
	assert.Contains(t, string(said), "the session has ended")

	m.Stop()
	m.Restart()
	// The last character of base64 may have bits to spare.
	for _, last := range "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_" {
		assert.Equal(t, http.StatusUnauthorized, status(site, fmt.Sprintf("%s%c", copied[:len(copied)-1], last)))
	}
	assert.Equal(t, http.StatusOK, status(site, elsewhere), "another browser's session goes on")
	assert.Equal(t, http.StatusOK, status(site, signIn(person)))
}
