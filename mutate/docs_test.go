package mutate

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var update = flag.Bool("update", false, "write docs/fault-catalogue.md again")

func TestCataloguePageIsCurrent(t *testing.T) {
	const path = "../docs/fault-catalogue.md"
	want := cataloguePage(t)
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || strings.ReplaceAll(string(got), "\r\n", "\n") != want {
		t.Errorf("%s is stale (%v); run go test ./mutate -update", path, err)
	}
}

func cataloguePage(t *testing.T) string {
	var page strings.Builder
	cell := strings.NewReplacer("|", `\|`, "*", `\*`).Replace
	options := func(list []Option) {
		page.WriteString("| key | meaning | default |\n|---|---|---|\n")
		for _, o := range list {
			if o.Required {
				o.Default = "required"
			}
			if o.Name != "as" {
				fmt.Fprintf(&page, "| `%s` | %s | %s |\n", strings.ReplaceAll(o.Usage(), "|", `\|`), cell(o.Summary), o.Default)
			}
		}
	}
	page.WriteString("<!-- Generated from the table in package mutate: go test ./mutate -update -->\n\n# Fault catalogue\n\n" +
		"This page lists every fault and its options. [Faults](faults.md) explains how to use them, and `mcpmitm explain NAME` " +
		"prints one entry.\n\n## Selectors\n\nEvery fault takes these keys, which choose the messages that it fires on.\n\n")
	options(Selectors())
	page.WriteString("\n## Where each fault applies\n\nThe receiver is the peer that the fault's message goes to: usually the client, " +
		"or the server if the fault changes a request. The last four columns give the client's transport, then the server's. " +
		"HTTP stands for Streamable HTTP and HTTP+SSE. The table assumes each fault's default `on=` and `from=`. " +
		"mcpmitm refuses a fault that cannot apply, and says why.\n\n" +
		"| fault | the receiver gets | stdio, stdio | HTTP, HTTP | HTTP, stdio | stdio, HTTP |\n|---|---|---|---|---|---|\n")
	for _, f := range Catalogue() {
		fmt.Fprintf(&page, "| [`%s`](#%[1]s) | %s |%s\n", f.Name, f.Summary, applies(t, f, ""))
		for _, form := range f.Forms {
			if applies(t, f, form.Name) != applies(t, f, "") {
				fmt.Fprintf(&page, "| `%s as=%s` | %s |%s\n", f.Name, form.Name, form.Summary, applies(t, f, form.Name))
			}
		}
	}
	for _, f := range Catalogue() {
		fmt.Fprintf(&page, "\n## %s\n\n%s\n\n    %s\n\nActs on: %s (the default)", f.Name,
			strings.TrimSpace("The receiver gets "+f.Summary+". "+f.Detail), f.Example, f.On[0])
		for _, kind := range f.On[1:] {
			fmt.Fprint(&page, ", ", kind)
		}
		if f.Legal {
			page.WriteString(". This is legal traffic: a receiver that fails has a bug")
		}
		page.WriteString(".\n")
		if len(f.Options) > 0 || f.Marks {
			page.WriteString("\n")
			options(f.Keys())
		}
		for i, form := range f.Forms {
			if i == 0 && f.AnyForm {
				page.WriteString("\n| `as=` (drawn each time if absent) | |\n|---|---|\n")
			} else if i == 0 {
				page.WriteString("\n| `as=` (the first is the default) | |\n|---|---|\n")
			}
			fmt.Fprintf(&page, "| `%s` | %s |\n", form.Name, form.Summary)
		}
	}
	return page.String()
}

func applies(t *testing.T, f Fault, form string) (cells string) {
	text := f.Name
	for _, o := range f.Options {
		if o.Required {
			text += " " + o.Name + "=1"
		}
	}
	if form != "" {
		text += " as=" + form
	}
	spec, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	for _, ends := range [][2]wire.Transport{{wire.Stdio, wire.Stdio}, {wire.HTTP, wire.HTTP}, {wire.HTTP, wire.Stdio}, {wire.Stdio, wire.HTTP}} {
		if spec.Check(ends[0], ends[1]) == nil {
			cells += " yes |"
		} else {
			cells += " no |"
		}
	}
	return cells
}
