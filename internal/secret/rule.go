package secret

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/flagerr"
)

// rule is one of the user's --redact values: a path or a regular expression. One that could be either is used as both.
type rule struct {
	text     string
	path     []string
	anchored bool // the path starts at the message's top
	pattern  *regexp.Regexp
	used     bool
}

// splitPath reads a path such as $.params.items[0].name. [] is any element, and \. a dot inside a key. It reports false for
// a text that can only be a regular expression.
func splitPath(text string) (path []string, ok bool) {
	const escapedDot = "\x00"
	text = strings.TrimPrefix(strings.TrimPrefix(text, "$"), ".")
	dotted := strings.NewReplacer(`\.`, escapedDot, "[]", ".*", "[", ".", "]", "").Replace(text)
	for key := range strings.SplitSeq(dotted, ".") {
		path = append(path, strings.ReplaceAll(key, escapedDot, "."))
	}
	return path, !strings.ContainsAny(dotted, `\^$|?+(){} `) && !slices.Contains(path, "")
}

func parseRule(text string) (*rule, error) {
	r := &rule{text: text}
	path, isPath := splitPath(text)
	if isPath && len(path) > 1 && slices.Contains([]string{"params", "result", "error"}, path[0]) {
		r.path, r.anchored = path, true
		return r, nil
	}
	if isPath && !strings.Contains(text, "[") && path[len(path)-1] != "*" {
		r.path = path
	}
	var err error
	r.pattern, err = regexp.Compile(text)
	if err == nil && r.pattern.MatchString("") {
		err = errors.New("it matches the empty text")
	}
	if err != nil && r.path == nil {
		return nil, flagerr.ValueErrorf("redact", text,
			"bad --redact %q: %w; give a path such as params.arguments.pin, or a regular expression", text, err)
	}
	if err != nil {
		r.pattern = nil
	}
	return r, nil
}

// covers reports whether the value at path is the rule's, or lies inside it.
func (r *rule) covers(path []string) bool {
	if r.path == nil {
		return false
	}
	lastStart := len(path) - len(r.path)
	if r.anchored {
		lastStart = min(lastStart, 0)
	}
	matches := func(want, key string) bool { return want == key || want == "*" || want == "#" }
	for start := 0; start <= lastStart; start++ {
		if slices.EqualFunc(r.path, path[start:start+len(r.path)], matches) {
			r.used = true
			return true
		}
	}
	return false
}

func (r *rule) mask(text string, replace replacer) string {
	if r.pattern == nil {
		return text
	}
	// Only what lies between placeholders is searched, so that a second rule does not damage the first one's work.
	var out strings.Builder
	for text != "" {
		end, next := len(text), len(text)
		if i := strings.Index(text, hidden+"-"); i >= 0 {
			end, next = i, min(i+placeholderSize, len(text))
		}
		out.WriteString(r.pattern.ReplaceAllStringFunc(text[:end], func(match string) string {
			r.used = true
			return replaceOnce(match, replace)
		}))
		out.WriteString(text[end:next])
		text = text[next:]
	}
	return out.String()
}
