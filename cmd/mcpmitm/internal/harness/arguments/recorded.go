package arguments

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/playback"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const maxRecorded = 1000 // calls of one tool or method

// callName is a tool, or a method of the protocol.
type callName struct {
	name   string
	method bool
}

// Of the methods, only these are both harmless and in need of real names.
var methodsWithNames = []string{"prompts/get", "resources/read", "completion/complete"}

// Read collects the distinct calls that clients made in a recording, and the values that tools returned.
func Read(path string) (*Source, error) {
	r, err := record.Open(path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	s := &Source{recorded: map[callName][]any{}}
	seen := map[string]bool{}
	var others []*wire.Message // the calls that did not succeed
	history := sessions.History{Keep: true, View: wire.Server}
	var calls []*sessions.Call
	err = playback.Skim(r, func(e *wire.Event) {
		for _, step := range history.Add(e) {
			if step.Call != nil && step.Call.Request == step && step.From == wire.Client {
				calls = append(calls, step.Call)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	for _, call := range calls {
		if call.Response == nil || call.Response.Failed {
			others = append(others, call.Request.Message)
			continue
		}
		s.keep(call.Request.Message, seen)
		s.Learn(call.Tool, call.Response.Message.Result)
	}
	for _, request := range others {
		s.keep(request, seen)
	}
	if len(s.recorded) == 0 {
		return nil, fmt.Errorf("%s holds no calls to start from; record a client that calls the tools", path)
	}
	return s, nil
}

func (s *Source) keep(request *wire.Message, seen map[string]bool) {
	key := callName{name: strings.Clone(request.Tool())}
	if key.name == "" {
		key = callName{name: strings.Clone(request.Method), method: true}
	}
	if key.method && !slices.Contains(methodsWithNames, key.name) || len(s.recorded[key]) == maxRecorded {
		return
	}
	value := Of(request)
	text := key.name + generate.Encode(value)
	if !seen[text] {
		seen[text] = true
		s.recorded[key] = append(s.recorded[key], value)
	}
}

// Of returns a tool call's arguments, or another message's params without _meta.
func Of(m *wire.Message) map[string]any {
	text := m.Params
	if m.Tool() != "" {
		text = m.Param("arguments").Raw
	}
	value, _ := generate.Decode(text).(map[string]any)
	if value == nil {
		value = map[string]any{}
	}
	if m.Tool() == "" {
		delete(value, "_meta")
	}
	return value
}

// Calls returns the recorded arguments of a tool, those that succeeded first. They have not passed generate.Harm.
func (s *Source) Calls(tool string) []any { return s.recorded[callName{name: tool}] }

// Params is Calls for a method of the protocol.
func (s *Source) Params(method string) []any { return s.recorded[callName{name: method, method: true}] }

// Tools returns the names of the tools that the recording calls, in order.
func (s *Source) Tools() []string {
	var names []string
	for key := range s.recorded {
		if !key.method {
			names = append(names, key.name)
		}
	}
	slices.Sort(names)
	return names
}
