package notify

import (
	"fmt"
	"net/netip"
	"slices"
	"syscall"
)

// Guard keeps a tenant from borrowing the service's network. Its zero value permits only public addresses.
type Guard struct{ allowed []netip.Prefix }

// NewGuard also permits the values of --notify-allow, each of which is a CIDR range or one address.
func NewGuard(allowed []string) (Guard, error) {
	var guard Guard
	for _, text := range allowed {
		prefix, err := netip.ParsePrefix(text)
		if address, notOne := netip.ParseAddr(text); notOne == nil {
			prefix, err = address.Prefix(address.BitLen())
		}
		if err != nil || prefix.Addr().Is4In6() {
			return Guard{}, fmt.Errorf("--notify-allow: %q is not a range of addresses, such as 10.2.0.0/16 or fd00:1::/64", text)
		}
		guard.allowed = append(guard.allowed, prefix)
	}
	return guard, nil
}

// Check says why an address may not be connected to.
func (g Guard) Check(address netip.Addr) error {
	// No range contains an address that has a zone.
	address = destinationOf(address.WithZone(""))
	kind := kindOf(address)
	if kind == "" || within(g.allowed, address) {
		return nil
	}
	return fmt.Errorf("%s is a %s address, which is refused unless the operator permits it with --notify-allow", address, kind)
}

// control sees the address that a socket is about to connect to, so neither DNS nor a redirect can get around it.
func (g Guard) control(_, address string, _ syscall.RawConn) error {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil {
		return fmt.Errorf("check the address: %w", err)
	}
	return g.Check(parsed.Addr())
}

var (
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	// carrierGrade is where many clusters keep their pods, and one cloud its metadata service.
	carrierGrade = netip.MustParsePrefix("100.64.0.0/10")
	reserved     = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's platform services.
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("34.118.224.0/20"), // GKE's services.
		netip.MustParsePrefix("2001::/32"),       // Teredo and 6to4, which tunnel to any IPv4 address.
		netip.MustParsePrefix("2002::/16"),
	}
)

// destinationOf gives the IPv4 address that an IPv6 one stands for, if there is one.
func destinationOf(address netip.Addr) netip.Addr {
	if nat64.Contains(address) {
		bytes := address.As16()
		return netip.AddrFrom4([4]byte(bytes[12:]))
	}
	return address.Unmap()
}

// kindOf is empty for a public address.
func kindOf(address netip.Addr) string {
	switch {
	case address.IsLoopback():
		return "loopback"
	case address.IsLinkLocalUnicast():
		return "link-local"
	case address.IsPrivate(), carrierGrade.Contains(address):
		return "private"
	case !address.IsGlobalUnicast(), within(reserved, address), address.Is6() && !globalIPv6.Contains(address):
		return "reserved"
	}
	return ""
}

func within(ranges []netip.Prefix, address netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}
