package signin

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"syscall"

	"github.com/mcpmitm/mcpmitm/internal/loopback"
)

// zone is how near to this machine an address is.
type zone int

const (
	remote zone = iota
	intranet
	thisMachine
	offLimits // link-local, where clouds keep their credentials
)

var sharedRange = netip.MustParsePrefix("100.64.0.0/10") // of carriers and private overlay networks

func zoneOf(address netip.Addr) zone {
	switch address = address.Unmap(); {
	case address.IsLinkLocalUnicast() || address.IsMulticast():
		return offLimits
	case address.IsLoopback() || address.IsUnspecified():
		return thisMachine
	case address.IsPrivate() || sharedRange.Contains(address) || isAttached(address):
		return intranet
	}
	return remote
}

// isAttached reports whether an address is in the network of one of this machine's adapters, which may well have public ones.
func isAttached(address netip.Addr) bool {
	return slices.ContainsFunc(attachedNetworks(), func(network netip.Prefix) bool { return network.Contains(address) })
}

var attachedNetworks = sync.OnceValue(func() (networks []netip.Prefix) {
	adapters, _ := net.Interfaces() // without them, the private ranges still count
	for _, adapter := range adapters {
		addresses, _ := adapter.Addrs()
		for _, address := range addresses {
			network, err := netip.ParsePrefix(address.String())
			if err == nil && adapter.Flags&net.FlagLoopback == 0 {
				networks = append(networks, network)
			}
		}
	}
	return networks
})

// guard keeps a server from steering a sign-in to anywhere nearer than it is itself, and from https to http.
type guard struct {
	nearest   zone
	allowHTTP bool
	tls       *tls.Config
}

// newGuard judges where the server is by the connection that its challenge came on, since its name could resolve to
// anything a moment later. Behind an HTTP proxy that connection tells nothing.
func newGuard(server *url.URL, from netip.Addr, config *tls.Config) guard {
	g := guard{allowHTTP: server.Scheme == "http", tls: config}
	if literal, err := netip.ParseAddr(server.Hostname()); err == nil {
		g.nearest = zoneOf(literal)
	} else if loopback.IsHost(server.Hostname()) {
		g.nearest = thisMachine
	} else if !isProxied(server) {
		g.nearest = zoneOf(from)
	}
	return g
}

func isProxied(u *url.URL) bool {
	via, _ := http.ProxyFromEnvironment(&http.Request{URL: u})
	return via != nil
}

func (g guard) allowAddress(address netip.Addr) error {
	if zoneOf(address) > g.nearest {
		return fmt.Errorf("%s is on this machine or its network, where this server may not send a sign-in", address)
	}
	return nil
}

func (g guard) allowScheme(u *url.URL) error {
	if !isWeb(u) {
		return fmt.Errorf("the scheme %q is neither http nor https", u.Scheme)
	}
	if u.Scheme == "http" && !g.allowHTTP {
		return fmt.Errorf("%s is to be reached over http, though the server uses https", u.Host)
	}
	return nil
}

// allowURL is for a URL that another program will connect to: a browser, or an HTTP proxy.
func (g guard) allowURL(ctx context.Context, u *url.URL) error {
	if err := g.allowScheme(u); err != nil {
		return err
	}
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", u.Hostname())
	if loopback.IsHost(u.Hostname()) {
		addresses = append(addresses, netip.IPv6Loopback())
	} else if err != nil && !isProxied(u) {
		return err // a browser reads more spellings of an address than the resolver does
	}
	for _, address := range addresses {
		if err := g.allowAddress(address); err != nil {
			return err
		}
	}
	return nil
}

func (g guard) RoundTrip(r *http.Request) (*http.Response, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: g.tls, DisableKeepAlives: true}
	err := g.allowScheme(r.URL)
	if isProxied(r.URL) {
		err = g.allowURL(r.Context(), r.URL)
	} else {
		transport.DialContext = (&net.Dialer{Control: g.allowDial}).DialContext
	}
	if err != nil {
		return nil, err
	}
	return transport.RoundTrip(r)
}

func (g guard) allowDial(_, address string, _ syscall.RawConn) error {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	return g.allowAddress(to.Addr())
}
