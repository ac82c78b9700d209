package arguments

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
)

// maxTries bounds the returned values that are tried at one place.
const maxTries = 8

var (
	readingVerbs = []string{"get", "read", "list", "search", "find", "show", "describe", "lookup", "view"}
	identifiers  = []string{"id", "name", "key", "slug", "uuid", "number", "handle"}
)

// Offer puts into made-up arguments what other tools returned, wherever name and type fit, and reports whether it put any.
// Each turn takes other values. Of the options it uses Scratch and Accepts.
func (s *Source) Offer(tool driver.Tool, arguments any, turn int, o generate.Options) (any, bool) {
	if !mayGetRealValues(tool) {
		return arguments, false
	}
	offered := false
	generate.Walk(arguments, func(path generate.Path, old any) {
		if generate.IsWait(path.Name()) {
			return
		}
		fitting := s.fitting(tool.Name, path.Name(), old)
		first := turn
		for _, step := range path {
			index, _ := step.(int)
			first += index // so that the items of an array differ
		}
		for try := range min(len(fitting), maxTries) {
			value := fitting[(first+try)%len(fitting)]
			changed := path.Set(arguments, value)
			harmless := generate.Harm(changed, o.Scratch) == "" && (tool.ReadOnly || !generate.CouldBeReal(old, value, o.Scratch))
			if harmless && (o.Accepts == nil || o.Accepts(generate.Encode(changed))) {
				arguments, offered = changed, true
				return
			}
		}
	})
	return arguments, offered
}

// mayGetRealValues keeps the id of a real record from a tool that could change or delete it.
func mayGetRealValues(tool driver.Tool) bool {
	switch gjson.Get(tool.Raw, "annotations.destructiveHint").Raw {
	case "false":
		return true
	case "true":
		return tool.ReadOnly
	}
	words := generate.Words(tool.Name)
	return tool.ReadOnly || len(words) > 0 && slices.Contains(readingVerbs, words[0]) && !slices.Contains(words, "and")
}

// fitting returns the values of other tools that best fit a property, in the type of the value that it has.
func (s *Source) fitting(tool, property string, old any) []any {
	s.mu.Lock()
	defer s.mu.Unlock()
	wanted, toolWords := generate.Words(property), generate.Words(tool)
	var values []any
	best := looseFit
	for _, r := range s.returned {
		value, sameType := asTypeOf(old, r.value)
		if !sameType || r.tool == tool {
			continue
		}
		fit := r.fit(wanted, toolWords)
		if fit > best {
			values, best = nil, fit
		}
		if fit == best && !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values
}

// How well a returned value's name fits a property's.
const (
	noFit    = iota
	looseFit // an "id" for "order_id", though nothing says that it is an order's
	goodFit
)

func (r returnedValue) fit(wanted, tool []string) int {
	if len(wanted) == 0 {
		return noFit
	}
	noun, of := wanted[len(wanted)-1], wanted[:len(wanted)-1]
	ownNoun, ownOf := r.name[len(r.name)-1], r.name[:len(r.name)-1]
	if len(of) == 0 && len(tool) > 0 && slices.Contains(identifiers, noun) {
		of = tool[len(tool)-1:] // the "id" of get_order is an order's
	}
	switch {
	case noun == ownNoun && (isAmong(of, ownOf) || len(ownOf) == 0 && isAmong(of, r.owner)):
		return goodFit
	case len(ownOf) == 0 && slices.Contains(identifiers, noun) && len(of) > 0 && of[len(of)-1] == ownNoun:
		return goodFit // one of the "projects" for "project_name"
	case noun == ownNoun && (len(ownOf) == 0 || len(wanted) == 1):
		return looseFit
	case len(ownOf) == 0 && slices.Contains(identifiers, ownNoun) && slices.Contains(r.owner, noun):
		return looseFit // a project's "name" for "project"
	}
	return noFit
}

func isAmong(words, others []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(others, word) })
}

// asTypeOf returns a value as a string or a number, whichever the old one is.
func asTypeOf(old, value any) (any, bool) {
	text, isText := value.(string)
	if number, isNumber := value.(json.Number); isNumber {
		text = string(number)
	}
	switch old.(type) {
	case string:
		return text, true
	case json.Number:
		n, err := strconv.ParseInt(text, 10, 64)
		return json.Number(text), !isText || err == nil && strconv.FormatInt(n, 10) == text
	}
	return nil, false
}
