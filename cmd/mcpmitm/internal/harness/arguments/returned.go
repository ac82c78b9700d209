package arguments

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
	"github.com/mcpmitm/mcpmitm/internal/secret"
)

const (
	maxReturned      = 2000     // values in all
	maxReturnedAlike = 8        // of one tool under one name
	maxValueLength   = 300      // a longer text is content, not a name
	maxResultLength  = 1 << 20  // a longer result is not read
	maxProseLength   = 16 << 10 // of a text that is not JSON, only this much is read
)

// returnedValue is a string or a number in a tool's result.
type returnedValue struct {
	value any
	tool  string
	name  []string // the words of its property's name
	owner []string // those of the enclosing property and of the tool, which say what an "id" is the id of
}

// Learn keeps the ids, names and paths in the result of a tool's call, to offer them to other tools.
func (s *Source) Learn(tool, result string) { s.LearnExcept(tool, result, "") }

// LearnExcept is Learn without the strings in some JSON. A tool that only reads and repeats a made-up name has not made it real.
func (s *Source) LearnExcept(tool, result, sent string) {
	if tool == "" || len(result) > maxResultLength || gjson.Get(result, "isError").Bool() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	l := learner{s, tool, sent}
	l.learnValue(generate.Decode(gjson.Get(result, "structuredContent").Raw))
	for _, block := range gjson.Get(result, "content").Array() {
		l.learnValue(map[string]any{"uri": block.Get("uri").Str})
		l.learnValue(map[string]any{"uri": block.Get("resource.uri").Str})
		l.learnText(block.Get("text").Str)
		l.learnText(block.Get("resource.text").Str)
	}
}

// learner reads one result.
type learner struct {
	*Source
	tool, sent string
}

// learnText reads the JSON that a text is or ends in, or else its absolute paths and its "name: value" pairs.
func (l learner) learnText(text string) {
	if start := strings.IndexAny(text, "{["); start >= 0 {
		if value := generate.Decode(text[start:]); value != nil {
			l.learnValue(value)
			text = text[:start]
		}
	}
	for line := range strings.Lines(text[:min(len(text), maxProseLength)]) {
		words := strings.Fields(line)
		for i, word := range words {
			word = strings.Trim(word, `"'(),.;:`)
			switch {
			case filepath.IsAbs(word):
				l.learnValue(map[string]any{"path": word})
			case i > 0 && (strings.HasSuffix(words[i-1], ":") || strings.EqualFold(words[i-1], "id")):
				l.learnValue(map[string]any{strings.Trim(words[i-1], "(:"): word})
			}
		}
	}
}

func (l learner) learnValue(whole any) {
	generate.Walk(whole, func(path generate.Path, value any) {
		name := generate.Words(path.Name())
		if len(name) == 0 || slices.Equal(name, []string{"result"}) {
			name = generate.Words(l.tool) // a bare list, as from list_projects
			name = name[max(len(name)-1, 0):]
		}
		if len(l.returned) == maxReturned || len(name) == 0 || !couldNameSomething(name, value) {
			return
		}
		alike := 0
		for _, known := range l.returned {
			if known.tool == l.tool && slices.Equal(known.name, name) {
				alike++
				if known.value == value || alike == maxReturnedAlike {
					return
				}
			}
		}
		if text, isText := value.(string); isText {
			if strings.Contains(l.sent, generate.Encode(text)) {
				return
			}
			value = strings.Clone(text)
		}
		owner := slices.Concat(generate.Words(path[:max(len(path)-1, 0)].Name()), generate.Words(l.tool))
		l.returned = append(l.returned, returnedValue{value: value, tool: l.tool, name: name, owner: owner})
	})
}

// couldNameSomething leaves out content, amounts, and what was masked in a recording.
func couldNameSomething(name []string, value any) bool {
	switch v := value.(type) {
	case string:
		return v != "" && len(v) <= maxValueLength && !strings.Contains(v, "\n") && !secret.IsMasked(v)
	case json.Number:
		return slices.Contains([]string{"id", "number", "key"}, name[len(name)-1])
	}
	return false
}
