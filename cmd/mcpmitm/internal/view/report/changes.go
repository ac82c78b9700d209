package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/change"
	"github.com/mcpmitm/mcpmitm/internal/human"
)

// wording is how the differences of a mode are told.
type wording struct {
	title, noun, unit, oldLabel, newLabel string
	rule                                  Rule
}

var wordings = map[Mode]wording{
	ForBreaking: {"Breaking", "breaking change", "request", "old", "new", Rule{
		ID:   "diff.breaking",
		Text: "A new version of a server serves every client of the old one.",
		Hint: "keep the old behaviour beside the new, or release this as a breaking change and record again",
		Link: "https://github.com/mcpmitm/mcpmitm/blob/main/docs/diff.md#what-breaks",
	}},
	AcrossGateway: {"Gateway", "gateway error", "comparison", "sent", "arrived", Rule{
		ID:   "diff.gateway",
		Text: "A gateway delivers each message once, unchanged, to the peer that it is meant for.",
		Hint: "mend or replace the gateway",
		Link: "https://github.com/mcpmitm/mcpmitm/blob/main/docs/diff.md#gateways",
	}},
}

// classified is the differences of the requests that are judged by what breaks. Those with the same words are one group.
type classified struct {
	mode               Mode // Exactly if there is no such request
	compared           int
	breaking, harmless []*group
}

type group struct {
	first Difference
	mode  Mode
	count int
}

func (v *Verification) classified() classified {
	var all classified
	groups := map[string]*group{}
	v.each(func(r Comparison, differences []Difference) {
		if r.Mode == Exactly {
			return
		}
		all.mode = r.Mode
		if !r.Skipped {
			all.compared++
		}
		for _, d := range differences {
			key := fmt.Sprint(d.Breaking, d.Message)
			if groups[key] == nil {
				groups[key] = &group{first: d, mode: r.Mode}
				if d.Breaking {
					all.breaking = append(all.breaking, groups[key])
				} else {
					all.harmless = append(all.harmless, groups[key])
				}
			}
			groups[key].count++
		}
	})
	return all
}

func (c classified) sections() []Section {
	breaking := Section{Title: wordings[c.mode].title, inVerdict: true}
	for _, g := range c.breaking {
		breaking.Cases = append(breaking.Cases, g.asCase(Failed))
	}
	// Models act on descriptions and hints, so those must not be lost among changed values.
	read, other := Section{Title: "Descriptions"}, Section{Title: "Harmless"}
	for _, g := range c.harmless {
		if g.first.Kind == change.Description || g.first.Kind == change.Hint {
			read.Cases = append(read.Cases, g.asCase(Passed))
		} else {
			other.Cases = append(other.Cases, g.asCase(Passed))
		}
	}
	return slices.DeleteFunc([]Section{breaking, read, other}, func(s Section) bool { return s.Cases == nil })
}

func (g *group) asCase(status Status) Case {
	d, words := g.first, wordings[g.mode]
	c := Case{Name: d.Message, Status: status, Recording: d.Recording, Seq: d.Seq, Rule: words.rule}
	times := ""
	if g.count > 1 {
		times = fmt.Sprintf(", and %d more like it", g.count-1)
	}
	c.Detail = fmt.Sprintf("%s, %s%s\n", human.Place(d.Recording, d.Seq), human.Printable(cmp.Or(d.Path, d.Method)), times)
	// Where the words say that a whole entry came or went, its JSON would only bury them.
	if d.Change == Changed || g.mode == AcrossGateway || d.Kind != change.Added && d.Kind != change.Removed {
		c.Detail += d.values(words.oldLabel, words.newLabel)
	}
	return c
}

// withVerdict puts the count of what breaks before a summary of findings, or in its place if nothing was judged.
func (c classified) withVerdict(summary string, judged bool) string {
	if c.mode == Exactly {
		return summary
	}
	verdict := "no " + wordings[c.mode].noun + "s"
	if len(c.breaking) > 0 {
		verdict = human.Count(len(c.breaking), wordings[c.mode].noun)
	}
	if len(c.harmless) > 0 {
		verdict += ", " + human.Count(len(c.harmless), "other change")
	}
	verdict += " in " + human.Count(c.compared, wordings[c.mode].unit)
	if judged {
		verdict += "; " + summary
	}
	return verdict
}
