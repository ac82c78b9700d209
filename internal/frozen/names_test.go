package frozen

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/mutate"
)

func TestFaults(t *testing.T) {
	t.Parallel()
	found := facts{}
	for _, selector := range mutate.Selectors() {
		addOption(found, "selector", selector)
	}
	for _, fault := range mutate.Catalogue() {
		found.add("%s acts by default on %s", fault.Name, fault.On[0])
		for _, kind := range fault.On {
			found.add("%s acts on %s", fault.Name, kind)
		}
		for _, key := range fault.Keys() {
			addOption(found, fault.Name, key)
		}
		for _, form := range fault.Forms {
			found.add("%s as=%s", fault.Name, form.Name)
		}
	}
	found.requireList(t, "faults.txt")
}

// addOption gives each of an option's choices its own line, so that more can be added.
func addOption(found facts, owner string, option mutate.Option) {
	choices := strings.TrimPrefix(option.Usage(), option.Name+"=")
	for choice := range strings.SplitSeq(choices, "|") {
		found.add("%s %s=%s", owner, option.Name, choice)
	}
	if !option.Required {
		found.add("%s %s is optional, with the default %q", owner, option.Name, option.Default)
	}
}

func TestChecks(t *testing.T) {
	t.Parallel()
	found := facts{}
	for _, check := range invariant.Checks() {
		found.add("%s %s", check.ID, check.Severity)
	}
	found.requireList(t, "checks.txt")
}

func TestExplainKnowsEveryFaultAndCheck(t *testing.T) {
	t.Parallel()
	var names []string
	for _, line := range readList(t, "checks.txt") {
		names = append(names, strings.Fields(line)[0])
	}
	for _, line := range readList(t, "faults.txt") {
		name, _, isFault := strings.Cut(line, " acts by default on ")
		if isFault {
			names = append(names, name)
		}
	}
	requireText(t, newWorkspace(t).run(0, append([]string{"explain"}, names...)...), names...)
}

func TestShippedScenarios(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	found := facts{}
	for _, name := range []string{"flaky-network", "slow-server", "id-confusion", "legal-but-odd"} {
		w.runAgainst(practiceServer, 0, "--scenario", name, "--grace", "1m", "--record", name+".jsonl")
		for _, spec := range readHeader(t, filepath.Join(w.dir, name+".jsonl")).Faults {
			found.add("%s: %s", name, spec)
		}
	}
	found.requireList(t, "scenarios.txt")
}

func TestProbesAndBugs(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	found := facts{}
	word := regexp.MustCompile(`[\w-]+`)
	// The refusal of an unknown name lists those that are known.
	probes := w.finish(2, w.command("torture", "--probe", "?", "--", "mcpmitm", "demo", "server")).Stderr
	for _, name := range word.FindAllString(probes, -1) {
		found.add("torture --probe %s", name)
	}
	for _, name := range word.FindAllString(w.run(0, "demo", "server", "--help"), -1) {
		found.add("demo server --bug %s", name)
	}
	found.requireList(t, "probes-and-bugs.txt")
}

func TestReportFormats(t *testing.T) {
	t.Parallel()
	formats := []struct {
		name       string
		extensions []string
		mark       string // text by which the format is recognised
	}{
		{"text", []string{"txt", "text", "log"}, "error rpc.id-type-changed (server"},
		{"json", []string{"json"}, `"findings": [`},
		{"junit", []string{"xml", "junit"}, "<testsuite"},
		{"sarif", []string{"sarif", "sarif.json"}, `"version": "2.1.0"`},
		{"html", []string{"html", "htm"}, "<html"},
		{"markdown", []string{"md", "markdown"}, "# "},
		{"csv", []string{"csv"}, "kind,id,severity,side,session,seq,count,message,hint,recording"},
	}
	recording := fixture(t, "recordings", "findings.jsonl")
	for _, format := range formats {
		t.Run(format.name, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t)
			requireText(t, w.run(1, "check", recording, "--format", format.name), format.mark, "id-type-changed")
			args := []string{"report", recording}
			for _, extension := range format.extensions {
				args = append(args, "--output", "report."+extension)
			}
			w.run(1, args...)
			for _, extension := range format.extensions {
				requireText(t, testkit.ReadFile(t, filepath.Join(w.dir, "report."+extension)), format.mark, "id-type-changed")
			}
		})
	}
}
