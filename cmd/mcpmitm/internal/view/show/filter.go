package show

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/mcpmitm/mcpmitm/internal/glob"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Filter chooses entries. Each field that is set narrows the choice, except that Faults and Findings together take both.
type Filter struct {
	Session, Method, Tool string // globs
	Search                string // text in a message, a header or a line of stderr, in any letter case
	Faults, Findings      bool
}

// Match reports whether the filter chooses e.
func (f Filter) Match(e Entry) bool {
	marked := f.Faults && (len(e.Faults) > 0 || e.Type == wire.EventDelivery || e.Type == wire.EventFaults) ||
		f.Findings && (len(e.Findings) > 0 || e.Type == wire.EventFinding)
	if (f.Faults || f.Findings) && !marked || !fits(f.Session, e.Session) {
		return false
	}
	if f.Method != "" || f.Tool != "" {
		found := f.fitsSubject(e.Subject())
		for i, step := range e.steps {
			if step.Call != nil && step.Role != sessions.RoleNews {
				found = found || f.fitsSubject(step.Call.Method, step.Call.Tool)
			}
			if i < len(e.Message.Items) {
				found = found || f.fitsSubject(e.Message.Items[i].Method, e.Message.Items[i].Tool())
			}
		}
		if !found {
			return false
		}
	}
	return f.Search == "" || e.contains(strings.ToLower(f.Search))
}

func (f Filter) fitsSubject(method, tool string) bool {
	return fits(f.Method, method) && fits(f.Tool, tool)
}

func fits(pattern, text string) bool { return pattern == "" || text != "" && glob.Match(pattern, text) }

func (e Entry) contains(lower string) bool {
	body := e.Message.Raw
	if e.Model != nil {
		body = e.modelText()
	}
	texts := []string{e.Title(), e.Text, body}
	// A string may hold JSON, whose own escapes are then escaped again.
	for _, text := range []string{e.Text, body} {
		for depth := 0; depth < 2 && strings.Contains(text, `\`); depth++ {
			text = unescape(text)
			texts = append(texts, text)
		}
	}
	for name, values := range e.Header {
		texts = append(texts, name+": "+strings.Join(values, ", "))
	}
	for _, f := range e.Findings {
		texts = append(texts, f.ID, f.Message)
	}
	for _, text := range texts {
		if strings.Contains(strings.ToLower(text), lower) {
			return true
		}
	}
	return false
}

var escapes = map[byte]rune{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// unescape replaces JSON's escapes wherever they are, so the text need not be valid.
func unescape(text string) string {
	var plain strings.Builder
	plain.Grow(len(text))
	for {
		before, rest, found := strings.Cut(text, `\`)
		plain.WriteString(before)
		if !found {
			return plain.String()
		}
		r, length := escapeAt(rest)
		plain.WriteRune(r)
		text = rest[length:]
	}
}

// escapeAt reads what follows a backslash. If that is no escape, the backslash stands for itself.
func escapeAt(text string) (r rune, length int) {
	if text != "" && escapes[text[0]] != 0 {
		return escapes[text[0]], 1
	}
	first, ok := codeUnit(text, "u")
	if !ok {
		return '\\', 0
	}
	second, _ := codeUnit(text[5:], `\u`)
	if pair := utf16.DecodeRune(first, second); pair != utf8.RuneError {
		return pair, 11
	}
	return first, 5
}

func codeUnit(text, prefix string) (rune, bool) {
	digits, ok := strings.CutPrefix(text, prefix)
	if !ok || len(digits) < 4 {
		return 0, false
	}
	unit, err := strconv.ParseUint(digits[:4], 16, 16)
	return rune(unit), err == nil
}
