package secret

import (
	"encoding/json"
	"html"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Set holds the known secrets of a run. Those that it is given stay for good. Those that a Masker learns from the traffic
// are forgotten once there are very many. It is safe for concurrent use.
type Set struct {
	salt salt

	mu      sync.RWMutex // so that searching a large message holds up nobody else who searches
	echoes  echoes
	headers []string // the names of those that the user has the proxy send
}

// NewSet returns an empty Set.
func NewSet() *Set { return &Set{salt: newSalt()} }

// Add takes a value that is known to be a secret.
func (s *Set) Add(secret string) { s.keep(strings.TrimSpace(secret)) }

// AddTarget takes the secrets in a server's command line or URL.
func (s *Set) AddTarget(t wire.Target) {
	s.AddCommand(t.Command)
	maskTarget(wire.Target{URL: t.URL}, s.keepGuess)
}

// AddCommand takes the secrets in a command line.
func (s *Set) AddCommand(argv []string) {
	line := strings.Join(argv, " ")
	maskCommand(argv, func(value string) string {
		if namesAThing(labelOf(value, line), value) {
			return hidden
		}
		return s.keepGuess(value)
	})
}

// labelOf returns the flag or variable that stands before a value in a command line.
func labelOf(value, line string) string {
	before, _, _ := strings.Cut(line, value)
	before = strings.TrimRight(before, `=: "'`)
	return before[strings.LastIndexAny(before, `= "'`)+1:]
}

// AddFault takes the credential that a fault puts in a header or a message.
func (s *Set) AddFault(spec string) {
	maskSpec(spec, func(value string) string { return s.keep(strings.Trim(value, `"`)) }) // it may be a JSON string
}

// AddHeaders takes the credentials among headers that the user has the proxy send. A Masker that is made afterwards hides
// the others too, but only in the header itself: a value such as pull_requests is no secret where a message has it.
func (s *Set) AddHeaders(h http.Header) {
	for name, values := range h {
		name = http.CanonicalHeaderKey(name)
		for _, value := range values {
			if givenCredential(name, value) {
				maskHeaderValue(name, value, s.keep)
			}
		}
		s.mu.Lock()
		if !slices.Contains(s.headers, name) {
			s.headers = append(s.headers, name)
		}
		s.mu.Unlock()
	}
}

// keep is a replacer that remembers a secret for good.
func (s *Set) keep(secret string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, spelling := range spellings(secret) {
		s.echoes.keep(spelling)
	}
	return hidden
}

// learn is a replacer that remembers a secret from the traffic.
func (s *Set) learn(secret string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.echoes.known[secret] {
		for _, spelling := range spellings(secret) {
			s.echoes.add(spelling)
		}
	}
	return hidden
}

func (s *Set) keepGuess(secret string) string  { return ifDistinctive(secret, s.keep) }
func (s *Set) learnGuess(secret string) string { return ifDistinctive(secret, s.learn) }

// ifDistinctive is for a value that is only named like a secret. It remembers just the distinctive ones, so that
// --sort-key created_at does not mask that word in every message.
func ifDistinctive(secret string, remember replacer) string {
	if distinctive(secret) {
		remember(secret)
	}
	return hidden
}

// spellings returns the forms in which a secret may come back. A plain word or number has none that is safe to replace.
func spellings(secret string) []string {
	isNumber := !strings.ContainsFunc(secret, unicode.IsLetter)
	isWord := !distinctive(secret) && strings.TrimFunc(secret, unicode.IsLetter) == ""
	if len(secret) < 6 || isNumber || isWord {
		return nil
	}
	plain, err := url.PathUnescape(secret)
	if err != nil {
		plain = secret
	}
	quoted := wire.Quote(plain)
	htmlSafe, _ := json.Marshal(plain) // a string always encodes
	return []string{
		secret, plain, quoted[1 : len(quoted)-1], string(htmlSafe[1 : len(htmlSafe)-1]),
		url.QueryEscape(plain), strings.ReplaceAll(plain, "/", `\/`), html.EscapeString(plain),
	}
}

func (s *Set) replace(text string, replace replacer) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.echoes.mask(text, true, replace)
}

// replaceInProse also finds the start of a secret whose end has been clipped off.
func (s *Set) replaceInProse(text string, replace replacer) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.echoes.maskClipped(s.echoes.mask(text, true, replace))
}

// replaceInMessage leaves JSON as JSON, and what is not as it is, so that no peer is blamed for damage.
func (s *Set) replaceInMessage(m wire.Message, replace replacer) wire.Message {
	find := func(text string) string {
		if m.Error != "" { // it may be one of the proxy's own, which quote only the start of what a server said
			return s.replaceInProse(text, replace)
		}
		return s.replace(text, replace)
	}
	raw := find(m.Raw)
	if raw == m.Raw {
		return m
	}
	masked := wire.Parse(raw)
	switch {
	case masked.IsJSON() == m.IsJSON():
		return masked
	case !m.IsJSON():
		return m
	}
	// A secret overlapped an escape or a number by chance, so each string is searched by itself.
	return wire.Parse(rewrite(m.Raw, func(_ []string, raw string, _ bool) string {
		if raw[0] != '"' {
			return raw
		}
		text := wire.Unquote(raw)
		if masked := find(text); masked != text {
			return wire.Quote(masked)
		}
		return raw
	}))
}
