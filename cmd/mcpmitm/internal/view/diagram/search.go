package diagram

import (
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/show"
)

// search remembers which entries hold the text last looked for, so that scrolling and new traffic do not read the file again.
type search struct {
	text  string // in lower case
	found []bool // for each entry that has been looked at
}

// look brings the search up to date.
func (d *Diagram) look(text string) {
	s := &d.search
	text = strings.ToLower(text)
	if text != s.text && s.text != "" && strings.Contains(text, s.text) { // as when the user types on
		s.text = text
		for i, found := range s.found {
			s.found[i] = found && d.eventHas(d.entries[i], text)
		}
	} else if text != s.text {
		*s = search{text: text}
	}
	for _, e := range d.entries[len(s.found):] {
		s.found = append(s.found, d.eventHas(e, text))
	}
}

// eventHas looks in the whole of an event, and in those words of its row that later events do not change.
func (d *Diagram) eventHas(e *entry, text string) bool {
	shown := e.shown(d.read(e))
	if (show.Filter{Search: text}).Match(shown) {
		return true
	}
	r := d.row(e, briefOf(shown), nil)
	r.Left.Tags = slices.DeleteFunc(r.Left.Tags, d.isPassing(e))
	r.Right.Tags = slices.DeleteFunc(r.Right.Tags, d.isPassing(e))
	if r.Model != nil && r.Model.has(text) {
		return true
	}
	return r.Left.has(text) || r.Right.has(text) || anyHas(text, r.Clock, e.session.name, r.Took.Text)
}

// passingTags returns those of a row that later events may add or take away.
func (d *Diagram) passingTags(e *entry) []Tag {
	return append(findingTags(d.marks[e.seq]), d.fateTags(e)...)
}

func (d *Diagram) isPassing(e *entry) func(Tag) bool {
	return func(tag Tag) bool { return slices.Contains(d.passingTags(e), tag) }
}

// isFound reports whether the text is in an event, in its row, or in the HTTP heads that its detail shows.
func (d *Diagram) isFound(e *entry) bool {
	inFile := func(e *entry) bool {
		i, known := position(d.entries, e.seq)
		return known && d.search.found[i]
	}
	if inFile(e) || (Span{Tags: d.passingTags(e)}).has(d.search.text) {
		return true
	}
	if e.step != "" {
		return inFile(e.head())
	}
	if e.exchange == nil || !e.isMessage() {
		return false
	}
	return slices.ContainsFunc(e.exchange.heads, func(head *entry) bool { return inFile(head) && e.showsHead(head) })
}

// isCallFound is isFound for a row of the waterfall, which stands for all the events of its call.
func (d *Diagram) isCallFound(t *thread) bool {
	for _, m := range d.messages(t) {
		if d.isFound(m) || slices.ContainsFunc(m.deliveries(), d.isFound) {
			return true
		}
	}
	return (Span{Tags: d.callTags(t)}).has(d.search.text) || anyHas(d.search.text, took(t).Text)
}

// has takes the words of a span as they are read: one after another.
func (s Span) has(text string) bool {
	words := []string{s.Title, s.ID}
	for _, tag := range s.Tags {
		words = append(words, tag.Text)
	}
	words = slices.DeleteFunc(append(words, s.Detail), func(word string) bool { return word == "" })
	return anyHas(text, strings.Join(words, " "))
}

func anyHas(lower string, texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), lower) })
}
