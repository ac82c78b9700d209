package export

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	trace  = "4bf92f3577b34da6a3ce929d0e0e4736"
	parent = "00f067aa0ba902b7"
)

const onStdio = `{"format":"mcpmitm/1","target":{"command":["node","server.js"]}}
{"time":"2026-01-02T03:04:05Z","type":"message","session":"s1","from":"client","message":{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a b","_meta":{"traceparent":"00-` + trace + `-` + parent + `-01","tracestate":"k=v"}}}}
{"type":"message","session":"s1","from":"server","message":{"jsonrpc":"2.0","id":"q","method":"roots/list"}}
{"type":"message","session":"s1","from":"client","message":{"jsonrpc":"2.0","id":"q","error":{"code":-32601,"message":"no roots"}}}
{"type":"message","session":"s1","from":"server","faults":["tool-error"],"message":{"jsonrpc":"2.0","id":1,"result":{}}}
{"time":"2026-01-02T03:04:05.25Z","type":"delivery","session":"s1","of":4,"to":"client","faults":["tool-error"],"message":{"jsonrpc":"2.0","id":1,"result":{"isError":true,"content":[{"text":"broken"}]}}}
{"type":"message","session":"s1","from":"client","message":[{"jsonrpc":"2.0","id":2,"method":"ping","params":{"_meta":{"traceparent":"00-00-00-00"}}},{"jsonrpc":"2.0","id":3,"method":"prompts/get","params":{"name":"p"}}]}
{"type":"message","session":"s1","from":"server","message":[{"jsonrpc":"2.0","id":2,"result":{}}]}
{"time":"2026-01-02T03:04:06.25Z","type":"message","session":"s1","from":"client","message":{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":3}}}
`

const onHTTP = `{"format":"mcpmitm/1","target":{"url":"https://example.com/mcp"}}
{"time":"2026-01-02T03:04:05Z","type":"session.open","session":"s1","client":"http","server":"http"}
{"type":"http.request","session":"s1","stream":"h1","from":"client","method":"POST","url":"/mcp?a=1","headers":{"Traceparent":["00-` + trace + `-` + parent + `-01"]}}
{"type":"message","session":"s1","stream":"h1","from":"client","message":{"jsonrpc":"2.0","id":1,"method":"ping"}}
{"time":"2026-01-02T03:04:05.1Z","type":"http.response","session":"s1","stream":"h1","from":"server","status":200,"headers":{"Content-Type":["text/event-stream"]}}
{"type":"sse","session":"s1","stream":"h1","from":"server","event_id":"e1"}
{"type":"message","session":"s1","stream":"h1","from":"server","event":"message","raw":"{\"jsonrpc\":\"2.0\",\"id\":1,\n\"result\":{}}"}
{"time":"2026-01-02T03:04:05.3Z","type":"stream.close","session":"s1","stream":"h1","from":"server","reason":"end"}
{"type":"http.request","session":"s1","stream":"h2","from":"client","method":"POST","url":"/mcp","headers":{"Accept":["*/*"]}}
{"type":"message","session":"s1","stream":"h2","from":"client","message":{"jsonrpc":"2.0","id":2,"method":"ping"}}
{"type":"http.response","session":"s1","stream":"h2","from":"server","status":401}
{"type":"http.body","session":"s1","stream":"h2","from":"server","text":"sign in"}
{"type":"stream.close","session":"s1","stream":"h2","from":"server","reason":"end"}
{"type":"http.request","session":"s1","stream":"h3","from":"client","method":"GET","url":"/mcp"}
{"type":"stream.close","session":"s1","stream":"h3","from":"proxy","reason":"cut","text":"connection refused"}
`

