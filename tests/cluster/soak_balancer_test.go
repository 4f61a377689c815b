//go:build cluster && soak

package cluster

import (
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/tests/harness"
)

// balancer stands for the replicas' Service, though it also sends pods' calls to those that are down.
type balancer struct {
	url      string
	replicas atomic.Pointer[[]*url.URL]
}

func startBalancer(t *testing.T) *balancer {
	b := &balancer{}
	var turn atomic.Int64
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			replicas := *b.replicas.Load()
			r.SetURL(replicas[int(turn.Add(1))%len(replicas)])
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	b.url = serveToPods(t, proxy.ServeHTTP)
	return b
}

func (b *balancer) sendTo(t *testing.T, replicas []*harness.Server) {
	var addresses []*url.URL
	for _, replica := range replicas {
		address, err := url.Parse(replica.Server)
		require.NoError(t, err)
		addresses = append(addresses, address)
	}
	b.replicas.Store(&addresses)
}
