package wire

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestParse(t *testing.T) {
	for _, c := range []struct {
		raw    string
		kind   Kind
		id     ID
		method string
	}{
		{" \r", Blank, "", ""},
		{`{"jsonrpc":"2.0","id":9007199254740993,"method":"ping"}`, Request, "9007199254740993", "ping"},
		{` { "\u0069d" : "a" , "method" : "tools\/list" } ` + "\r", Request, `"a"`, "tools/list"},
		{`{"method":"notifications/initialized"}`, Notification, "", "notifications/initialized"},
		{`{"id":1,"id":2,"result":null}`, Response, "2", ""},
		{`{"id":1,"method":7}`, Request, "1", ""},
		{`{"level":"info","":1}`, Other, "", ""},
		{`"text"`, Other, "", ""},
		{`[{"id":1,"method":"ping"},3]`, Batch, "", ""},
		{`{"id":1,"method":"ping","params":{`, Invalid, "1", "ping"},
		{"{\"id\":1,\"result\":\"\xff\"}", Invalid, "1", ""},
		{`{} {}`, Invalid, "", ""},
		{`{"id":1,"result":` + strings.Repeat("[", 8<<20), Unread, "1", ""},
	} {
		if m := Parse(c.raw); m.Kind != c.kind || m.ID != c.id || m.Method != c.method || m.Raw != c.raw {
			t.Errorf("Parse(%.60q) = %v, id %s, method %q; want %v, %s, %q", c.raw, m.Kind, m.ID, m.Method, c.kind, c.id, c.method)
		}
	}
	if items := Parse(`[{"id":1,"method":"ping"}, [{}]]`).Items; len(items) != 2 || items[0].Kind != Request || items[1].Kind != Other {
		t.Errorf("items of a batch = %+v", items)
	}
}

func FuzzEnvelope(f *testing.F) {
	for _, seed := range []string{
		`{"jsonrpc":"2.0","id":1,"method":"a","params":{"x":[1,-0.5e+3,true,null,"\u00e9\n"]}}`, `[{},{"id":"\ud800"}]`,
		`{"a":01}`, `{"a":1,}`, `"12345678é12345678\"` + "\x01\"", "\"1234567\x7f\xc3\"", `-`, `1.`, `1e`, `[1 2]`, `{"a" 1}`, `"\u12g4"`, ``,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		m := Parse(raw)
		if m.Kind == Unread {
			return
		}
		valid := json.Valid([]byte(raw)) && utf8.ValidString(raw)
		if got := m.Kind != Invalid && m.Kind != Blank; got != valid {
			t.Fatalf("%q is read as %v, but encoding/json says valid=%v", raw, m.Kind, valid)
		}
		var members map[string]json.RawMessage
		if valid && json.Unmarshal([]byte(raw), &members) == nil && (string(members["id"]) != string(m.ID) || string(members["result"]) != m.Result) {
			t.Fatalf("%q: id %s and result %s differ from encoding/json's", raw, m.ID, m.Result)
		}
		var back string
		if err := json.Unmarshal([]byte(Quote(raw)), &back); err != nil || utf8.ValidString(raw) && back != raw {
			t.Fatalf("Quote(%q) reads back as %q, %v", raw, back, err)
		}
	})
}

func TestIDs(t *testing.T) {
	for _, c := range []struct{ id, key, twin ID }{
		{`7`, `7`, `"7"`}, {`7.0`, `7`, `"7"`}, {`70e-1`, `7`, `"7"`}, {`-3`, `-3`, `"-3"`}, {`7.5`, `7.5`, ``},
		{`"7"`, `"7"`, `7`}, {`"07"`, `"07"`, ``}, {`"\u0061"`, `"a"`, ``}, {`null`, `null`, ``}, {`1e999999`, `1e999999`, ``},
		{`18446744073709551617`, `18446744073709551617`, `"18446744073709551617"`},
	} {
		if key, twin := c.id.Key(), c.id.Retyped(); key != c.key || twin != c.twin {
			t.Errorf("%s has key %s and twin %s; want %s and %s", c.id, key, twin, c.key, c.twin)
		}
	}
}

func TestMirror(t *testing.T) {
	tool := `{"inputSchema":{"properties":{"region":{"x-mcp-header":"Region"},"gone":{"x-mcp-header":"Gone"},
		"bad":{"x-mcp-header":"a\r\nb"},"o":{"properties":{"n.":{"x-mcp-header":"N"}}}}}}`
	m := Parse(`{"id":1,"method":"tools/call","params":{"name":"é","arguments":{"region":" eu","gone":null,"bad":"x","o":{"n.":42.0}}}}`)
	h := http.Header{"Mcp-Param-Stale": {"x"}}
	Mirror(h, &m, tool)
	want := http.Header{"Mcp-Method": {"tools/call"}, "Mcp-Name": {"=?base64?w6k=?="}, "Mcp-Param-Region": {"=?base64?IGV1?="}, "Mcp-Param-N": {"42"}}
	if got, _ := json.Marshal(h); string(got) != string(must(json.Marshal(want))) {
		t.Errorf("headers = %s", got)
	}
	for _, mirrored := range Mirrors(&m, tool) {
		if !mirrored.Agrees(h) || mirrored.Agrees(http.Header{mirrored.Header: {"other"}}) {
			t.Errorf("%s is judged wrongly", mirrored.Header)
		}
	}
}

func must[T any](v T, _ error) T { return v }

func TestAHeaderBeyondASCIIAgreesOnlyInBase64(t *testing.T) {
	call := Parse(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"é"}}`)
	name := Mirrors(&call, "")[1]
	if name.Agrees(http.Header{NameHeader: {"é"}}) || !name.Agrees(http.Header{NameHeader: {EncodeHeaderValue("é")}}) {
		t.Errorf("%s is judged wrongly", name.Header)
	}
}
