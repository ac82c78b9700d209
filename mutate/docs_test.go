package mutate

import (
	"flag"
	"fmt"
	"os"
	"slices"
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
	page.WriteString("\nUnless its entry says otherwise, a fault acts on responses, or with `on=` on requests or notifications.\n\n" +
		"## The faults\n\nThe receiver is the peer that the fault's message goes to: usually the client, " +
		"or the server if the fault changes a request.\n\n| fault | the receiver gets |\n|---|---|\n")
	var httpOnly []string
	for _, f := range Catalogue() {
		fmt.Fprintf(&page, "| [`%s`](#%[1]s) | %s |\n", f.Name, f.Summary)
		if needsHTTPClient(t, f, "") {
			httpOnly = append(httpOnly, f.Name)
			continue
		}
		for _, form := range f.Forms {
			if needsHTTPClient(t, f, form.Name) {
				httpOnly = append(httpOnly, f.Name+" as="+form.Name)
			}
		}
	}
	fmt.Fprintf(&page, "\nThese need a client that speaks HTTP: `%s`. With their default `on=` and `from=`, all others work on "+
		"every transport. mcpmitm refuses a fault that cannot apply, and says why.\n", strings.Join(httpOnly, "`, `"))
	for _, f := range Catalogue() {
		fmt.Fprintf(&page, "\n## %s\n\n%s", f.Name, strings.TrimSpace("The receiver gets "+f.Summary+". "+f.Detail))
		if f.Legal {
			page.WriteString(" This is legal traffic: a receiver that fails has a bug.")
		}
		fmt.Fprintf(&page, "\n\n    %s\n", f.Example)
		if len(f.On) == 1 {
			fmt.Fprintf(&page, "\nActs only on %ss.\n", f.On[0])
		} else if !slices.Equal(f.On, anyKind) {
			fmt.Fprintf(&page, "\nActs on: %s (the default)", f.On[0])
			for _, kind := range f.On[1:] {
				fmt.Fprint(&page, ", ", kind)
			}
			page.WriteString(".\n")
		}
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

// needsHTTPClient fails the test if the server's transport matters, since the page has no words for that.
func needsHTTPClient(t *testing.T, f Fault, form string) bool {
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
	works := func(client, server wire.Transport) bool { return spec.Check(client, server) == nil }
	onStdio := works(wire.Stdio, wire.Stdio)
	if !works(wire.HTTP, wire.HTTP) || !works(wire.HTTP, wire.Stdio) || works(wire.Stdio, wire.HTTP) != onStdio {
		t.Errorf("the page cannot say where %q applies", text)
	}
	return !onStdio
}
