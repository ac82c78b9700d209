package invariant

import (
	"net/http"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// head is what the checks need of a request's headers.
type head struct {
	version                 wire.Revision
	id                      string
	foreign                 string // the Origin, if it is not the server's
	acceptsJSON, acceptsSSE bool
	mcp                     []member
}

var noHead head

func readHead(h http.Header) *head {
	this := &head{foreign: foreignOrigin(h)}
	for name, values := range h {
		switch {
		case len(values) == 0:
		case strings.EqualFold(name, "Accept"):
			this.acceptsJSON = slices.ContainsFunc(values, func(v string) bool { return accepts(v, typeJSON) })
			this.acceptsSSE = slices.ContainsFunc(values, func(v string) bool { return accepts(v, typeSSE) })
		case strings.EqualFold(name, "Mcp-Session-Id"):
			this.id = sessionKey(values[0])
		case len(name) > 4 && strings.EqualFold(name[:4], "Mcp-"):
			if strings.EqualFold(name, wire.VersionHeader) {
				this.version = revisionNamed(values[0])
			}
			this.mcp = append(this.mcp, member{strings.Clone(name), strings.Clone(values[0])})
		}
	}
	return this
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

func sessionKey(id string) string {
	if len(id) > maxName {
		return string(keyOf(wire.ID("'" + id)))
	}
	return strings.Clone(id)
}
