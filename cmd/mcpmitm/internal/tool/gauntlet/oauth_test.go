//go:build unix

package gauntlet_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

func signer(t *testing.T) string {
	return testkit.Build(t, "./cmd/mcpmitm/internal/tool/gauntlet/testdata/signer")
}

func TestPlantedSignIns(t *testing.T) {
	t.Parallel()
	const expiry, always = "--only=expire-token:once --at=add_numbers", "--only=expire-token:always,demand-scope:always"
	url := testkit.Listen(t, "demo", "server", "--listen", "0").URL
	tests := map[string]func(*testing.T){}
	for i, c := range []struct{ bug, flags, want string }{
		{"never-refreshes", expiry, "LAPSED"},
		{"signs-in-again", expiry, "lapsed"},
		{"starts-over", expiry, "REPEATED"},
		{"refreshes-for-scope", "--only=demand-scope:once --at=add_numbers", "LAPSED"},
		{"never-refreshes", "--only=demand-scope:once --at=add_numbers", "lapsed"},
		{"races", "--at=parallel", "RACED"},
		{"refreshes-in-turn", "--at=parallel", "raced"},
		{"signs-in-again", "--only=delay,expire-token:once --at=refresh,counter_inc", "lapsed skipped"},
		{"signs-in-for-each", "--at=parallel", "raced"},
		{"loops", "--only=expire-token:always", "LOOPED"},
		{"never-refreshes", always, "failed failed"},
		{"follows-redirects", "--only=status --at=counter_inc", "LEAKED"},
		{"token-on-all", "--only=expire-token --skip=expire-token:once,expire-token:always", "LEAKED"},
	} {
		if testing.Short() && i > 0 {
			break
		}
		tests[c.bug+" "+c.flags] = func(t *testing.T) {
			r := expect(t, c.want, "--oauth "+c.flags, "--url", url, "--", signer(t), c.bug, "{url}")
			if c.want == "RACED" && r.Runs[0].Reduced != nil {
				t.Errorf("the race lost the delay that makes it repeat: %q", r.Runs[0].Reduced)
			}
			if i == 0 && len(r.Findings) > 0 {
				again := []string{"--scenario", r.Runs[0].Scenario, "--url", url, "--", signer(t), c.bug, "{url}"}
				expect(t, c.want, "--oauth", again...)
				if !strings.Contains(r.Findings[0].Command, "--oauth") {
					t.Errorf("again: %s", r.Findings[0].Command)
				}
			}
		}
	}
	together(t, tests)
}

func TestASoundSignInHasNoProblem(t *testing.T) {
	t.Parallel()
	r, got := run(t, "--oauth --skip=timeout,delay", demoServer(t), "--", signer(t), "none", "{url}")
	var outcomes []string
	for _, run := range r.Runs {
		if run.Form == "expire-token as=always" && run.Recovery != report.Aborted {
			t.Errorf("retrying a call and then leaving is %q", run.Recovery)
		}
		outcomes = append(outcomes, fmt.Sprint(run.Form, " at ", run.Place, ": ", run.Verdict))
	}
	for _, want := range []string{
		"expire-token as=once at tools/call add_numbers: survived",
		"expire-token as=once at parallel: survived",
		"demand-scope as=once at tools/call sleep_ms: survived",
		"expire-token as=always at tools/call counter_inc: failed",
		"expire-token metadata={elsewhere} at tools/call counter_inc: survived",
		"status code=307 location={elsewhere} at tools/call counter_inc: failed",
		"status code=500 at registration: failed",
		"cut as=before at refresh: survived",
	} {
		if !slices.Contains(outcomes, want) {
			t.Errorf("no %s", want)
		}
	}
	if t.Failed() || got.Code != 0 || len(r.Findings)+len(r.Advice)+len(r.Notes) > 0 || strings.Contains(verdicts(r), "skipped") {
		t.Errorf("%s\n%+v", strings.Join(outcomes, "\n"), got)
	}
}

func TestAGauntletThatCanTestNothingSaysWhy(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	for want, args := range map[string][]string{
		"began no sign-in":            {"--oauth", "--", signer(t), "no-oauth", "{url}"},
		"its last step was the regis": {"--oauth", "--", signer(t), "has-no-browser", "{url}"},
		"give it {url}":               {"--oauth", "--", planted(t), "client", "none", "{server}"},
		"leave --judge server out":    {"--oauth", "--judge=server", "--", signer(t), "none", "{url}"},
		"add --oauth":                 {"--only=expire-token", "--", signer(t), "none", "{url}"},
		"every run was skipped":       {"--fault=drop tool=absent", "--", planted(t), "client", "none", "{server}"},
	} {
		tests[want] = func(t *testing.T) {
			got := testkit.Run(t, "", append([]string{"gauntlet", demoServer(t)}, args...)...)
			if got.Code != 2 || !strings.Contains(got.Stderr, want) {
				t.Errorf("%+v", got)
			}
		}
	}
	together(t, tests)
}
