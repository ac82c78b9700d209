package fuzz

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/corpus"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// An input has firstID until it is sent. It is far from the ids that the driver uses itself.
const (
	firstID     = 1000001
	placeholder = "1000001"
)

// input is one message.
type input struct {
	generate.Case
	subject  *subject
	call     string
	invalid  error  // how the value breaks the schema
	breakage string // how the envelope is broken
	optional bool   // no answer is due
	waits    bool   // it asks the server to take its time
}

func (s *subject) input(c generate.Case) input {
	value := generate.Encode(c.Value)
	in := input{Case: c, subject: s, invalid: s.fault(value), waits: generate.IsWait(c.Path.Name())}
	switch {
	case !s.Method:
		in.call = driver.Request(s.revision, placeholder, "tools/call", driver.ToolParams(s.Name, value))
	case strings.HasPrefix(s.Name, "notifications/"):
		in.call, in.optional = `{"jsonrpc":"2.0","method":"`+s.Name+`","params":`+value+`}`, true
	case s.Name == "initialize":
		in.call = driver.Request("", placeholder, s.Name, value)
	default:
		in.call = driver.Request(s.revision, placeholder, s.Name, value)
	}
	// Some parsers cannot read half a surrogate pair, and a listen is answered only when it ends.
	in.optional = in.optional || in.waits || strings.Contains(value, `\ud800`) || s.Method && s.Name == "subscriptions/listen"
	return in
}

// with returns the input with another value.
func (in input) with(value any) input {
	c := in.Case
	c.Value = value
	changed := in.subject.input(c)
	changed.waits, changed.optional = in.waits, changed.optional || in.waits
	return changed
}

// numbered returns an input's message under an id of its own.
func (f *Fuzzer) numbered(in input) string {
	f.lastID++
	return strings.Replace(in.call, `"id":`+placeholder, `"id":`+strconv.Itoa(f.lastID), 1)
}

// draw makes a subject's next n inputs, and returns those that the safety filter passes.
func (f *Fuzzer) draw(s *subject, n int) []input {
	var inputs []input
	for range n {
		in := f.next(s)
		// Each wait costs time, so none is asked for twice.
		for try := 0; in.waits && try < 50; try++ {
			wait := in.Path.String() + generate.Encode(in.Path.Get(in.Value))
			if !s.waits[wait] {
				s.waits[wait] = true
				break
			}
			in = f.next(s)
		}
		if f.passes(s, in.Value) {
			inputs = append(inputs, in)
		}
	}
	return inputs
}

func (f *Fuzzer) next(s *subject) input {
	i := s.drawn
	s.drawn++
	realistic := f.Realistic && (!f.Aggressive || i < 3 || i%4 == 0)
	var c generate.Case
	switch real := len(s.recorded) > 0 && i%5 != 4; {
	case real && realistic:
		c.Value = s.recorded[i%len(s.recorded)]
	case realistic:
		c.Value = generate.Decode(s.generator.Realistic())
	case len(s.breakages) > 0 && i%2 == 1:
		b := s.breakages[0]
		s.breakages = s.breakages[1:]
		return b.apply(s.input(generate.Case{Value: generate.Decode(s.generator.Realistic())}))
	case real:
		c = s.generator.Mutate(s.recorded[i%len(s.recorded)])
	default:
		return s.input(s.generator.Aggressive())
	}
	in := s.input(c)
	generate.Walk(c.Value, func(p generate.Path, v any) {
		if n, ok := v.(json.Number); ok && generate.IsWait(p.Name()) {
			if amount, _ := n.Float64(); amount >= f.Timeout.Seconds() && len(s.recorded) > 0 {
				in.waits, in.optional = true, true
			}
		}
	})
	return in
}

// Recorded is the arguments and params of the calls in a recording.
type Recorded map[recordedKey][]any

type recordedKey struct {
	name   string
	method bool
}

// ReadRecording collects the distinct calls that clients made in a recording.
func ReadRecording(path string) (Recorded, error) {
	r, err := record.Open(path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	recorded, seen := Recorded{}, map[string]bool{}
	for {
		e, err := r.Next()
		switch {
		case errors.Is(err, io.EOF) && len(recorded) == 0:
			return nil, fmt.Errorf("%s holds no calls to start from; record a client that calls the tools", path)
		case errors.Is(err, io.EOF):
			return recorded, nil
		case err != nil:
			return nil, err
		case e.Type != wire.EventMessage || e.From != wire.Client:
			continue
		}
		for _, m := range e.Message.Parts() {
			key, value := contentOf(&m)
			// Only these take names that cannot be made up and change nothing.
			wanted := !key.method || slices.Contains([]string{"prompts/get", "resources/read", "completion/complete"}, key.name)
			if text := key.name + generate.Encode(value); wanted && m.Kind == wire.Request && !seen[text] && len(recorded[key]) < 1000 {
				seen[text] = true
				recorded[key] = append(recorded[key], value)
			}
		}
	}
}

// contentOf returns a tool call's arguments, or another message's params.
func contentOf(m *wire.Message) (recordedKey, any) {
	key, text := recordedKey{strings.Clone(m.Method), true}, m.Params
	if tool := m.Tool(); tool != "" {
		key, text = recordedKey{tool, false}, m.Param("arguments").Raw
	}
	value, _ := generate.Decode(text).(map[string]any)
	if value == nil {
		value = map[string]any{}
	}
	if key.method {
		delete(value, "_meta")
	}
	return key, value
}

// restore turns a saved finding's calls into inputs, under the same rules of safety as fresh ones.
func (f *Fuzzer) restore(saved corpus.Case) ([]input, error) {
	if slices.Contains(f.barred, saved.Tool) {
		return nil, fmt.Errorf("it calls %s, which is not marked read-only; allow it with --tool", saved.Tool)
	}
	i := slices.IndexFunc(f.subjects, func(s *subject) bool { return s.Name == saved.Tool })
	if i < 0 || len(saved.Calls) == 0 {
		return nil, fmt.Errorf("it has no call of a tool or method that the server has (it names %q)", saved.Tool)
	}
	s := f.subjects[i]
	var inputs []input
	for _, call := range saved.Calls {
		m := wire.Parse(string(call))
		in := input{subject: s, call: string(call), breakage: saved.Probe, optional: saved.Probe != "" || m.Kind != wire.Request}
		for _, part := range m.Parts() {
			_, in.Value = contentOf(&part)
			if why := generate.Harm(in.Value, f.Scratch); why != "" {
				return nil, fmt.Errorf("blocked and not sent, for %s", why)
			}
			if slices.Contains(f.barred, part.Tool()) {
				return nil, fmt.Errorf("it calls %s, which is not marked read-only; allow it with --tool", part.Tool())
			}
		}
		if saved.Probe == "" {
			again := s.input(generate.Case{Value: in.Value})
			in.invalid, in.optional, in.Rule = again.invalid, in.optional || again.optional || strings.Contains(in.call, `\ud800`), "saved"
		}
		inputs = append(inputs, in)
	}
	return inputs, nil
}
