package portability

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	// SafeResult is the size in bytes up to which no result meets a rule, so that a caller need not ask. Gemini CLI counts
	// the tags that it puts around a text.
	SafeResult = 40_000 - len("<untrusted_context>\n\n</untrusted_context>")
	// BytesPerToken is the usual rule of thumb. Each model has its own tokenizer.
	BytesPerToken = 4

	claudeCodeText   = 2048
	maxDeclaredLimit = 500_000
)

func sizeRules() []*Rule {
	const cuts = "cuts it off after 2 KB"
	manyTools := reported("zed-industries/zed#42393, microsoft/vscode#337428")
	return []*Rule{{
		Name: "schema-size", What: "a large `inputSchema`",
		Fix: "shorten the descriptions of its properties, or split the tool",
		inTool: func(d *definition) []spot {
			return d.input.atRoot(func(n *node) []spot { return sized(nil, n.sizeInCodex(), "byte") })
		},
		Effects: []Effect{{
			Host: codex, Outcome: ContentLost, Over: 5000, Source: codexRun,
			How: "cuts it to 5,000 bytes: first all descriptions go, then definitions, deep nesting and unions",
		}},
	}, {
		Name: "description-length", What: "a long description",
		Fix:     "put what matters first, and move the rest into the properties' descriptions or a resource",
		inTool:  func(d *definition) []spot { return sized(nil, length(text(d.fields.get("description"))), "character") },
		Effects: []Effect{{Host: claudeCode, Outcome: ContentLost, How: cuts, Over: claudeCodeText, Source: claudeCodeManual}},
	}, {
		Name: "inner-description-length", What: "a long description in the schema", Spread: Usual,
		Fix:     "put what matters first",
		inInput: func(n *node) []spot { return sized(n, length(text(n.get("description"))), "character") },
		Effects: []Effect{{
			Host: vsCode, Outcome: ContentLost, How: "cuts it to 1,024 for GPT-4 models", Over: 1024, only: seenByVSCode,
			Source: vsCodeSource,
		}},
	}, {
		Name: "instructions-length", What: "a long text of instructions",
		Fix:            "put what matters first, and move the rest into the tools' descriptions or a resource",
		inInstructions: func(instructions string) []spot { return sized(nil, length(instructions), "character") },
		Effects:        []Effect{{Host: claudeCode, Outcome: ContentLost, How: cuts, Over: claudeCodeText, Source: claudeCodeManual}},
	}, {
		Name: "tool-count", What: "more tools than one request may carry", Spared: []*Host{codex},
		Fix:    "offer fewer, or let users choose sets of them; the host's own tools and other servers' count too",
		inList: func(tools []*Tool) []spot { return sized(nil, len(tools), "tool") },
		Effects: []Effect{
			{Host: openAI, How: "fails each Chat Completions request", Over: 128, Source: manyTools},
			{Host: vsCode, Over: 128, Source: manyTools},
			{Host: geminiAPI, Over: 512, Source: geminiTypes},
		},
	}, {
		Name: "result-length", What: "a long text",
		Fix: "return a page or a summary with a way to ask for more, or a link to a resource", inResult: longText,
		Effects: []Effect{
			{Host: geminiCLI, Outcome: ContentLost, How: "cuts it to 40,000 characters", Over: SafeResult,
				only: func(s spot) bool { return s.soleText }, Source: geminiCLIRun},
			{Host: codex, Outcome: ContentLost, How: "cuts out its middle", Over: 48_000, Source: codexRun},
			{Host: opencode, Outcome: ContentLost, How: "keeps only the whole lines of its first 50 KB", Over: 50 << 10, Source: opencodeRun},
			{Host: claudeCode, Outcome: ContentLost, How: "gives the model a file's path instead", Over: 50_000,
				only: isUndeclared, Source: Source{"code.claude.com/docs/en/mcp, as quoted", "2026-10", Reported}},
			{Host: claudeCode, Outcome: ContentLost, How: "limits a result to 25,000 tokens", Over: 25_000 * BytesPerToken,
				only: isUndeclared, Source: claudeCodeManual},
		},
	}, {
		Name: "message-size", What: "a size that a client on stdio may not read",
		Fix: "return a page, or a link to a resource",
		inResult: func(r *result) []spot {
			if !r.onStdio {
				return nil
			}
			return sized(nil, len(r.raw), "byte")
		},
		Effects: []Effect{{
			Host: typeScript, Outcome: ContentLost, How: "reads no message over 10 MiB", Over: 10 << 20, Source: typeScriptSource,
		}},
	}}
}

func length(s string) int { return utf8.RuneCountInString(s) }

// sized returns a spot that only its size can make a problem of.
func sized(n *node, size int, unit string) []spot {
	return []spot{{node: n, word: human.Count(size, unit), size: size}}
}

func longText(r *result) []spot {
	if r.tool == nil {
		return nil
	}
	size := 0
	content := membersOf(membersOf(r.raw).get("content"))
	for _, block := range content {
		size += length(text(membersOf(block.value).get("text")))
	}
	spots := sized(nil, size, "character")
	spots[0].soleText = len(content) == 1
	spots[0].declared = size <= min(r.tool.resultLimit, maxDeclaredLimit)
	return spots
}

func isUndeclared(s spot) bool { return !s.declared }

// Compact returns JSON without its white space.
func Compact(raw string) string { return gjson.Get(raw, "@ugly").Raw }

// sizeInCodex is the size of the compact schema without the keywords that Codex drops before it measures.
func (n *node) sizeInCodex() int {
	if !isObject(n.raw) {
		return len(n.raw)
	}
	holders := []string{"properties", "items", "additionalProperties", "anyOf", "oneOf", "allOf", "$defs", "definitions"}
	size := len("{}") - len(",")
	for _, k := range n.keywords {
		switch {
		case k.key == "description":
			size += len(`"description":,`) + len(wire.Quote(text(k.value)))
		case slices.Contains([]string{"type", "enum", "const", "required", "minItems", "$ref"}, k.key):
			size += len(`"":,`) + len(k.key) + len(Compact(k.value))
		case slices.Contains(holders, k.key):
			size += len(`"":,`) + len(k.key)
		}
	}
	for _, child := range n.children {
		if !slices.Contains(holders, child.under) {
			continue
		}
		size += child.sizeInCodex()
		if child.keyed && !strings.HasSuffix(child.under, "Of") {
			size += len(`"":,`) + len(child.key)
		}
	}
	return size
}
