package fuzz

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// An input has firstID until it is sent. It is far from the ids that the driver uses itself.
const (
	firstID     = 1000001
	placeholder = "1000001"
)

// halfSurrogate is an escape that some JSON parsers cannot read.
const halfSurrogate = `\ud800`

// input is one message.
type input struct {
	generate.Case
	subject       *subject
	call          string
	invalid       error  // how the value breaks the schema
	breakage      string // how the envelope is broken
	legalBreakage bool   // that leaves the message odd but right
	optional      bool   // no answer is due
	waits         bool   // it asks the server to take its time
}

func (s *subject) input(c generate.Case) input {
	value := generate.Encode(c.Value)
	in := input{Case: c, subject: s, invalid: s.validate(value), waits: generate.IsWait(c.Path.Name())}
	in.waits = in.waits || s.takesTime && c.Note != "" && hasLargeNumber(c.Value)
	switch {
	case !s.Method:
		in.call = driver.Request(s.revision, placeholder, "tools/call", driver.ToolParams(s.Name, value))
	case strings.HasPrefix(s.Name, "notifications/"):
		in.call, in.optional = wire.BuildNotification(s.Name, value), true
	case s.Name == "initialize":
		in.call = driver.Request("", placeholder, s.Name, value)
	default:
		in.call = driver.Request(s.revision, placeholder, s.Name, value)
	}
	// What a server cannot parse it need not answer, and a listen is answered only when it ends.
	in.optional = in.optional || in.waits || strings.Contains(value, halfSurrogate) || s.Method && s.Name == "subscriptions/listen"
	return in
}

// isIllegal reports whether the input breaks the protocol. Arguments that break a tool's schema do not: models send those.
func (in input) isIllegal() bool {
	return in.subject.Method && in.invalid != nil || in.breakage != "" && !in.legalBreakage
}

// with returns the input with another value.
func (in input) with(value any) input {
	c := in.Case
	c.Value = value
	changed := in.subject.input(c)
	changed.waits = in.waits
	changed.optional = changed.optional || in.waits
	return changed
}

// numbered returns an input's message under an id of its own.
func (f *Fuzzer) numbered(in input) string {
	f.lastID++
	return strings.Replace(in.call, `"id":`+placeholder, `"id":`+strconv.Itoa(f.lastID), 1)
}

// nextInputs makes a subject's next n inputs, and returns those that the safety filter passes.
func (f *Fuzzer) nextInputs(s *subject, n int) []input {
	var inputs []input
	for range n {
		in := f.nextInput(s)
		// Each wait costs time, so none is asked for twice.
		for try := 0; in.waits && try < 50; try++ {
			wait := in.Path.String() + generate.Encode(in.Path.Get(in.Value))
			if !s.waitsAsked[wait] {
				s.waitsAsked[wait] = true
				break
			}
			in = f.nextInput(s)
		}
		if f.passes(s, in.Value) {
			inputs = append(inputs, in)
		}
	}
	return inputs
}

// nextInput mixes the kinds of input. With both phases, the first three and every fourth are realistic. Every other one has
// a broken envelope while there are breakages left, and four in five start from a recorded call if there is one. One realistic input
// in five is wholly made up.
func (f *Fuzzer) nextInput(s *subject) input {
	i := s.made
	s.made++
	realistic := s.realisticOnly || f.Realistic && (!f.Aggressive || i < opening || i%4 == 0)
	fromRecording := len(s.recorded) > 0 && i%5 != 4
	var c generate.Case
	switch {
	case fromRecording && realistic:
		c.Value = s.recorded[i%len(s.recorded)]
	case realistic && i%5 == 4:
		c.Value = generate.Decode(s.generator.Realistic())
	case realistic:
		c.Value = f.withRealValues(s, generate.Decode(s.generator.Realistic()), i)
	case len(s.breakages) > 0 && i%2 == 1:
		b := s.breakages[0]
		s.breakages = s.breakages[1:]
		return b.apply(s.input(generate.Case{Value: generate.Decode(s.generator.Realistic())}))
	case fromRecording:
		c = s.generator.Mutate(s.recorded[i%len(s.recorded)])
	default:
		return s.input(f.withRealValuesAround(s, s.generator.Aggressive(), i))
	}
	in := s.input(c)
	if len(s.recorded) > 0 && asksToWait(c.Value, f.Timeout) {
		in.waits, in.optional = true, true
	}
	return in
}

// learn keeps what a tool returned for realistic arguments.
func (f *Fuzzer) learn(in input, result string) {
	switch s := in.subject; {
	case s.Method || in.Note != "":
	case s.tool.ReadOnly:
		f.Arguments.LearnExcept(s.Name, result, in.call)
	default:
		f.Arguments.Learn(s.Name, result)
	}
}

// withRealValues puts what other tools returned into made-up arguments.
func (f *Fuzzer) withRealValues(s *subject, value any, i int) any {
	if s.Method {
		return value
	}
	value, _ = f.Arguments.Offer(s.tool, value, i/4+i%4, s.generator.Options)
	return value
}

// withRealValuesAround keeps the awkward part of a case, which real values in the rest let the call get as far as.
func (f *Fuzzer) withRealValuesAround(s *subject, c generate.Case, i int) generate.Case {
	if len(c.Path) > 0 {
		valid := c.Path.Set(c.Value, c.Was)
		c.Value = c.Path.Set(f.withRealValues(s, valid, i), c.Path.Get(c.Value))
	}
	return c
}

// hasLargeNumber tells, for a tool that is meant to take time, whether it is asked for much of it, as in a billion steps.
func hasLargeNumber(value any) bool {
	found := false
	generate.Walk(value, func(_ generate.Path, part any) {
		_, isNumber := part.(json.Number)
		found = found || isNumber && isLarge(part)
	})
	return found
}

// asksToWait reports whether a value has a wait that, if it is in seconds, lasts for the whole timeout.
func asksToWait(value any, timeout time.Duration) bool {
	asks := false
	generate.Walk(value, func(path generate.Path, part any) {
		if n, ok := part.(json.Number); ok && generate.IsWait(path.Name()) {
			amount, _ := n.Float64()
			asks = asks || amount >= timeout.Seconds()
		}
	})
	return asks
}
