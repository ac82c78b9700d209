package torture_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/quirk"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var light = words("--concurrency", "4", "--timeout", "60", "--grace", "100ms")

func echo(m *wire.Message) string { return says(m.Param("arguments.text").Str) }

func fails(*wire.Message) string { return says("no such thing") + `,"isError":true` }

// expectNotTested demands an entry of not_tested that holds some words.
func (o outcome) expectNotTested(t *testing.T, words string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(o.NotTested), words) {
		t.Errorf("not_tested lacks %q: %+v", words, o.NotTested)
	}
}

// expectNoVerdict demands a run that ends with status 2, and says why.
func (o outcome) expectNoVerdict(t *testing.T, cause string) {
	t.Helper()
	o.expect(t)
	o.expectNotTested(t, cause)
	if o.Code != 2 {
		t.Errorf("exit %d\n%s", o.Code, o.Stderr)
	}
}

func TestAProbeThatCalledNoToolHasNotPassed(t *testing.T) {
	callsNothing := func(listed tools) func(*testing.T) {
		return func(t *testing.T) {
			o := torture(t, light, words("--probe", "parallel,crosstalk,streams,cancel,churn"), serve(t, &plain{tools: listed}))
			o.expectNoVerdict(t, "no tool could be called")
			if !slices.Equal(o.with(report.Passed), words("churn")) { // over HTTP it is about sessions alone
				t.Error(o.Stderr)
			}
		}
	}
	together(t, map[string]func(*testing.T){"no tools": callsNothing(nil), "only refusals": callsNothing(tools{"find": fails})})
}

func TestAProbeWhoseCallsAllFailHasNotPassed(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	o := torture(t, light, words("--probe", "parallel"), serve(t, &plain{tools: tools{"find": func(m *wire.Message) string {
		if calls.Add(1) > 4 {
			return fails(m)
		}
		return echo(m)
	}}}))
	o.expectNoVerdict(t, "every call of a tool failed")
}

func TestARunOfSkippedProbesSaysSo(t *testing.T) {
	t.Parallel()
	got := testkit.Run(t, "", slices.Concat(words("torture", "--probe", "counter,writes"), light, serve(t, &plain{}))...)
	if got.Code != 2 || !strings.Contains(got.Stdout, "probes: 2 of 2 skipped") {
		t.Errorf("exit %d\n%s", got.Code, got.Stdout)
	}
}

func TestCredentialsThatExpireEndTheRun(t *testing.T) {
	expireAfter := func(requests int64, probes string) func(*testing.T) {
		return func(t *testing.T) {
			var seen atomic.Int64
			server := &plain{tools: tools{"echo": echo}, intercept: func(w http.ResponseWriter, r *http.Request, _ *wire.Message) bool {
				expired := r.Method == http.MethodPost && seen.Add(1) > requests
				if expired {
					w.WriteHeader(http.StatusUnauthorized)
				}
				return expired
			}}
			o := torture(t, light, words("--probe", probes, "--bearer", "a-token-that-expires"), serve(t, server))
			o.expectNoVerdict(t, "the credentials have expired")
			if passed := o.with(report.Passed); passed != nil {
				t.Errorf("%v passed", passed)
			}
		}
	}
	together(t, map[string]func(*testing.T){
		"at a handshake":    expireAfter(4, "parallel,cancel"),
		"during the trials": expireAfter(8, "parallel,cancel"),
		"under load":        expireAfter(20, "parallel,cancel"),
		"crosstalk":         expireAfter(24, "crosstalk"),
		"sessions":          expireAfter(30, "sessions"),
		"churn":             expireAfter(12, "churn"),
	})
}

func TestAToolWhoseOwnCredentialsExpireEndsTheRun(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	o := torture(t, light, words("--probe", "parallel"), serve(t, &plain{tools: tools{"find": func(m *wire.Message) string {
		if calls.Add(1) > 12 {
			return says("401 Unauthorized") + `,"isError":true`
		}
		return echo(m)
	}}}))
	o.expectNoVerdict(t, "the credentials may have expired")
}

func TestAServerThatStopsStartingEndsTheRun(t *testing.T) {
	t.Parallel()
	const twice = `echo >>"$1"; [ $(wc -l <"$1") -le 2 ] || { echo "Error: the index is locked" >&2; exit 1; }; exec "$0" demo server`
	server := words("--", testkit.Tool(t, "sh"), "-c", twice, testkit.Binary(t), filepath.Join(t.TempDir(), "starts"))
	o := torture(t, words("--probe", "parallel,counter,cancel", "--concurrency", "4", "--timeout", "60"), server)
	o.expectNoVerdict(t, "the server no longer starts")
	o.expectNotTested(t, "the index is locked")
	if !slices.Equal(o.with(report.Skipped), words("counter", "cancel")) {
		t.Error(o.Stderr)
	}
}

