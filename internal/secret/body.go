package secret

import (
	"html"
	"net/url"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// maskBody hides the credentials in an HTTP body that carries no message, and adds them to the Set. Equal ones get equal
// placeholders, so that a token which a server issued can be known again when the client sends it back.
func (m *Masker) maskBody(body string) string {
	masked := m.maskWords(body)
	if !strings.HasSuffix(body, human.Ellipsis) {
		return masked
	}
	return m.secrets.maskAtCut(strings.TrimSuffix(masked, human.Ellipsis)) + human.Ellipsis
}

// maskAtCut hides what may be the start of a secret at the end of a text: of a known one, or of a token that is too short
// to be recognised.
func (s *Set) maskAtCut(text string) string {
	if strings.HasSuffix(text, hidden) {
		return text
	}
	start := len(text)
	for start > 0 && wordEnd(text[:start], start-1) == start {
		start--
	}
	if word := text[start:]; len(word) < 2*minTokenSize && distinctive(word) {
		return text[:start] + hidden
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.echoes.trimHead(text)
}

func (m *Masker) maskWords(body string) string {
	learn := func(secret string) string {
		m.secrets.learn(secret)
		return m.salt.placeholder(secret)
	}
	switch start := strings.TrimSpace(body); {
	case strings.HasPrefix(start, "{"), strings.HasPrefix(start, "["):
		body = maskOAuth(body, learn)
	case strings.HasPrefix(start, "<"):
		body = maskMarkup(body, learn)
	case isForm(start):
		body = maskParameters(start, secretParameter, func(value string) string {
			if plain, err := url.QueryUnescape(value); err == nil {
				value = plain
			}
			return learn(value)
		}) + body[strings.Index(body, start)+len(start):]
	}
	return maskLogged(m.secrets.replaceInProse(maskCredentials(body, hide), m.salt.placeholder))
}

// isForm reports whether a text begins with NAME=, as a form does and a sentence or a page does not.
func isForm(text string) bool {
	name, _, found := strings.Cut(text, "=")
	return found && !strings.ContainsAny(name, " <\n")
}

// maskOAuth handles the bodies of sign-ins, which cross the proxy beside MCP: forms, and JSON that is not JSON-RPC.
func maskOAuth(body string, replace replacer) string {
	if strings.Contains(body, `"jsonrpc"`) {
		return body
	}
	secret := secretName
	// Elsewhere a member called code is mostly the name of an error.
	signs := []string{"grant_type", "device_code", "code_verifier", "redirect_uri", `"state"`}
	if slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(body, sign) }) {
		secret = secretParameter
	}
	if wire.Scan(body, nil) != nil {
		return maskAssignments(body, secret, replace)
	}
	return rewrite(body, func(path []string, raw string, isKey bool) string {
		if isKey || raw[0] != '"' || len(path) == 0 {
			return raw
		}
		text := wire.Unquote(raw)
		if secret(path[len(path)-1]) || isInsideSecret(path) && distinctive(text) {
			return wire.Quote(replaceOnce(text, replace))
		}
		if masked := maskCredentials(text, hide); masked != text && strings.Contains(raw, `\`) { // escapes hide a URL's shape
			return wire.Quote(masked)
		}
		return raw
	})
}

// isInsideSecret reports whether a path leads to an element or the value of a secret, as tokens.0 and password.value do.
func isInsideSecret(path []string) bool {
	if len(path) < 2 {
		return false
	}
	parent, last := path[len(path)-2], path[len(path)-1]
	isIndex := strings.Trim(last, "0123456789") == ""
	return (isIndex || last == "value") && (secretName(parent) || secretName(strings.TrimSuffix(parent, "s")))
}

// markupValue matches a name and its value: an XML element with text, or a field of a form, in which OAuth may post a code.
var markupValue = lazy.Regexp(`(?i)<([\w:.-]+)>\s*([^<\s]+)|\bname=["']([\w.-]+)["'][^<>]*?\bvalue=["']([^"'<>]+)`)

func maskMarkup(body string, replace replacer) string {
	return markupValue().ReplaceAllStringFunc(body, func(match string) string {
		groups := markupValue().FindStringSubmatch(match)
		element, field, value := groups[1], groups[3], groups[2]+groups[4]
		if distinctive(value) && (secretName(element) || secretParameter(field)) {
			return strings.TrimSuffix(match, value) + replaceOnce(html.UnescapeString(value), replace)
		}
		return match
	})
}

// httpBody redacts a body that carries no message. JSON gets the rules that a message would, since it may be one that was
// refused. If it was cut short, paths cannot be followed in it, and so none of it is kept.
func (r *Redactor) httpBody(text string) string {
	m := wire.Parse(text)
	hasPaths := slices.ContainsFunc(r.rules, func(rule *rule) bool { return rule.path != nil })
	if !m.IsJSON() && hasPaths && strings.HasPrefix(strings.TrimLeft(text, " \t\r\n["), "{") {
		return hidden
	}
	return r.body(&m)
}