// overABridge has a refusal, an answer that a fault changed, one that came late, and a stream that the client left.
const overABridge = `{"format":"mcpmitm/1","target":{"url":"https://example.com/mcp"}}
{"type":"session.open","session":"s1","client":"stdio","server":"http"}
{"type":"message","session":"s1","stream":"h1","from":"client","message":{"jsonrpc":"2.0","id":1,"method":"ping"}}
{"type":"http.response","session":"s1","stream":"h1","from":"server","status":401}
{"type":"http.body","session":"s1","stream":"h1","from":"server","text":"sign in"}
{"type":"message","session":"s1","stream":"h1","from":"proxy","to":"client","message":{"jsonrpc":"2.0","id":1,"error":{"code":-32000}}}
{"type":"stream.close","session":"s1","stream":"h1","from":"server","reason":"end"}
{"type":"message","session":"s1","stream":"h2","from":"client","message":{"jsonrpc":"2.0","id":2,"method":"ping"}}
{"type":"http.response","session":"s1","stream":"h2","from":"server","status":200}
{"type":"message","session":"s1","stream":"h2","from":"server","faults":["error"],"message":{"jsonrpc":"2.0","id":2,"result":{}}}
{"type":"delivery","session":"s1","of":9,"to":"client","faults":["error"],"message":{"jsonrpc":"2.0","id":2,"error":{"code":5}}}
{"type":"stream.close","session":"s1","stream":"h2","from":"server","reason":"end"}
{"type":"message","session":"s1","stream":"h3","from":"client","message":{"jsonrpc":"2.0","id":3,"method":"ping"}}
{"type":"http.response","session":"s1","stream":"h3","from":"server","status":200}
{"type":"message","session":"s1","stream":"h3","from":"server","faults":["delay"],"message":{"jsonrpc":"2.0","id":3,"result":{}}}
{"type":"stream.close","session":"s1","stream":"h3","from":"server","reason":"end"}
{"type":"delivery","session":"s1","of":14,"to":"client","faults":["delay"],"message":{"jsonrpc":"2.0","id":3,"result":{}}}
{"type":"http.request","session":"s1","stream":"h4","from":"proxy","method":"GET","url":"/mcp"}
{"type":"http.response","session":"s1","stream":"h4","from":"server","status":200}
{"type":"stream.close","session":"s1","stream":"h4","from":"client","reason":"cut"}
`

func exported(t *testing.T, format func(io.Writer, string, []Recording) error, texts ...string) gjson.Result {
	t.Helper()
	var recordings []Recording
	for _, text := range texts {
		path := filepath.Join(t.TempDir(), "run.jsonl")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		recordings = append(recordings, Recording{Path: path, Findings: []wire.Finding{{ID: "rpc.x", Seq: 4}}})
	}
	var out strings.Builder
	if err := format(&out, "1.0", recordings); err != nil || !json.Valid([]byte(out.String())) {
		t.Fatal(err, out.String())
	}
	return gjson.Parse(out.String())
}

