package toollist

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/toolpages"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/portability"
	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	adviceID = "tool.unportable"
	// safeName is the length up to which a name leaves room for any likely name of a server before it.
	safeName = 40
)

// ErrNoList says that the events held no list of tools.
var ErrNoList = errors.New("no list of tools was seen")

// Complete adds the list to a report, and puts its own advice on portability in the place of the checker's, which is the
// part of it that is told live. If it returns ErrNoList, the report says so too.
func (l *Lister) Complete(r *report.Report) error {
	pages := l.watcher.list.Pages()
	if pages == nil {
		r.AddNotTested(wire.NotTested{What: "the tools", Why: "the server gave no list of tools"})
		return ErrNoList
	}
	listing := &report.Listing{Tools: []report.ListedTool{}, Whole: l.options.Tool != ""}
	var cases []placed
	var tools []*portability.Tool
	for _, p := range pages {
		for _, raw := range p.Tools {
			index, tool := len(tools), l.options.Scope.Tool(raw)
			tools = append(tools, tool)
			if listing.Whole && tool.Name != l.options.Tool {
				continue
			}
			listing.Add(report.ListedToolOf(index, raw, tool))
			for _, c := range tool.Cases(index) {
				cases = append(cases, placed{c, p.Place})
			}
		}
	}
	if listing.Whole && len(listing.Tools) == 0 {
		return l.unknownTool(tools)
	}
	if !listing.Whole {
		for _, c := range portability.About("the list", l.options.Scope.List(tools)) {
			cases = append(cases, placed{c, pages[len(pages)-1].Place})
		}
		cases = slices.Concat(cases, l.watcher.instructions, l.watcher.results)
	}
	r.Listing = listing
	l.advise(r, cases)
	l.addNotTested(r, pages, tools)
	return nil
}

func (l *Lister) unknownTool(tools []*portability.Tool) error {
	var names []string
	for _, t := range tools {
		names = append(names, human.Clip(t.Name, 200))
	}
	remedy := cmp.Or(human.DidYouMean(l.options.Tool, names), "; leave out --tool to see them all")
	return flagerr.Errorf("tool", "--tool %q is not in the list%s", l.options.Tool, remedy)
}

func (l *Lister) advise(r *report.Report, found []placed) {
	r.Advice = slices.DeleteFunc(r.Advice, func(f wire.Finding) bool { return f.ID == adviceID })
	if invariant.Allowed(l.allow, adviceID) {
		return
	}
	type key struct {
		subject string
		index   int
		rule    *portability.Rule
	}
	var cases []portability.Case
	places := map[key]wire.Place{}
	for _, p := range found {
		cases = append(cases, p.Case)
		places[key{p.Subject, p.Index, p.Rule}] = p.Place
	}
	check, _ := invariant.Lookup(adviceID)
	var advice []wire.Finding
	for _, line := range portability.Lines(cases) {
		message := human.Printable(line.Message)
		// What nearly every server has is advice only to one who asked about the very host that refuses it.
		askedFor := len(l.options.Scope.Hosts) > 0 && line.Outcome() != portability.Changed
		if line.Rule.Spread != portability.Universal || askedFor {
			at := places[key{line.Subject, line.Index, line.Rule}]
			f := check.Finding(wire.Server, at.Session, at.Seq, message)
			f.Hint = line.Hint()
			advice = append(advice, f)
		} else if !r.Listing.Whole {
			r.Notes = append(r.Notes, message+"; "+line.Hint())
		}
	}
	r.Advice = append(advice, r.Advice...)
}

func (l *Lister) addNotTested(r *report.Report, pages []*toolpages.Page, tools []*portability.Tool) {
	add := func(applies bool, what, why, enable string) {
		if applies {
			r.AddNotTested(wire.NotTested{What: what, Why: why, Enable: enable})
		}
	}
	add(pages[0].Continues, "the start of the list", "its first page was not seen, so indexes may be too low", "")
	add(pages[len(pages)-1].HasNext, "the end of the list", "its last page was not seen", "")
	longest := 0
	for i, t := range tools {
		longest = max(longest, len(t.Name))
		what := fmt.Sprintf("all of the tool %q (index %d)", human.Clip(t.Name, 200), i)
		said := slices.ContainsFunc(r.NotTested, func(n wire.NotTested) bool { return n.What == what })
		add(t.Partial && !said, what, "it is too large or too deep", "")
	}
	scope := l.options.Scope
	add(scope.Server == "" && longest > safeName, "the length of names with their prefix",
		"hosts put the server's name in front, and that is not known", "--server-name")
	add(!scope.Strict && len(tools) > 0, "the strict modes of OpenAI and Anthropic",
		"they apply only if a host asks for them", "--strict")
}
