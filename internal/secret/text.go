package secret

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

// minTokenSize is the length of the shortest token that knownTokens matches.
const minTokenSize = 20

var knownTokens = lazy.Regexp(`\b(?:` + strings.Join([]string{
	`sk-[\w-]{17,}`, `[sr]k_(?:live|test)_\w{12,}`, `whsec_\w{20,}`, `gh[pousr]_\w{20,}`,
	`github_pat_\w{20,}`, `glpat-[\w-]{16,}`,
	`x(?:ox[a-z]|app)-[\w-]{15,}`, `A[KS]IA[A-Z0-9]{16}\b`, `AIza[\w-]{35}`, `ya29\.[\w.-]{20,}`,
	`(?:npm|hf|ntn|gsk)_[A-Za-z0-9]{30,}`,
	`pypi-AgE[\w-]{20,}`, `SG\.[\w-]{16,}\.[\w-]{16,}`, `eyJ[\w-]{8,}\.[\w-]{3,}\.[\w-]*`,
}, "|") + ")")

// maskKnownTokens replaces the tokens that well-known issuers make recognisable. Only long words are worth the expression's time.
func maskKnownTokens(text string, replace replacer) string {
	var out strings.Builder
	done := 0
	for start := 0; start < len(text); {
		i := wordEnd(text, start)
		if i-start >= minTokenSize {
			if after := escapeEnd(text, start); after < i && knownTokens().MatchString(text[after:i]) {
				start = after
			}
			if word := text[start:i]; knownTokens().MatchString(word) {
				out.WriteString(text[done:start])
				out.WriteString(knownTokens().ReplaceAllStringFunc(word, replace))
				done = i
			}
		}
		start = i + 1
	}
	if done == 0 {
		return text
	}
	return out.String() + text[done:]
}

// escapeEnd handles a token that follows an escape such as \n, \u003d, %3D or a terminal's colour, where the escape's last
// characters look like the start of the word at i. It returns the end of that escape, or len(text) if there is none.
func escapeEnd(text string, i int) int {
	switch {
	case i == 0:
	case text[i-1] == '\\' && text[i] == 'u':
		return i + 5
	case text[i-1] == '\\':
		return i + 1
	case text[i-1] == '%':
		return i + 2
	case text[i-1] == '[' || text[i-1] == ';':
		if rest := strings.TrimLeft(text[i:], "0123456789"); strings.HasPrefix(rest, "m") {
			return len(text) - len(rest) + 1
		}
	}
	return len(text)
}

func wordEnd(text string, i int) int {
	for i < len(text) && (isAlphanumeric(text[i]) || text[i] == '_' || text[i] == '-' || text[i] == '.') {
		i++
	}
	return i
}

