package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/portability"
)

// Listing is a server's tools.
type Listing struct {
	Tools  []ListedTool `json:"tools"`
	Bytes  int          `json:"bytes"`
	Tokens int          `json:"tokens"`
	Whole  bool         `json:"whole,omitempty"` // each tool is shown with its definition and all its problems
}

// ListedTool is one definition, with what it costs.
type ListedTool struct {
	Index      int             `json:"index"`
	Name       string          `json:"name"`
	Hints      []string        `json:"hints"`
	Bytes      int             `json:"bytes"`    // of the compact definition
	Tokens     int             `json:"tokens"`   // estimated, of what a model is sent
	Problems   []Problem       `json:"problems"` // the worst first
	Definition json.RawMessage `json:"definition"`
}

// Problem is a rule of portability that a tool meets.
type Problem struct {
	Rule    string       `json:"rule"`
	Outcome string       `json:"outcome"`
	Common  bool         `json:"common,omitempty"` // nearly every server meets it
	Path    string       `json:"path,omitempty"`
	Message string       `json:"message"`
	Hint    string       `json:"hint"`
	Hosts   []HostEffect `json:"hosts"`
}

// HostEffect is what one host does about a problem, and how that is known.
type HostEffect struct {
	Host     string `json:"host"`
	Outcome  string `json:"outcome"`
	Source   string `json:"source"`
	Date     string `json:"date"`
	Sureness string `json:"sureness"`
}

// ListedToolOf describes a tool's definition, which has been examined as tool.
func ListedToolOf(index int, raw string, tool *portability.Tool) ListedTool {
	raw = portability.Compact(raw)
	forModel := len(tool.Name) + len(gjson.Get(raw, "description").Str) + len(gjson.Get(raw, "inputSchema").Raw)
	t := ListedTool{
		Index: index, Name: tool.Name, Hints: hintsOf(raw), Bytes: len(raw), Definition: json.RawMessage(raw),
		Tokens:   (forModel + portability.BytesPerToken - 1) / portability.BytesPerToken,
		Problems: []Problem{},
	}
	for _, p := range tool.Problems {
		t.Problems = append(t.Problems, ProblemOf(p))
	}
	return t
}

// hintsOf returns the annotations that a tool states, in words.
func hintsOf(raw string) []string {
	hints := []string{}
	annotations := gjson.Get(raw, "annotations")
	readOnly := annotations.Get("readOnlyHint").Raw == "true"
	for _, hint := range []struct{ key, ifTrue, ifFalse string }{
		{"readOnlyHint", "read-only", "writes"},
		{"destructiveHint", "destructive", "additive"},
		{"idempotentHint", "idempotent", ""},
		{"openWorldHint", "open-world", ""},
	} {
		word := map[string]string{"true": hint.ifTrue, "false": hint.ifFalse}[annotations.Get(hint.key).Raw]
		// The specification gives these two a meaning only for a tool that writes.
		moot := readOnly && (hint.key == "destructiveHint" || hint.key == "idempotentHint")
		if word != "" && !moot {
			hints = append(hints, word)
		}
	}
	return hints
}

// ProblemOf returns a problem as a report has it.
func ProblemOf(p portability.Problem) Problem {
	problem := Problem{
		Rule: p.Rule.Name, Outcome: p.Outcome().String(), Common: p.Rule.Spread == portability.Universal,
		Path: p.Path, Message: "it has " + p.String(), Hint: p.Rule.Fix,
	}
	for _, e := range p.Effects {
		problem.Hosts = append(problem.Hosts, HostEffect{
			Host: e.Host.ID, Outcome: e.Outcome.String(), Source: e.Source.Text, Date: e.Source.Date, Sureness: string(e.Source.Sure),
		})
	}
	return problem
}

// Add appends a tool, and counts it in the totals.
func (l *Listing) Add(t ListedTool) {
	l.Tools = append(l.Tools, t)
	l.Bytes += t.Bytes
	l.Tokens += t.Tokens
}

func (l *Listing) sections() []Section {
	s := Section{Title: "Tools"}
	s.Table.Columns = []string{"index", "tool", "hints", "bytes", "tokens"}
	s.Table.Tones = map[string]Status{}
	for outcome := portability.RequestFails; outcome < portability.Changed; outcome++ {
		s.Table.Tones[outcome.String()] = Warned
	}
	anyTrouble := slices.ContainsFunc(l.Tools, func(t ListedTool) bool { return t.worst() != "-" })
	for _, t := range l.Tools {
		row := []string{
			fmt.Sprint(t.Index), human.Clip(t.Name, 70), cmp.Or(strings.Join(t.Hints, ", "), "-"),
			fmt.Sprint(t.Bytes), fmt.Sprint(t.Tokens),
		}
		if anyTrouble {
			row = append(row, t.worst())
		}
		s.Table.Rows = append(s.Table.Rows, row)
	}
	if anyTrouble {
		s.Table.Columns = append(s.Table.Columns, "on some host")
	}
	s.Text = []string{fmt.Sprintf("%s in all: %s, about %s (a token for each %d bytes of name, description and input schema).",
		human.Count(len(l.Tools), "tool"), human.Count(l.Bytes, "byte"), human.Count(l.Tokens, "token"), portability.BytesPerToken)}
	sections := []Section{s}
	if l.Whole {
		for _, t := range l.Tools {
			sections = append(sections, t.sections()...)
		}
	}
	return sections
}

// worst returns the gravest outcome that is not common to nearly all servers.
func (t ListedTool) worst() string {
	i := slices.IndexFunc(t.Problems, func(p Problem) bool { return !p.Common })
	if i < 0 {
		return "-"
	}
	return t.Problems[i].Outcome
}

// sections show one tool whole.
func (t ListedTool) sections() []Section {
	var indented bytes.Buffer
	if err := json.Indent(&indented, t.Definition, "", "  "); err != nil {
		indented.Write(t.Definition)
	}
	sections := []Section{{Title: "Definition", Text: []string{indented.String()}}}
	for _, p := range t.Problems {
		s := Section{Title: "Rule " + p.Rule, Text: []string{p.Message, "to mend it: " + p.Hint}}
		s.Table.Columns = []string{"host", "outcome", "sureness", "date", "source"}
		for _, h := range p.Hosts {
			s.Table.Rows = append(s.Table.Rows, []string{h.Host, h.Outcome, h.Sureness, h.Date, h.Source})
		}
		sections = append(sections, s)
	}
	return sections
}
