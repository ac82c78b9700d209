package wrap

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/clientconfig"
	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/internal/secret"
)

var (
	// anyTransport matches the settings that are known to mean the same for a server on stdio.
	anyTransport = lazy.Regexp(`(?i)^(name|display_?name|title|description|icon\w*|author|version|gallery|source|bundled|metadata|` +
		`disabled|enabled|required|trust|dev|cwd|env_keys|\w*(tools?|timeout|approv|allow|comment)\w*)$`)
	// onlyHTTP matches the other settings that, by their names, say how to reach or sign in to a server on HTTP.
	onlyHTTP = lazy.Regexp(`(?i)auth|token|header|scope|credential|secret|key|client|audience|account|` +
		`cert|tls|ssl|verify|insecure|proxy|socket|tcp|ur[li]|http|sse|request`)
)

// UseReverseProxy says how to watch a server with a URL without a bridge.
const UseReverseProxy = "run `mcpmitm --listen PORT --url URL` with its URL, and give the client the address that this prints"

// remote is an entry with a URL, its settings sorted by what a bridge does with them.
type remote struct {
	*entry
	address      *member
	transports   []*member // they name the transport
	headers, env *member   // may be nil
	unknown      []string  // the keys of those that stay, and whose meaning is not known
}

func (c *config) asRemote(e *entry) (r *remote, obstacle string) {
	i := slices.IndexFunc(clientconfig.URLKeys, func(key string) bool { return e.Get(key) != nil })
	if i < 0 || !e.Get(clientconfig.URLKeys[i]).IsString {
		return nil, clientconfig.NoTarget
	}
	r = &remote{entry: e, address: e.Get(clientconfig.URLKeys[i]), env: e.Get(e.Dialect.Env)}
	for _, m := range e.Members {
		switch setting := e.Setting(m.Key); {
		case m != e.Get(m.Key), m.Key == e.Dialect.Args:
			return nil, fmt.Sprintf("its %q is in the way; remove that", m.Key)
		case m == r.address, m == r.env:
		case slices.Contains(clientconfig.TransportKeys, m.Key):
			if !clientconfig.NamesHTTP(m.Text) {
				return nil, otherTransport
			}
			r.transports = append(r.transports, m)
		case slices.Contains(clientconfig.HeaderKeys, m.Key) && r.headers == nil && c.canJoinHeaders(m):
			r.headers = m
		case setting == nil, setting == false && m.Key == "oauth", anyTransport().MatchString(m.Key):
		case slices.Contains(clientconfig.HeaderKeys, m.Key):
			return nil, fmt.Sprintf("unwrap could not put its %q back byte for byte; write them as one plain list, "+
				"evenly spaced and without comments or escapes, or %s", m.Key, UseReverseProxy)
		case onlyHTTP().MatchString(m.Key):
			return nil, fmt.Sprintf("a bridge would lose its %q; %s", m.Key, UseReverseProxy)
		default:
			r.unknown = append(r.unknown, m.Key)
		}
	}
	return r, ""
}

const otherTransport = "the proxy bridges only Streamable HTTP and HTTP+SSE"

func (r *remote) hasHeaders() bool { return r.headers != nil && len(r.headers.Fields) > 0 }

func (r *remote) hasSecretURL() bool { return secret.MaskURL(r.address.Text) != r.address.Text }

// unknownPart stands for a reference in a URL. It can be a port as well as a host.
const unknownPart = "0"

// assumedURL returns what can be told of the URL without the client, which may be nothing.
func (r *remote) assumedURL() *url.URL {
	u, err := url.Parse(clientconfig.Assumed(r.address.Text, unknownPart))
	if err != nil {
		return &url.URL{}
	}
	return u
}

// obstacle returns why the entry's settings would not work in a bridge, or "".
func (c *config) obstacle(r *remote) string {
	u := r.assumedURL()
	envIsFree := r.env == nil || r.env.IsObject && len(r.env.Fields) == 0
	switch {
	case u.Scheme != "" && u.Scheme != "http" && u.Scheme != "https":
		return otherTransport
	case c.hasEscapes(r):
		return "its settings are spelt with escapes, which unwrap could not restore; spell them plainly"
	case (r.hasHeaders() || r.hasSecretURL()) && !envIsFree:
		return fmt.Sprintf("a bridge needs its %q for headers and credentials, and that is in use; %s", r.env.Key, UseReverseProxy)
	case r.Dialect.FillsFromEnv && r.hasReference():
		return "the client fills in the variables in its URL and headers, and would not for a bridge; " + UseReverseProxy
	}
	return ""
}

func (c *config) hasEscapes(r *remote) bool {
	keyHasEscapes := func(m *member) bool { return m != nil && !strings.Contains(c.Raw(m.KeySpan), m.Key) }
	textHasEscapes := func(m *member) bool { return !strings.Contains(c.Raw(m.Span), m.Text) }
	return keyHasEscapes(r.address) || keyHasEscapes(r.headers) || r.headers != nil && keyHasEscapes(r.env) ||
		slices.ContainsFunc(r.transports, textHasEscapes)
}

func (r *remote) hasReference() bool {
	text := r.address.Text
	if r.headers != nil {
		text += "\n" + headerLines(r.headers)
	}
	return clientconfig.Assumed(text, "") != text
}
