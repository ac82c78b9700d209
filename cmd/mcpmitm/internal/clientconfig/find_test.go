package clientconfig_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/clientconfig"
)

func TestFilesAreFoundWhereClientsKeepThem(t *testing.T) {
	const packaged = "local/Packages/Claude_abc123/LocalCache/Roaming/Claude/claude_desktop_config.json"
	root := t.TempDir()
	at := func(path string) string { return filepath.Join(root, path) }
	want := map[string]string{
		at(packaged): "Claude Desktop",
		at("settings/Claude/claude_desktop_config.json"): "Claude Desktop" + at(packaged),
		at("copilot/mcp-config.json"):                    "VS Code",
		at("gemini/.gemini/settings.json"):               "Gemini CLI",
		at("home/.codex/config.toml"):                    "Codex",
		at("home/.config/devin/mcp_config.json"):         "Devin",
		at("home/.config/goose/config.yaml"):             "goose",
		at("home/.config/zed/settings.json"):             "Zed",
		at("home/.config/amp/settings.json"):             "Amp",
		at("project/.devin/mcp_config.json"):             "Devin",
		at("project/opencode.jsonc"):                     "opencode",
		at("settings/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json"): "Cline",
	}
	for path := range want {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	got := map[string]string{}
	for _, l := range clientconfig.Find(clientconfig.Folders{
		Home: at("home"), Config: at("settings"), Project: at("project"),
		Environ: []string{"LOCALAPPDATA=" + at("local"), "COPILOT_HOME=" + at("copilot"), "GEMINI_CLI_HOME=" + at("gemini"), "CODEX_HOME="},
	}) {
		got[l.Path] += l.Client + l.HiddenBy
	}
	if !maps.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}
