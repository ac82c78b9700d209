// Package portability knows what model APIs and hosts refuse or silently change in a tool, though MCP allows it. The rules
// are data, and each effect has its source, date and sureness. What rests on one report or an old one is left out.
package portability

import (
	"slices"
	"sync"
)

// Outcome is what a problem costs. The worst is the least.
type Outcome int

// The outcomes.
const (
	RequestFails Outcome = iota // each request to the model that carries the tool, so the other tools are lost too
	ListRefused
	ToolDropped
	ContentLost
	Changed
)

func (o Outcome) String() string {
	return [...]string{"request fails", "list refused", "tool dropped", "content lost", "silently changed"}[o]
}

// Spread is how many sound servers meet a rule, which decides where it is told.
type Spread int

// The spreads.
const (
	Rare      Spread = iota // advice, in live traffic too if something fails or is lost
	Usual                   // an SDK writes it by default, or it seldom bites: advice only where the tools are the subject
	Universal               // nearly every server meets it: summed up in a line
)

// Sureness grades a source.
type Sureness string

// The grades.
const (
	Certain  Sureness = "A" // the vendor's documentation, code or staff, or a run of the host
	Reported Sureness = "B" // errors that users quote, or documentation read at second hand
)

// Source is where an effect is known from.
type Source struct {
	Text string
	Date string // the month of the source, or else that in which it was read
	Sure Sureness
}

// Effect is what one host does about a rule.
type Effect struct {
	Host    *Host
	Outcome Outcome
	How     string // follows the host's name; empty if the outcome says it all
	Over    int    // if not zero, it applies only above this size
	Source  Source

	only func(spot) bool // if set, it applies only to these spots
}

// Rule is one thing that a tool, a list or a result may have.
type Rule struct {
	Name    string
	What    string // follows "has"
	Fix     string
	Spread  Spread
	Strict  bool    // it applies only if a host asks for its API's strict mode
	Spared  []*Host // those that mend it without loss, or never send it where it fails
	Effects []Effect

	// One of these finds where the rule is met.
	inInput        func(*node) []spot // is given each schema within inputSchema
	inTool         func(*definition) []spot
	inList         func([]*Tool) []spot
	inInstructions func(string) []spot
	inResult       func(*result) []spot
}

// Rules returns every rule. The table is built when first needed, so that it adds nothing to the program's start.
func Rules() []*Rule { return table() }

var table = sync.OnceValue(func() []*Rule { return slices.Concat(shapeRules(), nameRules(), sizeRules(), strictRules()) })

// spot is one place at which a rule is met.
type spot struct {
	node *node  // nil if it is in no schema
	word string // the keyword, name or amount that meets the rule; may be empty
	size int    // for Effect.Over

	despite  string // two names clash for a host that keeps no more than this punctuation
	soleText bool   // a result has no other content
	declared bool   // a result is within the limit that its tool declares to Claude Code
}

// met returns one spot, in no schema, if a condition holds.
func met(condition bool) []spot {
	if !condition {
		return nil
	}
	return []spot{{}}
}

// at returns the node as a spot if a condition holds.
func (n *node) at(condition bool) []spot {
	if !condition {
		return nil
	}
	return []spot{{node: n}}
}

func (e Effect) appliesTo(s spot) bool {
	return (e.Over == 0 || s.size > e.Over) && (e.only == nil || e.only(s))
}

// wordIs makes an effect apply only to some keywords.
func wordIs(keywords ...string) func(spot) bool {
	return func(s spot) bool { return slices.Contains(keywords, s.word) }
}

const lastRead = "2026-12"

func certain(text string) Source  { return Source{text, lastRead, Certain} }
func reported(text string) Source { return Source{text, lastRead, Reported} }

// The sources of several effects.
var (
	claudeCodeManual = Source{"code.claude.com/docs/en/mcp", "2026-08", Certain}
	vsCodeSource     = Source{"microsoft/vscode, toolSchemaNormalizer.ts", lastRead, Certain}
	codexRun         = Source{"a run of Codex 0.177.3", lastRead, Certain}
	geminiCLIRun     = Source{"a run of Gemini CLI 0.72.0", lastRead, Certain}
	opencodeRun      = Source{"a run of opencode 1.19.5", lastRead, Certain}
	geminiTypes      = Source{"google.golang.org/genai 1.84.0, types.go", lastRead, Certain}
	typeScriptSource = Source{"@modelcontextprotocol/sdk 1.32.3", lastRead, Certain}
	bedrockReference = Source{"AWS API reference, ToolSpecification", lastRead, Certain}
)
