package audit_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/sandbox"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// result is a finished audit, and the folder that it ran in.
type result struct {
	testkit.Result
	*report.Report
	dir string
}

func audit(t *testing.T, args ...string) result {
	t.Helper()
	dir := t.TempDir()
	cmd := testkit.Command(t, append([]string{testkit.Binary(t), "audit", "--format", "json", "--seed", "1"}, args...)...)
	cmd.Dir = dir
	finished := testkit.Finish(t, cmd)
	out, err := report.Read(strings.NewReader(finished.Stdout), "the report")
	if err != nil {
		t.Fatalf("%v\n%s", err, finished.Stderr)
	}
	return result{finished, out, dir}
}

func (r result) expect(t *testing.T, code int, verdict report.Verdict, cause string) {
	t.Helper()
	if r.Code != code || r.Audit.Verdict != verdict || !strings.Contains(r.Audit.Cause, cause) {
		t.Fatalf("exit %d, %s (%s); want %d, %s (%s)\n%s", r.Code, r.Audit.Verdict, r.Audit.Cause, code, verdict, cause, r.Stderr)
	}
}

func (r result) called(tool string) bool {
	text, _ := os.ReadFile(filepath.Join(r.dir, "called"))
	return slices.Contains(strings.Fields(string(text)), tool)
}

func (r result) succeeded(tool string) bool {
	return slices.Contains(r.Audit.Calls, report.ToolCall{Tool: tool, Status: report.Passed})
}

func (r result) offered() (revisions []wire.Revision) {
	for _, h := range r.Audit.Revisions {
		if h.Offered {
			revisions = append(revisions, h.Revision)
		}
	}
	return revisions
}

func shop(t *testing.T) string {
	return testkit.Build(t, "./cmd/mcpmitm/internal/tool/audit/testdata/shop")
}

func practiceURL(t *testing.T, args ...string) string {
	return testkit.Listen(t, append([]string{"demo", "server", "--listen", "127.0.0.1:0"}, args...)...).URL
}

func TestThePracticeServerPasses(t *testing.T) {
	t.Parallel()
	help := testkit.Run(t, "", "audit", "--help").Stdout
	for name, target := range map[string][]string{
		"stdio": {"--", testkit.Binary(t), "demo", "server"},
		"http":  {"--url", practiceURL(t)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := audit(t, target...)
			r.expect(t, 0, report.AuditPassed, "")
			if len(r.Findings) > 0 || !slices.Equal(r.offered(), wire.Revisions()) {
				t.Errorf("findings %v, revisions %v", r.Findings, r.offered())
			}
			for _, part := range r.Audit.Parts {
				if part.Status != report.Passed || part.Recording == "" {
					t.Errorf("%s: %s, %s", part.Name, part.Status, part.Summary)
				}
			}
			for _, n := range r.NotTested {
				for _, flag := range regexp.MustCompile(`--[a-z-]+`).FindAllString(n.Why+" "+n.Enable, -1) {
					if !strings.Contains(help, " "+flag+" ") {
						t.Errorf("%v names a flag that audit lacks", n)
					}
				}
			}
		})
	}
}

func TestPlantedBugsFailItWithACommandThatShowsThemAgain(t *testing.T) {
	t.Parallel()
	practice := []string{"--only", "torture", "--", testkit.Binary(t), "demo", "server", "--bug"}
	for id, args := range map[string][]string{
		"torture.lost-update": append(slices.Clip(practice), "lost-update"),
		"torture.crash":       append(slices.Clip(practice), "crash"),
		"fuzz.crash":          {"--only", "fuzz", "--tool", "list_orders", "--", shop(t), "short-ids"},
		"gauntlet.crashed":    {"--only", "gauntlet", "--", shop(t), "numeric-ids"},
	} {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			r := audit(t, args...)
			r.expect(t, 1, report.AuditFailed, "")
			first := r.Findings[0]
			if _, err := os.Stat(first.Recording); first.ID != id || err != nil {
				t.Fatalf("the first finding is %+v (%v)", first, err)
			}
			cmd := testkit.Command(t, testkit.Tool(t, "sh"), "-c", first.Command)
			cmd.Dir = r.dir
			cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(testkit.Binary(t)))
			if again := testkit.Finish(t, cmd); again.Code != 1 || !strings.Contains(again.Stdout, id) {
				t.Errorf("%s: exit %d\n%s", first.Command, again.Code, again.Stderr)
			}
		})
	}
}

