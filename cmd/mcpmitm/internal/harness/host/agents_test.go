package host_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

// These tests run the pinned agents of testdata/agents, and expect the bugs that those releases have.

// usersProject returns a folder with settings that would stop each host, or take its tools away, if it read them.
func usersProject(t *testing.T) string {
	t.Helper()
	project := t.TempDir()
	const noTools = `{"permission":"deny","mcp":{"server":{"enabled":false}}}`
	for name, text := range map[string]string{
		".env":                    "GEMINI_SANDBOX=no-such-sandbox",
		".gemini/.env":            "GEMINI_SANDBOX=no-such-sandbox",
		".gemini/settings.json":   `{"mcp":{"excluded":["server"]}}`,
		".codex/config.toml":      "this is not TOML",
		"opencode.json":           noTools,
		".opencode/opencode.json": noTools,
		".git/HEAD":               "ref: refs/heads/main\n",
	} {
		path := filepath.Join(project, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return project
}

func expectFindings(t *testing.T, r testkit.Result, want ...string) {
	t.Helper()
	var got []string
	for _, id := range gjson.Get(r.Stdout, "findings.#.id").Array() {
		got = append(got, id.Str)
	}
	slices.Sort(got)
	if !gjson.Valid(r.Stdout) || !slices.Equal(slices.Compact(got), want) {
		t.Errorf("found %q, want %q\n%s%s", got, want, r.Stdout, r.Stderr)
	}
}

func TestARealHostOnHTTPInTheMidstOfTheUsersSettings(t *testing.T) {
	releases := map[string]struct {
		version  string
		findings []string
	}{
		"codex":    {"0.177.3", nil},
		"gemini":   {"0.72.0", []string{"host.false-failure", "http.missing-header"}},
		"opencode": {"1.19.5", []string{"cancel.finished-request"}},
	}
	for _, name := range testkit.PinnedHosts() {
		t.Run(name, func(t *testing.T) {
			project := usersProject(t)
			cmd := testkit.Isolated(t, name, "HOME="+project, "TMPDIR="+project, testkit.Binary(t),
				"run", "--host", name, "--via", "http", "--call-timeout", testkit.Patience.String(), "--format", "json")
			cmd.Dir = project
			r := testkit.Finish(t, cmd)
			expectFindings(t, r, releases[name].findings...)
			if got := gjson.Get(r.Stdout, "host.version").Str; got != releases[name].version {
				t.Errorf("the report has the version %q", got)
			}
			if told := gjson.Get(r.Stdout, "clients.0.model_calls.2.told").Str; !strings.Contains(told, "the last call") {
				t.Errorf("of the last call, the model was told %q", told)
			}
			if left, _ := filepath.Glob(filepath.Join(project, "mcpmitm-*")); left != nil {
				t.Errorf("it left %q", left)
			}
		})
	}
}

func TestAnAuditSaysWhetherAServerWorksInARealHost(t *testing.T) {
	answers := map[string]string{"codex": "yes", "gemini": "no", "opencode": "yes"}
	for _, name := range testkit.PinnedHosts() {
		t.Run(name, func(t *testing.T) {
			r := testkit.RunIsolated(t, name, "audit", "--host", name, "--only", "host", "--tool", "echo,counter_get",
				"--timeout", testkit.Patience.String(), "--format", "json", "--", testkit.Binary(t), "demo", "server")
			if got := gjson.Get(r.Stdout, "audit.parts.1.host.works").Str; got != answers[name] {
				t.Errorf("the answer is %q\n%s%s", got, r.Stdout, r.Stderr)
			}
			if answers[name] == "no" {
				expectFindings(t, r, "host.false-failure") // the counter's text is a JSON number
			} else {
				expectFindings(t, r)
			}
		})
	}
}

func TestARealFrameworkLosesAResultAndAbortsWithItsServer(t *testing.T) {
	r := testkit.RunIsolated(t, "node", "run", "--server", human.ShellJoin(testkit.Binary(t), "demo", "server", "--shapes"),
		"--call", "shape_structured", "--call", "counter_inc", "--fault", "kill tool=counter_inc", "--format", "json",
		"--", "node", testkit.AgentFile("openai-agents.ts"), "{server}")
	expectFindings(t, r, "host.aborted", "host.content-lost")
}
