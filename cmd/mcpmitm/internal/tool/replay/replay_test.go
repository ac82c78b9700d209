package replay_test

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/replay"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/record"
)

func load(t testing.TB, text string, o replay.Options) *replay.Server {
	t.Helper()
	in, err := record.NewReader(strings.NewReader(text), "test")
	if err != nil {
		t.Fatal(err)
	}
	server, err := replay.Load(transcript.Join("test", in), o)
	if err != nil {
		t.Fatal(err)
	}
	return server
}

// converse plays a client. "> JSON" is sent, "< JSON" must come next, "~ TEXT … TEXT" must be in what comes next, "at DURATION"
// checks the clock, "quiet" that nothing comes in a second, and "eof" that the server ends. Nothing else may come.
func converse(t *testing.T, server *replay.Server, script string) {
	t.Helper()
	conn, start, incoming := server.Open(), time.Now(), make(chan string, 100)
	defer conn.Close()
	go func() {
		defer close(incoming)
		for m, err := conn.Read(); err == nil; m, err = conn.Read() {
			incoming <- string(m)
		}
	}()
	for line := range strings.Lines(strings.TrimSpace(script)) {
		switch verb, rest, _ := strings.Cut(strings.TrimSpace(line), " "); verb {
		case ">":
			if err := conn.Write([]byte(rest)); err != nil {
				t.Fatal(err)
			}
		case "<", "eof":
			if got := <-incoming; got != rest {
				t.Fatalf("got  %s\nwant %s", got, rest)
			}
		case "~":
			got := <-incoming
			for part := range strings.SplitSeq(rest, " … ") {
				if !strings.Contains(got, part) {
					t.Fatalf("%s is not in %s", part, got)
				}
			}
		case "at":
			if got := time.Since(start).String(); got != rest {
				t.Fatalf("it is %s, want %s", got, rest)
			}
		case "quiet":
			time.Sleep(time.Second)
			if len(incoming) > 0 {
				t.Fatalf("got %s too early", <-incoming)
			}
		case "end":
			_ = conn.CloseWrite()
		default:
			t.Fatalf("bad line %q", line)
		}
	}
	_ = conn.CloseWrite()
	for m := range incoming {
		t.Errorf("unexpected %s", m)
	}
}

const handshake = `
	> {"id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","clientInfo":{"name":"a"}}}
	< {"id":0,"result":{"protocolVersion":"2025-11-25"}}
	> {"method":"notifications/initialized"}`

const modern = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"`

const sampling = `
	> {"id":1,"method":"tools/call","params":{"name":"ask"}}
	< {"id":0,"method":"elicitation/create","params":{}}
	> {"id":0,"result":{"action":"accept","content":{"a":1}}}
	< {"id":1,"result":"thanks"}`

const faulted = `
	> {"id":1,"method":"a"}
	< "faults":["set"], {"id":1,"result":"sent"}
	"type":"delivery","of":2,"to":"client","faults":["set"],"message":{"id":1,"result":"edited"}
	> {"id":2,"method":"b"}
	< "faults":["wrong-id"], {"id":2,"result":"b"}
	"type":"delivery","of":5,"to":"client","faults":["wrong-id"],"message":{"id":"2","result":"b"}
	> {"id":3,"method":"c"}
	< "faults":["orphan"], {"id":3,"result":"c"}
	> {"method":"notifications/cancelled","params":{"requestId":3}}
	"type":"delivery","of":8,"to":"client","faults":["orphan"],"message":{"id":3,"result":"c"}
	> {"id":4,"method":"d"}
	< "faults":["timeout"], {"id":4,"result":"d"}
	> {"id":5,"method":"e"}
	> {"id":6,"method":"f"}
	< "faults":["reorder"], {"id":5,"result":"e"}
	< "faults":["reorder"], {"id":6,"result":"f"}
	"type":"delivery","of":16,"to":"client","faults":["reorder"],"message":{"id":6,"result":"f"}
	"type":"delivery","of":15,"to":"client","faults":["reorder"],"message":{"id":5,"result":"e"}`

