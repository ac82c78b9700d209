package wrap

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
)

// Folders are the places in which clients keep their files. Any may be empty.
type Folders struct {
	Home    string
	Config  string // the platform's folder for applications' settings
	Project string
	Claude  string // Claude Code's and Codex's own folders, if the user has moved them
	Codex   string
}

// Location is a client's configuration file.
type Location struct{ Client, Path string }

// Find returns the configuration files that exist, each once.
func Find(f Folders) []Location {
	var found []Location
	look := func(client, folder, name string) {
		path := filepath.Join(folder, name)
		if folder == "" || slices.ContainsFunc(found, func(l Location) bool { return l.Path == path }) {
			return
		}
		if _, err := os.Stat(path); err == nil {
			found = append(found, Location{client, path})
		}
	}
	look("Claude Desktop", f.Config, "Claude/claude_desktop_config.json")
	look("Claude Code", cmp.Or(f.Claude, f.Home), ".claude.json")
	look("Claude Code", f.Project, ".mcp.json")
	look("Cursor", f.Home, ".cursor/mcp.json")
	look("Cursor", f.Project, ".cursor/mcp.json")
	for _, edition := range []string{"Code", "Code - Insiders", "VSCodium"} {
		look("VS Code", f.Config, edition+"/User/mcp.json")
		profiles, _ := os.ReadDir(filepath.Join(f.Config, edition, "User", "profiles")) // most users have none
		for _, profile := range profiles {
			look("VS Code", f.Config, edition+"/User/profiles/"+profile.Name()+"/mcp.json")
		}
	}
	look("VS Code", f.Home, ".copilot/mcp-config.json")
	look("VS Code", f.Project, ".vscode/mcp.json")
	look("Windsurf", f.Home, ".codeium/windsurf/mcp_config.json")
	look("Gemini CLI", f.Home, ".gemini/settings.json")
	look("Gemini CLI", f.Project, ".gemini/settings.json")
	look("Codex", f.Codex, "config.toml")
	if f.Codex == "" {
		look("Codex", f.Home, ".codex/config.toml")
	}
	look("Codex", f.Project, ".codex/config.toml")
	return found
}