func isAlphanumeric(c byte) bool { return c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z' }

type textPatterns struct{ url, scheme, privateKey, keyLine *regexp.Regexp }

var patterns = sync.OnceValue(func() textPatterns {
	return textPatterns{
		url:        regexp.MustCompile(`://[^\s"'<>\\]+`),
		scheme:     regexp.MustCompile(`(?i)\b(?:Bearer|Basic) +[\w.~+/-]{8,}=*`),
		keyLine:    regexp.MustCompile(`[A-Za-z0-9+/]{32}|^\s*[A-Za-z0-9+/]+=*\s*$|Proc-Type:|DEK-Info:`),
		privateKey: regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)`),
	}
})

// maskCredentials replaces what can only be a credential in any text: parts of URLs, HTTP authorization and known tokens.
func maskCredentials(text string, replace replacer) string {
	if strings.Contains(text, "PRIVATE KEY-----") {
		text = patterns().privateKey.ReplaceAllStringFunc(text, replace)
	}
	if strings.Contains(text, "://") && strings.ContainsAny(text, "@=") {
		text = patterns().url.ReplaceAllStringFunc(text, func(u string) string { return maskURL(u, replace) })
	}
	if strings.Contains(text, "earer ") || strings.Contains(text, "asic ") {
		text = patterns().scheme.ReplaceAllStringFunc(text, func(match string) string {
			start := strings.LastIndexByte(match, ' ') + 1
			if token := strings.TrimRight(match[start:], "."); distinctive(token) {
				return match[:start] + replaceOnce(token, replace) + match[start+len(token):]
			}
			return match
		})
	}
	return maskKnownTokens(text, replace)
}

// maskText is maskCredentials, and also replaces the values of secret names: password=x, "token": "x", --api-key x.
func maskText(text string, replace replacer) string {
	return maskAssignments(maskCredentials(text, replace), secretLabel, replace)
}

// secretLabel is secretName for free text, where "pass" is mostly a test's result.
func secretLabel(name string) bool { return !strings.EqualFold(name, "pass") && secretName(name) }

// maskLogged hides the values of secret names in a line of a log. It spares prose, as in "token: expired", and the source
// code in a stack trace.
func maskLogged(line string) string {
	return maskAssignments(line, secretLabel, func(value string) string {
		isRandom := distinctive(value) || len(value) >= 6 && mixesLettersAndDigits(value)
		if isRandom && !strings.ContainsAny(value, "( ") {
			return hidden
		}
		return value
	})
}

func mixesLettersAndDigits(text string) bool {
	return strings.ContainsFunc(text, unicode.IsLetter) && strings.ContainsFunc(text, unicode.IsDigit)
}

func maskAssignments(text string, secret func(name string) bool, replace replacer) string {
	var out strings.Builder
	done, previous := 0, ""
	for i := 0; i < len(text); i++ {
		end := wordEnd(text, i)
		name := text[i:end]
		i = end
		if name == "" {
			continue
		}
		label := name
		if strings.EqualFold(name, "value") && secret(previous) { // as in {"name": "DB_PASSWORD", "value": "…"}
			label = previous
		}
		previous = name
		// The name may be quoted, and in JSON that is itself in a string, its quotes escaped.
		rest, assigns := strings.TrimLeft(strings.TrimLeft(text[end:], `\"'`), " \t"), false
		if rest != "" && (rest[0] == ':' || rest[0] == '=') {
			rest, assigns = strings.TrimLeft(rest[1:], " \t"), true
		} else if strings.HasPrefix(name, "--") && strings.HasPrefix(text[end:], " ") {
			assigns = true
		}
		if !assigns || !secret(label) {
			continue
		}
		start, end := valueAt(text, len(text)-len(rest), valueStops(text[:end-len(name)], name))
		out.WriteString(text[done:start])
		out.WriteString(replaceOnce(text[start:end], replace))
		done, i = end, end
		previous = ""
	}
	if done == 0 {
		return text
	}
	return out.String() + text[done:]
}

// valueStops returns the characters that end a value without quotes.
func valueStops(before, name string) string {
	before = strings.TrimSuffix(before, "export ")
	switch {
	case strings.HasSuffix(strings.ToLower(name), "cookie"):
		return "\r\n\"'"
	case name == strings.ToUpper(name) && (before == "" || strings.HasSuffix(before, "\n")): // a line of an environment
		return " \t\r\n\"'"
	}
	return " \t\r\n\"'&,;})]"
}

// valueAt finds the value that starts at i, without its quotes or its HTTP scheme.
func valueAt(text string, i int, stops string) (start, end int) {
	rest := text[i:]
	quote := ""
	if bare := strings.TrimLeft(rest, `\`); strings.HasPrefix(bare, `"`) || strings.HasPrefix(bare, "'") {
		quote = rest[:len(rest)-len(bare)+1]
	}
	start = i + len(quote)
	for _, scheme := range []string{"bearer ", "basic ", "token "} {
		if len(text)-start > len(scheme) && strings.EqualFold(text[start:start+len(scheme)], scheme) {
			start += len(scheme)
		}
	}
	if quote != "" {
		for end = start; end < len(text) && text[end] != '\n' && !strings.HasPrefix(text[end:], quote); end++ {
			if text[end] == '\\' && len(quote) == 1 && end+1 < len(text) {
				end++
			}
		}
		return start, end
	}
	value := text[start:]
	if n := strings.IndexAny(value, stops); n >= 0 {
		value = value[:n]
	}
	if value == "" || strings.ContainsAny(value[:1], "{[=$:") || strings.HasPrefix(value, "--") ||
		slices.Contains([]string{"true", "false", "null"}, value) {
		return start, start
	}
	return start, start + len(value)
}
