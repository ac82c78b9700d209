package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

// apply returns the flags that end up set, and the settings.
func apply(text string, args ...string) (string, *Settings, error) {
	root, fuzz, redact := &cobra.Command{Use: "mcpmitm"}, &cobra.Command{Use: "fuzz"}, &cobra.Command{Use: "redact"}
	root.AddCommand(fuzz, redact)
	root.PersistentFlags().String("log-level", "", "")
	redact.Flags().String("output", "", "")
	flags := fuzz.Flags()
	flags.Int("runs", 0, "")
	flags.Bool("all-tools", false, "")
	flags.String("bearer", "", "")
	flags.String("basic", "", "")
	flags.String("url", "", "")
	flags.String("target", "", "")
	flags.StringArray("header", nil, "")
	flags.StringArray("redact", nil, "")
	f, err := parse("c.yaml", []byte(text), root)
	if err = errors.Join(err, fuzz.ParseFlags(args)); err != nil {
		return "", nil, err
	}
	settings, err := f.Apply(fuzz, flags.Changed("url"), func(name string) (string, bool) { return "a ${B}", name == "A" })
	var set []string
	flags.Visit(func(f *pflag.Flag) { set = append(set, f.Name+"="+f.Value.String()) })
	return strings.Join(set, " "), settings, err
}

const targets = "target: one\nruns: 1\ntargets:\n  one: &one {url: u1, runs: 2, header: 'K: v'}\n  two: {<<: *one, url: u2}\n  idle: {url: '${UNSET}'}\n"

func TestFlagsAreFilledIn(t *testing.T) {
	for _, c := range []struct{ text, args, want string }{
		{"", "", ""},
		{"# nothing\n---\n", "", ""},
		{"runs: 1\nlog-level: off\noutput: x", "", "log-level=off runs=1"},
		{"runs: 1\nfuzz: {runs: 2, all-tools: yes}", "", "all-tools=true runs=2"},
		{"fuzz: {runs: 2, header: [a]}", "--runs=3 --header=b", "header=[b] runs=3"},
		{"header:\n  K: v\n  L: ${A}", "", "header=[K: v,L: a ${B}]"},
		{"header:\n  - K: v\n  - 'L: ${NO:-d} $${A} $A'", "", "header=[K: v,L: d ${A} $A]"},
		{"redact: [a, b]\nruns:", "", "redact=[a,b]"},
		{"bearer: t", "--basic=u:p", "basic=u:p"},
		{"redact: {output: x}", "", ""},
		{targets, "", "header=[K: v] runs=2 target=one url=u1"},
		{targets, "--target=two", "header=[K: v] runs=2 target=two url=u2"},
		{targets, "--url=mine", "runs=1 url=mine"},
		{targets + "fuzz: {url: u3}", "", "runs=1 url=u3"},
	} {
		if got, _, err := apply(c.text, strings.Fields(c.args)...); got != c.want || err != nil {
			t.Errorf("%q with %q: got %q, %v; want %q", c.text, c.args, got, err, c.want)
		}
	}
}

func TestATargetsOwnKeys(t *testing.T) {
	set, s, err := apply("url: other\ntargets:\n  t:\n    command: node ${A}\n    env: {K: 1}\n    dir: d\n    credentials: {'x*': {K: v}}", "--target=t")
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprintf("%s %q %s %s %v", set, s.Command, s.Env, s.Dir, s.Credentials); got != `target=t ["node" "a ${B}"] [K=1] d [{x* map[K:[v]]}]` {
		t.Error(got)
	}
}

var mistakes = map[string]string{
	"\nrnus: 1":                             `c.yaml:2: mcpmitm has no setting "rnus"; did you mean "runs"?`,
	"fuzz:\n  output: x":                    `c.yaml:2: mcpmitm fuzz has no setting "output"`,
	"fuzz:\n  runs: many":                   `c.yaml:2: runs cannot be "many"`,
	"runs: [1, 2]":                          "c.yaml:1: runs takes one value",
	"runs: 1\nruns: 2":                      `c.yaml:2: "runs" is already set on line 1`,
	"\n\nurl: ${NO}":                        "c.yaml:3: the variable NO is not set",
	"url: ${A":                              "c.yaml:1: write a variable as",
	"redact:\n  - a: b":                     "c.yaml:2: redact takes text",
	"- runs":                                "c.yaml:1: expected lines",
	"a: 1\n b: 2":                           "c.yaml:2: ",
	"runs: 1\n---\nruns: 2":                 "c.yaml:3: a second document",
	"targets:\n  t: {runs: 1}":              "c.yaml:2: target t needs either command or url",
	"targets:\n  t:\n    comand: x":         `c.yaml:3: target t has no setting "comand"; did you mean "command"?`,
	"target: oen\ntargets: {one: {url: u}}": `c.yaml:1: c.yaml has no target "oen"; did you mean "one"?`,
	"credentials:\n  tool: secret":          "c.yaml:2: write a tool's credentials as headers",
}

