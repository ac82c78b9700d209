package record

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var epoch = time.Date(2026, 12, 25, 10, 0, 0, 123000, time.UTC)

type fataler interface {
	Helper()
	Fatal(...any)
}

func message(from wire.Side, raw string) *Event {
	return &Event{Time: epoch, Type: wire.EventMessage, Session: "s1", From: from, Message: wire.Parse(raw)}
}

func write(t fataler, h Header, r *Redactor, events ...*Event) string {
	t.Helper()
	var out strings.Builder
	w := NewWriter(&out, h, r)
	for i, e := range events {
		e.Seq = int64(i + 1)
		if err := w.Write(e); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func read(file string) (events []*Event, r *Reader, err error) {
	r, err = NewReader(strings.NewReader(file), "f")
	if err != nil {
		return nil, nil, err
	}
	err = r.Each(func(e *Event) { events = append(events, new(*e)) })
	return events, r, err
}

func mustRead(t fataler, file string) []*Event {
	t.Helper()
	events, _, err := read(file)
	if err != nil {
		t.Fatal(err)
	}
	return events
}

func TestHowBytesAreStored(t *testing.T) {
	const head = `{"seq":1,"time":"2026-12-25T10:00:00.000123Z","type":"message","session":"s1","from":"server",`
	for raw, want := range map[string]string{
		`{ "id" :9007199254740993,"x":"<\u00e9"}`: `"message":{ "id" :9007199254740993,"x":"<\u00e9"}}`,
		" {}\r":                  `"prefix":" ","suffix":"\r","message":{}}`,
		"{\r\n  \"a\": 1\r\n}\n": `"raw":"{\r\n  \"a\": 1\r\n}\n","message":{"a": 1}}`,
		"listening…":             `"raw":"listening…"}`,
		"":                       `"raw":""}`,
		"\xff\x00":               `"raw_base64":"/wA="}`,
	} {
		if _, got, _ := strings.Cut(write(t, Header{}, nil, message(wire.Server, raw)), "\n"); got != head+want+"\n" {
			t.Errorf("%q is stored as %s", raw, got)
		}
	}
}

func roundTrip(t fataler, raw string) {
	t.Helper()
	file := write(t, Header{}, nil, message(wire.Client, raw))
	// Git and editors change line endings, which must not reach the message.
	for _, variant := range []string{file, strings.ReplaceAll(file, "\n", "\r\n")} {
		if events := mustRead(t, variant); len(events) != 1 || !reflect.DeepEqual(events[0].Message, wire.Parse(raw)) {
			t.Fatal("came back changed: ", human.Clip(file, 500))
		}
	}
	if lines := strings.Split(file, "\n"); len(lines) != 3 || !json.Valid([]byte(lines[1])) {
		t.Fatal("not one line of JSON: ", human.Clip(file, 500))
	}
}

func TestAnyBytesComeBack(t *testing.T) {
	space := rapid.StringOfN(rapid.RuneFrom([]rune(jsonSpace)), 0, 2, -1)
	tokens := rapid.SampledFrom([][]string{
		{"{", `"id"`, ":", "1e3", ",", `"message"`, ":", `"a,\"message\":\ud800"`, "}"}, {"[", "{", "}", ",", "null", "]"},
		{"null"}, {`"é "`}, {"1", "}"}, {"1", ",", `"x"`, ":", "2"}, {"\ufeff", "{", "}"},
	})
	rapid.Check(t, func(t *rapid.T) {
		raw := space.Draw(t, "space")
		for _, token := range tokens.Draw(t, "tokens") {
			raw += token + space.Draw(t, "space")
		}
		roundTrip(t, raw)
		roundTrip(t, raw[:rapid.IntRange(0, len(raw)).Draw(t, "cut")])
		roundTrip(t, string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")))
	})
	long := strings.Repeat("é€\u2028", bufferSize/3)
	for _, raw := range []string{`"` + long + `"`, "x" + long, "\xff" + long, "[\n" + strings.Repeat("1,\n", bufferSize) + "1]"} {
		roundTrip(t, raw)
	}
	for _, depth := range []int{wire.MaxDepth, wire.MaxDepth + 1} {
		roundTrip(t, strings.Repeat("[", depth)+strings.Repeat("]", depth))
	}
}

// The writer and the decoder list the fields by hand, and this fails when an event gains one that they lack.
func TestEveryFieldComesBack(t *testing.T) {
	e := message(wire.Server, `{"id":1}`)
	for field, value := range reflect.ValueOf(e).Elem().Fields() {
		if value.IsZero() {
			fill(value, field.Name)
		}
	}
	if got := mustRead(t, write(t, Header{}, nil, e))[0]; !reflect.DeepEqual(got, e) {
		t.Errorf("got  %+v\nwant %+v", got, e)
	}
	large := &Event{Type: wire.EventMessage, From: wire.Client, Size: 1 << 30}
	if got := mustRead(t, write(t, Header{}, nil, large))[0]; got.Message.Kind != wire.Unread || got.Size != 1<<30 {
		t.Errorf("a message over the limit came back as %+v", got)
	}
}

func fill(v reflect.Value, name string) {
	if at, isTime := v.Addr().Interface().(*time.Time); isTime {
		*at = time.Unix(3, 0).UTC()
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(name + "\"\n<é")
	case reflect.Int, reflect.Int64:
		v.SetInt(3)
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Map:
		v.Set(reflect.ValueOf(http.Header{"Accept": {"a", "b"}, "Host": {"h"}}))
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), name)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), name)
	case reflect.Struct:
		for field, value := range v.Fields() {
			fill(value, field.Name)
		}
	default:
		panic("cannot fill " + name)
	}
}

