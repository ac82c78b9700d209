package secret

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// rule is one of the user's --redact values: a path, a regular expression, or where it reads as both, both.
type rule struct {
	text     string
	path     []string
	anchored bool // the path starts at the message's top
	pattern  *regexp.Regexp
	used     bool
}

func parseRule(text string) (*rule, error) {
	r := &rule{text: text}
	dotted := strings.NewReplacer(`\.`, "\x00", "[]", ".*", "[", ".", "]", "").Replace(strings.TrimPrefix(strings.TrimPrefix(text, "$"), "."))
	path := mapStrings(strings.Split(dotted, "."), func(key string) string { return strings.ReplaceAll(key, "\x00", ".") })
	plain := !strings.ContainsAny(dotted, `\^$|?+(){} `) && !slices.Contains(path, "")
	if plain && len(path) > 1 && slices.Contains([]string{"params", "result", "error"}, path[0]) {
		r.path, r.anchored = path, true
		return r, nil
	}
	if plain && !strings.Contains(text, "[") && path[len(path)-1] != "*" {
		r.path = path
	}
	var err error
	r.pattern, err = regexp.Compile(text)
	if err == nil && r.pattern.MatchString("") {
		err = errors.New("it matches the empty text")
	}
	if err != nil && r.path == nil {
		return nil, fmt.Errorf("bad --redact %q: %w; give a path such as params.arguments.pin, or a regular expression", text, err)
	} else if err != nil {
		r.pattern = nil
	}
	return r, nil
}

// covers reports whether the value at path is the rule's, or lies inside it.
func (r *rule) covers(path []string) bool {
	for start := 0; r.path != nil && start+len(r.path) <= len(path) && (start == 0 || !r.anchored); start++ {
		if slices.EqualFunc(r.path, path[start:start+len(r.path)], func(want, key string) bool {
			return want == key || want == "*" || want == "#"
		}) {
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
			end, next = i, min(i+len(hidden)+9, len(text))
		}
		out.WriteString(r.pattern.ReplaceAllStringFunc(text[:end], func(match string) string {
			r.used = true
			return swap(match, replace)
		}))
		out.WriteString(text[end:next])
		text = text[next:]
	}
	return out.String()
}
