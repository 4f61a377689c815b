//go:build cluster

package cluster

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/tests/harness"
)

func TestReplicasAgreeOnAnIdempotencyKey(t *testing.T) {
	f, port := setUp(t), harness.FreePort(t)
	other := harness.Start(t, port, f.Namespace, "serve", "--database-url", database+f.Namespace, "--kubeconfig", os.Getenv("KUBECONFIG"),
		"--listen", fmt.Sprint("127.0.0.1:", port), "--callback-url", fmt.Sprint("http://127.0.0.1:", port))
	body := json.RawMessage(`{"workflow": {"metadata": {"generateName": "a-"}, "spec": {"entrypoint": "a", "templates": [{"name": "a", "suspend": {}}]}}}`)
	const keys = 20
	for key := range keys {
		var racing sync.WaitGroup
		var names [2]string
		for i, replica := range []*client.Client{f.Client, other.Client} {
			racing.Go(func() {
				made, err := client.Call[client.Object](t.Context(), replica, http.MethodPost, f.Route(workflows), url.Values{wire.KeyParameter: {fmt.Sprint(key)}}, body)
				assert.NoError(t, err)
				names[i] = made.Metadata.Name
			})
		}
		racing.Wait()
		assert.Equal(t, names[0], names[1])
	}
	live, err := f.List(t.Context(), workflows, nil)
	require.NoError(t, err)
	assert.Len(t, live.Items, keys)
}
