package web

import (
	"net/http"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyATrustedProxyIsBelievedAboutAnAddress(t *testing.T) {
	options := Options{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}
	for peer, want := range map[string]string{
		"10.1.1.1:1": "192.0.2.2/32", "192.0.2.9:1": "192.0.2.9/32", "[2001:db8::7]:1": "2001:db8::/64",
	} {
		request := &http.Request{RemoteAddr: peer, Header: http.Header{"X-Forwarded-For": {"192.0.2.1, 192.0.2.2, 10.2.2.2"}}}
		assert.Equal(t, want, (&Call{Request: request, options: options}).Sender())
	}
}
