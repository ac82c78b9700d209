//go:build unix

package gauntlet_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func plantedClient(t *testing.T, bug string) []string {
	return []string{demoServer(t), "--", planted(t), "client", bug, "{server}"}
}

func TestWhatAClientDidNext(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	for bug, want := range map[string][]string{
		"none":       {report.Aborted, report.Aborted},
		"carries-on": {report.NeverRecovered, report.WentOn},
	} {
		tests[bug] = func(t *testing.T) {
			r := expect(t, "failed failed", "--at=counter_inc --only=kill,error", plantedClient(t, bug)...)
			if got := []string{r.Runs[0].Recovery, r.Runs[1].Recovery}; !slices.Equal(got, want) {
				t.Errorf("under kill and error: got %q, want %q", got, want)
			}
		}
	}
	together(t, tests)
}

func TestASecondMessageMayComeLate(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	for i, c := range []struct{ bug, flags, want string }{
		{"parallel-by-position", "--at=add_numbers --only=reorder", "FAILED"},
		{"parallel", "--at=add_numbers --only=reorder,swap-ids,respell:joined", "survived failed survived"},
		{"none", "--at=counter_inc --only=reorder,swap-ids,respell:joined", "failed failed failed"},
		{"ignores-ids", "--at=counter_inc --only=reorder", "DECEIVED"},
		{"reads-one-line", "--at=counter_inc --only=respell:joined", "FAILED"},
	} {
		if testing.Short() && i > 0 {
			break
		}
		tests[c.bug] = func(t *testing.T) { expect(t, c.want, c.flags, plantedClient(t, c.bug)...) }
	}
	together(t, tests)
}

func TestDepthTwoFindsWhatNoSingleFaultDoes(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	// Each has two runs at depth 1, and then both faults at the second handshake and at the call that is made again.
	for i, c := range []struct{ bug, fault, want string }{
		{"reconnects-ignoring-ids", "wrong-id:null", "failed survived survived failed DECEIVED failed"},
		{"reconnects", "respell:crlf", "survived survived failed survived failed survived"},
		{"reconnects-without-crlf", "respell:crlf", "survived survived failed FAILED failed FAILED"},
	} {
		if testing.Short() && i > 0 {
			break
		}
		tests[c.bug] = func(t *testing.T) {
			r := expect(t, c.want, "--depth=2 --at=add_numbers --only=kill,"+c.fault, plantedClient(t, c.bug)...)
			if t.Failed() || len(r.Findings) == 0 {
				return
			}
			bad := r.Runs[slices.IndexFunc(r.Runs, func(run report.Run) bool { return !run.OK })]
			if !strings.HasSuffix(bad.Place, " again after kill") || !strings.HasPrefix(bad.After, "kill ") || bad.Reduced != nil {
				t.Errorf("%+v", bad)
			}
			expect(t, strings.ToUpper(bad.Verdict), "--scenario="+bad.Scenario, plantedClient(t, c.bug)...)
		}
	}
	tests["after a stream was resumed"] = func(t *testing.T) {
		url := testkit.Listen(t, "demo", "server", "--listen", "0").URL
		r := expect(t, "survived failed survived failed", "--depth=2 --at=sleep_ms --only=cut:before,error --url="+url,
			"--", testkit.Binary(t), "call", "sleep_ms", "ms=100", "--no-record", "--revision=2025-11-25", "--url", "{url}")
		if last := r.Runs[len(r.Runs)-1]; last.Place != "tools/call sleep_ms resumed after cut as=before" {
			t.Errorf("%+v", last)
		}
	}
	tests["after a refresh"] = func(t *testing.T) {
		expect(t, "survived REPEATED", "--oauth --depth=2 --at=add_numbers --only=expire-token:once",
			demoServer(t), "--", signer(t), "starts-over-if-refused-twice", "{url}")
	}
	together(t, tests)
}

