package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// madeUp is a revision that is like the latest in all but its name.
const madeUp wire.Revision = "2040-06-01"

// futureBuild is the path of a build of mcpmitm that knows madeUp.
type futureBuild string

// lastRow matches the last row of a table of revisions, in three parts: what precedes its name, the name, and the rest.
var lastRow = regexp.MustCompile(`(?m)^(\t\{(?:name: )?)((?:wire\.)?[A-Z][a-z]{2}\d\d)(, .*\},\n)\}`)

// buildFuture adds one row to wire's table and one entry to the schema, and changes nothing else.
func buildFuture(t *testing.T) futureBuild {
	t.Helper()
	dir := t.TempDir()
	replacements := map[string]string{}
	for _, name := range []string{"sessions/wire/revision.go", "internal/schema/schema.go"} {
		original := filepath.Join(testkit.Root(), name)
		source := testkit.ReadFile(t, original)
		if n := len(lastRow.FindAllString(source, -1)); n != 1 {
			t.Fatalf("%s has %d tables of revisions", name, n)
		}
		extended := lastRow.ReplaceAllString(source, "${1}${2}${3}${1}"+strconv.Quote(string(madeUp))+"${3}}")
		replacements[original] = writeFile(t, filepath.Base(name), extended)
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": replacements})
	if err != nil {
		t.Fatal(err)
	}
	program := filepath.Join(dir, filepath.Base(testkit.Binary(t)))
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-w",
		"-overlay", writeFile(t, "overlay.json", string(overlay)), "-o", program, "./cmd/mcpmitm")
	build.Dir = testkit.Root()
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return futureBuild(program)
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// run returns the output of a command, which must exit with the given status.
func (f futureBuild) run(t *testing.T, status int, stdin string, args ...string) string {
	t.Helper()
	cmd := testkit.Command(t, append([]string{string(f)}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	result := testkit.Finish(t, cmd)
	if result.Code != status {
		t.Fatalf("%v exited %d:\n%s%s", args, result.Code, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

func (f futureBuild) listen(t *testing.T, args ...string) *testkit.Listener {
	t.Helper()
	return testkit.Start(t, testkit.Command(t, append([]string{string(f)}, args...)...))
}

// onStdio adds the practice server to a command line.
func (f futureBuild) onStdio(args ...string) []string {
	return append(args, "--", string(f), "demo", "server")
}

func (f futureBuild) requireClean(t *testing.T, recording string) {
	t.Helper()
	f.run(t, 0, "", "check", "--fail-on", "warning", recording)
}

// clientScript is what a stateless client sends to the practice server.
func clientScript(revision wire.Revision) string {
	meta := `"_meta":{` + wire.MetaVersion.Member(wire.Quote(string(revision))) + `,` + wire.MetaClientCapabilities.Member("{}") + `,` +
		wire.MetaClientInfo.Member(`{"name":"test","version":"1"}`) + `}`
	return wire.BuildRequest("1", "server/discover", `{`+meta+`}`) + "\n" +
		wire.BuildRequest("2", "tools/list", `{`+meta+`}`) + "\n" +
		wire.BuildRequest("3", "tools/call", `{"name":"add_numbers","arguments":{"a":2,"b":3},`+meta+`}`) + "\n"
}

func requireAnswers(t *testing.T, output string) {
	t.Helper()
	newest := gjson.Get(output, `..#(id==1).result.supportedVersions.0`).Str
	result := gjson.Get(output, `..#(id==3).result.[resultType,structuredContent.sum]`).Raw
	if newest != string(madeUp) || result != `["complete",5]` {
		t.Fatalf("the client got:\n%s", output)
	}
}

// madeUpCalls counts a recording's tool calls that got a stateless result in madeUp, and lists any other revisions in which
// calls got one. On HTTP it also checks their headers.
func madeUpCalls(t *testing.T, recording string) (calls int, others []wire.Revision) {
	t.Helper()
	r, err := record.Open(recording)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	headers := map[string]http.Header{}
	var requests []*wire.Event
	succeeded := map[string]bool{}
	for e, err := range r.Events() {
		switch {
		case err != nil:
			t.Fatal(err)
		case e.Type == wire.EventHTTPRequest:
			headers[e.Stream] = e.Header
		case e.Type == wire.EventMessage && e.Message.Method == "tools/call":
			requests = append(requests, e)
		case gjson.Get(e.Message.Result, "resultType").Str == "complete":
			succeeded[e.Session+string(e.Message.ID)] = true
		}
	}
	for _, e := range requests {
		if !succeeded[e.Session+string(e.Message.ID)] {
			continue
		}
		if revision := e.Message.Revision(); revision != madeUp {
			others = append(others, revision)
			continue
		}
		calls++
		if h := headers[e.Stream]; h != nil && (h.Get(wire.VersionHeader) != string(madeUp) || h.Get(wire.NameHeader) == "") {
			t.Errorf("%s: call %d has the headers %v", recording, e.Seq, h)
		}
	}
	return calls, slices.Compact(others)
}

// requireMadeUp fails unless tools were called in madeUp, and in no other stateless revision.
func requireMadeUp(t *testing.T, recording string) {
	t.Helper()
	if calls, others := madeUpCalls(t, recording); calls == 0 || len(others) > 0 {
		t.Errorf("%d calls were answered in %s, and some in %v", calls, madeUp, others)
	}
}

func TestANewRevisionWorksInEveryCommand(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out tests that need a second build")
	}
	t.Parallel()
	f := buildFuture(t)
	script, recording := clientScript(madeUp), newRecording(t)
	requireAnswers(t, f.run(t, 0, script, f.onStdio("--record", recording)...))
	requireMadeUp(t, recording)
	f.requireClean(t, recording)
	server := f.listen(t, "demo", "server", "--listen", "0")

	t.Run("each kind of proxy", func(t *testing.T) {
		toStdio, between, reverse, fromStdio := newRecording(t), newRecording(t), newRecording(t), newRecording(t)
		first := f.listen(t, f.onStdio("--listen", "0", "--record", toStdio)...)
		second := f.listen(t, "--listen", "0", "--record", between, "--bridge", "--url", first.URL)
		third := f.listen(t, "--listen", "0", "--record", reverse, "--url", second.URL)
		requireAnswers(t, f.run(t, 0, script, "--record", fromStdio, "--url", third.URL))
		third.Stop()
		second.Stop()
		first.Stop()
		for _, recording := range []string{toStdio, between, reverse, fromStdio} {
			requireMadeUp(t, recording)
			f.requireClean(t, recording)
		}
	})

	t.Run("check", func(t *testing.T) { f.testBreaches(t, testkit.ReadFile(t, recording)) })

	t.Run("show, report and explain", func(t *testing.T) {
		for _, c := range []struct {
			args []string
			want string
		}{
			{[]string{"show", recording, "--tool", "add*"}, "add_numbers"},
			{[]string{"report", recording, "--format", "html"}, string(madeUp)},
			{[]string{"explain", "mrtr.server-request"}, "/specification/" + string(madeUp) + "/"},
		} {
			if out := f.run(t, 0, "", c.args...); !strings.Contains(out, c.want) {
				t.Errorf("%v does not say %s:\n%s", c.args, c.want, human.Clip(out, 2000))
			}
		}
	})

	t.Run("redact and replay", func(t *testing.T) {
		// The rule matches the year of the revision, which a redactor must leave alone.
		redacted, replayed := newRecording(t), newRecording(t)
		f.run(t, 0, "", "redact", recording, "--redact", `20\d\d`, "--output", redacted)
		f.requireClean(t, redacted)
		requireAnswers(t, f.run(t, 0, script, "replay", "--record", replayed, redacted))
		requireMadeUp(t, replayed)
		f.requireClean(t, replayed)
	})

	revision := "--revision=" + string(madeUp)
	for name, args := range map[string][]string{
		"verify":                  {"verify", recording},
		"torture":                 {"torture", "--probe=parallel,counter", "--concurrency=2", "--tool=echo"},
		"torture with --revision": {"torture", "--probe=parallel,counter", "--concurrency=2", "--tool=echo", revision},
		"fuzz":                    {"fuzz", "--seed=1", "--runs=3", "--tool=echo"},
		"fuzz with --revision":    {"fuzz", "--seed=1", "--runs=3", "--tool=echo", revision},
	} {
		for transport, target := range map[string][]string{"stdio": f.onStdio(), "HTTP": {"--url", server.URL}} {
			t.Run(name+" on "+transport, func(t *testing.T) {
				own := newRecording(t)
				f.run(t, 0, "", slices.Concat(args, []string{"--fail-on=warning", "--record", own}, target)...)
				requireMadeUp(t, own)
			})
		}
	}

	t.Run("gauntlet", func(t *testing.T) { f.testGauntlet(t, recording) })
}

// testBreaches plants breaches in a sound recording. Each must get the findings that it gets in the latest real revision.
func (f futureBuild) testBreaches(t *testing.T, sound string) {
	findings := func(recording string) string {
		report := f.run(t, 0, recording, "check", "--fail-on", "never", "--format", "json", "-")
		return gjson.Get(report, "findings.#.[id,side,seq]").Raw
	}
	for right, wrong := range map[string]string{
		`"resultType":"complete","content"`:            `"content"`,
		`"ttlMs":60000`:                                `"ttlMs":"long"`,
		`{"type":"text","text":"5"}`:                   `{"type":"text"}`,
		`{"sum":5}`:                                    `{"sum":"5"}`,
		wire.MetaClientCapabilities.Member("{}") + `,`: ``,
	} {
		broken := strings.ReplaceAll(sound, right, wrong)
		got, want := findings(broken), findings(strings.ReplaceAll(broken, string(madeUp), string(wire.Latest())))
		if got != want || got == "[]" {
			t.Errorf("without %s, found %s; in %s, %s", right, got, wire.Latest(), want)
		}
	}
}

// testGauntlet takes verify for the client, since that repeats a recording in its revision.
func (f futureBuild) testGauntlet(t *testing.T, recording string) {
	gauntlet := func(recording string, flags ...string) string {
		server := human.ShellJoin(string(f), "demo", "server")
		client := []string{"--", string(f), "verify", "--no-record", recording, "--", "{server}"}
		return f.run(t, 0, "", slices.Concat([]string{"gauntlet", "--compare=exit", "--server", server}, flags, client)...)
	}
	latest := newRecording(t)
	f.run(t, 0, clientScript(wire.Latest()), f.onStdio("--record", latest)...)
	if got, want := gauntlet(recording, "--list"), gauntlet(latest, "--list"); got != want {
		t.Errorf("the plan is:\n%s\nand in %s:\n%s", got, wire.Latest(), want)
	}
	report := gauntlet(recording, "--only=duplicate,tool-error", "--at=add_numbers", "--save", t.TempDir(), "--format=json")
	runs := gjson.Get(report, "runs").Array()
	if len(runs) == 0 {
		t.Fatalf("nothing was run: %s", report)
	}
	for _, run := range runs {
		requireMadeUp(t, run.Get("recording").Str)
	}
}
