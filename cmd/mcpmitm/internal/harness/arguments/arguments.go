// Package arguments finds the arguments with which a tool is likeliest to succeed: those of a recorded call, or else made-up
// ones that hold what other tools returned. Whatever it makes has passed generate.Harm.
package arguments

import (
	"slices"
	"sync"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
	"github.com/mcpmitm/mcpmitm/internal/jsonschema"
)

// Source is what is known of a server's real values. The zero value knows nothing. It is safe for concurrent use, so that
// all parts of a run can share one.
type Source struct {
	recorded map[callName][]any // not changed once it is read

	mu       sync.Mutex
	returned []returnedValue
}

// Origin says where arguments come from.
type Origin int

// The origins, the best first.
const (
	Recorded Origin = iota // a client made this call
	Offered                // made up, around values that tools returned
	MadeUp
)

// Candidate is arguments for one call. The caller may change the top level of Value.
type Candidate struct {
	Value  map[string]any
	Origin Origin
}

// JSON returns the arguments as they are sent.
func (c Candidate) JSON() string { return generate.Encode(c.Value) }

// candidatesOfAKind bounds the candidates of each origin.
const candidatesOfAKind = 3

// Candidates returns a few different arguments for a tool, the best first, or none if no harmless ones were found. Those that
// are not recorded leave optional properties to their defaults, except for waits, whose defaults may be long.
func (s *Source) Candidates(tool driver.Tool, seed uint64, scratch string) []Candidate {
	var all []Candidate
	add := func(value any, origin Origin) {
		text := generate.Encode(value)
		object, isObject := generate.Decode(text).(map[string]any)
		known := slices.ContainsFunc(all, func(c Candidate) bool { return c.JSON() == text })
		if isObject && !known && generate.Harm(object, scratch) == "" {
			all = append(all, Candidate{object, origin})
		}
	}
	for _, value := range s.Calls(tool.Name) {
		if len(all) < candidatesOfAKind {
			add(value, Recorded)
		}
	}
	o := generate.Options{Seed: seed, Name: tool.Name, Scratch: scratch, Accepts: validator(tool.InputSchema)}
	generator := generate.New(tool.InputSchema, o)
	var madeUp []any
	for turn := range candidatesOfAKind {
		value := generator.Minimal()
		madeUp = append(madeUp, value)
		if filled, ok := s.Offer(tool, value, turn, o); ok {
			add(filled, Offered)
		}
	}
	for _, value := range madeUp {
		add(value, MadeUp)
	}
	return all
}

// validator returns nil for a schema that cannot be used.
func validator(schema string) func(value string) bool {
	compiled, err := jsonschema.Compile(schema, jsonschema.Draft2020)
	if err != nil {
		return nil
	}
	return func(value string) bool { return compiled.Validate(value) == nil }
}
