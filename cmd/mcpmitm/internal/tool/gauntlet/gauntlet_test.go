//go:build unix

package gauntlet_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func planted(t *testing.T) string {
	return testkit.Build(t, "./cmd/mcpmitm/internal/tool/gauntlet/testdata/planted")
}

func demoServer(t *testing.T) string {
	return "--server=" + human.ShellJoin(testkit.Binary(t), "demo", "server")
}

// together runs subtests all at once, whatever -parallel says, because they mostly wait.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var wg sync.WaitGroup
	for name, test := range tests {
		wg.Go(func() { t.Run(name, test) })
	}
	wg.Wait()
}

func run(t *testing.T, flags string, more ...string) (*report.Report, testkit.Result) {
	t.Helper()
	// With the usual grace, a busy machine could make a sound client seem to stall.
	got := testkit.Run(t, "", slices.Concat([]string{"gauntlet", "--format=json", "--grace=1m"}, strings.Fields(flags), more)...)
	r, err := report.Read(strings.NewReader(got.Stdout), "stdout")
	if err != nil {
		t.Fatalf("%v\n%+v", err, got)
	}
	return r, got
}

// verdicts writes those of a report on one line, the bad ones in capitals.
func verdicts(r *report.Report) string {
	var all []string
	for _, run := range r.Runs {
		switch {
		case run.Flaky:
			run.Verdict += "?"
		case !run.OK:
			run.Verdict = strings.ToUpper(run.Verdict)
		}
		all = append(all, run.Verdict)
	}
	return strings.Join(all, " ")
}

func expect(t *testing.T, want, flags string, more ...string) *report.Report {
	t.Helper()
	r, got := run(t, flags, more...)
	if bad := want != strings.ToLower(want); verdicts(r) != want || bad != (got.Code == 1) {
		t.Errorf("got %q and status %d, want %q\n%s", verdicts(r), got.Code, want, got.Stdout)
	}
	return r
}

func TestPlantedClients(t *testing.T) {
	t.Parallel()
	url := testkit.Listen(t, "demo", "server", "--listen", "0").URL
	tests := map[string]func(*testing.T){}
	for i, c := range []struct{ bug, flags, want string }{
		{"ignores-ids", "--only=wrong-id:unknown,wrong-id:type", "DECEIVED survived"},
		{"none", "--only=orphan,duplicate,wrong-id:next,kill,respell:crlf,respell:large", "failed survived failed failed survived survived"},
		{"no-timeout", "--only=timeout --deadline=1s", "HUNG"},
		{"keeps-orphans", "--only=orphan", "DECEIVED"},
		{"retries", "--only=timeout", "REPEATED"},
		{"ignores-end", "--only=cut:before --grace=100ms", "STALLED"},
		{"panics", "--only=error", "CRASHED"},
		{"no-split", "--only=respell:large", "FAILED"},
		{"no-crlf", "--only=respell:crlf", "FAILED"},
	} {
		if testing.Short() && i > 0 {
			break
		}
		flags, server := "--at=counter_inc "+c.flags, "--url="+url
		if c.bug == "ignores-end" {
			server = demoServer(t) // the practice server's own streams can be resumed
		}
		tests[c.bug+" on stdio"] = func(t *testing.T) {
			expect(t, c.want, flags, demoServer(t), "--", planted(t), "client", c.bug, "{server}")
		}
		tests[c.bug+" on HTTP"] = func(t *testing.T) { expect(t, c.want, flags, server, "--", planted(t), "client", c.bug, "{url}") }
	}
	together(t, tests)
}

