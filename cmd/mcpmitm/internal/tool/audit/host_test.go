package audit_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

// hostFile describes a host whose one argument is the server.
func hostFile(t *testing.T, name, program, server string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name+".yaml")
	text := fmt.Sprintf("program: %q\narguments: [%q]\nenvironment: {GOOGLE_GEMINI_BASE_URL: '{model}'}\n", filepath.ToSlash(program), server)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func soundHost(t *testing.T, server string) string {
	return hostFile(t, "sound", testkit.Build(t, "./testdata/agents/sound"), server)
}

// inHost returns the first host's answer, and the tools that it was asked to call.
func (r result) inHost(t *testing.T) (report.Answer, []string) {
	t.Helper()
	part := r.Audit.Parts[1]
	if part.Host == nil {
		t.Fatalf("no host ran: %+v\n%s", part, r.Stderr)
	}
	var tools []string
	for _, call := range part.Clients[0].ModelCalls {
		tools = append(tools, call.Tool)
	}
	return part.Host.Works, tools
}

func TestAHostMakesOnlyTheSafeCalls(t *testing.T) {
	t.Parallel()
	for server, target := range map[string][]string{
		"{server}": {"--", testkit.Binary(t), "demo", "server"},
		"{url}":    {"--url", practiceURL(t)},
	} {
		r := audit(t, append([]string{"--host", soundHost(t, server), "--only", "host", "--skip-tool", "sleep_ms"}, target...)...)
		r.expect(t, 0, report.AuditPassed, "")
		answer, tools := r.inHost(t)
		if want := []string{"add_numbers", "echo", "counter_get", "session_get"}; answer != report.Works || !slices.Equal(tools, want) {
			t.Errorf("%s: the answer is %q after calls of %q", server, answer, tools)
		}
	}
}

func TestWithNoSafeCallAHostMakesNone(t *testing.T) {
	t.Parallel()
	r := audit(t, "--host", soundHost(t, "{server}"), "--only", "host", "--skip-tool", "*", "--", testkit.Binary(t), "demo", "server")
	r.expect(t, 2, report.AuditIncomplete, "no tool may be called")
	if answer, tools := r.inHost(t); answer != report.NoAnswer || tools != nil {
		t.Errorf("the answer is %q after calls of %q", answer, tools)
	}
}

func TestAHostThatFailsByItselfGivesNoAnswer(t *testing.T) {
	t.Parallel()
	broken := hostFile(t, "broken", testkit.Binary(t), "--no-such-flag")
	r := audit(t, "--host", broken, "--only", "host", "--tool", "echo", "--", testkit.Binary(t), "demo", "server")
	r.expect(t, 2, report.AuditIncomplete, "host broken: the host exited with status 2")
	if answer, _ := r.inHost(t); answer != report.NoAnswer || len(r.Findings) > 0 {
		t.Errorf("the answer is %q, with %v", answer, r.Findings)
	}
}

func TestAMissingHostStopsTheAuditBeforeItBegins(t *testing.T) {
	t.Parallel()
	for want, args := range map[string][]string{`did you mean "codex"`: {"--host", "codx"}, "add --host": {"--only", "host"}} {
		r := testkit.Run(t, "", slices.Concat([]string{"audit"}, args, []string{"--", testkit.Binary(t), "demo", "server"})...)
		if r.Code != 2 || r.Stdout != "" || !strings.Contains(r.Stderr, want) {
			t.Errorf("%q: exit %d: %s%s", args, r.Code, r.Stdout, r.Stderr)
		}
	}
}
