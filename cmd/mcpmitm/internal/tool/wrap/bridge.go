package wrap

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/loopback"
	"github.com/mcpmitm/mcpmitm/internal/secret"
)

// The variables in which a bridge gets what must not be in a command line, where every user could read it.
const (
	urlVariable    = "MCPMITM_URL"
	headerVariable = "MCPMITM_HEADER"
)

var (
	urlKeys    = []string{"httpUrl", "serverUrl", "url"}
	headerKeys = []string{"headers", "http_headers"}
	httpTypes  = []string{"http", "sse", "streamable-http", "streamable_http", "streamableHttp"}
	// anyTransport lists the settings that mean the same for a server on stdio.
	anyTransport = []string{
		"type", "name", "description", "version", "gallery", "disabled", "enabled", "required", "trust",
		"timeout", "startup_timeout_sec", "startup_timeout_ms", "tool_timeout_sec",
		"tools", "includeTools", "excludeTools", "disabledTools", "enabled_tools", "disabled_tools", "autoApprove", "alwaysAllow",
	}
)

const useReverseProxy = "; run `mcpmitm --listen PORT --url URL` with its URL, and give the client the address that this prints"

// bridge turns a server with a URL into one that the client reaches through the proxy on stdio.
func (c *config) bridge(e *entry, o Options) (edits []edit, obstacle string) {
	i := slices.IndexFunc(urlKeys, func(key string) bool { return e.get(key) != nil })
	if i < 0 || !e.get(urlKeys[i]).isString {
		return nil, "it has neither a command nor a URL"
	}
	address, kind := e.get(urlKeys[i]), e.get("type")
	var headers *member
	for _, m := range e.members {
		switch isHeaders := slices.Contains(headerKeys, m.key); {
		case m == address, slices.Contains(anyTransport, m.key), isHeaders && c.raw(m.span) == "{}":
		case isHeaders && headers == nil && c.canFold(m):
			headers = m
		default:
			return nil, fmt.Sprintf("a bridge would lose its %q", m.key) + useReverseProxy
		}
	}
	u, err := url.Parse(address.text)
	secretURL := secret.MaskURL(address.text) != address.text
	switch {
	case kind != nil && !slices.Contains(httpTypes, kind.text), err == nil && u.Scheme != "" && u.Scheme != "http" && u.Scheme != "https":
		return nil, "the proxy bridges only Streamable HTTP and HTTP+SSE"
	case !strings.Contains(c.raw(address.keySpan), address.key), kind != nil && !strings.Contains(c.raw(kind.span), kind.text):
		return nil, "its settings are spelt with escapes, which unwrap could not restore; spell them plainly"
	case len(o.Servers) == 0 && !secretURL && !holdsCredential(headers) && (err != nil || !loopback.IsHost(u.Hostname())):
		return nil, "a remote server may sign in with OAuth, which a bridge cannot; if this one does not, add " + human.ShellJoin("--server", e.name)
	}
	was := []string{address.key, "", ""}
	if kind != nil {
		was[1], edits = kind.text, append(edits, c.respell(kind.span, kind.text, "stdio"))
	}
	if headers != nil {
		was[2], edits = headers.key, append(edits, c.respell(headers.keySpan, headers.key, "env"), c.fold(headers))
	}
	argument := address
	if secretURL {
		argument = nil
	}
	edits = append(edits, c.respell(address.keySpan, address.key, "command"), edit{address.span, quote(o.Program)},
		c.addSetting(address, "args", list(c.proxyArgs(e, o, strings.TrimRight(strings.Join(was, ":"), ":"), "--url", argument))))
	if !secretURL {
		return edits, ""
	}
	variable := quote(urlVariable) + ": " + c.raw(address.span)
	if c.toml {
		variable = urlVariable + " = " + c.raw(address.span)
	}
	if headers != nil {
		first := headers.fields[0].begin
		return append(edits, insert(first, variable+","+c.gap(first))), ""
	}
	return append(edits, c.addSetting(address, "env", "{"+variable+"}")), ""
}

// unbridge undoes bridge.
func (c *config) unbridge(e *entry, w *wrapped) (edits []edit, obstacle string) {
	was := strings.Split(w.was+"::", ":")
	key, kind, headerKey := was[0], was[1], was[2]
	env, target := e.get("env"), w.args.items[w.target]
	address, headers := env.field(urlVariable), env.field(headerVariable)
	if !w.urlInEnv {
		address = nil
	}
	known := slices.DeleteFunc([]*member{address, headers}, func(m *member) bool { return m == nil })
	switch {
	case !slices.Contains(urlKeys, key) || kind != "" && !slices.Contains(httpTypes, kind) || strings.HasPrefix(target.text, "--url="),
		headerKey != "" && !slices.Contains(headerKeys, headerKey):
		return nil, "it was bridged by hand, so its earlier form is not known; put its URL back by hand"
	case w.urlInEnv && address == nil, headerKey != "" && env != nil && headers == nil,
		(w.urlInEnv || headerKey != "") && env != nil && len(env.fields) != len(known), headers != nil && headerKey == "" && w.urlInEnv:
		return nil, fmt.Sprintf(`its "env" is no longer one inline list of %s and %s, as wrap wrote it; make it so`, urlVariable, headerVariable)
	case address != nil:
		target = address.value
	}
	edits = []edit{{w.command.span, c.raw(target.span)}, c.respell(w.command.keySpan, "command", key)}
	if m := e.get("type"); m != nil && kind != "" {
		edits = append(edits, c.respell(m.span, "stdio", kind))
	}
	added := []*member{w.args}
	switch {
	case headerKey != "" && headers != nil:
		edits = append(edits, c.respell(env.keySpan, "env", headerKey), c.unfold(headers))
		if address != nil && address.begin < headers.begin {
			edits = append(edits, c.remove(span{address.begin, address.end})...)
		} else if address != nil {
			edits = append(edits, c.removeSetting(headers, address)...)
		}
	case address == nil:
	case c.follows(w.args, env):
		added[0] = joined(w.args, env)
	case c.follows(env, w.args):
		added[0] = joined(env, w.args)
	default:
		added = append(added, env)
	}
	for _, m := range added {
		edits = append(edits, c.removeSetting(w.command, m)...)
	}
	return edits, ""
}

// joined returns two neighbours as one member, so that no comma is removed twice.
func joined(first, second *member) *member {
	both := *first
	both.end = second.end
	return &both
}
