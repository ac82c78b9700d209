//go:build unix

package clientconfig_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/clientconfig"
)

// files has, for each client, a file in which %s is the entry "a". The entry "b" is sound.
var files = map[string]struct{ path, text string }{
	"claude":     {"/p/.mcp.json", `{"mcpServers": {"a": {%s}, "b": {"command": "s"}}}`},
	"gemini":     {"/p/.gemini/settings.json", `{"mcpServers": {"a": {%s}, "b": {"command": "s"}}}`},
	"amp":        {"/p/.amp/settings.json", `{"amp.mcpServers": {"a": {%s}, "b": {"command": "s"}}}`},
	"cline":      {"/p/cline_mcp_settings.json", `{"mcpServers": {"a": {%s}, "b": {"command": "s"}}}`},
	"cursor":     {"/p/.cursor/mcp.json", `{"mcpServers": {"a": {%s}, "b": {"command": "s"}}}`},
	"opencode":   {"/p/opencode.json", `{"mcp": {"a": {%s}, "b": {"type": "local", "command": ["s"]}}}`},
	"opencode 2": {"/p/opencode.json", `{"mcp": {"servers": {"a": {%s}, "b": {"type": "local", "command": ["s"]}}}}`},
	"codex":      {"/p/.codex/config.toml", "[mcp_servers]\na = {%s}\nb = {command = 's'}"},
}

// refusals returns what the file's client has against each of its two entries.
func refusals(t *testing.T, client, entry string) (a, b string) {
	t.Helper()
	file, err := clientconfig.Parse(files[client].path, fmt.Sprintf(files[client].text, entry))
	if err != nil {
		t.Fatal(err)
	}
	sound, err := file.Launch(file.Entries[1], nil, machine())
	if err != nil {
		t.Fatal(err)
	}
	refusal := func(e *clientconfig.Entry) string {
		if err := file.Refusal(e, sound.Client); err != nil {
			return err.Error()
		}
		return ""
	}
	return refusal(file.Entries[0]), refusal(file.Entries[1])
}

// The outcomes in this file are those of the clients' releases that docs/entries.md names.
func TestAMistakeCostsTheEntryOrTheWholeFile(t *testing.T) {
	const entry, whole = false, true
	for _, c := range []struct {
		client, settings, mistake string
		costsFile                 bool
	}{
		{"claude", `"command": "s", "env": {"PORT": 0}`, `its "env" has a value for "PORT" that must be text`, entry},
		{"claude", `"command": "s", "args": ["-p", 80]`, `its "args" has an item, number 2, that must be text`, entry},
		{"claude", `"command": "s", "args": null`, `its "args" must be a list`, entry},
		{"claude", `"command": "s", "timeout": "30"`, `its "timeout" must be a positive whole number`, entry},
		{"claude", `"command": "s", "timeout": 1.5`, `its "timeout" must be a positive whole number`, entry},
		{"claude", `"command": "s", "type": "local"`, `needs "type": "stdio"`, entry},
		{"claude", `"command": "s", "type": "http"`, `needs "type": "stdio"`, entry},
		{"claude", `"command": "s", "type": null`, `needs "type": "stdio"`, entry},
		{"claude", `"command": "s", "type": ""`, `needs "type": "stdio"`, entry},
		{"claude", `"command": "s", "timeout": 0`, `must be a positive whole number`, entry},
		{"cline", `"command": "s", "env": {"PORT": 80}`, `a value for "PORT"`, whole},
		{"codex", `command = "s", tools = ["add"]`, `its "tools" must be an object`, whole},
		{"claude", `"url": "http://h"`, `needs "type": "http", or "sse"`, entry},
		{"claude", `"url": "http://h", "type": "streamableHttp"`, `needs "type": "http"`, entry},
		{"claude", `"serverUrl": "http://h", "type": "http"`, `its "serverUrl" must be called "url"`, entry},
		{"gemini", `"command": "s", "env": {"DEBUG": true}`, `a value for "DEBUG"`, entry},
		{"gemini", `"url": "http://h", "headers": {"X": 1}`, `a value for "X"`, entry},
		{"gemini", `"serverUrl": "http://h"`, `must be called "url"`, entry},
		{"amp", `"command": "s", "env": {"A": null}`, `a value for "A"`, entry},
		{"amp", `"httpUrl": "http://h"`, `must be called "url"`, entry},
		{"opencode", `"command": ["s"]`, `needs "type": "local"`, whole},
		{"opencode", `"command": ["s"], "enabled": true`, `needs "type": "local"`, entry},
		{"opencode", `"type": "http", "url": "http://h"`, `needs "type": "remote"`, whole},
		{"opencode", `"type": "local", "command": "s"`, `its "command" must be a list`, whole},
		{"opencode", `"type": "local", "command": ["s"], "enabled": "false"`, `must be true or false`, whole},
		{"opencode 2", `"type": "local", "command": ["s"], "environment": {"PORT": 80}`, `a value for "PORT"`, entry},
		{"codex", `command = "s", args = [3.10]`, `its "args" has an item, number 1`, whole},
		{"codex", `command = "s", env = {PORT = 80}, enabled = false`, `a value for "PORT"`, whole},
		{"codex", `command = "s", tool_timeout_sec = "30"`, `must be a positive number`, whole},
		{"codex", `command = "s", startup_timeout_sec = -1`, `must be a positive number`, whole},
		{"codex", `command = "s", url = "http://h"`, `it has a command, so it must not have "url"`, whole},
		{"codex", `url = "http://h", args = []`, `it has a URL, so it must not have "args"`, whole},
		{"codex", `url = "http://h", bearer_token = "` + token + `"`, `must not have "bearer_token"`, whole},
		{"codex", `command = "s", env = "` + token + `"`, `must be an object`, whole},
	} {
		a, b := refusals(t, c.client, c.settings)
		wantOfB := ""
		if c.costsFile {
			wantOfB = a
		}
		saysWhole := strings.Contains(a, `the whole file over the entry "a"`)
		if !strings.Contains(a, c.mistake) || strings.Contains(a, token) || saysWhole != c.costsFile || b != wantOfB {
			t.Errorf("%s, %s:\na: %s\nb: %s\nwant %s, and the whole file: %v", c.client, c.settings, a, b, c.mistake, c.costsFile)
		}
	}
}