type discard struct{}

func (discard) Write(b []byte) (int, error)       { return len(b), nil }
func (discard) WriteString(s string) (int, error) { return len(s), nil }

func TestLargeMessagesAreNotCopied(t *testing.T) {
	long := strings.Repeat("x", 4<<20)
	for _, raw := range []string{`"` + long + `"`, long} {
		e, w := message(wire.Server, raw), NewWriter(discard{}, Header{}, nil)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := w.Write(e)
		runtime.ReadMemStats(&after)
		if err != nil || after.TotalAlloc-before.TotalAlloc > 1<<20 {
			t.Errorf("writing allocated %d bytes: %v", after.TotalAlloc-before.TotalAlloc, err)
		}
	}
}

func TestWriterKeepsItsError(t *testing.T) {
	in, out := io.Pipe()
	in.Close()
	w := NewWriter(out, Header{}, nil)
	if w.Flush() == nil || !errors.Is(w.Write(message(wire.Client, "{}")), io.ErrClosedPipe) {
		t.Error("the error was lost")
	}
}

const handWritten = `{"format":"mcpmitm/1","target":"my server"}
{"type":"message","from":"client","message":{"jsonrpc":"2.0","id":1,"method":"ping"}}
{"type":"hologram","status":"new","message":"of a later version"}
{ "message": {"jsonrpc":"2.0","id":1,"result":{}}, "from": "server", "type": "message", "colour": [1], "stream": null }
{"seq":9,"type":"http.request","headers":{"accept":"*/*"}}
`

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	w.Close()
	return out.String()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(handWritten)
	for name, file := range map[string]string{
		"plain": handWritten, "BOM": "\ufeff" + handWritten, "CRLF": strings.ReplaceAll(handWritten, "\n", "\r\n"),
		"blank lines": "\n \n" + strings.ReplaceAll(handWritten, "\n", "\n\t\n"), "no last newline": strings.TrimSpace(handWritten),
		"gzip": gzipped("\ufeff" + handWritten), "UTF-16": utf16, "cut": handWritten + `{"type":"message","from":"client","message":{"a":{}`,
		"cut gzip": strings.TrimSuffix(gzipped(handWritten), gzipped(handWritten)[len(gzipped(handWritten))-8:]),
	} {
		events, r, err := read(file)
		if err != nil || len(events) != 3 {
			t.Fatalf("%s: %d events, %v", name, len(events), err)
		}
		if events[0].Message.Method != "ping" || events[1].Seq != 3 || events[1].Message.Result != "{}" || events[2].Header.Get("Accept") != "*/*" {
			t.Errorf("%s: %+v %+v %+v", name, events[0], events[1], events[2])
		}
		if cut := strings.Contains(r.CutShort(), "line 6"); cut != strings.HasPrefix(name, "cut") {
			t.Errorf("%s: CutShort is %q", name, r.CutShort())
		}
	}
}

func TestEveryCutOpens(t *testing.T) {
	for n := strings.Index(handWritten, "\n"); n < len(handWritten); n++ {
		whole := handWritten[:strings.LastIndex(handWritten[:n+1], "\n")]
		if got, want := len(mustRead(t, handWritten[:n])), len(mustRead(t, whole)); got != want {
			t.Fatalf("cut at %d: %d events, want %d", n, got, want)
		}
	}
}

func TestEventsDoNotInheritFromEarlierBatches(t *testing.T) {
	var events []*Event
	for i := range 2 * batchCount * batchEvents {
		events = append(events, message(wire.Client, "{}"))
		if i%7 == 0 {
			events[i] = &Event{Time: epoch, Type: wire.EventStderr, Text: "x", Faults: []string{"f"}}
		}
	}
	if !reflect.DeepEqual(mustRead(t, write(t, Header{}, nil, events...)), events) {
		t.Error("the events came back changed")
	}
}

