package mutate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

const maxSeen = 40

// namesSeen are the first few methods and tools of the run, which show a user why a selector matched nothing.
type namesSeen struct{ methods, tools []string }

// Saw takes note of a message that passes without being shown to the faults.
func (e *Engine) Saw(p Packet) {
	if len(e.rules) == 0 {
		return
	}
	for _, part := range p.Message.Parts() {
		if part.Method != "" {
			method, tool := p.names(&part)
			e.seen.methods, e.seen.tools = noteName(e.seen.methods, method), noteName(e.seen.tools, tool)
		}
	}
}

func noteName(names []string, name string) []string {
	if name == "" || len(names) >= maxSeen || len(name) > 200 || slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}

// Unfired returns a sentence for each fault in force that has never fired.
func (e *Engine) Unfired() []string {
	var sentences []string
	for _, r := range e.rules {
		if r.fired > 0 || r.removed {
			continue
		}
		why := fmt.Sprintf("no %s from the %s matched", r.on, r.from)
		switch {
		case r.chosen > 0:
			why = fmt.Sprintf("it could not act on the %s that it chose (see mcpmitm explain %s)", messages(r.chosen), r.fault.Name)
		case r.matched > 0:
			why = messages(r.matched) + " matched, and none was chosen"
		}
		sentences = append(sentences, fmt.Sprintf("fault %q never fired: %s; methods seen: %s; tools seen: %s",
			r.String(), why, listNames(e.seen.methods), listNames(e.seen.tools)))
	}
	return sentences
}

func messages(n int) string {
	if n == 1 {
		return "1 message"
	}
	return fmt.Sprint(n, " messages")
}

func listNames(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	return human.Printable(strings.Join(slices.Sorted(slices.Values(names)), ", "))
}
