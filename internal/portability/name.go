package portability

import (
	"fmt"
	"strings"
)

func nameRules() []*Rule {
	anthropicNames := reported("modelcontextprotocol/modelcontextprotocol#1345, github/copilot-cli#1879")
	openAINames := reported("openai/codex#8174")
	desktopNames := reported("evoila/meho#2745, API-200/api200#14")
	strangeToGemini := func(s spot) bool { return s.word != "." && s.word != ":" }
	suppliesOne := Effect{Host: vsCode, Outcome: Changed, How: "tells the model that there is none", Source: vsCodeSource}
	const replaces, keepsOne = "writes _ in its place", "keeps only one of them"
	return []*Rule{{
		Name: "name-characters", What: "a name with more than letters, digits, `_` and `-`",
		Fix: "rename the tool, with _ for a dot or a slash, and put its display name in title", inTool: strangeCharacters,
		Effects: []Effect{
			{Host: anthropic, Source: anthropicNames},
			{Host: openAI, Source: openAINames},
			{Host: bedrock, Source: bedrockReference},
			{Host: geminiAPI, only: strangeToGemini, Source: geminiTypes},
			{Host: claudeDesktop, Outcome: ListRefused, Source: desktopNames},
			{Host: codex, Outcome: Changed, How: replaces, Source: codexRun},
			{Host: opencode, Outcome: Changed, How: replaces, Source: opencodeRun},
			{Host: geminiCLI, Outcome: Changed, How: replaces, only: strangeToGemini, Source: geminiCLIRun},
		},
	}, {
		Name: "name-hyphen", What: "a hyphen in the name", Spread: Universal,
		Fix:     "this matters only if a description or a prompt names the tool",
		inTool:  func(d *definition) []spot { return met(strings.Contains(d.name, "-")) },
		Effects: []Effect{{Host: codex, Outcome: Changed, How: replaces, Source: codexRun}},
	}, {
		Name: "name-start", What: "a name that starts with a digit or a hyphen", Spread: Usual,
		Fix: "start the name with a letter", Spared: []*Host{geminiCLI},
		inTool: func(d *definition) []spot {
			return met(d.fullName != "" && strings.Contains("0123456789-", d.fullName[:1]))
		},
		Effects: []Effect{{Host: geminiAPI, Source: geminiTypes}},
	}, {
		Name: "name-length", What: "a long name", Spared: []*Host{codex},
		Fix:    "shorten it, so that with the server's name, which hosts put in front, it stays under 60 characters",
		inTool: func(d *definition) []spot { return sized(nil, length(d.fullName), "character") },
		Effects: []Effect{
			{Host: anthropic, Over: 128, Source: anthropicNames},
			{Host: openAI, Over: 64, Source: openAINames},
			{Host: bedrock, Over: 64, Source: bedrockReference},
			{Host: geminiAPI, Over: 128, Source: geminiTypes},
			{Host: claudeDesktop, Outcome: ListRefused, Over: 64, Source: desktopNames},
			{Host: cursor, Outcome: ToolDropped, Over: 60, Source: reported("awslabs/mcp#1283, ComposioHQ/composio#2788")},
			{Host: geminiCLI, Outcome: Changed, How: "cuts out its middle", Over: 63 - len("mcp_"), Source: geminiCLIRun},
			{Host: codex, Outcome: Changed, How: "ends it with a hash", Over: 128 - len("mcp__") - 1, Source: codexRun},
		},
	}, {
		Name: "name-clash", What: "names that differ only in punctuation",
		Fix: "rename one of them", inList: clashingNames,
		Effects: []Effect{
			{Host: opencode, Outcome: ToolDropped, How: keepsOne, only: clashDespite(keptByOpencode), Source: opencodeRun},
			{Host: geminiCLI, Outcome: ToolDropped, How: keepsOne, only: clashDespite(keptByGeminiCLI), Source: geminiCLIRun},
			{Host: codex, Outcome: Changed, How: "ends each with a hash", Source: codexRun},
		},
	}, {
		Name: "name-repeated", What: "a name twice", Spread: Usual,
		Fix: "rename one of the tools, or register it once", inList: repeatedNames,
		Effects: []Effect{{
			Host: codex, Outcome: ToolDropped, How: "skips the second", Source: certain("openai/codex, codex-mcp/src/tools.rs"),
		}},
	}, {
		Name: "empty-description", What: "an empty description",
		Fix:     "say in a sentence what the tool does and when to use it",
		inTool:  func(d *definition) []spot { return met(d.fields.get("description") == `""`) },
		Effects: []Effect{{Host: bedrock, Source: bedrockReference}, suppliesOne},
	}, {
		Name: "no-description", What: "no description", Spread: Universal,
		Fix:     "say in a sentence what the tool does and when to use it",
		inTool:  func(d *definition) []spot { return met(!isString(d.fields.get("description"))) },
		Effects: []Effect{suppliesOne},
	}}
}

func strangeCharacters(d *definition) []spot {
	var spots []spot
	for _, r := range d.name {
		if !madeOf(string(r), "_-") && len(spots) < maxNodes {
			spots = append(spots, spot{word: string(r)})
		}
	}
	return spots
}

// The punctuation that hosts keep in a name. Codex keeps none.
const (
	keptByGeminiCLI = "-.:"
	keptByOpencode  = "-"
)

func clashDespite(kept string) func(spot) bool {
	return func(s spot) bool { return strings.Contains(s.despite, kept) }
}

func clashingNames(tools []*Tool) []spot {
	var spots []spot
	for _, kept := range []string{keptByGeminiCLI, keptByOpencode, ""} {
		names := map[string]string{} // by their cleaned form
		for _, t := range tools {
			key := cleaned(t.Name, kept)
			if other, seen := names[key]; seen && other != t.Name {
				spots = append(spots, spot{word: fmt.Sprintf("%s and %s", other, t.Name), despite: kept})
			}
			names[key] = t.Name
		}
	}
	return spots
}

// cleaned has an underscore for each character but letters, digits and those to keep.
func cleaned(name, keep string) string {
	return strings.Map(func(r rune) rune {
		if isAlphanumeric(r) || strings.ContainsRune(keep, r) {
			return r
		}
		return '_'
	}, name)
}

func repeatedNames(tools []*Tool) []spot {
	var spots []spot
	seen := map[string]bool{}
	for _, t := range tools {
		if seen[t.Name] && t.Name != "" {
			spots = append(spots, spot{word: t.Name})
		}
		seen[t.Name] = true
	}
	return spots
}
