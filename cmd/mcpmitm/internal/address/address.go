// Package address listens where a user says: at PORT, :PORT or HOST:PORT. Without a host, that is loopback.
package address

import (
	"fmt"
	"net"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/loopback"
)

// Listen listens at an address.
func Listen(addr string) (net.Listener, error) { return listen(addr, false) }

// ListenLoopback is Listen for what must not be reached from other machines.
func ListenLoopback(addr string) (net.Listener, error) { return listen(addr, true) }

func listen(addr string, private bool) (net.Listener, error) {
	host, port, err := net.SplitHostPort(addr)
	if !strings.Contains(addr, ":") {
		port, err = addr, nil
	}
	if err != nil || port == "" || strings.Trim(port, "0123456789") != "" {
		return nil, fmt.Errorf("cannot listen on %q; write PORT, :PORT or HOST:PORT", addr)
	}
	if host == "" || strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if private && !loopback.IsHost(host) {
		return nil, fmt.Errorf("%s is not a loopback address, and there is no encryption; give only a port", host)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address, or port 0 for any that is free", err)
	}
	return listener, nil
}
