package portability

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "write the tables of docs/tools.md again")

const generated = "<!-- The rest is generated: go test ./internal/portability -run Manual -update -->\n"

func tables() string {
	var page strings.Builder
	page.WriteString("\n## Hosts\n\n| `--host` | is | also meets the rules of |\n|---|---|---|\n")
	for _, h := range Hosts() {
		var behind []string
		for _, other := range h.Behind {
			behind = append(behind, other.Name)
		}
		fmt.Fprintf(&page, "| `%s` | %s | %s |\n", h.ID, h.Name, strings.Join(behind, ", "))
	}
	writeRules(&page, "Rules", false)
	writeRules(&page, "Rules of the strict modes", true)
	return page.String()
}

func writeRules(page *strings.Builder, title string, strict bool) {
	fmt.Fprintf(page, "\n## %s\n\n| rule | reported as | who | what happens | source |\n|---|---|---|---|---|\n", title)
	for _, rule := range Rules() {
		if rule.Strict != strict {
			continue
		}
		head := fmt.Sprintf("`%s`: %s.<br>Fix: %s. | %s", rule.Name, rule.What, strings.ReplaceAll(rule.Fix, "[", `\[`), told(rule))
		for _, e := range rule.Effects {
			what := cmp.Or(e.How, e.Outcome.String())
			if e.Over > 0 {
				what = fmt.Sprintf("over %d: %s", e.Over, what)
			}
			if e.only != nil {
				what += " (in some cases)"
			}
			fmt.Fprintf(page, "| %s | %s | %s | %s, %s: %s |\n", head, e.Host.Name, what, e.Source.Sure, e.Source.Date, e.Source.Text)
			head = "|"
		}
	}
}

func told(rule *Rule) string {
	switch {
	case rule.IsLive():
		return "live"
	case rule.Spread == Universal:
		return "note"
	}
	return "advice"
}

func TestManualIsCurrent(t *testing.T) {
	const path = "../../docs/tools.md"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	written, got, _ := strings.Cut(strings.ReplaceAll(string(page), "\r\n", "\n"), generated)
	if *update {
		if err := os.WriteFile(path, []byte(written+generated+tables()), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if got != tables() {
		t.Errorf("%s is stale; run go test ./internal/portability -run Manual -update", path)
	}
}
