package service

import (
	"bytes"
	"context"
	"crypto/tls"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

// Certificate is the service's own, as its files last held it whole.
type Certificate struct {
	certFile, keyFile string
	current           atomic.Pointer[tls.Certificate]
}

// LoadCertificate reads the files once. The service goes on reading them.
func LoadCertificate(certFile, keyFile string) (*Certificate, error) {
	c := &Certificate{certFile: certFile, keyFile: keyFile}
	_, err := c.load()
	return c, err
}

func (c *Certificate) load() (changed bool, err error) {
	loaded, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return false, err
	}
	before := c.current.Swap(&loaded)
	return before != nil && !bytes.Equal(before.Certificate[0], loaded.Certificate[0]), nil
}

// follow polls, since a mounted Secret changes by the swap of a link that a watch of the file would miss.
func (c *Certificate) follow(ctx context.Context, log zerolog.Logger) {
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(2 * time.Second):
		}
		changed, err := c.load()
		if err != nil && !failing {
			log.Warn().Err(err).Msg("the TLS files cannot be used, and the certificate from before is still served")
		} else if changed {
			log.Info().Msg("serving a new TLS certificate")
		}
		failing = err != nil
	}
}

func (c *Certificate) config() *tls.Config {
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.current.Load(), nil }}
}