func TestTheSandboxHoldsInEveryPartAndInTheCommandsThatRepeatThem(t *testing.T) {
	t.Parallel()
	if err := sandbox.Available(); err != nil {
		t.Skip(err)
	}
	r := audit(t, "--sandbox", "--no-record", "--tool", "list_orders", "--", shop(t), "numeric-ids")
	r.expect(t, 1, report.AuditFailed, "")
	if r.called("list_orders") || !r.succeeded("list_orders") {
		t.Error("the server must be called, and fail to note that outside the scratch folder")
	}
	for _, f := range r.Findings {
		if !strings.Contains(f.Command, "--sandbox") || f.Recording != "" {
			t.Errorf("%s is in %q, and repeated by %s", f.ID, f.Recording, f.Command)
		}
	}
}

func TestWhatSeveralPartsFindIsOneFinding(t *testing.T) {
	t.Parallel()
	r := audit(t, "--only", "torture", "--", shop(t), "banner", "dotted")
	r.expect(t, 1, report.AuditFailed, "")
	if len(r.Findings) != 1 || !strings.HasSuffix(r.Findings[0].Message, "(also found by torture)") {
		t.Fatalf("findings: %+v", r.Findings)
	}
	unportable := slices.DeleteFunc(r.Advice, func(f wire.Finding) bool {
		return f.ID != "tool.unportable" || !strings.Contains(f.Message, "orders.export")
	})
	if len(unportable) == 0 || slices.ContainsFunc(unportable, func(f wire.Finding) bool { return f.Recording != r.Recordings[0] }) {
		t.Errorf("only the basics must advise on the name with a dot: %+v", unportable)
	}
	saved := filepath.Join(r.dir, "audit.json")
	if err := os.WriteFile(saved, []byte(r.Stdout), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, format := range report.FormatNames() {
		out := testkit.Run(t, "", "report", "--format", format, saved)
		if out.Code != 1 || !strings.Contains(out.Stdout, "failed") || !strings.Contains(out.Stdout, "wipe") {
			t.Errorf("%s lacks the verdict or what was not tested: exit %d\n%s", format, out.Code, out.Stdout)
		}
	}
}

func TestARevisionThatIsNotOfferedIsNoFinding(t *testing.T) {
	t.Parallel()
	for _, quirk := range []string{"plain", "picky", "ignores-discover"} {
		t.Run(quirk, func(t *testing.T) {
			t.Parallel()
			r := audit(t, "--only", "basics", "--", shop(t), quirk)
			r.expect(t, 0, report.AuditPassed, "")
			if len(r.Findings) > 0 || !slices.Equal(r.offered(), []wire.Revision{wire.Jun25}) || len(r.Audit.Revisions) != len(wire.Revisions()) {
				t.Errorf("findings %v, revisions %v", r.Findings, r.Audit.Revisions)
			}
		})
	}
}

func TestToolsGetRealArguments(t *testing.T) {
	t.Parallel()
	args := []string{"--only", "basics", "--", shop(t)}
	plain := audit(t, args...)
	listed := slices.ContainsFunc(plain.NotTested, func(n wire.NotTested) bool { return n.What == "tool open_safe" })
	if !plain.succeeded("get_order") || plain.succeeded("open_safe") || !listed {
		t.Errorf("get_order must get an id from list_orders, and open_safe be untested: %v", plain.Audit.Calls)
	}
	given := audit(t, append([]string{"--tool", "open_*", "--args", `{"word":"sesame"}`}, args...)...)
	recorded := audit(t, append([]string{"--from", given.Recordings[0]}, args...)...)
	if !given.succeeded("open_safe") || !recorded.succeeded("open_safe") {
		t.Errorf("with --args %v, with --from %v", given.Audit.Calls, recorded.Audit.Calls)
	}
}

func TestNoPartCallsASkippedOrUnsafeTool(t *testing.T) {
	t.Parallel()
	r := audit(t, "--skip-tool", "get_*", "--", shop(t))
	r.expect(t, 0, report.AuditPassed, "")
	if r.called("get_order") || r.called("wipe") || !r.called("list_orders") {
		t.Error("it must call only the read-only tools that are not skipped")
	}
	r = audit(t, "--only", "basics", "--all-tools", "--skip-tool", "get_*", "--", shop(t))
	if r.called("get_order") || !r.called("wipe") {
		t.Error("it must call all tools but get_order")
	}
}

func TestAServerThatCannotRunTwiceIsNotBlamed(t *testing.T) {
	t.Parallel()
	r := audit(t, "--only", "torture", "--", shop(t), "alone")
	r.expect(t, 0, report.AuditPassed, "")
}

func TestWhatCannotBeTestedDoesNotPass(t *testing.T) {
	t.Parallel()
	locked := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	t.Cleanup(locked.Close)
	for cause, args := range map[string][]string{
		"unknown bug":             {"--", testkit.Binary(t), "demo", "server", "--bug", "none"},
		"database is locked":      {"--", shop(t), "starts-once"},
		"no tool could be called": {"--only", "torture", "--", shop(t), "refuses"},
		`no tool "wip"`:           {"--skip-tool", "wip", "--", shop(t)},
		"401":                     {"--url", locked.URL},
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			audit(t, append([]string{"--fail-on", "never"}, args...)...).expect(t, 2, report.AuditIncomplete, cause)
		})
	}
}

