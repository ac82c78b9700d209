package portability

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

const (
	maxApart = 3 // tools with one problem that each get a line
	maxNamed = 4 // tools that a line about more of them names
)

// Case is a problem with what has it.
type Case struct {
	Problem
	Subject string // such as "the list"; empty for a tool of a list
	Tool    string
	Index   int // of the tool in its list, which is all that the errors of model APIs give
}

// Cases returns the problems of the tool at an index.
func (t *Tool) Cases(index int) []Case {
	var cases []Case
	for _, p := range t.Problems {
		cases = append(cases, Case{Problem: p, Tool: t.Name, Index: index})
	}
	return cases
}

// About returns problems as those of something other than a listed tool.
func About(subject string, problems []Problem) []Case {
	var cases []Case
	for _, p := range problems {
		cases = append(cases, Case{Problem: p, Subject: subject})
	}
	return cases
}

const resultOf = "the result of "

// ResultOf names a result as a subject. The tool is empty if the request was no call of one.
func ResultOf(method, tool string) string {
	if tool == "" {
		return resultOf + human.Clip(method, maxWord)
	}
	return resultOf + fmt.Sprintf("the tool %q", human.Clip(tool, maxWord))
}

// IsOfResult reports whether the message of a Line has a subject from ResultOf.
func IsOfResult(message string) bool { return strings.HasPrefix(message, resultOf) }

// Line tells of one case, or of many with the same rule and effects.
type Line struct {
	Case    // the first
	Message string
}

// Lines puts cases into words, the worst first. What many tools have in common takes one line.
func Lines(cases []Case) []Line {
	var groups [][]Case
	places := map[string]int{}
	for _, c := range cases {
		key := c.Rule.Name + c.Subject
		if c.Rule.Spread != Universal {
			key += c.Consequence()
		}
		if _, seen := places[key]; !seen {
			places[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], c)
	}
	var lines []Line
	for _, group := range groups {
		if len(group) > maxApart || len(group) > 1 && group[0].Rule.Spread != Rare {
			lines = append(lines, Line{group[0], sumUp(group)})
			continue
		}
		for _, c := range group {
			lines = append(lines, Line{c, cmp.Or(c.Subject, "the tool "+c.label()) + " has " + c.String()})
		}
	}
	slices.SortStableFunc(lines, func(a, b Line) int {
		return cmp.Or(cmp.Compare(a.Outcome(), b.Outcome()), cmp.Compare(a.Rule.Spread, b.Rule.Spread))
	})
	return lines
}

func (c Case) label() string {
	return fmt.Sprintf("%q (index %d)", human.Clip(c.Tool, maxWord), c.Index)
}

func sumUp(group []Case) string {
	var words, labels []string
	first := group[0]
	for _, c := range group {
		for _, e := range c.Effects {
			if !slices.ContainsFunc(first.Effects, func(known Effect) bool { return known.Host == e.Host }) {
				first.Effects = append(slices.Clip(first.Effects), e)
			}
		}
		for _, word := range c.Words {
			words = withWord(words, word)
		}
		if len(labels) < maxNamed {
			labels = append(labels, c.label())
		}
	}
	if len(group) > maxNamed {
		labels = append(labels, fmt.Sprint(len(group)-maxNamed, " more"))
	}
	sentence := fmt.Sprintf("%d tools have %s: %s", len(group), first.Rule.with(words), first.Consequence())
	if first.Rule.Spread == Universal {
		return sentence
	}
	return sentence + "; they are " + series(labels)
}

// String says what is where, and what comes of it.
func (p Problem) String() string {
	sentence := p.Rule.with(p.Words)
	if strings.Contains(p.Path, ".") || p.Path == "outputSchema" && !strings.Contains(sentence, p.Path) {
		sentence += " at " + p.Path
		if p.Places > 1 {
			sentence += " and " + human.Count(p.Places-1, "other place")
		}
	}
	return sentence + ": " + p.Consequence()
}

func (r *Rule) with(words []string) string {
	what := strings.ReplaceAll(r.What, "`", "")
	if len(words) == 0 {
		return what
	}
	return what + " (" + strings.Join(words, ", ") + ")"
}

// Hint says how to mend the problem, and under which name the manual has its rule.
func (p Problem) Hint() string { return p.Rule.Fix + " (rule " + p.Rule.Name + ")" }

// Consequence says what each host does. Hosts that do the same share a clause.
func (p Problem) Consequence() string {
	var clauses []string
	for rest := p.Effects; len(rest) > 0; {
		var names []string
		first := rest[0]
		for len(rest) > 0 && rest[0].Outcome == first.Outcome && rest[0].How == first.How {
			names = append(names, rest[0].Host.Name)
			rest = rest[1:]
		}
		clauses = append(clauses, first.clause(names))
	}
	sentence := strings.ReplaceAll(strings.Join(clauses, "; "), "`", "")
	if p.Rule.Strict {
		return "in strict mode, " + sentence
	}
	return sentence
}

func (e Effect) clause(hosts []string) string {
	switch {
	case e.How != "" && len(hosts) > 1:
		return "each of " + series(hosts) + " " + e.How
	case e.How != "":
		return hosts[0] + " " + e.How
	case e.Outcome == RequestFails:
		return "every request fails with " + series(hosts)
	case e.Outcome == ListRefused:
		return "the whole list is refused by " + series(hosts)
	}
	return "the tool is dropped by " + series(hosts)
}

// series returns "a, b and c".
func series(words []string) string {
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " and " + words[last]
}
