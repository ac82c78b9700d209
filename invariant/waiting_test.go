package invariant_test

import (
	"strings"
	"testing"
)

func TestFailuresAreToldInWordsThatHelp(t *testing.T) {
	want := map[string]string{
		"waiting/a tool times out without a progress token":    "(tools/call a) after 60 s; the request had no progressToken",
		"waiting/a client gives up while progress is arriving": "after 59 s; progress was still arriving",
		"waiting/a server stops reporting progress":            "the server had reported no progress for 60 s",
		"waiting/a server has a token and says nothing":        "the server had sent nothing for it",
		"waiting/a frozen client is killed":                    "(tools/call a) was unanswered when the client closed its POST after 8 s",
		"waiting/a server never finishes starting":             "the server had not answered initialize when the client left after 10 s",
		"notools/the list fails":                               "Cannot read properties of undefined",
		"notools/one definition among many is not an object":   `in the tool "broken" (index 1) of tools/list`,
		"notools/a definition has no name":                     "the tool at index 1",
		"notools/a bad schema in a revision without a dialect": `the inputSchema of the tool "price" (index 1) is invalid`,
	}
	for _, tr := range transcripts(t) {
		words, wanted := want[tr.name]
		if !wanted {
			continue
		}
		delete(want, tr.name)
		found := judge(tr.header, tr.events).Findings()
		if len(found) != 1 || !strings.Contains(found[0].Message+" "+found[0].Said, words) || strings.Contains(found[0].Excerpt, "healthy") {
			t.Errorf("%s: %+v lacks %q", tr.name, found, words)
		}
	}
	if len(want) > 0 {
		t.Errorf("no such transcripts: %v", want)
	}
}
