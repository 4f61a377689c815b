package postgres_test

import (
	"fmt"
	"net"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
)

// proxy stands in front of a database, and can swallow what the open connections carry.
type proxy struct {
	url              string
	opened, silenced atomic.Int64
}

func startProxy(t *testing.T, url string) *proxy {
	config, err := pgconn.ParseConfig(url)
	require.NoError(t, err)
	network, address := pgconn.NetworkAddress(config.Host, config.Port)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, listener.Close()) })
	p := &proxy{url: fmt.Sprintf("%s host=127.0.0.1 port=%d", url, listener.Addr().(*net.TCPAddr).Port)}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial(network, address)
			if err != nil {
				_ = client.Close()
				continue
			}
			number := p.opened.Add(1)
			go p.carry(number, client, server)
			go p.carry(number, server, client)
		}
	}()
	return p
}

func (p *proxy) goSilent() { p.silenced.Store(p.opened.Load()) }

func (p *proxy) carry(number int64, from, to net.Conn) {
	defer to.Close() //nolint:errcheck // The other direction may have closed it.
	for buffer := make([]byte, 32<<10); ; {
		count, err := from.Read(buffer)
		if err != nil {
			return
		}
		if number > p.silenced.Load() {
			_, _ = to.Write(buffer[:count]) // The other direction's read fails too.
		}
	}
}
