package model

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Script is what the model asks for in each conversation. Without calls it suits only the practice server.
type Script struct {
	Calls  []Call
	AtOnce bool // all in one answer, and not each after the result of the one before
	// NoDefault keeps a script without calls from making those for the practice server.
	NoDefault bool
}

// Call names a tool as the server does. Its arguments are a JSON object.
type Call struct {
	Tool      string
	Arguments string
}

// ParseCall reads a value of --call: a tool's name, and then its arguments if it takes any.
func ParseCall(text string) (Call, error) {
	bad := func(problem string) (Call, error) {
		return Call{}, flagerr.ValueErrorf("call", text,
			`bad --call %q: %s; write it as 'echo {"text":"hi"}'`, human.Clip(text, 100), problem)
	}
	trimmed := strings.TrimSpace(text)
	nameEnd := strings.IndexFunc(trimmed+" ", func(r rune) bool { return unicode.IsSpace(r) || r == '{' })
	call := Call{Tool: trimmed[:nameEnd], Arguments: cmp.Or(strings.TrimSpace(trimmed[nameEnd:]), "{}")}
	err := wire.Scan(call.Arguments, nil)
	switch {
	case call.Tool == "":
		return bad("it names no tool")
	case call.Arguments[0] != '{':
		return bad("the arguments are not a JSON object")
	case err != nil:
		return bad("the arguments are not valid JSON: " + err.Error())
	}
	return call, nil
}

// ScriptOf returns the tool calls that the clients of some recordings made, in order. The later rounds of a call that needed input
// are left out, since an agent makes those by itself.
func ScriptOf(recordings *transcript.Recordings) (*Script, error) {
	script := &Script{}
	err := recordings.Each(func(e *wire.Event) {
		if e.Type != wire.EventMessage || e.From != wire.Client {
			return
		}
		for _, m := range e.Message.Parts() {
			isLaterRound := m.Param("inputResponses").Exists() || m.Param("requestState").Exists()
			arguments := m.Param("arguments")
			if m.Kind == wire.Request && m.Tool() != "" && !isLaterRound && (arguments.IsObject() || arguments.Value() == nil) {
				script.Calls = append(script.Calls, Call{Tool: strings.Clone(m.Tool()), Arguments: strings.Clone(objectOrEmpty(arguments.Raw))})
			}
		}
	})
	return script, err
}

func objectOrEmpty(raw string) string {
	if strings.HasPrefix(raw, "{") {
		return raw
	}
	return "{}"
}

// practiceCalls has a call in the middle that is not idempotent, and whose text is a JSON number. The call after it shows
// whether the agent got over a fault. It is short because the gauntlet plays it once for each fault.
var practiceCalls = []Call{
	{"echo", `{"text":"the first call"}`},
	{"counter_inc", `{}`},
	{"echo", `{"text":"the last call"}`},
}

// practiceScript calls each of the practice server's tools for shapes of result, if it has them.
func practiceScript(tools []string) []Call {
	var calls []Call
	for _, tool := range tools {
		if strings.HasPrefix(tool, "shape_") {
			calls = append(calls, Call{tool, "{}"})
		}
	}
	if calls == nil {
		return slices.Clone(practiceCalls)
	}
	return calls
}
