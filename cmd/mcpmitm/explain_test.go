package main

import (
	"io"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/invariant"
)

func runExplain(args ...string) (string, error) {
	var out strings.Builder
	cmd := explainCommand(nil)
	cmd.SilenceUsage = true
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	cmd.SetArgs(append([]string{}, args...)) // nil would mean the test's own arguments
	err := cmd.Execute()
	return out.String(), err
}

func TestExplainListsAndExplainsEverything(t *testing.T) {
	list, err := runExplain()
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range explainable() {
		if !strings.Contains(list, "\n"+name+" ") {
			t.Errorf("the list has no %s", name)
		}
		want := []string{name + ": ", "--fault ", "nth="}
		if c, ok := invariant.Lookup(name); ok {
			want = []string{name + ": " + c.Rule, string(c.Severity), c.Bases(), c.Revisions(), c.Except, c.Hint, c.Link(), "--allow " + name}
		}
		page, err := runExplain(name)
		for _, text := range want {
			if err != nil || !strings.Contains(page, text) {
				t.Errorf("explain %s has no %q (%v):\n%s", name, text, err, page)
			}
		}
	}
}

func TestExplainTakesFamilies(t *testing.T) {
	for _, name := range []string{"leak", "leak.*", " LEAK "} {
		page, err := runExplain(name)
		if err != nil || !strings.Contains(page, "leak.process: ") || !strings.Contains(page, "leak.cross-session-data: ") ||
			strings.Contains(page, "stdio.noise: ") {
			t.Errorf("explain %q (%v):\n%s", name, err, page)
		}
	}
}

func TestExplainRefusesAnUnknownName(t *testing.T) {
	for name, want := range map[string]string{"stdio.nosie": `did you mean "stdio.noise"?`, "[": "mcpmitm explain lists them"} {
		if page, err := runExplain("orphan", name); page != "" || err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("explain %q: %v, after printing %q", name, err, page)
		}
	}
}

func TestExplainNamesEachCommandThatFindsACheck(t *testing.T) {
	page, err := runExplain("server.sdk-quirk")
	if err != nil || !strings.Contains(page, "mcpmitm torture or mcpmitm fuzz") {
		t.Errorf("%v:\n%s", err, page)
	}
}
