package schema

import (
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/jsonschema"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const trace = "00-0af7651916cd43dd8448eb211c80319c-00f067aa0ba902b7-01"

func TestFormats(t *testing.T) {
	for format, c := range map[*jsonschema.Format]struct{ good, bad []string }{
		base64: {
			[]string{"", "aGk=", "aGk", "aA==", "+/+/", "aGVs\r\nbG8=\n"},
			[]string{"a", "data:image/png;base64,aGk=", "a-_b", "aGk=aGk=", "aA===", "b'aGk='", "a b c"},
		},
		mimeType: {[]string{"image/png", "image/svg+xml", "audio/L16; rate=8000"}, []string{"", "png", "image/", "/png", "a b/c"}},
		uri: {
			[]string{"file:///a%20b", "urn:x", "a+b://c?d=[1]#e", "file:///é", "x:"},
			[]string{"", "/tmp/a", "not a url", "file:///a b", "1x://a", "x://{id}", `file://C:\a`, "x://100%", "x://%zz"},
		},
		fileURI: {[]string{"file:///tmp"}, []string{"/tmp", "https://example.com", "file:///a b"}},
		timestamp: {
			[]string{"2026-01-01T00:00:00Z", "2026-01-01T00:00:00.123456+02:00", "2026-01-01T00:00", "20260101T235960Z"},
			[]string{"", "yesterday", "1767225600", "2026-13-01T00:00:00Z", "2026-01-01 00:00:00 +0000 UTC"},
		},
		metaKey: {
			[]string{"", "a", "a_b.c-1", "com.example/", "com.ex-1/a", "vendor/tool/busy"},
			[]string{"_a", "a-", "a b", "/a", "1a/b", "a-/b", "a..b/c", "a_b/c", "https://example.com/a"},
		},
		extensionID: {[]string{wire.TasksExtension}, []string{"", "tasks", "com.example/-"}},
		traceparent: {
			[]string{trace, "01" + trace[2:] + "-more"},
			[]string{"", trace + "-more", "ff" + trace[2:], strings.ToUpper(trace), trace[:36] + "0000000000000000-01", trace[:54]},
		},
	} {
		for _, text := range c.good {
			if !format.Fits(text) {
				t.Errorf("%q is said not to be %s", text, format.Name)
			}
		}
		for _, text := range c.bad {
			if format.Fits(text) {
				t.Errorf("%q is said to be %s", text, format.Name)
			}
		}
	}
}

func TestAWrongFormatHidesNothingGraver(t *testing.T) {
	read := Of(wire.Nov25, "resources/read").Result
	for raw, want := range map[string]string{
		`{"contents":[{"uri":"x:","blob":"?"}]}`:               `.contents[].blob is "?", not base64`,
		`{"contents":[{"uri":"x","text":""},{"uri":"x:"}]}`:    `.contents[].text is missing`,
		`{"_meta":{"_a":1}}`:                                   `.contents is missing`,
		`{"_meta":{"_a":1},"contents":[{"uri":"","text":""}]}`: `._meta has the key "_a", which is not of the form name or com.example/name`,
	} {
		if wrong := read.Check(raw); wrong == nil || wrong.Path+" "+wrong.Problem != want {
			t.Errorf("%s: got %+v, want %s", raw, wrong, want)
		}
	}
}

// Corrupt and fuzz draw from the rendering, so a rule that enters it changes what a seed gives.
func TestRulesInWordsAreNotRendered(t *testing.T) {
	if got := Of(wire.Nov25, "completion/complete").Result.JSONSchema(); strings.Contains(got, "maxItems") {
		t.Errorf("a completion is %s", got)
	}
	if got := Of(wire.Jul26, "tasks/get").Result.JSONSchema(); got != `{"type":"object"}` {
		t.Errorf("a task is %s", got)
	}
	if got := Of(wire.Jul26, "tools/call").Result.Without("_meta").JSONSchema(); strings.Contains(got, "format") {
		t.Errorf("a tool's result is %s", got)
	}
}

func TestAPlainCallIsCheckedWithoutAllocating(t *testing.T) {
	call := Of(wire.Jul26, "tools/call")
	params := `{"name":"a","arguments":{},"_meta":{"com.example/a":1,"traceparent":"` + trace + `",` +
		wire.MetaVersion.Member(`"2026-07-28"`) + "," + wire.MetaClientCapabilities.Member(`{"extensions":{"a.b/c":{}}}`) + `}}`
	allocations := testing.AllocsPerRun(10, func() {
		if call.Params.Check(params) != nil || call.Result.Check(`{"content":[{"type":"text","text":"a"}]}`) != nil {
			t.Error("the call does not fit")
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
