package model

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

// Agents rename a server's tools, and offer them beside their own. A name alone proves nothing: the agent's own "read" or
// "run_shell_command" looks like a server's "read" or "shell_command". So the descriptions and arguments must show what the
// agent puts before the names of this server's tools, and only the tools with that prefix are taken for the server's.

// evidence is how well two definitions agree, apart from their names.
type evidence int

const (
	none evidence = iota
	weak
	strong
)

// reading is one way to take an offered tool for one of the server's.
type reading struct {
	offered  int // its index
	tool     string
	prefix   string // cleaned; empty for a name that has none, and for a shortened one
	evidence evidence
	// described is set if the agent gave a description. Without one, only the names of the arguments speak for a reading.
	described       bool
	lostDescription bool // the server gave one, and the agent none
	spelt           int  // how much of the server's name is there, with a point more if that is spelt exactly
}

func byMerit(a, b reading) int {
	return cmp.Or(cmp.Compare(a.evidence, b.evidence), cmp.Compare(a.spelt, b.spelt))
}

// match returns the server's name for each offered tool, or "" for one that is not the server's. It also returns the names of
// those that could be either of two.
func match(offered []offeredTool, tools []definition) (serverNames, unclear []string) {
	definitions := make([]definition, len(offered))
	whole := make([][]reading, len(offered))
	byName := map[string][]definition{}
	for _, tool := range tools {
		key := lettersOf(clean(tool.name))
		byName[key] = append(byName[key], tool)
	}
	for i, tool := range offered {
		definitions[i] = define(tool.fullName(), tool.description, tool.schema)
		whole[i] = wholeReadings(i, definitions[i], byName)
	}
	prefix, byDescriptions := serversPrefix(whole, true)
	found := byDescriptions
	if !found {
		prefix, found = serversPrefix(whole, false)
	}
	var chosen []reading
	for i := range offered {
		readings := slices.DeleteFunc(whole[i], func(r reading) bool {
			mayBeOwn := r.evidence == none || byDescriptions && r.lostDescription
			return !found || r.prefix != prefix || prefix == "" && mayBeOwn
		})
		if len(readings) == 0 {
			readings = shortenedReadings(i, definitions[i], tools)
		}
		if len(readings) == 0 {
			continue
		}
		best := slices.MaxFunc(readings, byMerit)
		if slices.ContainsFunc(readings, func(r reading) bool { return r.tool != best.tool && byMerit(r, best) == 0 }) {
			unclear = append(unclear, definitions[i].name)
		} else {
			chosen = append(chosen, best)
		}
	}
	slices.SortStableFunc(chosen, func(a, b reading) int { return byMerit(b, a) })
	serverNames = make([]string, len(offered))
	for _, r := range chosen {
		if !slices.Contains(serverNames, r.tool) {
			serverNames[r.offered] = r.tool
		}
	}
	return serverNames, unclear
}

// wholeReadings returns the server's tools whose names end the offered one, the longest first.
func wholeReadings(index int, offered definition, byName map[string][]definition) []reading {
	var readings []reading
	name := clean(offered.name)
	for _, start := range wordStarts(name) {
		for _, tool := range byName[lettersOf(name[start:])] {
			r := reading{offered: index, tool: tool.name, prefix: name[:start], spelt: len(name) - start}
			r.evidence = compare(offered, tool, start == 0)
			r.described = offered.description != ""
			r.lostDescription = !r.described && tool.description != ""
			if strings.HasSuffix(offered.name, tool.name) {
				r.spelt++
			}
			readings = append(readings, r)
		}
	}
	return readings
}

