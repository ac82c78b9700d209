package invariant

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/loopback"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// requestHeaders is what the checks need of a request's headers.
type requestHeaders struct {
	version                 wire.Revision
	sessionID               string
	foreignOrigin           string // the Origin, unless it is a loopback one
	acceptsJSON, acceptsSSE bool
	mcp                     []member // those that start with Mcp-, except the session id
}

var noHeaders requestHeaders

func readHeaders(h http.Header) *requestHeaders {
	read := &requestHeaders{}
	if origin := header(h, "Origin"); origin != "" && !isLoopback(hostOf(origin)) {
		read.foreignOrigin = short(origin)
	}
	for name, values := range h {
		switch {
		case len(values) == 0:
		case strings.EqualFold(name, "Accept"):
			read.acceptsJSON = slices.ContainsFunc(values, func(v string) bool { return accepts(v, typeJSON) })
			read.acceptsSSE = slices.ContainsFunc(values, func(v string) bool { return accepts(v, typeSSE) })
		case strings.EqualFold(name, wire.SessionHeader):
			read.sessionID = sessionKey(values[0])
		case len(name) > 4 && strings.EqualFold(name[:4], "Mcp-"):
			if strings.EqualFold(name, wire.VersionHeader) {
				read.version = revisionNamed(values[0])
			}
			read.mcp = append(read.mcp, member{strings.Clone(name), strings.Clone(values[0])})
		}
	}
	return read
}

// header returns a header's first value. A recording that was written by hand may have its name in lower case.
func header(h http.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[0]
	}
	for key, values := range h {
		if len(key) == len(name) && len(values) > 0 && strings.EqualFold(key, name) {
			return values[0]
		}
	}
	return ""
}

func accepts(accept, media string) bool {
	for offer := range strings.SplitSeq(accept, ",") {
		offer, _, _ = strings.Cut(offer, ";")
		offer = strings.TrimSpace(offer)
		prefix, isWildcard := strings.CutSuffix(offer, "*")
		if offer == "*/*" || strings.EqualFold(offer, media) || isWildcard && strings.HasPrefix(media, prefix) {
			return true
		}
	}
	return false
}

// sessionKey returns a session id in a form that is fit to keep.
func sessionKey(id string) string {
	if len(id) > maxName {
		return shortUnique(id)
	}
	return strings.Clone(id)
}

// isLoopback also counts the names under .localhost, which browsers take to this machine.
func isLoopback(hostPort string) bool {
	host := strings.ToLower((&url.URL{Host: hostPort}).Hostname())
	return loopback.IsHost(host) || strings.HasSuffix(host, ".localhost")
}

func hostOf(address string) string {
	if u, err := url.Parse(address); err == nil {
		return short(u.Host)
	}
	return ""
}
