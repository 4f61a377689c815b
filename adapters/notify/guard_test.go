package notify

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These two tests call the rule alone, and connect to nothing.
func TestWhichAddressesAreRefused(t *testing.T) {
	for kind, addresses := range map[string]string{
		"loopback":   "127.0.0.1 127.255.0.3 ::1 ::ffff:127.0.0.1 64:ff9b::127.0.0.1",
		"link-local": "169.254.0.1 169.254.255.254 fe80::1 fe80::1%eth0 ::ffff:169.254.0.1 64:ff9b::169.254.0.1%eth0",
		"private":    "10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1 100.127.255.255 fc00::1 fd00::1%eth0 64:ff9b::10.0.0.1",
		"reserved": "0.0.0.0 0.1.2.3 :: 224.0.0.1 ff02::1 255.255.255.255 240.0.0.1 192.0.0.1 198.19.0.1 168.63.129.16 34.118.224.1 " +
			"fec0::1 ::10.0.0.1 64:ff9b:1::1 2002:a00:1::1 2001::1 2002:a00:1::1%eth0",
	} {
		for address := range strings.FieldsSeq(addresses) {
			assert.ErrorContains(t, Guard{}.Check(netip.MustParseAddr(address)), "is a "+kind+" address", address)
		}
	}
	for address := range strings.FieldsSeq("203.0.113.1 172.32.0.1 100.128.0.1 2001:db8::1 ::ffff:203.0.113.1 64:ff9b::203.0.113.1") {
		assert.NoError(t, Guard{}.Check(netip.MustParseAddr(address)), address)
	}
	assert.Error(t, Guard{}.Check(netip.Addr{}))
}

func TestTheOperatorPermitsRanges(t *testing.T) {
	guard, err := NewGuard([]string{"10.2.0.0/16", "192.168.1.7", "fd00:1::/64"})
	require.NoError(t, err)
	for address, permitted := range map[string]bool{
		"10.2.3.4": true, "::ffff:10.2.3.4": true, "192.168.1.7": true, "fd00:1::9": true, "203.0.113.1": true,
		"10.3.0.1": false, "192.168.1.8": false, "fd00:2::9": false, "127.0.0.1": false,
	} {
		assert.Equal(t, permitted, guard.Check(netip.MustParseAddr(address)) == nil, address)
	}
	for _, text := range []string{"", "hooks.example", "10.0.0.0/33", "::ffff:10.0.0.0/104"} {
		_, err := NewGuard([]string{text})
		assert.ErrorContains(t, err, "--notify-allow", text)
	}
}

func TestLoopbackIsRefusedAtConnection(t *testing.T) {
	hook, mailbox := receive(t, nil), startMailbox(t, mailboxOptions{})
	sender := newSender(t)

	assert.Contains(t, sender.Send(t.Context(), webhookAt(hook.URL), failure()).Error, "127.0.0.1 is a loopback address")
	assert.Contains(t, sender.Send(t.Context(), mailbox.target("none"), failure()).Error, "--notify-allow")
	assert.Empty(t, hook.all())
	assert.Empty(t, mailbox.letters)
}

func TestARedirectPassesTheGuardToo(t *testing.T) {
	inner := newReceiver(t, "127.0.0.2", nil)
	inner.Start()
	outer := receive(t, http.RedirectHandler(inner.URL, http.StatusTemporaryRedirect).ServeHTTP)

	refused := newSender(t, "127.0.0.1/32").Send(t.Context(), webhookAt(outer.URL), failure())
	assert.Contains(t, refused.Error, "127.0.0.2 is a loopback address")
	assert.Empty(t, inner.all())

	assert.Empty(t, newSender(t, "127.0.0.0/30").Send(t.Context(), webhookAt(outer.URL), failure()).Error)
	assert.Contains(t, string(inner.only(t).body), "etl-1")
}