const twoUsers = `
	> "session":"s1", {"id":0,"method":"initialize"}
	< "session":"s1", {"id":0,"result":{}}
	> "session":"s2", {"id":0,"method":"initialize"}
	< "session":"s2", {"id":0,"result":{}}
	> "session":"s1", {"id":1,"method":"who"}
	> "session":"s2", {"id":1,"method":"who"}
	< "session":"s2", {"id":1,"result":"second"}
	< "session":"s1", {"id":1,"result":"first"}`

const twoTests = `
	> "session":"s1", {"id":1,"method":"set","params":{"x":1}}
	< "session":"s1", {"id":1,"result":{}}
	> "session":"s1", {"id":2,"method":"ping"}
	< "session":"s1", {"id":2,"result":{}}
	> "session":"s1", {"id":3,"method":"get"}
	< "session":"s1", {"id":3,"result":1}
	> "session":"s2", {"id":1,"method":"set","params":{"x":2}}
	< "session":"s2", {"id":1,"result":{}}
	> "session":"s2", {"id":2,"method":"get"}
	< "session":"s2", {"id":2,"result":2}`

var cases = []struct {
	name           string
	options        replay.Options
	recorded, live string
	misses         int
}{
	{name: "only meaning counts, and the answer keeps its bytes", recorded: handshake + `
		> {"id":1,"method":"tools/call","params":{"name":"t","arguments":{"a":1,"b":"é"},"_meta":{"trace":"x"}}}
		< { "result" : {"n":1.50,"id":1}, "id" : 1 }
		> {"id":2,"method":"tools/list"}
		< {"id":2,"result":{}}
		> {"id":3,"method":"tools/call","params":{"name":"u"}}
		< {"id":3,"result":"u"}`, live: `
		> {"id":"i","method":"initialize","params":{"clientInfo":{"name":"b"},"protocolVersion":"2025-11-25"}}
		< {"id":"i","result":{"protocolVersion":"2025-11-25"}}
		> {"id":7,"method":"tools/list","params":{"_meta":{}}}
		< {"id":7,"result":{}}
		> {"id":9007199254740993,"method":"tools/call","params":{ "arguments":{"b":"\u00e9","a":1.0},"name":"t"}}
		< { "result" : {"n":1.50,"id":1}, "id" : 9007199254740993 }
		> {"id":8,"method":"tools/call","params":{"name":"u","arguments":{}}}
		< {"id":8,"result":"u"}`},
	{name: "equal calls in order, then the last, also in a batch", recorded: `
		> [{"id":1,"method":"n"},{"id":2,"method":"n"}]
		< [{"id":2,"result":2},{"id":1,"result":1}]`, live: `
		> {"id":5,"method":"n"}
		< {"id":5,"result":1}
		> [{"id":6,"method":"n"},{"method":"x"},{"id":7,"method":"n"}]
		< [{"id":6,"result":2},{"id":7,"result":2}]`},
	{name: "a miss shows the nearest", misses: 3, recorded: `
		> {"id":1,"method":"tools/call","params":{"name":"other","arguments":{"a":1,"b":3}}}
		< {"id":1,"result":1}
		> {"id":2,"method":"tools/call","params":{"name":"add","arguments":{"a":1,"b":2}}}
		< {"id":2,"result":3}`, live: `
		> {"id":1,"method":"tools/call","params":{"name":"add","arguments":{"a":1,"b":3}}}
		~ "id":1,"error":{"code":-32602 … nearest is seq 3 … params.arguments.b (recorded 2, got 3)
		> {"id":2,"method":"prompts/list"}
		~ "code":-32601 … the recording has tools/call
		> {"id":3,"method":"ping"}
		< {"jsonrpc":"2.0","id":3,"result":{}}
		> {oops
		~ "id":null,"error":{"code":-32700`},
	{name: "ignore", options: replay.Options{Ignore: []string{"arguments.at"}}, misses: 1, recorded: `
		> {"id":1,"method":"m","params":{"arguments":{"at":1,"q":1}}}
		< {"id":1,"result":1}`, live: `
		> {"id":1,"method":"m","params":{"arguments":{"at":2,"q":1}}}
		< {"id":1,"result":1}
		> {"id":2,"method":"m","params":{"arguments":{"at":1,"q":2}}}
		~ params.arguments.q`},
	{name: "what interleaved calls caused goes with each", recorded: handshake + `
		< {"method":"notifications/tools/list_changed"}
		> {"id":1,"method":"tools/call","params":{"name":"t","arguments":{"file":"one"},"_meta":{"progressToken":1}}}
		> {"id":2,"method":"tools/call","params":{"name":"t","arguments":{"file":"two"},"_meta":{"progressToken":2}}}
		< {"method":"notifications/message","params":{"data":"reading two"}}
		< {"method":"notifications/progress","params":{"progressToken":2,"progress":2}}
		< {"method":"notifications/progress","params":{"progressToken":1,"progress":1}}
		< {"id":1,"result":1}
		< {"id":2,"result":2}
		< {"method":"notifications/resources/updated"}`, live: `
		> {"method":"notifications/initialized"}
		< {"method":"notifications/tools/list_changed"}
		> {"id":8,"method":"tools/call","params":{"name":"t","arguments":{"file":"two"},"_meta":{"progressToken":"p"}}}
		< {"method":"notifications/message","params":{"data":"reading two"}}
		< {"method":"notifications/progress","params":{"progressToken":"p","progress":2}}
		< {"id":8,"result":2}
		< {"method":"notifications/resources/updated"}
		> {"id":9,"method":"tools/call","params":{"name":"t","arguments":{"file":"one"}}}
		< {"id":9,"result":1}`},
	{name: "the server waits for its answer, and never reuses an id", recorded: sampling, misses: 2, live: `
		> {"id":1,"method":"tools/call","params":{"name":"ask"}}
		< {"id":0,"method":"elicitation/create","params":{}}
		quiet
		> {"id":0,"result":{"action":"accept","content":{"a":2}}}
		< {"id":1,"result":"thanks"}
		> {"id":2,"method":"tools/call","params":{"name":"ask"}}
		< {"id":1,"method":"elicitation/create","params":{}}
		> {"id":1,"result":{"action":"decline"}}
		~ "id":2,"error" … recorded for \"accept\"
		> {"id":3,"method":"tools/call","params":{"name":"ask"}}
		< {"id":2,"method":"elicitation/create","params":{}}
		~ "id":3,"error" … did not answer
		at 1m1s`},
	{name: "calls that were never answered", misses: 2, recorded: `
		> {"id":1,"method":"slow"}
		> +5s {"method":"notifications/cancelled","params":{"requestId":1}}
		> {"id":2,"method":"last"}
		"type":"exit","exit":{"code":3}`, live: `
		> {"id":1,"method":"slow"}
		quiet
		> {"method":"notifications/cancelled","params":{"requestId":1}}
		> {"id":2,"method":"last"}
		~ "id":2,"error" … exited with status 3
		> {"id":3,"method":"slow"}
		~ "id":3,"error" … cancelled
		at 8s`},
	{name: "speed, with answers still owed at the end of input", options: replay.Options{Speed: 2}, recorded: `
		> {"id":1,"method":"slow"}
		> {"id":2,"method":"quick"}
		< +1s {"id":2,"result":2}
		< +3s {"id":1,"result":1}
		< +1h {"method":"notifications/message"}`, live: `
		> {"id":1,"method":"slow"}
		> {"id":2,"method":"quick"}
		end
		< {"id":2,"result":2}
		at 500ms
		< {"id":1,"result":1}
		eof
		at 2s`},
	{name: "faults are left out", recorded: faulted, live: `
		> {"id":1,"method":"a"}
		< {"id":1,"result":"sent"}
		> {"id":2,"method":"b"}
		< {"id":2,"result":"b"}
		> {"id":3,"method":"d"}
		< {"id":3,"result":"d"}`},
	{name: "as delivered", options: replay.Options{AsDelivered: true}, recorded: faulted, live: `
		> {"id":11,"method":"a"}
		< {"id":11,"result":"edited"}
		> {"id":12,"method":"b"}
		< {"id":"12","result":"b"}
		> {"id":13,"method":"c"}
		quiet
		> {"method":"notifications/cancelled","params":{"requestId":13}}
		< {"id":13,"result":"c"}
		> {"id":14,"method":"d"}
		> {"id":15,"method":"e"}
		quiet
		> {"id":16,"method":"f"}
		< {"id":16,"result":"f"}
		< {"id":15,"result":"e"}`},
	{name: "a crash as delivered", options: replay.Options{AsDelivered: true}, recorded: `
		> {"id":1,"method":"boom"}
		"type":"exit","exit":{"code":3}`, live: `
		> {"id":1,"method":"boom"}
		eof`},
	{name: "modern: ids belong to a POST, rounds and subscriptions", recorded: `
		> "stream":"l", {"id":5,"method":"subscriptions/listen","params":{` + modern + `}}}
		< "stream":"l", {"method":"notifications/subscriptions/acknowledged","params":{"_meta":{"io.modelcontextprotocol/subscriptionId":5}}}
		> "stream":"a", {"id":1,"method":"tools/call","params":{"name":"t",` + modern + `}}}
		> "stream":"b", {"id":1,"method":"tools/list","params":{` + modern + `}}}
		< "stream":"b", {"id":1,"result":"list"}
		< "stream":"a", {"id":1,"result":{"resultType":"input_required","requestState":"r"}}
		> "stream":"c", {"id":1,"method":"tools/call","params":{"name":"t","requestState":"r",` + modern + `,"io.modelcontextprotocol/logLevel":"info"}}}
		< "stream":"c", {"method":"notifications/message"}
		< "stream":"l", {"method":"notifications/tools/list_changed","params":{"_meta":{"io.modelcontextprotocol/subscriptionId":5}}}
		< "stream":"c", {"id":1,"result":"done"}`, live: `
		> {"id":"s","method":"subscriptions/listen","params":{` + modern + `}}}
		~ acknowledged … subscriptionId":"s"
		> {"id":2,"method":"tools/call","params":{"name":"t",` + modern + `}}}
		< {"id":2,"result":{"resultType":"input_required","requestState":"r"}}
		> {"id":3,"method":"tools/call","params":{"name":"t","requestState":"r",` + modern + `}}}
		~ list_changed … subscriptionId":"s"
		< {"id":3,"result":"done"}
		> {"id":4,"method":"tools/list","params":{` + modern + `}}}
		< {"id":4,"result":"list"}`},
	{name: "one client over three sessions, with a refusal", options: replay.Options{Session: "s3"}, recorded: `
		> "stream":"p", {"id":0,"method":"server/discover","params":{` + modern + `}}}
		"type":"http.response","stream":"p","from":"server","status":400
		< "stream":"p", {"id":null,"error":{"code":-32000}}
		> "session":"s2", {"id":0,"method":"initialize"}
		< "session":"s2", {"id":0,"result":{}}
		> "session":"s3","stream":"a", {"id":1,"method":"m"}
		"type":"http.response","session":"s3","stream":"a","from":"server","status":401
		> "session":"s3","stream":"b", {"id":1,"method":"m"}
		< "session":"s3","stream":"b", {"id":1,"result":1}`, live: `
		> {"id":1,"method":"server/discover","params":{` + modern + `}}}
		~ "id":1,"error":{"code":-32601
		> {"id":2,"method":"initialize","params":{"protocolVersion":"2025-06-18"}}
		< {"id":2,"result":{}}
		> {"id":3,"method":"m"}
		< {"id":3,"result":1}`},
	{name: "an answer whose request is missing goes to nobody, and one with a wrong id stays with its call", misses: 1, recorded: `
		> {"id":1,"method":"a"}
		< {"id":1,"result":"a"}
		"type":"message","from":"client","size":99999999
		< {"id":2,"result":"of a request that was too large to record"}
		> {"id":3,"method":"b"}
		< {"id":3,"result":"b"}
		> {"id":4,"method":"c"}
		< {"id":400,"result":"c"}`, live: `
		> {"id":1,"method":"a"}
		< {"id":1,"result":"a"}
		> {"id":2,"method":"b"}
		< {"id":2,"result":"b"}
		> {"id":3,"method":"c"}
		< {"id":400,"result":"c"}
		~ "id":3,"error" … holds no answer`},
	{name: "a call at which the recording stops does not hide the last answer", recorded: `
		> {"id":1,"method":"n"}
		< {"id":1,"result":1}
		> {"id":2,"method":"n"}`, live: `
		> {"id":1,"method":"n"}
		< {"id":1,"result":1}
		> {"id":2,"method":"n"}
		< {"id":2,"result":1}`},
	{name: "a log that nobody asked for comes again", recorded: `
		> {"id":1,"method":"m","params":{` + modern + `}}}
		< {"method":"notifications/message"}
		< {"id":1,"result":1}`, live: `
		> {"id":1,"method":"m","params":{` + modern + `}}}
		< {"method":"notifications/message"}
		< {"id":1,"result":1}`},
	{name: "an answer that waited for another call does not wait for ever", options: replay.Options{AsDelivered: true}, misses: 1,
		recorded: faulted, live: `
		> {"id":1,"method":"e"}
		~ "id":1,"error" … until another message
		at 2s`},
	{name: "a call does not fail for roots that it happened to overlap", recorded: `
		> {"id":1,"method":"tools/list"}
		< {"id":0,"method":"roots/list"}
		> {"id":0,"result":{}}
		< {"id":1,"result":1}`, live: `
		> {"id":1,"method":"tools/list"}
		< {"id":0,"method":"roots/list"}
		< {"id":1,"result":1}
		at 2s`},
	{name: "every session", recorded: twoUsers, live: `
		> {"id":1,"method":"who"}
		< {"id":1,"result":"first"}
		> {"id":2,"method":"who"}
		< {"id":2,"result":"second"}`},
	{name: "a client gets the answers of the test that it repeats", recorded: twoTests, live: `
		> {"id":1,"method":"set","params":{"x":2}}
		< {"id":1,"result":{}}
		> {"id":2,"method":"ping"}
		< {"id":2,"result":{}}
		> {"id":3,"method":"get"}
		< {"id":3,"result":2}`},
	{name: "and of the next test when it goes on to that", recorded: twoTests, live: `
		> {"id":1,"method":"set","params":{"x":2}}
		< {"id":1,"result":{}}
		> {"id":2,"method":"set","params":{"x":1}}
		< {"id":2,"result":{}}
		> {"id":3,"method":"get"}
		< {"id":3,"result":1}`},
	{name: "one session", options: replay.Options{Session: "s2"}, recorded: twoUsers, live: `
		> {"id":1,"method":"who"}
		< {"id":1,"result":"second"}`},
}

