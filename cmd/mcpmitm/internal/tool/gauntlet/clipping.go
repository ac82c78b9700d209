package gauntlet

import (
	"slices"
	"strings"
)

// clipping is the lines that show the start of a JSON value and not its end, as when a client prints the first characters of a
// result. Which words it has depends on the order of the keys, which a server is free to choose.
type clipping struct {
	from, to   int    // its lines
	lead, text string // what comes before the value, and the rest
}

func clippingsIn(lines []string) []clipping {
	var found []clipping
	for from := 0; from < len(lines); {
		to := from + 1
		// An indented line, or one that closes a bracket, continues a value that was printed over several.
		for to < len(lines) && strings.IndexAny(lines[to], " \t]}") == 0 {
			to++
		}
		text := strings.Join(lines[from:to], "\n")
		if at := firstUnclosed(text); at >= 0 {
			found = append(found, clipping{from, to, text[:at], text[at:]})
		}
		from = to
	}
	return found
}

// firstUnclosed returns the position of the first brace that nothing closes, or -1.
func firstUnclosed(text string) int {
	first, depth := -1, 0
	for i, r := range text {
		switch {
		case r == '{' && depth == 0:
			first, depth = i, 1
		case r == '{':
			depth++
		case r == '}' && depth > 0:
			depth--
		}
	}
	if depth == 0 {
		return -1
	}
	return first
}

// withUsualClippings returns the evidence with each clipping of the traffic replaced by the one that a clean run printed there.
func (ref *reference) withUsualClippings(e *evidence) *evidence {
	var texts [2]string
	for stream, lines := range e.output() {
		p, usualLines := ref.streams[stream], ref.clean[0].output()[stream]
		unused := clippingsIn(usualLines)
		var kept []string
		next := 0
		for _, c := range clippingsIn(lines) {
			i := slices.IndexFunc(unused, func(usual clipping) bool { return p.shape(usual.lead) == p.shape(c.lead) })
			if i < 0 || !c.showsOnly(e.traffic(), p.known) {
				continue
			}
			kept = append(kept, lines[next:c.from]...)
			kept = append(kept, usualLines[unused[i].from:unused[i].to]...)
			unused = slices.Delete(unused, i, i+1)
			next = c.to
		}
		texts[stream] = strings.Join(append(kept, lines[next:]...), "\n")
	}
	usual := *e
	usual.stdout, usual.stderr = texts[stdoutStream], texts[stderrStream]
	return &usual
}

// showsOnly reports whether a clipping's words are those of the traffic or of the clean runs, but for the one that was cut.
func (c clipping) showsOnly(traffic, known vocabulary) bool {
	others := slices.DeleteFunc(words(c.lead+c.text), func(word string) bool { return traffic[word] > 0 || known[word] > 0 })
	return len(others) <= 1
}
