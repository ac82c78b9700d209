package torture_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/corpus"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestAFindingIsSavedRecordedAndCanBeRunAgain(t *testing.T) {
	t.Parallel()
	const secret, other = "secret-of-the-first", "secret-of-the-second"
	dir := t.TempDir()
	o := torture(t, words("--probe", "counter,origin", "--timeout", "60", "--grace", "100ms", "--corpus", dir, "--bearer", secret, "--other-header", "X-Team: "+other, "--inc", `counter_inc {"it's": 1}`),
		practice(t, wire.HTTP, "--bug", "lost-update"))
	o.expect(t, "torture.lost-update")
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	if len(files) != 1 || len(o.Findings) != 1 {
		t.Fatalf("saved %v", files)
	}
	saved, err := corpus.Load(files[0])
	if err != nil || saved.Probe != "counter" || saved.Transport != wire.HTTP || len(saved.Calls) < 32 || saved.Finding.Command != o.Findings[0].Command {
		t.Errorf("saved %+v, %v", saved, err)
	}
	if strings.Index(o.Stderr, "  again: ") < strings.Index(o.Stderr, o.Findings[0].Message) {
		t.Errorf("the command does not follow its finding:\n%s", o.Stderr)
	}
	if text, _ := os.ReadFile(files[0]); strings.Contains(string(text)+o.Stdout+o.Stderr, "secret-of") {
		t.Error("a credential was written out")
	}
	parse(t, testkit.Run(t, "", "check", "--format", "json", o.Recordings[0])).expect(t, "torture.lost-update")

	again := testkit.Command(t, testkit.Tool(t, "sh"), "-c", saved.Finding.Command+" --format json")
	again.Env = append(again.Env, "PATH="+filepath.Dir(testkit.Binary(t)), "MCPMITM_BEARER="+secret, "MCPMITM_OTHER_HEADER=X-Team: "+other)
	parse(t, testkit.Finish(t, again)).expect(t, "torture.lost-update")
}

func TestADeadServerIsReportedAndRestarted(t *testing.T) {
	t.Parallel()
	o := torture(t, words("--probe", "parallel,leak", "--timeout", "60"), practice(t, wire.Stdio, "--bug", "crash"))
	o.expect(t, "torture.crash")
	if !strings.Contains(o.Stdout, "panic: concurrent map writes") || !slices.Equal(o.with(report.Passed), words("leak")) {
		t.Error(o.Stderr)
	}
}

func TestAProbeThatRepeatsAFindingHasNotPassed(t *testing.T) {
	t.Parallel()
	o := torture(t, words("--probe", "counter,shutdown", "--timeout", "60", "--grace", "100ms"), practice(t, wire.Stdio, "--bug", "linger"))
	o.expect(t, "leak.process")
	if !slices.Contains(o.with(report.Warned), "shutdown") {
		t.Error(o.Stderr)
	}
}

func TestFaultsAreNotBlamedOnTheServer(t *testing.T) {
	withheld := func(fault string) func(*testing.T) {
		return func(t *testing.T) {
			const note = "not counted, because a fault fired"
			o := hurried(t, note, func() []string {
				return append(words("--probe", "parallel", "--tool", "echo", "--concurrency", "8", "--fault", fault), practice(t, wire.Stdio)...)
			})
			o.expect(t)
			if !strings.Contains(o.Stdout, note) {
				t.Error(o.Stderr)
			}
		}
	}
	together(t, map[string]func(*testing.T){
		"hang":   withheld("timeout tool=echo nth=12"),
		"crash":  withheld("kill tool=echo nth=12"),
		"mix-up": withheld("swap-ids tool=echo nth=11 wait=3s"),
		"but a delay hides no race": func(t *testing.T) {
			torture(t, words("--probe", "counter", "--timeout", "60", "--fault", "delay by=1ms"), practice(t, wire.Stdio, "--bug", "lost-update")).expect(t, "torture.lost-update")
		},
	})
}

func TestAllowSilencesAProbe(t *testing.T) {
	t.Parallel()
	o := torture(t, words("--probe", "parallel", "--timeout", "60", "--allow", "torture.*"), practice(t, wire.Stdio, "--bug", "shared-buffer"))
	o.expect(t)
	if o.Code != 0 || !strings.Contains(o.Stdout, `"silenced"`) {
		t.Error(o.Stdout)
	}
}

func TestBadInputGetsOneLine(t *testing.T) {
	t.Parallel()
	server := practice(t, wire.Stdio)
	for want, args := range map[string][]string{
		`did you mean "counter"`:  append(words("torture", "--probe", "conter"), server...),
		`did you mean "echo"`:     append(words("torture", "--tool", "ecoh"), server...),
		"exactly one --tool":      append(words("torture", "--args", "{}"), server...),
		"not a JSON object":       append(words("torture", "--inc", "counter_inc [1]"), server...),
		"from 1 to 1000":          append(words("torture", "--concurrency", "0"), server...),
		"unknown --revision":      append(words("torture", "--revision", "2025"), server...),
		"apply to HTTP":           append(words("torture", "--ttl", "1"), server...),
		"put -- before":           words("torture", "node", "server.js"),
		`did you mean "deadlock"`: words("demo", "server", "--bug", "dedlock"),
		"add --listen":            words("demo", "server", "--bug", "hijack"),
	} {
		if got := testkit.Run(t, "", args...); got.Code != 2 || got.Stdout != "" || strings.Count(got.Stderr, "\n") != 1 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%v: exit %d, %s", args, got.Code, got.Stderr)
		}
	}
}

func TestAServerThatNeverStartsIsQuotedAndNotSaved(t *testing.T) {
	t.Parallel()
	got := testkit.Run(t, "", append(words("torture"), practice(t, wire.Stdio, "--bug", "none")...)...)
	quoted := strings.Contains(got.Stderr, "exited with status 2") && strings.Contains(got.Stderr, `unknown bug "none"`)
	if got.Code != 2 || got.Stdout != "" || !quoted || strings.Contains(got.Stderr, "saved as") {
		t.Errorf("exit %d, %s", got.Code, got.Stderr)
	}
}
