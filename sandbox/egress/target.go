package egress

import (
	"errors"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A target is a host and port in one spelling. In a rule, the host may start with "*.".
type target struct {
	host string
	port uint16
}

func (t target) String() string { return net.JoinHostPort(t.host, strconv.Itoa(int(t.port))) }

// under reports whether rule is a wildcard that covers t.
func (t target) under(rule target) bool {
	suffix, wild := strings.CutPrefix(rule.host, "*")
	return wild && t.port == rule.port && strings.HasSuffix(t.host, suffix)
}

const maxName = 253 // characters in a DNS name, less its final dot

var hostName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*\.?$`)

func parseTarget(hostport string) (target, error) {
	host, digits, err := net.SplitHostPort(hostport)
	if err != nil {
		return target{}, errors.New("it is not a host and a port")
	}
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || port == 0 {
		return target{}, errors.New("the port is not a number from 1 to 65535")
	}
	if addr, err := netip.ParseAddr(host); err == nil && addr.Zone() == "" {
		return target{addr.String(), uint16(port)}, nil
	}
	if len(strings.TrimSuffix(host, ".")) > maxName || !hostName.MatchString(host) {
		return target{}, errors.New("the host is neither a name nor an address")
	}
	return target{strings.ToLower(strings.TrimSuffix(host, ".")), uint16(port)}, nil
}

func parseRule(entry string) (target, error) {
	rest, wild := strings.CutPrefix(strings.TrimSpace(entry), "*.")
	t, err := parseTarget(rest)
	if err != nil || !wild {
		return t, err
	}
	if strings.Trim(t.host, "0123456789.") == "" || strings.Contains(t.host, ":") {
		return target{}, errors.New("a wildcard covers names, not addresses")
	}
	t.host = "*." + t.host
	return t, nil
}

// internal lists ranges that netip counts as global, but that lead to a provider's
// own network or stand for an IPv4 address that might.
var internal = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),
	netip.MustParsePrefix("168.63.129.16/32"),
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("::/96"),
	netip.MustParsePrefix("64:ff9b::/32"),
	netip.MustParsePrefix("2002::/16"),
	netip.MustParsePrefix("fec0::/10"),
}

func isPublic(address string) bool {
	addrPort, err := netip.ParseAddrPort(address)
	addr := addrPort.Addr().Unmap().WithZone("")
	return err == nil && addr.IsGlobalUnicast() && !addr.IsPrivate() &&
		!slices.ContainsFunc(internal, func(p netip.Prefix) bool { return p.Contains(addr) })
}
