package invariant_test

import (
	"os"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func onlyFinding(t *testing.T, conversation string) wire.Finding {
	t.Helper()
	tr := parseTranscript(t, "", conversation)
	findings := judge(tr.header, tr.events).Findings()
	if len(findings) != 1 {
		t.Fatalf("want one finding, got %+v", findings)
	}
	return findings[0]
}

func TestTheLineThatTells(t *testing.T) {
	data, err := os.ReadFile("testdata/stderr.txtar")
	if err != nil {
		t.Fatal(err)
	}
	samples := strings.NewReplacer("\r\n", "\n", "ESC", "\x1b").Replace(string(data))
	for _, sample := range strings.Split(samples, "\n-- ")[1:] {
		name, rest, _ := strings.Cut(sample, " --\nsaid ")
		said, stderr, _ := strings.Cut(rest, "\n")
		cause := ""
		if after, ok := strings.CutPrefix(stderr, "means "); ok {
			cause, stderr, _ = strings.Cut(": "+after, "\n")
		}
		t.Run(name, func(t *testing.T) {
			lines := "\nstderr " + strings.ReplaceAll(stderr, "\n", "\nstderr ")
			for _, opening := range []string{"open stdio stdio", "open http stdio"} {
				f := onlyFinding(t, opening+lines+"\nexit 1")
				if f.Message != "the server exited with status 1 before the handshake"+cause || !strings.HasPrefix(f.Said, said) {
					t.Errorf("got %q, which said %q", f.Message, f.Said)
				}
			}
			want := "the server exited with status 1" + cause + "; its last stderr: " + said
			if got := invariant.DescribeExit(wire.Exit{Code: 1}, stderr); !strings.HasPrefix(got, want) {
				t.Errorf("a tool says %q", got)
			}
		})
	}
}

func TestAnExitIsToldWithItsOwnEvidence(t *testing.T) {
	const (
		opening  = "open stdio stdio\nhandshake 2025-11-25\n"
		call     = "> {@\"id\":2,$CALL}}\n"
		survived = "> {@\"id\":1,$CALL}}\nstderr ImportError: No module named 'old'\n< {@\"id\":1,\"result\":{\"content\":[]}}\n"
		during   = "the server exited with status 1 during request 2 (tools/call a)"
	)
	longTrace := strings.Repeat("stderr goroutine 9 [select]:\nstderr main.wait()\nstderr \t/m.go:1\n", 500)
	for name, c := range map[string]struct{ events, message, said, hint string }{
		"an exception that it survived": {survived + call + "exit 1", during, "", "stderr"},
		"an old complaint":              {"stderr Error: EACCES\nwait 1h\n" + call + "exit 1", during, "", "stderr"},
		"just before the call":          {"stderr TypeError: x\n" + call + "exit 1", during, "TypeError: x", "stderr"},
		"just after the exit":           {call + "exit 1\nstderr TypeError: x\nclose end", during, "TypeError: x", "stderr"},
		"above a long trace":            {call + "stderr panic: x\n" + longTrace + "exit 1", during, "panic: x", "stderr"},
		"a known cause": {
			call + "stderr KeyError: 'A_KEY'\nexit 1", during + ": the variable A_KEY is not set", "KeyError: 'A_KEY'", "env",
		},
		"a signal is not explained by a log": {
			call + "stderr Error: EACCES\nexit 137 SIGKILL",
			"the server was killed by SIGKILL during request 2 (tools/call a)", "Error: EACCES", "memory",
		},
		"between calls, overtaking its last answer": {
			call + "stderr TypeError: x\n< {@\"id\":2,\"result\":{\"content\":[]}}\nexit 1",
			"the server exited with status 1 between calls", "TypeError: x", "stderr",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := onlyFinding(t, opening+c.events)
			if f.Message != c.message || f.Said != c.said || !strings.Contains(f.Hint, c.hint) {
				t.Errorf("got %q, which said %q, with the hint %q", f.Message, f.Said, f.Hint)
			}
		})
	}
}
