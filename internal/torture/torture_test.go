package torture_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/demo"
	"github.com/mcpmitm/mcpmitm/internal/report"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/internal/wire"
)

// outcome is a finished run.
type outcome struct {
	testkit.Result
	Findings   []wire.Finding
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
	// The short timeouts are for the bugs that show only once they are up.
	flags := map[string][]string{
		"deadlock": {"--timeout", "4"}, "cancel-wedge": {"--timeout", "4"}, "batch-drop": {"--timeout", "4"}, "crash": {"--timeout", "4"},
		"left-open": {"--timeout", "4"}, "hijack": twoUsers, "never-expires": {"--ttl", "100ms", "--grace", "100ms"},
	}
	tests := map[string]func(*testing.T){}
	for i, bug := range demo.Bugs {
		for _, transport := range []wire.Transport{wire.Stdio, wire.HTTP} {
			if bug.Only != "" && bug.Only != transport || testing.Short() && i > 0 && demo.Bugs[i-1].Probe == bug.Probe {
				continue
			}
			tests[fmt.Sprint(bug.Name, "/", transport)] = func(t *testing.T) {
				o := torture(t, words("--probe", bug.Probe, "--fail-on", "warning", "--timeout", "30"), flags[bug.Name], practice(t, transport, "--bug", bug.Name))
				if o.expect(t, bug.Finding); o.Code != 1 {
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
			if o.expect(t); o.Code != 0 || !slices.Equal(o.with(report.Skipped), skipped) {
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