func TestReplay(t *testing.T) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := load(t, testkit.Recording(c.recorded), c.options)
				converse(t, server, c.live)
				converse(t, server, c.live) // each client starts afresh
				if server.Misses() != 2*c.misses {
					t.Errorf("two clients had %d misses, want %d each", server.Misses(), c.misses)
				}
			})
		})
	}
}

func TestRedactedRecordingReplays(t *testing.T) {
	const token = "ghp_0123456789abcdefghijABCDEFGHIJ012345"
	login := func(password string) string {
		return `> {"id":1,"method":"tools/call","params":{"name":"login","arguments":{"password":"` + password + `"}}}` + "\n"
	}
	use := `> {"id":1,"method":"tools/call","params":{"name":"run","arguments":{"pin":1234,"line":"use ` + token + ` now"}}}` + "\n"
	original := login("first-secret") + `< {"id":1,"result":1}` + "\n" + login("second-secret") + `< {"id":1,"result":2}` + "\n" +
		use + `< {"id":1,"result":3}`
	var out bytes.Buffer
	open := func() (*record.Reader, error) {
		return record.NewReader(strings.NewReader(testkit.Recording(original)), "test")
	}
	if _, err := record.Redact(&out, open, []string{"params.arguments.pin"}); err != nil {
		t.Fatal(err)
	}
	standIns := regexp.MustCompile(record.Placeholder).FindAllString(out.String(), -1)
	if len(standIns) != 4 {
		t.Fatalf("want four secrets replaced in %s", &out)
	}
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		server := load(t, out.String(), replay.Options{Log: zerolog.New(&log)})
		converse(t, server, original+"\n"+login("first-secret")+`< {"id":1,"result":1}`)
		if strings.Count(log.String(), "differ only in a redacted value") != 1 {
			t.Errorf("want one warning, for the first login, in %s", &log)
		}
		converse(t, server, login(standIns[1])+`< {"id":1,"result":2}`+"\n"+strings.Replace(use, token, standIns[3], 1)+`< {"id":1,"result":3}`)
		if server.Misses() != 0 {
			t.Errorf("%d misses", server.Misses())
		}
		converse(t, server, original+"\n"+login("third-secret")+"~ never recorded\n"+strings.Replace(use, "now", "later", 1)+"~ never recorded")
	})
}