func TestWhatIsSaidToBeLeftOutIsLeftOut(t *testing.T) {
	t.Parallel()
	var refused, picky atomic.Int64
	o := torture(t, light, words("--probe", "parallel"), serve(t, &plain{tools: tools{
		"never": func(m *wire.Message) string { refused.Add(1); return fails(m) },
		"picky": func(m *wire.Message) string {
			if picky.Add(1) == 2 {
				return fails(m)
			}
			return echo(m)
		},
	}}))
	o.expectNotTested(t, "never is left out")
	if refused.Load() > 3 || picky.Load() < 16 || strings.Contains(o.Stdout, "picky is left out") || o.Code != 0 {
		t.Errorf("%d and %d calls\n%s", refused.Load(), picky.Load(), o.Stdout)
	}
}

func TestAnIgnoredBatchIsAdviceAndCostsNoTimeout(t *testing.T) {
	t.Parallel()
	// Like the Python SDK, it complains in a log that it has not declared.
	const withoutBatches = `exec 4>&1; while read -r line; do case $line in
			\[*) echo '{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"error","data":"not a message"}}' >&4;;
			*) printf '%s\n' "$line";; esac; done | "$0" demo server`
	server := words("--", testkit.Tool(t, "sh"), "-c", withoutBatches, testkit.Binary(t))
	o := torture(t, words("--probe", "counter,batch", "--concurrency", "4", "--timeout", "1h", "--fail-on", "warning"), server)
	o.expect(t)
	advised := slices.ContainsFunc(o.Advice, func(f wire.Finding) bool { return f.ID == quirk.ID })
	if o.Code != 0 || !advised || len(o.Advice) != 2 || !slices.Equal(o.with(report.Skipped), words("batch")) {
		t.Errorf("exit %d\n%s", o.Code, o.Stdout)
	}
}

func TestAnExceptionBehindAnErrorAnswerIsFound(t *testing.T) {
	failsFrom := func(call int64, text string, want ...wire.Severity) func(*testing.T) {
		return func(t *testing.T) {
			var calls atomic.Int64
			o := torture(t, light, words("--probe", "parallel"), serve(t, &plain{tools: tools{"find": func(m *wire.Message) string {
				if calls.Add(1) == call {
					return says(text) + `,"isError":true`
				}
				return echo(m)
			}}}))
			var got []wire.Severity
			for _, f := range o.Findings {
				if f.ID != "torture.exception" || f.Said != text || !strings.HasPrefix(f.Message, "find ") {
					t.Errorf("found %+v", f)
				}
				got = append(got, f.Severity)
			}
			if !slices.Equal(got, want) {
				t.Error(o.Stderr)
			}
		}
	}
	const defect = "Cannot read properties of undefined (reading 'id')"
	together(t, map[string]func(*testing.T){
		"alone":      failsFrom(2, defect, wire.Warning),
		"under load": failsFrom(9, defect, wire.Error),
		"a refusal":  failsFrom(9, "too many searches at once"),
		"only on stderr": func(t *testing.T) {
			const server = `while read -r line; do case $line in *'"name":"echo"'*)
				printf 'Traceback (most recent call last):\n  File "s.py", line 3, in echo\n    return 1/n\n' >&2
				echo 'ZeroDivisionError: division by zero' >&2
				line=$(printf '%s' "$line" | sed 's/"text":/"other":/');; esac; printf '%s\n' "$line"; done | "$0" demo server`
			o := torture(t, words("--probe", "parallel", "--tool", "echo", "--timeout", "60", "--concurrency", "2"),
				words("--", testkit.Tool(t, "sh"), "-c", server, testkit.Binary(t)))
			o.expect(t, "torture.exception")
			if !strings.Contains(o.Stdout, `"ZeroDivisionError: division by zero"`) {
				t.Error(o.Stdout)
			}
		},
	})
}

func TestARecordingGivesRealArguments(t *testing.T) {
	t.Parallel()
	server := serve(t, &plain{tools: tools{"order": func(m *wire.Message) string {
		if m.Param("arguments.text").Str != "A-1042" {
			return fails(m)
		}
		return says("shipped")
	}}})
	parallel := slices.Concat(light, words("--probe", "parallel"), server)
	torture(t, parallel).expectNoVerdict(t, "order is left out")
	recorded := torture(t, words("--tool", "order", "--args", `{"text":"A-1042"}`), parallel).Recordings[0]
	if o := torture(t, words("--from", recorded), parallel); o.Code != 0 || len(o.with(report.Passed)) != 1 {
		t.Errorf("exit %d\n%s", o.Code, o.Stdout)
	}
}

func TestAQuickRunSaysWhatItSaves(t *testing.T) {
	t.Parallel()
	o := torture(t, light, words("--quick", "--probe", "parallel"), serve(t, &plain{tools: tools{"echo": echo}}))
	o.expectNotTested(t, "without --quick")
	if o.Code != 0 || o.Probes[0].Calls != 8 {
		t.Error(o.Stderr)
	}
}
