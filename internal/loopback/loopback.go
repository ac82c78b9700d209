// Package loopback tells which hosts can only be this machine.
package loopback

import (
	"net/netip"
	"strings"
)

// IsHost reports whether a host, given without port or brackets, can only be this machine.
func IsHost(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Unmap().IsLoopback()
	}
	return strings.EqualFold(strings.TrimSuffix(host, "."), "localhost")
}