// serversPrefix returns the prefix with the most evidence, if that is strong for one tool or weak for two.
func serversPrefix(readings [][]reading, onlyDescribed bool) (prefix string, found bool) {
	support := map[string]evidence{}
	plainest := map[string]bool{} // it is the shortest that explains some name: demo_ and not demo_say_, for demo_say_echo
	for _, ofOneTool := range readings {
		best := map[string]evidence{}
		for _, r := range ofOneTool {
			if r.evidence == none || onlyDescribed && !r.described {
				continue
			}
			if len(best) == 0 {
				plainest[r.prefix] = true
			}
			best[r.prefix] = max(best[r.prefix], r.evidence)
		}
		for prefix, e := range best {
			support[prefix] += e
		}
	}
	maps.DeleteFunc(support, func(_ string, e evidence) bool { return e < strong })
	// An agent that puts a prefix on the server's tools leaves its own bare, however alike they are.
	for prefix := range support {
		if prefix != "" && plainest[prefix] {
			delete(support, "")
		}
	}
	if len(support) == 0 {
		return "", false
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(support)), func(a, b string) int {
		return cmp.Or(cmp.Compare(support[a], support[b]), len(b)-len(a))
	}), true
}

var hashSuffix = lazy.Regexp(`_[0-9a-f]{8,12}$`)

// shortenedReadings reads a name that was too long or not unique. Codex ends it with a hash, and Gemini CLI cuts out its middle.
func shortenedReadings(index int, offered definition, tools []definition) []reading {
	head, tail, isCut := strings.Cut(offered.name, "...")
	if !isCut {
		head = hashSuffix().ReplaceAllString(offered.name, "")
	}
	if head == offered.name {
		return nil
	}
	head, tail = clean(head), clean(tail)
	var readings []reading
	for _, tool := range tools {
		name := clean(tool.name)
		r := reading{offered: index, tool: tool.name, evidence: compare(offered, tool, false), spelt: overlap(head, name)}
		fits := r.spelt > 0
		if isCut {
			fits = strings.HasSuffix(name, tail) || strings.HasSuffix(tail, "_"+name)
			r.spelt += min(len(name), len(tail))
		} else if r.spelt == len(name) {
			r.spelt++
		}
		if fits && r.evidence == strong {
			readings = append(readings, r)
		}
	}
	return readings
}

// overlap returns the length of the longest end of head that begins both a word and the name.
func overlap(head, name string) int {
	for _, start := range wordStarts(head) {
		if strings.HasPrefix(name, head[start:]) {
			return len(head) - start
		}
	}
	return 0
}

// compare allows for what agents do to a definition: they add to a description or cut it, and add arguments. They may change more
// in a tool that they mark as an MCP server's. A bare name, which their own tools have too, gets the least allowance.
func compare(offered, tool definition, isBare bool) evidence {
	const longEnough = 100 // for the start of a description to be telling
	sameArguments := slices.Equal(offered.properties, tool.properties)
	hasArguments := !slices.ContainsFunc(tool.properties, func(p string) bool { return !slices.Contains(offered.properties, p) })
	sameText := offered.description == tool.description
	likeText := tool.description != "" && strings.Contains(offered.description, tool.description) ||
		len(offered.description) > longEnough && strings.HasPrefix(tool.description, offered.description[:longEnough])
	isMarked := !isBare && strings.HasPrefix(clean(offered.name), "mcp_")
	switch {
	case sameText && tool.description != "" && (!isBare || hasArguments):
		return strong
	case sameText && tool.description != "":
		return weak
	case offered.description == "" && (sameArguments || len(offered.properties) == 0):
		return strong
	case isMarked && hasArguments && (likeText || tool.description == ""):
		return strong
	case sameArguments && (likeText || isMarked):
		return weak
	}
	return none
}

var camelHump = lazy.Regexp(`([a-z0-9])([A-Z])`)

// clean lowers the case of a name, and puts _ between its words and for each character that is no letter or digit of ASCII.
func clean(name string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r >= 'A' && r <= 'Z':
			return r - 'A' + 'a'
		case r >= 'a' && r <= 'z', r >= '0' && r <= '9':
			return r
		}
		return '_'
	}, camelHump().ReplaceAllString(name, "${1}_$2"))
}

func lettersOf(cleaned string) string { return strings.ReplaceAll(cleaned, "_", "") }

func wordStarts(cleaned string) []int {
	var starts []int
	for i := range len(cleaned) {
		if i == 0 || cleaned[i-1] == '_' {
			starts = append(starts, i)
		}
	}
	return starts
}
