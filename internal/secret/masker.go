package secret

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Masker keeps credentials out of events. It remembers those it has seen, and also replaces them where a peer repeats
// them. Only Caller is safe for concurrent use.
type Masker struct {
	salt   salt
	extra  []string // names of further headers that are credentials
	echoes echoes
	inKey  map[string]bool // the sessions whose standard error is in the middle of a private key
}

// NewMasker returns a Masker with a fresh salt. Beside Authorization, cookies and any header named like a key or a token,
// it takes extraHeaders for credentials.
func NewMasker(extraHeaders ...string) *Masker {
	return &Masker{salt: newSalt(), extra: extraHeaders, inKey: map[string]bool{}}
}

// Learn takes note of the secrets in a server's command line or URL, which the server may repeat.
func (m *Masker) Learn(t wire.Target) { maskTarget(t, m.learnGuess) }

// Mask removes credentials from an event, editing its Header in place, and sets Caller on an HTTP request.
func (m *Masker) Mask(e *wire.Event) {
	if e.Type == wire.EventHTTPRequest && e.Caller == "" {
		e.Caller = m.caller(e.Header, e.URL)
	}
	for name, values := range e.Header {
		if m.holdsCredential(name) {
			e.Header[name] = mapStrings(values, func(v string) string { return m.maskCredential(name, v) })
		}
	}
	if e.URL != "" {
		e.URL = m.maskURL(e.URL)
	}
	for name, values := range e.Header {
		for i, value := range values {
			switch name {
			case wire.SessionHeader, "Last-Event-Id":
			case "Location", "Content-Location", "Referer":
				values[i] = m.maskURL(value)
			default:
				values[i] = m.maskEchoes(value)
			}
		}
	}
	insideKey := e.Type == wire.EventStderr && m.followPrivateKey(e)
	switch {
	case e.Type == wire.EventSSE && e.Name == "endpoint":
		e.Text = m.maskURL(e.Text)
	case e.Type == wire.EventFaults:
		e.Text = maskSpec(e.Text)
		e.Specs = mapStrings(e.Specs, maskSpec)
	case insideKey:
		e.Text = hidden
	case e.Text != "":
		e.Text = m.maskEchoes(maskCredentials(e.Text, hide))
	}
	m.maskMessage(e)
}

// followPrivateKey notes where a PEM private key begins and ends on standard error, where each line is an event of its own.
// It reports whether this line is inside one.
func (m *Masker) followPrivateKey(e *wire.Event) bool {
	_, rest, _ := strings.Cut(e.Text, "-----BEGIN ")
	if strings.Contains(rest, "PRIVATE KEY-----") && !strings.Contains(rest, "-----END") {
		m.inKey[e.Session] = true
		return false
	}
	if !m.inKey[e.Session] || strings.TrimSpace(e.Text) == "" {
		return false
	}
	if strings.Contains(e.Text, "-----END") || !patterns().keyLine.MatchString(e.Text) {
		delete(m.inKey, e.Session)
		return false
	}
	return true
}

func (m *Masker) maskMessage(e *wire.Event) {
	raw := e.Message.Raw
	if e.Stream != "" && e.Message.JSONRPC == "" && (e.Message.Kind == wire.Other || e.Message.Kind == wire.Invalid) {
		raw = m.maskOAuth(raw)
	}
	raw = m.maskEchoes(raw)
	if raw == e.Message.Raw {
		return
	}
	// If masking broke the JSON, the secret overlapped an escape or a number by chance. The message then stays as it was,
	// so that no peer is blamed for the damage.
	if masked := wire.Parse(raw); masked.IsJSON() == e.Message.IsJSON() {
		e.Message = masked
	}
}

// maskOAuth handles the bodies of sign-ins, which cross the proxy beside MCP: forms, and JSON that is not JSON-RPC.
func (m *Masker) maskOAuth(body string) string {
	if strings.Contains(body, `"jsonrpc"`) {
		return body
	}
	secret := secretName
	if strings.Contains(body, "grant_type") || strings.Contains(body, "device_code") {
		secret = secretParameter
	}
	if wire.Scan(body, nil) != nil {
		return maskAssignments(body, secret, m.learn)
	}
	return rewrite(body, func(path []string, raw string, isKey bool) string {
		if isKey || raw[0] != '"' || len(path) == 0 || !secret(path[len(path)-1]) {
			return raw
		}
		return wire.Quote(replaceOnce(wire.Unquote(raw), m.learn))
	})
}

func (m *Masker) maskEchoes(text string) string { return m.echoes.mask(text, true, m.salt.placeholder) }

