package registry

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"syscall"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote"
)

var errConfined = errors.New("its registry has a loopback or link-local address, which only the operator's mirror may have")

// confinedTransport keeps an image's name from pointing Wakeline at its own machine, or at a cloud's
// metadata service. It checks the address that is dialled, so redirects and DNS make no difference.
func confinedTransport() http.RoundTripper {
	confined := remote.DefaultTransport.(*http.Transport).Clone()
	dialer := &net.Dialer{Timeout: 10 * time.Second, Control: func(_, address string, _ syscall.RawConn) error {
		return checkAddress(address)
	}}
	confined.DialContext = dialer.DialContext
	return confined
}

func checkAddress(address string) error {
	parsed, err := netip.ParseAddrPort(address)
	if ip := parsed.Addr().Unmap(); err != nil || ip.IsLoopback() || ip.IsLinkLocalUnicast() || ip.IsUnspecified() {
		return errConfined
	}
	return nil
}
