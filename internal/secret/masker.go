package secret

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Masker keeps credentials out of the events of one recording. It adds those that it sees to a Set, and replaces the Set's
// secrets where a peer repeats them. Only Caller is safe for concurrent use.
type Masker struct {
	salt    salt
	secrets *Set
	extra   []string        // names of further headers that are credentials
	private []string        // names of headers that are hidden and tell callers apart, but need not be credentials
	inKey   map[string]bool // the sessions whose standard error is in the middle of a private key

	lastBearer string // a client sends one token many times, and it is read once
	lastToken  *wire.Token
}

// NewMasker returns a Masker with a Set of its own.
func NewMasker(extraHeaders ...string) *Masker { return NewSet().NewMasker(extraHeaders...) }

// NewMasker returns a Masker with a fresh salt. Beside Authorization, cookies and any header named like a key or a token,
// it takes extraHeaders for credentials.
func (s *Set) NewMasker(extraHeaders ...string) *Masker {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &Masker{
		salt: newSalt(), secrets: s, inKey: map[string]bool{},
		extra: mapStrings(extraHeaders, http.CanonicalHeaderKey), private: slices.Clone(s.headers),
	}
}

// Learn takes note of the secrets in a server's command line or URL, which the server may repeat.
func (m *Masker) Learn(t wire.Target) { m.secrets.AddTarget(t) }

// Mask removes credentials from an event, editing its Header in place, and sets Caller and Token.
func (m *Masker) Mask(e *wire.Event) {
	if e.Type == wire.EventHTTPRequest && e.Caller == "" {
		e.Caller = m.caller(e.Header, e.URL)
	}
	if e.Token == nil {
		e.Token = m.tokenIn(e)
	}
	if e.Header != nil || e.URL != "" {
		m.maskHTTP(e)
	}
	insideKey := e.Type == wire.EventStderr && m.followPrivateKey(e)
	switch {
	case e.Type == wire.EventSSE && e.Name == "endpoint":
		e.Text = m.maskURL(e.Text)
	case e.Type == wire.EventFaults:
		e.Text = m.secrets.Mask(MaskFault(e.Text))
		e.Specs = mapStrings(mapStrings(e.Specs, MaskFault), m.secrets.Mask)
	case e.Type == wire.EventHTTPBody, e.Type == wire.EventHTTPFailure:
		e.Text = m.maskBody(e.Text)
	case insideKey:
		e.Text = hidden
	case e.Text != "":
		e.Text = maskLogged(m.secrets.replaceInProse(maskCredentials(e.Text, hide), m.salt.placeholder))
	}
	if e.Finding != nil { // a tool words its own from the live traffic
		e.Finding = Masked(m.secrets, e.Finding)
	}
	if e.Model != nil {
		e.Model = m.maskModel(*e.Model)
	}
	m.maskMessage(e)
}

// maskHTTP learns the credentials first, so that it finds them where the URL or another header repeats them.
func (m *Masker) maskHTTP(e *wire.Event) {
	for name, values := range e.Header {
		switch {
		case m.holdsCredential(name):
			e.Header[name] = mapStrings(values, func(v string) string { return maskHeaderValue(name, v, m.secrets.learn) })
		case m.isPrivate(name):
			e.Header[name] = mapStrings(values, hide)
		}
	}
	if e.URL != "" {
		e.URL = m.maskURL(e.URL)
	}
	for name, values := range e.Header {
		for i, value := range values {
			switch {
			case name == wire.SessionHeader, name == "Last-Event-Id":
			case urlHeader(name) && !strings.HasPrefix(name, wire.ParamHeaderPrefix):
				values[i] = m.maskURL(value)
			default:
				values[i] = m.maskEchoes(value)
			}
		}
	}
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
	if e.Stream != "" && e.Message.JSONRPC == "" && (e.Message.Kind == wire.Other || e.Message.Kind == wire.Invalid) {
		if raw := maskOAuth(e.Message.Raw, m.secrets.learn); raw != e.Message.Raw {
			e.Message = wire.Parse(raw)
		}
	}
	e.Message = m.secrets.replaceInMessage(e.Message, m.salt.placeholder)
}

func (m *Masker) maskEchoes(text string) string { return m.secrets.replace(text, m.salt.placeholder) }

func (m *Masker) maskURL(u string) string {
	return m.maskEchoes(maskKnownTokens(maskURL(u, m.secrets.learnGuess), m.secrets.learn))
}

func (m *Masker) holdsCredential(name string) bool {
	return credentialHeader(name) || slices.Contains(m.extra, name) && !plainHeader(name)
}

func (m *Masker) isPrivate(name string) bool {
	return slices.Contains(m.private, name) && !plainHeader(name)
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
		if name != "Cookie" && (m.holdsCredential(name) || m.isPrivate(name)) {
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