// Whatever was recorded and whatever is sent, a connection ends once its input does.
func FuzzReplay(f *testing.F) {
	for _, c := range cases {
		f.Add(testkit.Recording(c.recorded), c.live, c.options.AsDelivered)
	}
	f.Fuzz(func(t *testing.T, text, live string, asDelivered bool) {
		in, err := record.NewReader(strings.NewReader(text), "test")
		if err != nil {
			return
		}
		server, err := replay.Load(transcript.Join("test", in), replay.Options{AsDelivered: asDelivered})
		if err != nil {
			return
		}
		synctest.Test(t, func(*testing.T) {
			conn := server.Open()
			for line := range strings.Lines(live) {
				if message, ok := strings.CutPrefix(strings.TrimSpace(line), "> "); ok {
					_ = conn.Write([]byte(message))
				}
			}
			for _ = conn.CloseWrite(); err == nil; {
				_, err = conn.Read()
			}
		})
	})
}

func BenchmarkLoad100kCalls(b *testing.B) {
	var lines strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&lines, `> {"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"echo","arguments":{"text":"call %[1]d"}}}
			< {"jsonrpc":"2.0","id":%[1]d,"result":{"content":[{"type":"text","text":"call %[1]d"}]}}`+"\n", i)
	}
	text := testkit.Recording(lines.String())
	for b.Loop() {
		load(b, text, replay.Options{})
	}
}

func TestAMissMasksBeforeItClips(t *testing.T) {
	const token = "madeUp0001madeUp0002"
	secrets := secret.NewSet()
	secrets.Add(token)
	recorded := testkit.Recording(`> {"id":1,"method":"a","params":{"k":"x"}}` + "\n" + `< {"id":1,"result":1}`)
	synctest.Test(t, func(t *testing.T) {
		call := `> {"id":1,"method":"a","params":{"k":"` + strings.Repeat(".", 196) + token + `"}}`
		notJSON := "> " + strings.Repeat(".", 97) + token
		converse(t, load(t, recorded, replay.Options{Secrets: secrets}), call+"\n~ .RED…\n"+notJSON+"\n~ .RED…")
	})
}
