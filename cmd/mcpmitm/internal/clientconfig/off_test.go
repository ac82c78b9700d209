//go:build unix

package clientconfig_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/clientconfig"
)

func TestListsOutsideAnEntryTurnItOff(t *testing.T) {
	const (
		servers       = `"mcpServers": {"a": {"command": "s"}, "B": {"command": "s"}, "c": {"command": "s"}}`
		gemini        = ".gemini/settings.json"
		projectGemini = "p/.gemini/settings.json"
	)
	// In a file's text, SERVERS stands for those three, and PROJECT for the current folder, which is p.
	type files map[string]string
	for name, c := range map[string]struct {
		file, client string
		files        files
		off          string
	}{
		"excluded, in its case": {gemini, "", files{gemini: `{SERVERS, "mcp": {"excluded": ["a", "b"], "allowed": []}}`}, "a"},
		"excluded by the other file": {projectGemini, "",
			files{projectGemini: `{SERVERS, "mcp": {"excluded": ["c"]}}`, gemini: "\ufeff// mine\r\n" + `{"mcp": {"excluded": ["a"]}}`}, "a c"},
		"allowed, in its case": {gemini, "", files{gemini: `{SERVERS, "mcp": {"allowed": ["a", "b"]}}`}, "B c"},
		"allowed by both": {gemini, "",
			files{gemini: `{SERVERS, "mcp": {"allowed": ["a", "B"]}}`, projectGemini: `{"mcp": {"allowed": ["b", "c"]}}`}, "a c"},
		"none allowed by both": {gemini, "",
			files{gemini: `{SERVERS, "mcp": {"allowed": ["a"]}}`, projectGemini: `{"mcp": {"allowed": ["c"]}}`}, ""},
		"switched off": {gemini, "",
			files{gemini: `{SERVERS}`, ".gemini/mcp-server-enablement.json": `{"a": {"enabled": true}, "b": {"enabled": false}}`}, "B"},
		"lists of the wrong shape": {gemini, "",
			files{gemini: `{SERVERS, "mcp": {"excluded": [{}, ["a"]], "allowed": "a"}}`, projectGemini: `{`}, ""},
		"a copy": {"copy.json", "gemini-cli",
			files{"copy.json": `{SERVERS, "mcp": {"excluded": ["a"]}}`, gemini: `{"mcp": {"excluded": ["c"]}}`}, "a"},
		"another client's key": {".cursor/mcp.json", "", files{".cursor/mcp.json": `{SERVERS, "mcp": {"excluded": ["a"]}}`}, ""},

		"the user's own, in this project": {".claude.json", "", files{".claude.json": `{SERVERS, "projects": {
			"PROJECT": {"disabledMcpServers": ["a"], "disabledMcpjsonServers": ["B"]}, "/other": {"disabledMcpServers": ["c"]}}}`}, "a"},
		"another project's": {".claude.json", "",
			files{".claude.json": `{"projects": {"/other": {SERVERS, "disabledMcpServers": ["c"]}}}`}, "c"},
		"rejected in any settings": {"p/.mcp.json", "", files{
			"p/.mcp.json":                   `{SERVERS}`,
			"p/.claude/settings.local.json": `{"disabledMcpjsonServers": ["a"]}`,
			".claude/settings.json":         `{"disabledMcpjsonServers": ["B"]}`,
			".claude.json":                  `{"projects": {"PROJECT": {"disabledMcpjsonServers": ["c"]}}}`,
		}, "a B c"},
		"denied by name": {".claude.json", "", files{".claude.json": `{SERVERS}`,
			"p/.claude/settings.json": `{"deniedMcpServers": [{"serverUrl": "a"}, {"serverName": "c"}], "disabledMcpjsonServers": ["B"]}`}, "c"},
	} {
		home := t.TempDir()
		folders := clientconfig.Folders{Home: home, Project: filepath.Join(home, "p")}
		fill := strings.NewReplacer("SERVERS", servers, "PROJECT", folders.Project).Replace
		for path, text := range c.files {
			path = filepath.Join(home, path)
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(path, []byte(fill(text)), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		file, err := clientconfig.Parse(filepath.Join(home, c.file), fill(c.files[c.file]))
		if err != nil || len(file.Entries) != 3 {
			t.Fatalf("%s: %+v, %v", name, file, err)
		}
		var got []string
		for _, e := range file.Entries {
			if off, _ := file.Off(e, clientconfig.ClientNamed(c.client), folders); off {
				got = append(got, e.Name)
			}
		}
		if strings.Join(got, " ") != c.off {
			t.Errorf("%s: %q are off, want %q", name, got, c.off)
		}
	}
}