func wantRows(t *testing.T, rows gjson.Result, columns string, want ...string) {
	t.Helper()
	var got []string
	for _, row := range rows.Array() {
		got = append(got, row.Get(columns).Raw)
	}
	if strings.Join(got, "\n") != strings.Join(want, "\n") {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestHARShowsWhatAStdioClientSaw(t *testing.T) {
	wantRows(t, exported(t, HAR, onStdio).Get("log.entries"), "[request.url,time,response.status,response.content.text,response._error,_faults]",
		`["stdio://server/tools/call/a%20b",250,200,"{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{\"isError\":true,\"content\":[{\"text\":\"broken\"}]}}",["tool-error"]]`,
		`["stdio://client/roots/list",0,200,"{\"jsonrpc\":\"2.0\",\"id\":\"q\",\"error\":{\"code\":-32601,\"message\":\"no roots\"}}"]`,
		`["stdio://server/ping",0,200,"{\"jsonrpc\":\"2.0\",\"id\":2,\"result\":{}}"]`,
		`["stdio://server/prompts/get",1000,0,"","no answer: cancelled"]`,
		`["stdio://server/notifications/cancelled",0,202,""]`)
}

func TestHARHasEachExchange(t *testing.T) {
	wantRows(t, exported(t, HAR, onHTTP).Get("log.entries"),
		"[request.method,request.url,request.queryString.#,request.postData.text,timings.wait,time,response.status,response.content.text,response._error]",
		`["POST","https://example.com/mcp?a=1",1,"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}",100,300,200,"id: e1\ndata: \n\nevent: message\ndata: {\"jsonrpc\":\"2.0\",\"id\":1,\ndata: \"result\":{}}\n\n"]`,
		`["POST","https://example.com/mcp",0,"{\"jsonrpc\":\"2.0\",\"id\":2,\"method\":\"ping\"}",0,0,401,"sign in"]`,
		`["GET","https://example.com/mcp",0,0,0,0,"","connection refused"]`)
}

func TestHAROfABridge(t *testing.T) {
	wantRows(t, exported(t, HAR, overABridge).Get("log.entries"),
		"[request.url,request.postData.text.@fromstr.id,response.status,response.content.text,response._error,_faults]",
		`["https://example.com/mcp",1,401,"sign in"]`,
		`["https://example.com/mcp",2,200,"{\"jsonrpc\":\"2.0\",\"id\":2,\"error\":{\"code\":5}}",["error"]]`,
		`["https://example.com/mcp",3,200,"",["delay"]]`,
		`["stdio://client/response",3,202,"",["delay"]]`,
		`["https://example.com/mcp",200,""]`)
}

func TestASpanHasItsErrorAndALateFinding(t *testing.T) {
	const answeredTwice = `{"format":"mcpmitm/1"}
{"type":"session.open","session":"s1"}
{"type":"message","session":"s1","from":"client","message":{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a"}}}
{"type":"message","session":"s1","from":"server","message":{"jsonrpc":"2.0","id":1,"error":{"code":-32602,"message":"no such tool"}}}
{"type":"message","session":"s1","from":"server","message":{"jsonrpc":"2.0","id":1,"result":{}}}
`
	wantRows(t, exported(t, OTLP, answeredTwice).Get("resourceSpans.0.scopeSpans.0.spans"),
		`[attributes.#(key=="error.type").value.stringValue,status.message,events.#.name]`, `["-32602","no such tool",["rpc.x"]]`)
}

func TestASpanForEachCall(t *testing.T) {
	all := exported(t, OTLP, onStdio, onHTTP).Get("resourceSpans.#.scopeSpans.0.spans|@flatten")
	named := func(name string) gjson.Result { return all.Get(`#(name=="` + name + `")#`) }
	const columns = `[parentSpanId,traceState,attributes.#(key=="error.type").value.stringValue,status,events.#.name]`
	wantRows(t, named("tools/call a b"), columns, `["`+parent+`","k=v","tool_error",{"code":2,"message":"broken"},["rpc.x"]]`)
	wantRows(t, named("tools/call a b"), "[traceId,startTimeUnixNano,endTimeUnixNano]", `["`+trace+`","1767323045000000000","1767323045250000000"]`)
	wantRows(t, named("roots/list"), columns, `["-32601",{"code":2,"message":"no roots"}]`)
	wantRows(t, named("prompts/get p"), columns, `["cancelled",{"code":2}]`)
	wantRows(t, named("ping").Get("#(parentSpanId==~null)#"), columns, `[{}]`, `["401",{"code":2}]`)
	wantRows(t, all.Get(`#(parentSpanId=="`+parent+`")#`), "name", `"tools/call a b"`, `"ping"`)

	ids := map[string]bool{}
	for _, s := range all.Array() {
		ids[s.Get("spanId").Str] = true
	}
	own := named("roots/list").Get("0.traceId").Str
	if len(ids) != 6 || len(own) != 32 || own != named("prompts/get p").Get("0.traceId").Str {
		t.Errorf("the ids are wrong: %s", all.Raw)
	}
}

func TestARecordingWithoutTimesOrCalls(t *testing.T) {
	const header = `{"format":"mcpmitm/1"}` + "\n"
	const call = header + `{"type":"message","from":"client","message":{"id":1,"method":"ping"}}`
	wantRows(t, exported(t, OTLP, header, call).Get("resourceSpans"), "scopeSpans.0.spans.#.startTimeUnixNano", "[]", `["0"]`)
	wantRows(t, exported(t, HAR, header, call).Get("log.entries"), "startedDateTime", `"1970-01-01T00:00:00.000000Z"`)
}