func TestAFailingScenarioIsReduced(t *testing.T) {
	t.Parallel()
	needed := []string{"wrong-id as=null tool=add_numbers nth=2", "kill tool=add_numbers nth=1"}
	faults := []string{"--fault=noise tool=counter_inc", "--fault=" + needed[0], "--fault=delay by=1ms", "--fault=" + needed[1]}
	r := expect(t, "DECEIVED", "", append(faults, plantedClient(t, "reconnects-ignoring-ids")...)...)
	saved, _ := os.ReadFile(r.Runs[0].Scenario)
	if !slices.Equal(r.Runs[0].Reduced, needed) || strings.Count(string(saved), "  - ") != len(needed) {
		t.Errorf("%+v\n%s", r.Runs[0], saved)
	}
}

func TestALuckyReductionCostsNoFinding(t *testing.T) {
	t.Parallel()
	// After two clean runs, the client crashes under both faults and under one alone, but not when that run is made again.
	script := `echo >> "$1"; bug=panics; [ $(wc -l < "$1") = 5 ] && bug=none; exec "$0" client $bug {server}`
	r := expect(t, "CRASHED", "", "--fault=delay by=1ms method=initialize", "--fault=error tool=counter_inc",
		demoServer(t), "--", "sh", "-c", script, planted(t), filepath.Join(t.TempDir(), "runs"))
	saved, _ := os.ReadFile(r.Runs[0].Scenario)
	if r.Runs[0].Reduced != nil || strings.Count(string(saved), "  - ") != 2 {
		t.Errorf("%+v\n%s", r.Runs[0], saved)
	}
}

func TestTheHandshakeOfEveryRevision(t *testing.T) {
	t.Parallel()
	const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
	asking := func(methods ...string) []string {
		var requests []string
		for _, method := range methods {
			requests = append(requests, `{"jsonrpc":"2.0","id":"`+method+`","method":"`+method+`","params":{`+meta+`}}`)
		}
		script := `for request; do echo "$request" | "$GAUNTLET_SERVER"; done`
		return append([]string{demoServer(t), "--", "sh", "-c", script, "sh"}, requests...)
	}
	tests := map[string]func(*testing.T){}
	for want, client := range map[string][]string{
		"initialize":      plantedClient(t, "none"),
		"server/discover": asking("server/discover", "tools/list"),
		"tools/list":      asking("tools/list", "resources/list"),
	} {
		tests[want] = func(t *testing.T) {
			got := testkit.Run(t, "", append([]string{"gauntlet", "--list", "--at=handshake", "--only=timeout"}, client...)...)
			if got.Stdout != "timeout method="+want+" nth=1\n" {
				t.Errorf("%+v", got)
			}
		}
	}
	together(t, tests)
}

func TestACleanRunIsJudgedToo(t *testing.T) {
	t.Parallel()
	client := []string{"--server", human.ShellJoin(planted(t), "server", "refuses-calls"), "--", "sh", "-c", `"$0" client none {server}; true`, planted(t)}
	const flags = "--at=handshake --only=respell:crlf,respell:meta"
	r, got := run(t, flags, client...)
	var found []string
	for _, f := range r.Findings {
		if f.Severity == wire.Error && f.Count == 1 && strings.HasPrefix(f.Message, "with no fault, ") && strings.HasSuffix(f.Recording, "clean-1.jsonl") {
			found = append(found, f.ID)
		}
	}
	want := []string{"stdio.noise", "gauntlet.clean-error"}
	if verdicts(r) != "survived survived" || got.Code != 1 || len(r.Findings) != len(want) || !slices.Equal(found, want) {
		t.Errorf("%+v", got)
	}

	released := `{"command":"gauntlet","findings":[],"runs":[],"notes":["even with no fault there were findings, which are not counted here: …"]}`
	for _, baseline := range []string{got.Stdout, released} {
		path := filepath.Join(t.TempDir(), "baseline.json")
		if err := os.WriteFile(path, []byte(baseline), 0o600); err != nil {
			t.Fatal(err)
		}
		expect(t, "survived survived", flags+" --baseline="+path, client...)
	}
}
