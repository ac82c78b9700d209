package model

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/record"
)

func TestParseCall(t *testing.T) {
	for text, want := range map[string]Call{
		"ping":                     {"ping", "{}"},
		` a.b  {"n": 1.0} `:        {"a.b", `{"n": 1.0}`},
		"echo{\n\"text\":\"é\"\n}": {"echo", "{\n\"text\":\"é\"\n}"},
	} {
		if got, err := ParseCall(text); got != want || err != nil {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"":               "names no tool",
		`{"a":1}`:        "names no tool",
		"echo [1]":       "not a JSON object",
		"echo text=hi":   "not a JSON object",
		"echo {text:hi}": "not valid JSON",
		"echo {} {}":     "not valid JSON",
	} {
		if _, err := ParseCall(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func recordingOf(t *testing.T, messages ...string) *transcript.Recordings {
	t.Helper()
	text := `{"format":"mcpmitm/1"}` + "\n"
	for _, message := range messages {
		text += `{"type":"message","session":"s1","from":"client","message":` + message + "}\n"
	}
	path := filepath.Join(t.TempDir(), "calls.jsonl")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	in, err := record.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { in.Close() })
	return transcript.Join(path, in)
}

func TestCallsOfARecording(t *testing.T) {
	call := func(params string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":` + params + `}`
	}
	const prompt = `{"jsonrpc":"2.0","id":1,"method":"prompts/get","params":{"name":"greet"}}`
	got, err := ScriptOf(recordingOf(t, prompt,
		call(`{"name":"a","arguments":{"n":9007199254740993}}`),
		call(`{"name":"a","arguments":{},"requestState":"second round"}`),
		call(`{"name":"illegal","arguments":[]}`),
		"["+call(`{"name":"b"}`)+","+call(`{"name":"c","arguments":null}`)+"]",
	))
	if want := []Call{{"a", `{"n":9007199254740993}`}, {"b", "{}"}, {"c", "{}"}}; !slices.Equal(got.Calls, want) || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
}