func TestRefusals(t *testing.T) {
	const header = `{"format":"mcpmitm/1"}` + "\n\n"
	for file, want := range map[string]string{
		"":                                  "f is empty",
		`{"format":"mcpmitm/2","seed":[]}`:  "format mcpmitm/2, and this version reads mcpmitm/1",
		`{"format":"mcpmitm/1","seed":"7"}`: `its "seed" has the wrong form`,
		`{"format":"har"}`:                  `format "har"`,
		"{\n  \"findings\": []\n}":          "mcpmitm report",
		`{"jsonrpc":"2.0"}`:                 "bare JSON-RPC",
		"PK\x03\x04":                        "is not a recording",
		`{"format":"mcpmitm/1","se`:         "line 1",
		header + "{\"seq\":1,\n":            "f:3: damaged line: it is not one JSON object; mend or delete line 3",
		header + header:                     "f:3: damaged line: a second recording",
		header + "[]\n":                     "f:3: damaged line",
		header + `{"type":"gap","size":"x"}` + "\n":                        `"size" has the wrong form`,
		header + `{"type":"message","from":"client"}` + "\n":               `no "message"`,
		header + `{"type":"message","from":"Client ","message":{}}` + "\n": `"from" is not`,
	} {
		if _, _, err := read(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", file, err, want)
		}
	}
}

func TestFollowingAGrowingFile(t *testing.T) {
	first, rest, _ := strings.Cut(handWritten, "\n")
	f, err := Create(filepath.Join(t.TempDir(), "r.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	_, _ = f.WriteString(first)
	r, err := Open(f.Name())
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	var seqs []int64
	for _, c := range []byte("\n" + rest) {
		_, _ = f.Write([]byte{c})
		e, err := r.Next()
		if errors.Is(err, io.EOF) {
			continue
		} else if err != nil {
			t.Fatal(err)
		}
		start, end := r.Span()
		text, _ := os.ReadFile(f.Name())
		if again, err := Decode(string(text[start:end])); err != nil || again.Message.Raw != e.Message.Raw {
			t.Errorf("the span of seq %d is %q", e.Seq, text[start:end])
		}
		seqs = append(seqs, e.Seq)
	}
	if !reflect.DeepEqual(seqs, []int64{1, 3, 9}) {
		t.Errorf("read %v", seqs)
	}
}

func FuzzRecording(f *testing.F) {
	for line := range strings.Lines(handWritten) {
		f.Add(line)
	}
	f.Add(`{"type":"delivery","raw_base64":"/w==","headers":{"a":[1]},"finding":{"id":"x","message":"y"}}`)
	f.Add(`{"type":"message","from":"client","message":[{"params":{"password":["a\"b",1]}},"token='x"]}`)
	f.Fuzz(func(t *testing.T, line string) {
		roundTrip(t, line)
		if _, err := Decode(line); err == nil && !json.Valid([]byte(line)) {
			t.Errorf("%q is not JSON, and was decoded", line)
		}
		file := `{"format":"mcpmitm/1"}` + "\n" + line
		events, _, err := read(file)
		if err != nil {
			return
		}
		for i, e := range mustRead(t, redact(t, file, "a.b", "x+")) {
			if events[i].Message.IsJSON() && !e.Message.IsJSON() {
				t.Errorf("redaction turned %q into %q", events[i].Message.Raw, e.Message.Raw)
			}
		}
	})
}

const call = `{"jsonrpc":"2.0","id":12345,"method":"tools/call","params":{"name":"add_numbers","arguments":{"a":1,"b":2}}}`

func BenchmarkWrite(b *testing.B) {
	e, w := message(wire.Client, call), NewWriter(discard{}, Header{}, nil)
	for b.Loop() {
		_ = w.Write(e)
	}
}

func BenchmarkDecode(b *testing.B) {
	_, line, _ := strings.Cut(write(b, Header{}, nil, message(wire.Client, call)), "\n")
	b.SetBytes(int64(len(line)))
	for b.Loop() {
		_, _ = Decode(line)
	}
}

func TestMessagesAtTheLimitOfNestingAreReadBack(t *testing.T) {
	for _, depth := range []int{wire.MaxDepth - 1, wire.MaxDepth, wire.MaxDepth + 1} {
		for _, inside := range []string{"", strings.Repeat(" ", shortLine), "\n"} {
			sent := wire.Parse(strings.Repeat("[", depth) + inside + strings.Repeat("]", depth))
			e := &Event{Seq: 1, Type: wire.EventMessage, From: wire.Client, Message: sent}
			if got := mustRead(t, write(t, Header{}, nil, e)); len(got) != 1 || !reflect.DeepEqual(got[0].Message, sent) {
				t.Errorf("a message of %d bytes, nested %d deep, came back changed", len(sent.Raw), depth)
			}
		}
	}
}
