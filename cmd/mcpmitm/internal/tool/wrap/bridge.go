package wrap

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/clientconfig"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/loopback"
	"github.com/mcpmitm/mcpmitm/internal/secret"
)

// A bridge gets its secrets in these variables, since every user of a machine can read a command line.
const (
	urlVariable    = "MCPMITM_URL"
	headerVariable = "MCPMITM_HEADER"
)

var (
	urlKeys    = clientconfig.URLKeys
	headerKeys = clientconfig.HeaderKeys
	httpTypes  = []string{"http", "sse", "streamable-http", "streamable_http", "streamableHttp"}
	// anyTransport lists the settings that mean the same for a server on stdio.
	anyTransport = []string{
		"type", "name", "description", "version", "gallery", "disabled", "enabled", "required", "trust",
		"timeout", "startup_timeout_sec", "startup_timeout_ms", "tool_timeout_sec",
		"tools", "includeTools", "excludeTools", "disabledTools", "enabled_tools", "disabled_tools", "autoApprove", "alwaysAllow",
	}
)

const useReverseProxy = "; run `mcpmitm --listen PORT --url URL` with its URL, " +
	"and give the client the address that this prints"

// earlierForm is how an entry was written before it was bridged. It is kept in WasFlag, for unwrap.
type earlierForm struct {
	urlKey    string
	kind      string // its "type", if it had one
	headerKey string // if it had headers
}

func (f earlierForm) String() string {
	return strings.TrimRight(f.urlKey+":"+f.kind+":"+f.headerKey, ":")
}

func parseEarlierForm(text string) earlierForm {
	parts := strings.Split(text+"::", ":")
	return earlierForm{urlKey: parts[0], kind: parts[1], headerKey: parts[2]}
}

func (f earlierForm) valid() bool {
	return slices.Contains(urlKeys, f.urlKey) &&
		(f.kind == "" || slices.Contains(httpTypes, f.kind)) &&
		(f.headerKey == "" || slices.Contains(headerKeys, f.headerKey))
}

// loginFor returns the command that signs in to a server, or "" if it has no URL, or has a credential or a stored token.
func loginFor(e *entry, o Options) string {
	address := ""
	for _, m := range e.Members {
		if slices.Contains(headerKeys, m.Key) && holdsCredential(m) || m.Key == "command" {
			return ""
		}
		if slices.Contains(urlKeys, m.Key) {
			address = m.Text
		}
	}
	if secret.MaskURL(address) != address || o.SignedIn != nil && o.SignedIn(address) {
		return ""
	}
	return human.ShellPaste("mcpmitm", "login", address)
}

// bridge turns a server with a URL into one that the client reaches through the proxy on stdio.
func (c *config) bridge(e *entry, o Options) (edits []edit, obstacle string) {
	i := slices.IndexFunc(urlKeys, func(key string) bool { return e.Get(key) != nil })
	if i < 0 || !e.Get(urlKeys[i]).IsString {
		return nil, "it has neither a command nor a URL"
	}
	address, kind := e.Get(urlKeys[i]), e.Get("type")
	var headers *member
	for _, m := range e.Members {
		switch isHeaders := slices.Contains(headerKeys, m.Key); {
		case m == address, slices.Contains(anyTransport, m.Key), isHeaders && c.Raw(m.Span) == "{}":
		case isHeaders && headers == nil && c.canJoinHeaders(m):
			headers = m
		default:
			return nil, fmt.Sprintf("a bridge would lose its %q", m.Key) + useReverseProxy
		}
	}
	u, err := url.Parse(address.Text)
	otherScheme := err == nil && u.Scheme != "" && u.Scheme != "http" && u.Scheme != "https"
	local := err == nil && loopback.IsHost(u.Hostname())
	secretURL := secret.MaskURL(address.Text) != address.Text
	switch {
	case kind != nil && !slices.Contains(httpTypes, kind.Text), otherScheme:
		return nil, "the proxy bridges only Streamable HTTP and HTTP+SSE"
	case !strings.Contains(c.Raw(address.KeySpan), address.Key), kind != nil && !strings.Contains(c.Raw(kind.Span), kind.Text):
		return nil, "its settings are spelt with escapes, which unwrap could not restore; spell them plainly"
	case len(o.Servers) == 0 && !local && loginFor(e, o) != "":
		return nil, "a remote server may sign in with OAuth; if this one does, run " + loginFor(e, o) + " first, and if not, add " +
			human.ShellPaste("--server", e.Name)
	}
	was := earlierForm{urlKey: address.Key}
	if kind != nil {
		was.kind = kind.Text
		edits = append(edits, c.respell(kind.Span, kind.Text, "stdio"))
	}
	if headers != nil {
		was.headerKey = headers.Key
		edits = append(edits, c.respell(headers.KeySpan, headers.Key, "env"), c.joinHeaders(headers))
	}
	argument := address
	if secretURL {
		argument = nil
	}
	edits = append(edits, c.respell(address.KeySpan, address.Key, "command"), edit{address.Span, quote(o.Program)},
		c.addSetting(address, "args", list(c.proxyArgs(e, o, was.String(), "--url", argument))))
	if !secretURL {
		return edits, ""
	}
	variable := quote(urlVariable) + ": " + c.Raw(address.Span)
	if c.TOML {
		variable = urlVariable + " = " + c.Raw(address.Span)
	}
	if headers != nil {
		first := headers.Fields[0].Begin
		return append(edits, insert(first, variable+","+c.gap(first))), ""
	}
	return append(edits, c.addSetting(address, "env", "{"+variable+"}")), ""
}

// unbridge undoes bridge.
func (c *config) unbridge(e *entry, w *wrapped) (edits []edit, obstacle string) {
	was := parseEarlierForm(w.was)
	env, target := e.Get("env"), w.args.Items[w.target]
	address, headers := env.Field(urlVariable), env.Field(headerVariable)
	if !w.urlInEnv {
		address = nil
	}
	known := slices.DeleteFunc([]*member{address, headers}, func(m *member) bool { return m == nil })
	hadHeaders := was.headerKey != ""
	lostVariable := w.urlInEnv && address == nil || hadHeaders && env != nil && headers == nil
	gainedVariable := (w.urlInEnv || hadHeaders) && env != nil && len(env.Fields) != len(known) ||
		w.urlInEnv && !hadHeaders && headers != nil
	switch {
	case !was.valid() || strings.HasPrefix(target.Text, "--url="):
		return nil, "it was bridged by hand, so its earlier form is not known; put its URL back by hand"
	case lostVariable || gainedVariable:
		return nil, fmt.Sprintf(`its "env" is no longer one inline list of %s and %s, as wrap wrote it; make it so`,
			urlVariable, headerVariable)
	case address != nil:
		target = address.Value
	}
	edits = []edit{{w.command.Span, c.Raw(target.Span)}, c.respell(w.command.KeySpan, "command", was.urlKey)}
	if m := e.Get("type"); m != nil && was.kind != "" {
		edits = append(edits, c.respell(m.Span, "stdio", was.kind))
	}
	added := []*member{w.args}
	switch {
	case hadHeaders && headers != nil:
		edits = append(edits, c.respell(env.KeySpan, "env", was.headerKey), c.splitHeaders(headers))
		if address != nil && address.Begin < headers.Begin {
			edits = append(edits, c.remove(span{Start: address.Begin, End: address.End})...)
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
	both.End = second.End
	return &both
}
