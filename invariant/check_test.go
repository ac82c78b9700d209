package invariant_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestEveryCheckFiresAndHasALegalLookAlike(t *testing.T) {
	fired, legal := map[string]bool{}, map[string]bool{}
	for _, tr := range transcripts(t) {
		checker := judge(tr.header, tr.events)
		for _, f := range append(checker.Findings(), tr.concerning(checker.Advice())...) {
			check, listed := invariant.Lookup(f.ID)
			fired[f.ID] = true
			if !listed || check.Side != "" && check.Side != f.Side || slices.Contains(tr.legal, f.ID) {
				t.Errorf("%s: %s is not listed for the %s, or is said to be legal", tr.name, f.ID, f.Side)
			}
		}
		for _, id := range tr.legal {
			legal[id] = true
		}
	}
	for _, c := range invariant.Checks() {
		if c.Command == "" && (!fired[c.ID] || !legal[c.ID]) {
			t.Errorf("%s: fired %v, look-alike %v", c.ID, fired[c.ID], legal[c.ID])
		}
	}
}

func TestEveryCheckMakesAWholeFinding(t *testing.T) {
	seen := map[string]bool{}
	for _, c := range invariant.Checks() {
		f := c.Finding(wire.Server, "s1", 1, "it happened")
		if seen[f.ID] || f.Severity == "" || f.Rule == "" || f.Hint == "" || c.Except == "" {
			t.Errorf("repeated or incomplete: %+v", f)
		}
		seen[f.ID] = true
	}
}

// A check that is declared but not listed would report findings that --allow and explain do not know.
func TestEveryDeclaredCheckIsListed(t *testing.T) {
	files, _ := filepath.Glob("*.go")
	declared := 0
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if !strings.HasSuffix(file, "_test.go") {
			declared += strings.Count(string(source), "= &Check{")
		}
	}
	if listed := len(invariant.Checks()); declared != listed {
		t.Errorf("%d checks are declared, and table.go lists %d", declared, listed)
	}
}

func TestEventsBuiltByHandAreJudged(t *testing.T) {
	for _, tr := range transcripts(t) {
		byHand := slices.Clone(tr.events)
		for i := range byHand {
			e := &byHand[i]
			e.Seq, e.Message = 0, wire.Message{Raw: e.Message.Raw}
			if e.Type == wire.EventMessage && e.Message.Raw != "" && i%2 == 0 {
				e.Type = ""
			}
		}
		given := slices.Clone(byHand)
		if got, want := judge(tr.header, byHand).Findings(), judge(tr.header, tr.events).Findings(); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got\n%+v\nwant\n%+v", tr.name, got, want)
		}
		if !reflect.DeepEqual(byHand, given) {
			t.Errorf("%s: the checker changed the events", tr.name)
		}
	}
}

func TestFindingsAreCountedAndSilenced(t *testing.T) {
	tr := parseTranscript(t, "", `header {"allow":["stdio.*"]}
< banner
< banner
handshake 2025-06-18
> {@"id":7,"method":"ping"}
< {@"id":"7","result":{}}
session s2
> {@"id":8,"method":"ping"}
< {@"id":"8","result":{}}`)
	checker := invariant.New(tr.header)
	var fresh []wire.Finding
	for i := range tr.events {
		fresh = append(fresh, checker.Observe(&tr.events[i])...)
	}
	check, _ := invariant.Lookup("rpc.id-type-changed")
	want := []wire.Finding{{
		ID: "rpc.id-type-changed", Severity: wire.Error, Basis: wire.Must, Side: wire.Server, Session: "s1", Seq: 7, Count: 1,
		Message: `request 7 (ping) was answered as "7"`, Hint: "send the id back with the type it came with", Rule: check.Rule,
		Link: "https://modelcontextprotocol.io/specification/2025-06-18/basic#responses", Excerpt: `{"jsonrpc":"2.0","id":"7","result":{}}`,
	}}
	if !reflect.DeepEqual(fresh, want) {
		t.Errorf("as they happened: %+v", fresh)
	}
	want[0].Count = 2
	if !reflect.DeepEqual(checker.Findings(), want) || checker.Silenced() != 1 {
		t.Errorf("in the end: %+v, %d silenced", checker.Findings(), checker.Silenced())
	}
}

