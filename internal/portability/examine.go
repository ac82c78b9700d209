package portability

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

const (
	maxWord  = 80
	maxWords = 6
	maxPath  = 160
)

// Scope says which rules apply. Its zero value is every host, outside the strict modes.
type Scope struct {
	Hosts  []*Host // empty for all
	Strict bool
	Server string // the server's name in a host's configuration, which hosts put before a tool's; empty if unknown
	// Live keeps only what is worth saying in the midst of traffic: the rare rules by which something fails or is lost.
	Live bool
}

// Problem is a rule that something meets. It holds on to no part of what was examined but a tool's name.
type Problem struct {
	Rule    *Rule
	Effects []Effect // those that apply, the worst first
	Words   []string // the first few keywords, names or amounts that meet the rule
	Path    string   // of the first place, if that is in a schema
	Places  int      // in schemas
}

// Outcome returns the worst effect's.
func (p Problem) Outcome() Outcome { return p.Effects[0].Outcome }

// Tool is an examined definition.
type Tool struct {
	Name     string
	Problems []Problem // the worst first
	Partial  bool      // a schema was too large or too deep to be examined whole

	resultLimit      int // in characters, as it declares to Claude Code
	optional, unions int // parameters, counted only for the strict modes
}

type definition struct {
	name, fullName string
	fields         members
	input, output  *schema
}

type result struct {
	tool    *Tool // nil if it is not a tool's
	raw     string
	onStdio bool
}

// Tool examines a definition, which is JSON.
func (s Scope) Tool(raw string) *Tool {
	d := &definition{fields: membersOf(raw)}
	d.name = text(d.fields.get("name"))
	d.fullName = d.name
	if s.Server != "" {
		d.fullName = s.Server + "_" + d.name
	}
	d.input = readSchema("inputSchema", d.fields.get("inputSchema"))
	d.output = readSchema("outputSchema", d.fields.get("outputSchema"))
	t := &Tool{Name: strings.Clone(d.name), Partial: d.input.partial || d.output.partial}
	t.resultLimit, _ = strconv.Atoi(membersOf(d.fields.get("_meta")).get("anthropic/maxResultSizeChars")) // zero if it has none
	if s.Strict {
		t.optional = len(d.input.everywhere(optionalProperties))
		t.unions = len(d.input.everywhere(unionProperty))
	}
	t.Problems = s.problems(func(rule *Rule) []spot {
		if rule.inInput != nil {
			return d.input.everywhere(rule.inInput)
		}
		return ask(rule.inTool, d)
	})
	return t
}

// List returns the problems of a whole list, beside those of each tool.
func (s Scope) List(tools []*Tool) []Problem {
	return s.problems(func(rule *Rule) []spot { return ask(rule.inList, tools) })
}

// Instructions returns the problems of a server's instructions.
func (s Scope) Instructions(instructions string) []Problem {
	if len(instructions) <= claudeCodeText {
		return nil
	}
	return s.problems(func(rule *Rule) []spot { return ask(rule.inInstructions, instructions) })
}

// Result returns the problems of a result, which is JSON. The tool is nil if the request was no call of one.
func (s Scope) Result(tool *Tool, raw string, onStdio bool) []Problem {
	return s.problems(func(rule *Rule) []spot { return ask(rule.inResult, &result{tool, raw, onStdio}) })
}

// ask applies one of a rule's finders, which it may not have.
func ask[T any](find func(T) []spot, subject T) []spot {
	if find == nil {
		return nil
	}
	return find(subject)
}

func (s Scope) problems(find func(*Rule) []spot) []Problem {
	var all []Problem
	for _, rule := range Rules() {
		if rule.Strict && !s.Strict || s.Live && !rule.IsLive() {
			continue
		}
		spots := find(rule)
		effects := s.effects(rule, spots)
		if len(effects) > 0 && (!s.Live || effects[0].Outcome != Changed) {
			all = append(all, newProblem(rule, effects, spots))
		}
	}
	slices.SortStableFunc(all, func(a, b Problem) int { return cmp.Compare(a.Outcome(), b.Outcome()) })
	return all
}

// IsLive reports whether the rule is told in live traffic.
func (r *Rule) IsLive() bool {
	return r.Spread == Rare && !r.Strict && slices.ContainsFunc(r.Effects, func(e Effect) bool { return e.Outcome != Changed })
}

// effects returns what the hosts in scope do about some spots, the worst first.
func (s Scope) effects(rule *Rule, spots []spot) []Effect {
	var all, inScope []Effect
	for _, e := range rule.Effects {
		if slices.ContainsFunc(spots, e.appliesTo) {
			all = append(all, e)
		}
	}
	for _, e := range all {
		if len(s.Hosts) == 0 || slices.ContainsFunc(s.Hosts, func(h *Host) bool { return h.suffers(e, rule, all) }) {
			inScope = append(inScope, e)
		}
	}
	slices.SortStableFunc(inScope, func(a, b Effect) int { return cmp.Compare(a.Outcome, b.Outcome) })
	return inScope
}

func newProblem(rule *Rule, effects []Effect, spots []spot) Problem {
	p := Problem{Rule: rule, Effects: effects}
	var last *node
	for _, at := range spots {
		if !slices.ContainsFunc(effects, func(e Effect) bool { return e.appliesTo(at) }) {
			continue
		}
		p.Words = withWord(p.Words, human.Clip(at.word, maxWord))
		if at.node == nil || at.node == last {
			continue
		}
		if last == nil {
			p.Path = human.Clip(at.node.path(), maxPath)
		}
		last = at.node
		p.Places++
	}
	return p
}

// withWord adds a word that is new, and an ellipsis for those beyond the first few.
func withWord(words []string, word string) []string {
	switch {
	case word == "" || len(words) > maxWords || slices.Contains(words, word):
		return words
	case len(words) == maxWords:
		return append(words, "…")
	}
	return append(words, word)
}