// behind serves the practice server, and lets a function answer in its place once some requests have passed.
func behind(t *testing.T, requests int64, instead func(http.ResponseWriter)) string {
	server, _ := url.Parse(practiceURL(t))
	relay := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: server.Scheme, Host: server.Host})
	relay.ErrorLog = log.New(io.Discard, "", 0) // torture hangs up on purpose
	var seen atomic.Int64
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if seen.Add(1) > requests {
			instead(w)
		} else {
			testkit.Relay(relay).ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	return front.URL + server.Path
}

func TestCredentialsThatExpireCutItShort(t *testing.T) {
	t.Parallel()
	for _, requests := range []int64{9, 100} { // in the basics, and in torture
		address := behind(t, requests, func(w http.ResponseWriter) { w.WriteHeader(http.StatusUnauthorized) })
		audit(t, "--only", "basics,torture", "--bearer", "a-token-that-expires", "--url", address).expect(t, 2, report.AuditIncomplete, "401")
	}
}

func TestAnInterruptionLeavesAReport(t *testing.T) {
	t.Parallel()
	var stdout, stderr testkit.Buffer
	binary := testkit.Binary(t)
	cmd := testkit.Command(t, binary, "audit", "--for", "1h", "--only", "fuzz", "--", binary, "demo", "server")
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	testkit.Eventually(t, "the basics", func() bool { return strings.Contains(stderr.String(), "basics:") })
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Skip("this system cannot interrupt a process")
	}
	_ = cmd.Wait() // its status is checked
	if cmd.ProcessState.ExitCode() != 2 || !strings.Contains(stdout.String(), "The audit is incomplete: it was interrupted") {
		t.Errorf("exit %d\n%s\n%s", cmd.ProcessState.ExitCode(), &stdout, &stderr)
	}
}

func TestADeepAuditEndsByItselfAndIsNoQuickRun(t *testing.T) {
	t.Parallel()
	r := audit(t, "--for", "1s", "--only", "torture,fuzz", "--", shop(t))
	r.expect(t, 0, report.AuditPassed, "")
	if i := slices.IndexFunc(r.NotTested, func(n wire.NotTested) bool { return strings.Contains(n.Why, "quick") }); i >= 0 {
		t.Errorf("%+v", r.NotTested[i])
	}
}