func TestAHarmlessFaultHidesNothing(t *testing.T) {
	t.Parallel()
	const (
		kill    = "kill tool=add_numbers"
		delay   = "delay by=1ms tool=add_numbers"
		earlier = "delay by=1ms method=initialize"
	)
	tests := map[string]func(*testing.T){}
	for i, c := range []struct {
		side, bug, flags, want string
		faults                 []string
	}{
		{"client", "ignores-end", "--grace=100ms", "STALLED", []string{delay, kill}},
		{"client", "ignores-end", "--grace=100ms", "STALLED", []string{kill, delay}},
		{"client", "ignores-end", "--grace=100ms", "STALLED", []string{kill, earlier}},
		{"client", "ignores-end", "--grace=100ms", "STALLED", []string{earlier, kill}},
		{"client", "none", "", "failed", []string{earlier, kill}},
		{"client", "no-crlf", "", "FAILED", []string{earlier, "respell as=crlf tool=counter_inc"}},
		{"server", "dies-on-cancel", "--judge=server", "CRASHED", []string{"delay by=300ms on=request method=initialize", "cancel as=late tool=counter_inc"}},
	} {
		if testing.Short() && i > 0 {
			break
		}
		tests[fmt.Sprint(c.bug, c.faults)] = func(t *testing.T) {
			server, clientBug := demoServer(t), c.bug
			if c.side == "server" {
				server, clientBug = "--server="+human.ShellJoin(planted(t), "server", c.bug), "none"
			}
			expect(t, c.want, c.flags, "--fault", c.faults[0], "--fault", c.faults[1], server, "--", planted(t), "client", clientBug, "{server}")
		}
	}
	together(t, tests)
}

func TestPlantedServers(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	for i, c := range []struct{ bug, flags, via, want, finding string }{
		{"dies-on-cancel", "--only=cancel:late", "{url}", "CRASHED", "gauntlet.crashed"},
		{"none", "--only=duplicate,rename-id:zero,cut:inside,cancel:early", "{server}", "survived survived survived survived", ""},
		{"retypes-ids", "--only=rename-id:string", "{server}", "FAILED", "rpc.id-type-changed"},
		{"deaf-after-cancel", "--only=cancel:early --deadline=1s", "{server}", "HUNG", "gauntlet.hung"},
		{"no-crlf", "--only=respell:crlf --deadline=1s", "{server}", "HUNG", "gauntlet.hung"},
	} {
		if testing.Short() && i > 0 {
			break
		}
		tests[c.bug] = func(t *testing.T) {
			server := human.ShellJoin(planted(t), "server", c.bug)
			r := expect(t, c.want, "--judge=server --at=counter_inc "+c.flags, "--server", server, "--", planted(t), "client", "none", c.via)
			if c.finding != "" && (len(r.Findings) != 1 || r.Findings[0].ID != c.finding || r.Findings[0].Side != wire.Server) {
				t.Fatalf("findings: %+v", r.Findings)
			}
			if c.want == "HUNG" && (!strings.Contains(r.Findings[0].Message, "(--deadline)") || r.Findings[0].Basis != wire.Practice) {
				t.Errorf("a hang names no flag, or claims a rule: %+v", r.Findings[0])
			}
		}
	}
	tests["advice and skipped runs are apart from the findings"] = func(t *testing.T) {
		server := human.ShellJoin(planted(t), "server", "float-ids")
		r := expect(t, "failed skipped", "--judge=server --at=counter_inc --only=rename-id:large,respell:joined --fail-on=warning",
			"--grace=1s", "--server", server, "--", planted(t), "client", "none", "{server}")
		if len(r.Findings) != 0 || len(r.Advice) != 1 || !strings.Contains(r.Advice[0].Message, "above 2^53") {
			t.Errorf("findings %+v, advice %+v", r.Findings, r.Advice)
		}
		if len(r.NotTested) != 1 || !strings.Contains(r.NotTested[0].What, "respell as=joined") {
			t.Errorf("not tested: %+v", r.NotTested)
		}
	}
	tests["a sound one on HTTP, cut off from a client on stdio"] = func(t *testing.T) {
		url := testkit.Listen(t, "demo", "server", "--listen", "0").URL
		expect(t, "survived", "--judge=server --at=counter_inc --only=cut:before --url="+url, "--", planted(t), "client", "none", "{server}")
	}
	together(t, tests)
}