func TestWhatAClientPutsUpWithIsNotRefused(t *testing.T) {
	for client, entries := range map[string][]string{
		"claude": {
			`"command": "s", "url": "http://h", "headers": {"X": 1}, "other": 1, "timeout": 30000`,
			`"type": "streamable-http", "url": "http://h", "command": "s", "env": {"A": 1}`,
		},
		"gemini": {
			`"command": "s", "args": [80], "env": {"A": 0, "B": false, "C": null}, "timeout": "30", "type": "local"`,
			`"httpUrl": "http://h", "type": "stdio", "env": {"A": 1}`,
		},
		"amp":      {`"command": "s", "args": null, "env": null, "type": "http"`, `"url": "http://h", "env": {"A": 1}`},
		"cursor":   {`"command": "s", "env": {"PORT": 80}`, `"serverUrl": "http://h"`},
		"opencode": {`"type": "local", "command": ["s"], "url": "http://h", "timeout": {"startup": 1000}`},
		"codex": {
			`command = "s", args = [2025-06-18], env_vars = ["A", {name = "B"}], startup_timeout_sec = 0.5, type = "stdio"`,
			`enabled = false`,
		},
	} {
		for _, entry := range entries {
			if a, b := refusals(t, client, entry); a+b != "" {
				t.Errorf("%s, %s: %q, %q", client, entry, a, b)
			}
		}
	}
}

func TestASettingThatTheClientPassesOverGetsAWarning(t *testing.T) {
	for _, c := range []struct{ client, settings, warnings, asWritten, asRead string }{
		{"claude", `"command": "s", "cwd": "/x"`, `Claude Code does not read its "cwd"`, "/x [s]", "/p [s]"},
		{"claude", `"command": "s", "disabled": true`, `Claude Code does not read its "disabled"`, "/p [s]", "/p [s]"},
		{"claude", `"command": "s", "disabled": false, "enabled": true`, "", "/p [s]", "/p [s]"},
		{"claude", `"command": "s", "url": "http://h"`, "", "/p [s]", "/p [s]"},
		{"claude", `"command": "s", "url": "http://h", "type": "http"`,
			`the entry has a URL, so Claude Code does not run its "command"`, "/p [s]", "http://h map[]"},
		{"gemini", `"command": "s", "url": "http://h"`,
			`the entry has a URL, so Gemini CLI does not run its "command"`, "/p [s]", "http://h map[]"},
		{"gemini", `"command": "s", "url": "", "cwd": "/x"`, "", "/x [s]", "/x [s]"},
		{"gemini", `"command": "s", "enabled": false`, `Gemini CLI does not read its "enabled"`, "/p [s]", "/p [s]"},
		{"amp", `"command": "s", "disabled": true`, `Amp does not read its "disabled"`, "/p [s]", "/p [s]"},
		{"codex", `url = "http://h", headers = {X = "y"}`, `Codex does not read its "headers"`, "http://h map[X:[y]]", "http://h map[]"},
		{"codex", `command = "s", enabled = false`, "the entry is turned off, so the client would not use it", "/p [s]", "/p [s]"},
	} {
		file, err := clientconfig.Parse(files[c.client].path, fmt.Sprintf(files[c.client].text, c.settings))
		if err != nil {
			t.Fatal(err)
		}
		for i, want := range []string{c.asRead, c.asWritten} { // in this order, since the first must leave the entry whole
			m := machine()
			m.OnlyAsRead = i == 0
			l, err := file.Launch(file.Entries[0], nil, m)
			if err != nil {
				t.Fatal(err)
			}
			got := fmt.Sprint(l.Dir, " ", l.Command)
			if l.URL != "" {
				got = fmt.Sprint(l.URL, " ", l.Header)
			}
			if got != want || strings.Join(l.Warnings, "; ") != c.warnings {
				t.Errorf("%s, %s: got %s and %q, want %s and %q", c.client, c.settings, got, l.Warnings, want, c.warnings)
			}
		}
	}
}
