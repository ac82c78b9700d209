package secret

import (
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const maxEchoSize = 16 << 10

// Redactor replaces secrets in events. Equal secrets get equal placeholders, so that a value which one side
// hands out and the other sends back still pairs up. It serves one recording.
type Redactor struct {
	Sharing  bool // also replace what looks like a secret, and session ids
	Replaced int  // counts the places

	salt   salt
	rules  []*rule
	echoes echoes
	// standIns has what was put in the place of each value, however short or long. It is nil until a model appears.
	standIns map[string]string
}

// NewRedactor returns a Redactor for the given rules alone. Each is a path in a message, such as params.arguments.pin,
// or a regular expression.
func NewRedactor(rules []string) (*Redactor, error) {
	r := &Redactor{salt: newSalt()}
	for _, text := range rules {
		rule, err := parseRule(text)
		if err != nil {
			return nil, err
		}
		r.rules = append(r.rules, rule)
	}
	return r, nil
}

// NewMasker returns a Masker that gives a secret the same placeholder as r does.
func (r *Redactor) NewMasker() *Masker {
	m := NewMasker()
	m.salt = r.salt
	return m
}

// UnusedRules returns the rules that have matched nothing.
func (r *Redactor) UnusedRules() []string {
	var unused []string
	for _, rule := range r.rules {
		if !rule.used {
			unused = append(unused, rule.text)
		}
	}
	return unused
}

// replace is the replacer for a secret that should also go wherever else it appears.
func (r *Redactor) replace(secret string) string {
	if distinctive(secret) && len(secret) < maxEchoSize {
		r.echoes.add(secret)
	}
	return r.put(r.salt.placeholder(secret), secret)
}

// put counts a replacement, and returns the stand-in.
func (r *Redactor) put(standIn, secret string) string {
	r.Replaced++
	if r.standIns != nil && secret != "" && secret != standIn {
		r.standIns[strings.Clone(secret)] = standIn
	}
	return standIn
}

// replaceSure is replace for a value that is known to be a secret, even if it is a plain word.
func (r *Redactor) replaceSure(secret string) string {
	if len(secret) < maxEchoSize {
		r.echoes.add(secret)
	}
	return r.replace(secret)
}

// text redacts free text. A name is a key, a term of the protocol or part of a schema. Rules and secrets that are plain words
// do not apply to names, so that a password such as "text" does not damage the message.
func (r *Redactor) text(text string, isName bool) string {
	for _, rule := range r.rules {
		if !isName || rule.path == nil {
			text = rule.mask(text, r.replace)
		}
	}
	text = r.echoes.mask(text, !isName, r.replace)
	switch {
	case r.Sharing && isName:
		return maskCredentials(text, r.replace)
	case r.Sharing:
		return maskText(text, r.replace)
	}
	return text
}

func (r *Redactor) prose(text string) string { return r.text(text, false) }

// Header returns the redacted first line of a recording.
func (r *Redactor) Header(h wire.Header) wire.Header {
	h.Name = r.prose(h.Name)
	h.Faults = mapStrings(h.Faults, r.prose)
	h.Target.Command = mapStrings(h.Target.Command, r.prose)
	h.Target.URL = r.url(h.Target.URL)
	return h
}

// url also finds the session id of HTTP+SSE.
func (r *Redactor) url(u string) string {
	if r.Sharing {
		u = maskParameters(u, func(name string) bool { return strings.HasPrefix(strings.ToLower(name), "session") }, r.replace)
	}
	return r.prose(u)
}

// Event returns a redacted copy of an event.
func (r *Redactor) Event(original *wire.Event) *wire.Event {
	e := *original
	if raw := r.body(&e.Message); raw != e.Message.Raw {
		e.Message = wire.Parse(raw)
	}
	e.Header = e.Header.Clone()
	for name, values := range e.Header {
		for i, value := range values {
			values[i] = r.headerValue(name, value)
		}
	}
	if e.Name == "endpoint" {
		e.Text = r.url(e.Text)
	}
	e.URL = r.url(e.URL)
	if e.Type == wire.EventHTTPBody || e.Type == wire.EventHTTPFailure {
		e.Text = r.httpBody(e.Text)
	} else {
		e.Text = r.prose(e.Text)
	}
	e.EventID = r.text(e.EventID, true)
	e.Specs = mapStrings(e.Specs, r.prose)
	if e.Token != nil {
		token := *e.Token
		token.Issuer, token.Scope = r.url(token.Issuer), r.prose(token.Scope)
		token.Audience = mapStrings(token.Audience, r.url)
		e.Token = &token
	}
	if e.Finding != nil {
		// A finding may quote half a secret, where nothing would recognise it. Checking the file words it anew.
		finding := *e.Finding
		finding.Message = finding.Rule
		finding.Command = r.prose(finding.Command)
		finding.Excerpt = ""
		finding.Said = ""
		finding.Hint = r.prose(finding.Hint)
		e.Finding = &finding
	}
	if e.Model != nil {
		e.Model = r.model(*e.Model)
	}
	if a := e.Account; a != nil {
		e.Account = &wire.Account{
			Session: a.Session, Outcome: a.Outcome, Count: a.Count, Side: a.Side, Check: a.Check, Seq: a.Seq,
			Message: "mcpmitm check tells the rest",
		}
	}
	return &e
}

func (r *Redactor) headerValue(name, value string) string {
	switch {
	case name == wire.VersionHeader, name == wire.MethodHeader:
		return value
	case name == wire.SessionHeader && r.Sharing:
		return replaceOnce(value, r.replace)
	case !strings.HasPrefix(name, wire.ParamHeaderPrefix) && name != wire.NameHeader:
		return r.text(value, true)
	}
	// These repeat a value of the body, and must go on doing so.
	plain, _ := wire.DecodeHeaderValue(value) // of a damaged value, the part that can be decoded
	if plain == value {
		plain = decodeUnclosed(value)
	}
	redacted := r.prose(plain)
	argument := strings.ToLower(strings.TrimPrefix(name, wire.ParamHeaderPrefix))
	if r.secretAt([]string{"params", "arguments", argument}) {
		redacted = replaceOnce(plain, r.replace)
	}
	switch {
	case redacted == plain:
		return value
	case plain != value:
		return wire.EncodeHeaderValue(redacted)
	}
	return redacted
}

// decodeUnclosed decodes a header value that lacks the end of its encoding, since a secret can still be read from it.
func decodeUnclosed(value string) string {
	closed := value + "?="
	if plain, _ := wire.DecodeHeaderValue(closed); plain != closed {
		return plain
	}
	return value
}

func (r *Redactor) body(m *wire.Message) string {
	if !m.IsJSON() {
		return r.prose(m.Raw)
	}
	labelled := false // the value before was a secret's name, as in {"name": "DB_PASSWORD", "value": "…"}
	return rewrite(m.Raw, func(path []string, raw string, isKey bool) string {
		if m.Kind == wire.Batch {
			path = path[1:]
		}
		// The envelope and the names of revisions stay, so that the copy can still be checked and replayed.
		isEnvelope := len(path) == 1 && (path[0] == "jsonrpc" || path[0] == "method" || raw[0] != '"')
		isRevision := len(path) > 1 && wire.Revision(strings.Trim(raw, `"`)).Known()
		if isEnvelope || isRevision {
			return raw
		}
		if isKey || len(path) == 0 {
			return r.scalar(path, raw, isKey, false)
		}
		key := strings.ToLower(path[len(path)-1])
		secret := r.secretAt(path) || labelled && key == "value"
		labelled = r.Sharing && len(path) > 2 && (key == "name" || key == "key") && secretName(strings.Trim(raw, `"`))
		return r.scalar(path, raw, false, secret)
	})
}

func (r *Redactor) scalar(path []string, raw string, isKey, secret bool) string {
	if raw[0] != '"' {
		switch {
		case !secret && !slices.ContainsFunc(r.rules, func(rule *rule) bool { return rule.mask(raw, hide) != raw }):
			return raw
		case len(path) > 0 && path[0] == "params":
			return wire.Quote(r.replaceSure(raw))
		}
		// A client may hold a replayed result to its schema, so a number stays one.
		return r.put("0", raw)
	}
	text := wire.Unquote(raw)
	var redacted string
	if secret {
		redacted = replaceOnce(text, r.replaceSure)
	} else {
		redacted = r.text(text, isKey || inSchema(path) || isTerm(path) && !strings.ContainsAny(text, " =:"))
	}
	if redacted == text {
		return raw
	}
	return wire.Quote(redacted)
}

// secretAt reports whether a value is a secret because of its path. In a schema, a property called password only describes
// a secret, and just its default is one.
func (r *Redactor) secretAt(path []string) bool {
	schema := inSchema(path)
	for _, rule := range r.rules {
		// The type of a content block is what makes the rest of it readable.
		if (rule.anchored || !schema) && rule.covers(path) {
			return len(path) < 3 || path[len(path)-1] != "type" || path[len(path)-3] != "content"
		}
	}
	// In a round trip, the server names each question, and "password" may hold a whole request or answer.
	if len(path) > 2 && (path[1] == "inputRequests" || path[1] == "inputResponses") {
		path = path[3:]
	}
	if n := len(path); schema {
		return r.Sharing && n > 2 && path[n-1] == "default" && secretName(path[n-2])
	}
	return r.Sharing && slices.ContainsFunc(path, secretName)
}

// isTerm reports whether the value at path is one of the protocol's own words.
func isTerm(path []string) bool {
	terms := []string{"type", "role", "mimeType", "resultType", "protocolVersion", "level", "status", "mode", "action"}
	return len(path) > 0 && !slices.Contains(path, "arguments") && slices.Contains(terms, path[len(path)-1])
}

func inSchema(path []string) bool {
	return len(path) > 1 && path[1] == "capabilities" || slices.ContainsFunc(path, func(key string) bool {
		return key == "inputSchema" || key == "outputSchema" || key == "requestedSchema"
	})
}