func (m *Masker) maskURL(u string) string { return maskKnownTokens(maskURL(u, m.learnGuess), m.learn) }

// learnGuess is learn for a value that is only named like a secret. It remembers just the distinctive ones, so that
// --sort-key created_at does not mask that word in every message.
func (m *Masker) learnGuess(secret string) string {
	if distinctive(secret) {
		m.learn(secret)
	}
	return hidden
}

// learn is a replacer that remembers a secret, in the spellings in which it may come back, unless it is a plain word or
// number.
func (m *Masker) learn(secret string) string {
	if len(secret) < 6 || m.echoes.known[secret] {
		return hidden
	}
	isNumber := !strings.ContainsFunc(secret, unicode.IsLetter)
	isWord := !distinctive(secret) && strings.TrimFunc(secret, unicode.IsLetter) == ""
	if isNumber || isWord {
		return hidden
	}
	m.echoes.add(secret)
	if plain, err := url.PathUnescape(secret); err == nil {
		quoted := wire.Quote(plain)
		m.echoes.add(plain)
		m.echoes.add(quoted[1 : len(quoted)-1])
		m.echoes.add(url.QueryEscape(plain))
		m.echoes.add(strings.ReplaceAll(plain, "/", `\/`))
	}
	return hidden
}

// holdsCredential reports whether a header is a credential. MCP's own headers are not masked: they repeat the body, and
// checks compare the two.
func (m *Masker) holdsCredential(name string) bool {
	switch name {
	case "Accept", "Accept-Encoding", "Cache-Control", "Content-Length", "Content-Type", "Date", "Host", "User-Agent",
		wire.SessionHeader, wire.VersionHeader, "Access-Control-Allow-Credentials":
		return false
	}
	if slices.ContainsFunc(m.extra, func(extra string) bool { return strings.EqualFold(extra, name) }) {
		return true
	}
	keyed := strings.HasSuffix(name, "-Key") && name != "Idempotency-Key" && name != "Sec-Websocket-Key"
	return !strings.HasPrefix(name, "Mcp-") && (keyed || secretName(name))
}

// maskCredential keeps what helps in debugging and is no secret: the scheme, and the names and attributes of cookies.
func (m *Masker) maskCredential(name, value string) string {
	switch name {
	case "Authorization", "Proxy-Authorization":
		scheme, token, _ := strings.Cut(value, " ")
		token = strings.TrimSpace(token)
		if strings.EqualFold(scheme, "Basic") {
			pair, _ := base64.StdEncoding.DecodeString(token)
			_, password, _ := strings.Cut(string(pair), ":")
			m.learn(password)
		}
		if token != "" && len(scheme) < 8 {
			return scheme + " " + replaceOnce(token, m.learn)
		}
		m.learn(token)
	case "Cookie", "Set-Cookie":
		cookies := strings.Split(value, ";")
		for i, cookie := range cookies {
			if name == "Cookie" || i == 0 {
				start := strings.IndexByte(cookie, '=') + 1
				// Short cookies are mostly preferences, whose values are ordinary text.
				if len(cookie)-start >= 12 {
					m.learnGuess(strings.Trim(cookie[start:], `" `))
				}
				cookies[i] = cookie[:start] + replaceOnce(cookie[start:], hide)
			}
		}
		return strings.Join(cookies, ";")
	}
	if scheme, token, found := strings.Cut(value, " "); found && strings.EqualFold(scheme, "Bearer") {
		m.learn(token)
	}
	return replaceOnce(value, m.learn)
}

// Caller returns a fingerprint of a request's credentials, or "" if it has none. The URL may be nil.
func (m *Masker) Caller(h http.Header, u *url.URL) string {
	if u == nil || u.User == nil && u.RawQuery == "" {
		return m.caller(h, "")
	}
	return m.caller(h, u.String())
}

func (m *Masker) caller(h http.Header, u string) string {
	credentials := make([]string, 0, 4)
	for name, values := range h {
		if name != "Cookie" && m.holdsCredential(name) {
			credentials = append(credentials, strings.Join(values, ","))
		}
	}
	maskURL(u, func(secret string) string {
		credentials = append(credentials, secret)
		return ""
	})
	// Load balancers change cookies under a caller, so they count only where there is nothing better.
	if len(credentials) == 0 {
		credentials = append(credentials, h["Cookie"]...)
		if len(credentials) == 0 {
			return ""
		}
	}
	slices.Sort(credentials)
	return m.salt.fingerprint(strings.Join(credentials, "\n"))
}