func TestALeakNamesBothEnds(t *testing.T) {
	leaks := 0
	for _, tr := range transcripts(t) {
		for _, f := range judge(tr.header, tr.events).Findings() {
			if !strings.HasPrefix(f.ID, "leak.cross") {
				continue
			}
			leaks++
			if f.Origin == nil || tr.events[f.Origin.Seq-1].From != wire.Client || tr.events[f.Origin.Seq-1].Session != f.Origin.Session {
				t.Errorf("%s: origin %+v", tr.name, f.Origin)
			}
		}
	}
	if leaks == 0 {
		t.Error("no transcript has a leak")
	}
}

func TestValidateAllow(t *testing.T) {
	for glob, want := range map[string]string{
		"rpc.*": "<nil>", "*": "<nil>", "stdio.noise": "<nil>",
		"stdio.nosie": `--allow "stdio.nosie" matches no check; did you mean "stdio.noise"?`,
		"[":           `--allow "[" matches no check; mcpmitm explain lists them`,
	} {
		if got := fmt.Sprint(invariant.ValidateAllow([]string{glob})); got != want {
			t.Errorf("%s: %s", glob, got)
		}
	}
	_, err := proxy.New(proxy.Options{Target: proxy.Target{Command: []string{os.Args[0]}}, Allow: []string{"stdio.nosie"}})
	if !strings.Contains(fmt.Sprint(err), "matches no check") {
		t.Errorf("the proxy: %v", err)
	}
}

var update = flag.Bool("update", false, "write docs/checks.md again")

const referenceHeader = "<!-- Generated from the table in package invariant: go test ./invariant -run Reference -update -->\n\n" +
	"# Checks\n\n" +
	"Each entry states the correct behaviour, and a finding means that a peer did otherwise. [Findings](findings.md) explains severity,\n" +
	"basis, and how peers are judged. `mcpmitm explain ID` prints an entry.\n\n" +
	"- A **probe** is a `server/discover` request, by which a client learns a server's revisions and capabilities.\n" +
	"- A **listen** is a `subscriptions/listen` request, which stays open to carry notifications.\n" +
	"- **Legacy** means a revision before 2026-07-28, in which a session begins with `initialize`.\n" +
	"- The **grace period** is the time that a peer gets to react or to stop: `--grace`, 2 s by default.\n" +
	"- A list of tools is **stale** once it has changed, or its `ttlMs` is up.\n" +
	"- **mrtr** stands for multi round-trip requests: a server answers `input_required`, and the client retries with that input.\n\n"

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../docs/checks.md"
	var page strings.Builder
	page.WriteString(referenceHeader + "| check | side | severity | basis | revisions |\n|---|---|---|---|---|\n")
	for _, c := range invariant.Checks() {
		fmt.Fprintf(&page, "| [`%s`](#%s) | %s | %s | %s | %s |\n", c.ID, strings.ReplaceAll(c.ID, ".", ""),
			or(string(c.Side), "either"), c.Severity, c.Bases(), c.Revisions())
	}
	for _, c := range invariant.Checks() {
		rule := c.Rule
		if c.Basis != wire.Practice {
			rule += " ([Specification](" + c.Link() + "))"
		}
		fmt.Fprintf(&page, "\n## %s\n\n%s\n\n- Not reported: %s\n- Fix: %s.\n", c.ID, rule, c.Except,
			strings.NewReplacer("_", `\_`, "[", `\[`).Replace(c.Hint))
		if c.Command != "" {
			fmt.Fprintf(&page, "- Found only by `mcpmitm %s`.\n", strings.ReplaceAll(c.Command, " or ", "` or `mcpmitm "))
		}
	}
	if *update {
		if err := os.WriteFile(path, []byte(page.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || strings.ReplaceAll(string(got), "\r\n", "\n") != page.String() {
		t.Errorf("%s is stale (%v); run go test ./invariant -run Reference -update", path, err)
	}
}
