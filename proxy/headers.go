package proxy

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/mutate"
)

// endToEnd returns a copy of h without the headers that belong to one connection.
func endToEnd(h http.Header) http.Header {
	kept := h.Clone()
	for _, value := range h["Connection"] {
		for name := range strings.SplitSeq(value, ",") {
			kept.Del(strings.TrimSpace(name))
		}
	}
	for _, name := range [...]string{
		"Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization",
		"Te", "Transfer-Encoding", "Upgrade",
	} {
		delete(kept, name)
	}
	return kept
}

// asksForSSE reports whether a request names event streams among what it accepts.
func asksForSSE(r *http.Request) bool { return acceptsAny(r, sseType) }

// accepts reports whether a request allows a media type, by name or by wildcard.
func accepts(r *http.Request, kind string) bool {
	return len(r.Header["Accept"]) == 0 || acceptsAny(r, kind, "*/*", kind[:strings.IndexByte(kind, '/')]+"/*")
}

func acceptsAny(r *http.Request, kinds ...string) bool {
	for _, value := range r.Header["Accept"] {
		for choice := range strings.SplitSeq(value, ",") {
			if kind, _, _ := strings.Cut(choice, ";"); slices.Contains(kinds, strings.ToLower(strings.TrimSpace(kind))) {
				return true
			}
		}
	}
	return false
}

func editHeaders(h http.Header, edits []mutate.HeaderEdit) {
	for _, e := range edits {
		h.Del(e.Name)
		if e.Value != "" {
			h.Set(e.Name, e.Value)
		}
	}
}

func sameHeaders(a, b http.Header) bool { return maps.EqualFunc(a, b, slices.Equal) }
