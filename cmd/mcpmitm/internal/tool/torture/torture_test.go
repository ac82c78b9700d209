package torture_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/demo"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// outcome is a finished run.
type outcome struct {
	testkit.Result
	Findings   []wire.Finding
	Advice     []wire.Finding
	NotTested  []wire.NotTested `json:"not_tested"`
	Probes     report.Probes
	Recordings []string
}

func parse(t *testing.T, result testkit.Result) outcome {
	t.Helper()
	o := outcome{Result: result}
	if err := json.Unmarshal([]byte(o.Stdout), &o); err != nil {
		t.Fatalf("%v: exit %d\n%s", err, o.Code, o.Stderr)
	}
	return o
}

func torture(t *testing.T, args ...[]string) outcome {
	t.Helper()
	return parse(t, testkit.Run(t, "", append([]string{"torture", "--format", "json"}, slices.Concat(args...)...)...))
}

// hurried is torture for what shows only once --timeout is up. It starts with a short one, and raises that as a user would
// if the run does not show what is wanted and says that something ran out of time.
func hurried(t *testing.T, wanted string, args func() []string) outcome {
	t.Helper()
	for seconds := 2; ; seconds *= 4 {
		result := testkit.Run(t, "", append(words("torture", "--format", "json", "--timeout", fmt.Sprint(seconds)), args()...)...)
		starved := regexp.MustCompile(`(raise|of) --timeout|no answer in`).MatchString(result.Stdout + result.Stderr)
		if seconds > 30 || !starved || strings.Contains(result.Stdout, wanted) {
			return parse(t, result)
		}
	}
}

func words(w ...string) []string { return w }

// ids returns the findings' ids, sorted and without repeats.
func (o outcome) ids() []string {
	var ids []string
	for _, f := range o.Findings {
		ids = append(ids, f.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (o outcome) with(status report.Status) (names []string) {
	for _, p := range o.Probes {
		if p.Status == status {
			names = append(names, p.Name)
		}
	}
	return names
}

func (o outcome) expect(t *testing.T, ids ...string) {
	t.Helper()
	if !slices.Equal(o.ids(), ids) {
		t.Errorf("found %v, want %v\n%s", o.ids(), ids, o.Stderr)
	}
}

// practice returns the target that is a practice server.
func practice(t *testing.T, transport wire.Transport, flags ...string) []string {
	if transport == wire.Stdio {
		return append(words("--", testkit.Binary(t), "demo", "server"), flags...)
	}
	return words("--url", testkit.Listen(t, append(words("demo", "server", "--listen", "0"), flags...)...).URL)
}

// together runs subtests that mostly wait, more of them at once than there are processors.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	t.Parallel()
	var all sync.WaitGroup
	slots := make(chan struct{}, 8)
	for name, test := range tests {
		all.Go(func() {
			slots <- struct{}{}
			defer func() { <-slots }()
			t.Run(name, test)
		})
	}
	all.Wait()
}

var twoUsers = words("--bearer", "token-of-the-first", "--other-header", "Authorization: Bearer token-of-the-second")

func TestEachProbeCatchesItsBugAndNothingElse(t *testing.T) {
	waits := words("deadlock", "cancel-wedge", "batch-drop", "crash", "left-open")
	flags := map[string][]string{
		"hijack":        twoUsers,
		"shared-state":  {"--isolated"},
		"never-expires": {"--ttl", "100ms", "--grace", "100ms"},
		"bad-refusal":   {"--concurrency", "32"}, // the server must be full before the last round, whose sessions it admits all at once
	}
	tests := map[string]func(*testing.T){}
	for i, bug := range demo.Bugs {
		for _, transport := range []wire.Transport{wire.Stdio, wire.HTTP} {
			// -short takes one bug for each probe, on one transport. HTTP needs only one server process.
			thinned := i > 0 && demo.Bugs[i-1].Probe == bug.Probe || bug.Only == "" && transport == wire.Stdio
			if bug.Only != "" && bug.Only != transport || testing.Short() && thinned {
				continue
			}
			tests[fmt.Sprint(bug.Name, "/", transport)] = func(t *testing.T) {
				args := func() []string {
					return slices.Concat(words("--probe", bug.Probe, "--fail-on", "warning", "--concurrency", "16"), flags[bug.Name], practice(t, transport, "--bug", bug.Name))
				}
				var o outcome
				if slices.Contains(waits, bug.Name) {
					o = hurried(t, bug.Finding, args)
				} else {
					o = torture(t, words("--timeout", "30"), args())
				}
				o.expect(t, bug.Finding)
				if o.Code != 1 {
					t.Errorf("exit %d", o.Code)
				}
			}
		}
	}
	together(t, tests)
}

func TestTheSoundServerPasses(t *testing.T) {
	passes := func(transport wire.Transport, flags []string, skipped ...string) func(*testing.T) {
		return func(t *testing.T) {
			target := practice(t, transport)
			if slices.Contains(flags, string(wire.Nov24)) {
				target[1] = target[1][:len(target[1])-len("mcp")] + "sse"
			}
			o := torture(t, words("--timeout", "30", "--concurrency", "8"), flags, target)
			o.expect(t)
			if o.Code != 0 || !slices.Equal(o.with(report.Skipped), skipped) {
				t.Errorf("exit %d\n%s", o.Code, o.Stderr)
			}
		}
	}
	together(t, map[string]func(*testing.T){
		"stdio":  passes(wire.Stdio, nil, "crosstalk", "sessions", "streams", "origin"),
		"http":   passes(wire.HTTP, twoUsers, "shutdown"),
		"modern": passes(wire.HTTP, words("--revision", "2026-07-28"), "leak", "sessions", "streams", "batch", "churn", "shutdown"),
		"sse":    passes(wire.HTTP, words("--revision", "2024-11-05"), "sessions", "streams", "batch", "churn", "shutdown"),
	})
}