func TestMistakesNameFileAndLine(t *testing.T) {
	for text, want := range mistakes {
		if _, _, err := apply(text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v; want %s", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(targets)
	f.Add("fuzz: &a {<<: *a}")
	for text := range mistakes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, _, err := apply(text); err != nil && !strings.HasPrefix(err.Error(), "c.yaml") {
			t.Errorf("%v does not name the file", err)
		}
	})
}

func runBeside(t *testing.T, text, env string, args ...string) testkit.Result {
	t.Helper()
	cmd := testkit.Command(t, append([]string{testkit.Binary(t)}, args...)...)
	cmd.Dir, cmd.Env = t.TempDir(), append(cmd.Env, "SELF="+testkit.Binary(t), env)
	cmd.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}` + "\n")
	if err := os.WriteFile(filepath.Join(cmd.Dir, "mcpmitm.yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return testkit.Finish(t, cmd)
}

const demo = "\ufefftarget: demo\r\ntargets:\r\n  demo:\r\n    command: ${SELF} demo server\r\n"

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	t.Parallel()
	text := demo + "fuzz: {dry-run: true, mode: tools, tool: echo, runs: 1}"
	for want, r := range []testkit.Result{
		runBeside(t, text, "X=", "fuzz"), runBeside(t, text, "MCPMITM_RUNS=2", "fuzz"), runBeside(t, text, "MCPMITM_RUNS=2", "fuzz", "--runs=3"),
	} {
		if strings.Count(r.Stdout, "\n") != want+1 {
			t.Errorf("want %d calls: %+v", want+1, r)
		}
	}
}

func TestAValueThatACommandRefusesIsNamedByItsLine(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		command, text string
		line          int
	}{
		{"fuzz", demo + "format: jsno", 5},
		{"fuzz", demo + "log-level: loud", 5},
		{"fuzz", demo + "runs: 0", 5},
		{"fuzz", demo + "tool: x\nmode: x", 6},
		{"fuzz", demo + "tool: echo\nskip-tool: ecko", 6},
		{"fuzz", demo + "fault:\n  - drop\n  - delay by=soon", 7},
		{"fuzz", demo + "allow:\n  - rpc.*\n  - rcp.*", 7},
		{"fuzz", demo + "redact:\n  - pin\n  - a(", 7},
		{"fuzz", demo + "    dir: nowhere", 5},
		{"fuzz", "\nurl: localhost:3000", 2},
		{"fuzz", "target: t\ntargets:\n  t:\n    command: no-such-program", 4},
		{"torture", demo + "probe:\n  - parallel\n  - leak,churm", 7},
	} {
		r := runBeside(t, c.text, "X=", c.command)
		if r.Code != 2 || !strings.Contains(r.Stderr, fmt.Sprintf("mcpmitm.yaml:%d: ", c.line)) {
			t.Errorf("%q: %+v", c.text, r)
		}
	}
}

func TestTheProxyReadsOnlyAFileThatIsNamed(t *testing.T) {
	t.Parallel()
	const answer, faulty = `"result":{}`, demo + "fault: error method=ping"
	for _, text := range []string{faulty, "{broken"} {
		for _, name := range [][]string{{}, {"proxy"}} {
			if r := runBeside(t, text, "X=", append(name, "--", testkit.Binary(t), "demo", "server")...); !strings.Contains(r.Stdout, answer) {
				t.Errorf("%q changed the proxy: %+v", text, r)
			}
		}
	}
	for _, args := range [][]string{{"proxy"}, {"--target=demo"}} {
		if r := runBeside(t, faulty, "X=", args...); r.Code != 2 || r.Stdout != "" {
			t.Errorf("%v ran the file's server: %+v", args, r)
		}
	}
	if r := runBeside(t, faulty, "X=", "--config=mcpmitm.yaml"); !strings.Contains(r.Stdout, `"error"`) {
		t.Errorf("a named file was not used: %+v", r)
	}
}

func TestOnlyAnErrorAboutAFlagGetsALine(t *testing.T) {
	_, s, err := apply("runs: 1\nlog-level: a\nredact:\n  - a\n  - b,c", "--url=u")
	if err != nil {
		t.Fatal(err)
	}
	bad := errors.New(`bad "a"`)
	for _, c := range []struct {
		err  error
		want string
	}{
		{flagerr.Errorf("runs", "too few"), "c.yaml:1: too few"},
		{flagerr.Wrap("redact", "a", bad), `c.yaml:4: bad "a"`},
		{fmt.Errorf("so: %w", flagerr.Wrap("redact", "c", bad)), `c.yaml:5: so: bad "a"`},
		{flagerr.Wrap("redact", "", bad), `c.yaml:4: bad "a"`},
		{flagerr.Wrap("redact", "z", bad), `bad "a"`},
		{flagerr.Wrap("url", "a", bad), `bad "a"`},
		{bad, `bad "a"`},
	} {
		if got := s.Explain(c.err).Error(); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
