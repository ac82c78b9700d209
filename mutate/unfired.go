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
//
// Deprecated: Only mcpmitm's own packages need this.
func (e *Engine) Saw(p Packet) {
	if len(e.active) == 0 {
		return
	}
	for _, part := range p.Message.Parts() {
		if part.Method != "" {
			method, tool := p.names(&part)
			e.seen.methods = addName(e.seen.methods, method)
			e.seen.tools = addName(e.seen.tools, tool)
		}
	}
}

func addName(names []string, name string) []string {
	if name == "" || len(names) >= maxSeen || len(name) > 200 || slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}

// Unfired returns a sentence for each fault in force that has never fired.
func (e *Engine) Unfired() []string {
	var sentences []string
	for _, f := range e.active {
		if f.fired > 0 || f.removed {
			continue
		}
		why := fmt.Sprintf("no %s from the %s matched", f.on, f.from)
		switch {
		case f.step != "" && f.matched == 0:
			why = "no sign-in took the step " + f.step + " through the proxy, which sees only the hosts of --url or --intercept"
		case f.chosen > 0:
			why = fmt.Sprintf("it could not act on the %s that it chose (see mcpmitm explain %s)", messages(f.chosen), f.fault.Name)
		case f.matched > 0:
			why = messages(f.matched) + " matched, and none was chosen"
		}
		sentences = append(sentences, fmt.Sprintf("fault %q never fired: %s; methods seen: %s; tools seen: %s",
			f.String(), why, listNames(e.seen.methods), listNames(e.seen.tools)))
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
