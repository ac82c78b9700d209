package fuzz

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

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
			// Of the methods, only these are both harmless and in need of real names.
			wanted := !key.method || slices.Contains([]string{"prompts/get", "resources/read", "completion/complete"}, key.name)
			text := key.name + generate.Encode(value)
			if wanted && m.Kind == wire.Request && !seen[text] && len(recorded[key]) < 1000 {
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
