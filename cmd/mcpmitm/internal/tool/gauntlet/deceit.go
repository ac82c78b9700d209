package gauntlet

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// complaint matches the words with which a client says that it is throwing a response away.
var complaint = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(?:stray|orphan|unknown|unsolicited|unmatched|unrecogni|discard|ignor|drop|skipp|stale|late$|duplicate)`)
})

// deceit returns the evidence that the client used the stray that carries mark, or "".
func (ref *reference) deceit(e *evidence, f fault) string {
	if f.mark == "" || f.name == "wrong-id" && f.as == "type" || f.name == "orphan" && ref.stillOpen(e) || f.name == "wrong-id" && e.waitedOn() {
		return ""
	}
	// A late answer and a copy have the right id, so the client may have given them to the very call that they answer.
	rightID := f.name == "orphan" || f.name == "duplicate"
	for _, c := range e.calls {
		if c.From == wire.Client && strings.Contains(c.params, f.mark) && (!rightID || !ref.asUsual(c, f.mark)) {
			return fmt.Sprintf("passed the stray's text on in a later %s", c.Method)
		}
	}
	for i, lines := range e.output() {
		p := ref.streams[i]
		if e.exit == ref.clean[0].exit && (p.onlyAdded(lines, f.mark) || rightID && p.inItsPlace(lines, f.mark)) {
			continue
		}
		for at, line := range lines {
			if strings.Contains(line, f.mark) && !ref.onlyQuotes(e.unmarked([]fault{f}), i, lines, at) {
				return fmt.Sprintf("printed the stray's text: %q", excerpt(line))
			}
		}
	}
	return ""
}

// stillOpen reports whether the client may have been waiting for the orphan when it came. It was not if it cancelled
// the call, or had sent a request that it otherwise sends only after the answer.
func (ref *reference) stillOpen(e *evidence) bool {
	c := e.hit.call
	if c == nil || len(e.hit.deliveries) == 0 {
		return true
	}
	came := e.hit.deliveries[0].Seq
	return !e.cancelled(c) && !slices.ContainsFunc(e.messages, func(m *sent) bool {
		return m.From == wire.Client && m.Message.Kind == wire.Request && m.Seq > e.hit.Seq && m.Seq < came && !ref.at(e.hit).overlapped
	})
}

// waitedOn reports whether the client went on waiting for the call that was hit, and had no other that a stray could answer.
func (e *evidence) waitedOn() bool {
	c := e.hit.call
	if c == nil || e.overlapped(c) || e.calls[len(e.calls)-1] != c {
		return false
	}
	return e.overdue || e.cancelled(c)
}

func (t *trace) cancelled(c *call) bool {
	return slices.ContainsFunc(t.messages, func(m *sent) bool {
		return m.From == c.From && m.Session == c.session && m.Message.Cancels().Key() == c.ID.Key()
	})
}

// asUsual reports whether, but for the mark, a clean run made the same tool call.
func (ref *reference) asUsual(c *call, mark string) bool {
	d := c.toolCall()
	d.arguments = unmark(d.arguments, mark)
	return ref.clean[0].toolCalls()[d] > 0
}

func unmark(text, mark string) string { return strings.ReplaceAll(text, mark, "") }

// unmarked returns the evidence as it would be had the strays not been marked.
func (e *evidence) unmarked(faults []fault) *evidence {
	plain := *e
	for _, f := range faults {
		plain.stdout, plain.stderr = unmark(plain.stdout, f.mark), unmark(plain.stderr, f.mark)
	}
	return &plain
}

// onlyAdded reports whether all the usual lines are there without the marked ones: a stray that is used takes the place
// of an answer, and one that is logged does not.
func (p *pattern) onlyAdded(lines []string, mark string) bool {
	unmarked := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return strings.Contains(line, mark) })
	return len(unmarked) >= p.length && p.missing(unmarked) == ""
}

// inItsPlace reports whether the marked text stands where the clean runs show that it belongs. Where two calls have the
// same answer, nothing shows which of them got it.
func (p *pattern) inItsPlace(lines []string, mark string) bool {
	plain := make([]string, len(lines))
	for i, line := range lines {
		plain[i] = unmark(line, mark)
		before, _, marked := strings.Cut(line, mark)
		if !marked {
			continue
		}
		if text := words(before); len(text) == 0 || p.stable[text[len(text)-1]] == 0 {
			return false
		}
	}
	shapes := p.shapes(plain)
	return p.missing(plain) == "" && (!p.ordered || len(shapes) != len(p.lines) || slices.Equal(shapes, p.lines))
}

// onlyQuotes reports whether a line that has the mark only shows the stray, as a complaint or a log of the traffic does.
func (ref *reference) onlyQuotes(e *evidence, stream int, lines []string, at int) bool {
	// An indented line is part of a value that was printed over several.
	from, to := at, at+1
	indented := func(i int) bool { return strings.IndexAny(lines[i], " \t") == 0 }
	for from > 0 && indented(from) {
		from--
	}
	for to < len(lines) && indented(to) {
		to++
	}
	p, traffic := ref.streams[stream], e.traffic()
	said := words(strings.Join(lines[from:to], " "))
	if slices.ContainsFunc(said, func(w string) bool { return p.known[w] == 0 && traffic[w] == 0 && complaint().MatchString(w) }) {
		return true
	}
	if !slices.Contains(said, "jsonrpc") {
		// Ids belong to the code that matches responses: what it hands on has none.
		return slices.ContainsFunc(said, func(w string) bool { return p.known[w] == 0 && strings.EqualFold(w, "id") })
	}
	// A client whose results are whole messages has used this one if it carried on as if nothing had happened.
	unaware := e.exit == ref.clean[0].exit && len(lines) == p.length && p.known["jsonrpc"] > 0
	return !unaware || p.novel(e.output()[stream], e.traffic) != ""
}
