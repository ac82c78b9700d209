package portability

import (
	"slices"
	"strings"
)

// Host is a model's API, a program that uses one, or a library in such a program.
type Host struct {
	ID, Name string
	Behind   []*Host // what else a definition meets on its way through this host
}

var (
	anthropic = &Host{ID: "anthropic", Name: "Anthropic's API"}
	openAI    = &Host{ID: "openai", Name: "OpenAI's API"}
	bedrock   = &Host{ID: "bedrock", Name: "Bedrock Converse"}
	geminiAPI = &Host{ID: "gemini-api", Name: "Gemini's API"}
	// Gemini takes a schema in one of two fields. This is the narrow one, which Gemini CLI does not use.
	geminiParameters = &Host{ID: "gemini-parameters", Name: "Gemini's `parameters` field", Behind: []*Host{geminiAPI}}
	typeScript       = &Host{ID: "typescript-sdk", Name: "the TypeScript SDK 1.x"}

	claudeCode    = &Host{ID: "claude-code", Name: "Claude Code", Behind: []*Host{anthropic}}
	claudeDesktop = &Host{ID: "claude-desktop", Name: "Claude Desktop", Behind: []*Host{anthropic}}
	codex         = &Host{ID: "codex", Name: "Codex", Behind: []*Host{openAI}}
	cursor        = &Host{ID: "cursor", Name: "Cursor"}
	geminiCLI     = &Host{ID: "gemini", Name: "Gemini CLI", Behind: []*Host{geminiAPI, typeScript}}
	opencode      = &Host{ID: "opencode", Name: "opencode", Behind: []*Host{typeScript}}
	vsCode        = &Host{ID: "vscode", Name: "VS Code"}
)

// Hosts returns all that a rule names.
func Hosts() []*Host {
	return []*Host{
		anthropic, openAI, bedrock, geminiAPI, geminiParameters, typeScript,
		claudeCode, claudeDesktop, codex, cursor, geminiCLI, opencode, vsCode,
	}
}

// HostIDs returns the words by which a user names hosts.
func HostIDs() []string {
	var ids []string
	for _, h := range Hosts() {
		ids = append(ids, h.ID)
	}
	return ids
}

// HostNamed returns the host with an id, or nil.
func HostNamed(id string) *Host {
	i := slices.Index(HostIDs(), strings.ToLower(id))
	if i < 0 {
		return nil
	}
	return Hosts()[i]
}

// suffers reports whether one of a problem's effects comes to a user of the host. What a host deals with itself never
// reaches those behind it.
func (h *Host) suffers(e Effect, rule *Rule, all []Effect) bool {
	if e.Host == h {
		return true
	}
	dealsWithIt := slices.Contains(rule.Spared, h) || slices.ContainsFunc(all, func(own Effect) bool { return own.Host == h })
	return !dealsWithIt && slices.Contains(h.Behind, e.Host)
}