func TestUse(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){"restart": testRestart, "interruption": testInterruption, "killed": testKilled}
	// These start many processes, and give the race detector nothing that the others do not.
	if !testing.Short() {
		maps.Copy(tests, map[string]func(*testing.T){
			"demo clients": testDemoClients, "a problem's files": testProblemFiles, "plan": testPlan, "flaky": testFlaky, "refusals": testRefusals,
		})
	}
	together(t, tests)
}

func testDemoClients(t *testing.T) {
	for kind, want := range map[string]string{"naive": "DECEIVED deceived", "hardened": "survived survived"} {
		expect(t, want, "--at=add_numbers --only=duplicate,forge", demoServer(t), "--", testkit.Binary(t), "demo", "client", "--timeout=1m", kind, "{server}")
	}
}

func testProblemFiles(t *testing.T) {
	client := []string{"--", planted(t), "client", "ignores-ids", "{server}"}
	baseline := filepath.Join(t.TempDir(), "baseline.json")
	r, got := run(t, "--at=counter_inc --only=wrong-id:null", append([]string{demoServer(t)}, client...)...)
	if len(r.Runs) != 1 || r.Runs[0].Fault != "wrong-id as=null method=tools/call tool=counter_inc nth=1" {
		t.Fatal(got.Stdout)
	}
	if err := os.WriteFile(baseline, []byte("\ufeff"+strings.ReplaceAll(got.Stdout, "\n", "\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	again := "mcpmitm() { " + human.ShellJoin(testkit.Binary(t)) + ` "$@"; }; ` + r.Findings[0].Command
	if got := testkit.Finish(t, testkit.Command(t, "sh", "-c", again)); got.Code != 1 || !strings.Contains(got.Stdout, "1 run: 1 DECEIVED") {
		t.Errorf("%s: %+v", again, got)
	}

	// The recording serves as the server, and only the second fault is new.
	r, got = run(t, "--at=counter_inc --only=wrong-id:null,wrong-id:missing", append([]string{"--replay", r.Recordings[0], "--baseline", baseline}, client...)...)
	if verdicts(r) != "DECEIVED DECEIVED" || !r.Runs[0].Known || len(r.Findings) != 1 || r.Findings[0].Count != 1 || got.Code != 1 {
		t.Error(got.Stdout)
	}
}

func testPlan(t *testing.T) {
	measured := regexp.MustCompile(` late=\S+`) // it follows from the timing of the clean runs
	list := func(flags ...string) []string {
		args := slices.Concat([]string{"gauntlet", "--list", demoServer(t)}, flags, []string{"--", planted(t), "client", "none", "{server}"})
		plan := testkit.Run(t, "", args...).Stdout
		return slices.Sorted(strings.Lines(measured.ReplaceAllString(plan, "")))
	}
	whole := list()
	for spec, want := range map[string]bool{
		"timeout method=initialize nth=1": true, "wrong-id as=type method=tools/call tool=add_numbers nth=1": true,
		"tool-error method=initialize nth=1": false, "respell as=comment method=initialize nth=1": false,
	} {
		if slices.Contains(whole, spec+"\n") != want {
			t.Errorf("%s: planned is not %v", spec, want)
		}
	}
	shards := append(list("--shard=1/2", "--skip=Respell"), list("--shard=2/2", "--skip=respell")...)
	slices.Sort(shards)
	if rest := slices.DeleteFunc(whole, func(spec string) bool { return strings.HasPrefix(spec, "respell") }); !slices.Equal(shards, rest) {
		t.Errorf("the shards have\n%s\nand the plan\n%s", shards, rest)
	}
}

// A client that starts its server again gets past the fault, and is caught repeating its call in the one recording.
func testRestart(t *testing.T) {
	script := `"$0" client none "$GAUNTLET_SERVER" || "$0" client none "$GAUNTLET_SERVER"`
	r := expect(t, "REPEATED", "--at=counter_inc --only=kill", demoServer(t), "--", "sh", "-c", script, planted(t))
	if text, _ := os.ReadFile(r.Runs[0].Recording); !strings.Contains(string(text), `"session":"s2"`) {
		t.Error(string(text))
	}
}

func testFlaky(t *testing.T) {
	script := `echo >> "$1"; bug=none; [ $(wc -l < "$1") = 3 ] && bug=panics; exec "$0" client $bug {server}`
	r := expect(t, "crashed?", "--at=counter_inc --only=error", demoServer(t), "--", "sh", "-c", script, planted(t), filepath.Join(t.TempDir(), "runs"))
	if len(r.Findings) != 1 || r.Findings[0].Severity != wire.Warning || !strings.HasPrefix(r.Findings[0].Message, "flaky") {
		t.Errorf("%+v", r.Findings)
	}
}

func testInterruption(t *testing.T) {
	pids := filepath.Join(t.TempDir(), "pids")
	script := `sleep 600 & echo $$ $! >> "$1"; exec "$0" client no-timeout {server}`
	cmd := testkit.Command(t, testkit.Binary(t), "gauntlet", "--jobs=1", "--at=counter_inc", "--only=duplicate,wrong-id:null", demoServer(t), "--", "sh", "-c", script, planted(t), pids)
	var stdout testkit.Buffer
	cmd.Stdout = &stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var started []string
	testkit.Eventually(t, "the fourth run", func() bool {
		text, _ := os.ReadFile(pids)
		started = strings.Fields(string(text))
		return len(started) == 8
	})
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	err := cmd.Wait()
	if text := stdout.String(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(text, "1 run: 1 survived") || !strings.Contains(text, "1 of 2 runs were not made") {
		t.Errorf("%v\n%s", err, text)
	}
	awaitEnd(t, started)
}

func testKilled(t *testing.T) {
	pids := filepath.Join(t.TempDir(), "pids")
	// More than a pipe holds gets through only once the gauntlet has finished starting the client.
	script := `head -c 2000000 /dev/zero; sleep 600 & echo $$ $! > "$0"; wait`
	cmd := testkit.Command(t, testkit.Binary(t), "gauntlet", demoServer(t), "--", "sh", "-c", script, pids)
	cmd.Env = append(cmd.Environ(), "TMPDIR="+t.TempDir()) // it cannot remove its own folder
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var started []string
	testkit.Eventually(t, "the client", func() bool {
		text, _ := os.ReadFile(pids)
		started = strings.Fields(string(text))
		return len(started) == 2
	})
	if err := cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = cmd.Wait() // it was killed
	awaitEnd(t, started)
}

func awaitEnd(t *testing.T, pids []string) {
	t.Helper()
	for _, word := range pids {
		pid, _ := strconv.Atoi(word)
		testkit.Eventually(t, fmt.Sprint("the end of process ", pid), func() bool {
			status, err := (&process.Process{Pid: int32(pid)}).Status()
			return err != nil || slices.Contains(status, process.Zombie)
		})
	}
}

func testRefusals(t *testing.T) {
	client := []string{"--", planted(t), "client", "none", "{server}"}
	with := func(flags ...string) []string { return slices.Concat(flags, []string{demoServer(t)}, client) }
	for want, args := range map[string][]string{
		"give exactly one server":      client,
		"there is no client":           {demoServer(t)},
		`did you mean "timeout"`:       with("--only=timout"),
		"write it like 2/4":            with("--shard=3/2"),
		"none of those faults applies": with("--only=status"),
		"give it {server} or {url}":    {demoServer(t), "--", "true"},
		"server: no such database":     append([]string{"--server", "read line; echo no such database >&2"}, client...),
	} {
		if got := testkit.Run(t, "", append([]string{"gauntlet"}, args...)...); got.Code != 2 || !strings.Contains(got.Stderr, want) {
			t.Errorf("want %q: %+v", want, got)
		}
	}
}
