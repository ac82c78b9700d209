package invariant_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// transcript is a conversation with the findings that it should give. testdata/README.md describes the notation.
type transcript struct {
	name   string
	header wire.Header
	events []wire.Event
	want   []string
	legal  []string // the checks that it is a legal look-alike for
	says   []string // texts that its findings must have, in their message, quotation or hint

	unreplied []string // the streams of get and post

	api     string // of the model
	session string
	now     time.Time
}

var (
	wantSuffix = regexp.MustCompile(`\s+want (\S+) (client|server|proxy)( warning| error| advice)?$`)
	sender     = regexp.MustCompile(`^(>|<|\+>|\+<|=>|=<)(\S*) ?(.*)$`)
	shorthand  = strings.NewReplacer(
		`{@`, `{"jsonrpc":"2.0",`,
		`$META`, `"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}`,
		`$DONE`, `"resultType":"complete"`, `$CACHE`, `"resultType":"complete","ttlMs":60000,"cacheScope":"public"`,
		`io/`, `io.modelcontextprotocol/`, `$POST`, `POST Accept=application/json,text/event-stream`,
		`$GET`, `GET Accept=text/event-stream`, `$JSON`, `200 Content-Type=application/json`, `$SSE`, `200 Content-Type=text/event-stream`,
		`$CALL`, `"method":"tools/call","params":{"name":"a"`, `$N/`, `"method":"notifications/`,
		`$LISTEN`, `"method":"subscriptions/listen","params":{"notifications":{"toolsListChanged":true}`,
		`$SUB`, `"io.modelcontextprotocol/subscriptionId"`, `$OBJECT`, `"inputSchema":{"type":"object"`,
		`$TIMES`, `"createdAt":"2026-01-01T00:00:00Z","lastUpdatedAt":"2026-01-01T00:00:00Z","ttl":60000,"ttlMs":60000`,
		`$FORM`, `{"method":"elicitation/create","params":{"message":"m","requestedSchema":{"type":"object","properties":{}}}}`,
		`$SAMPLE`, `"method":"sampling/createMessage","params":{"maxTokens":1,"tools":[{"name":"t","inputSchema":{"type":"object"}}]`,
		`$TEXT`, `{"type":"text","text":"t"}`, `$USE`, `{"type":"tool_use","id":"u","name":"t","input":{}}`,
		`$OUTCOME`, `{"type":"tool_result","toolUseId":"u","content":[]}`, `$HUNDRED`, strings.Repeat(`"",`, 99)+`""`,
		`$T1`, `"taskId":"4be0643f-1d98-573b"`, `$T2`, `"taskId":"97cd-ca98a65347dd"`,
		`$TASKS`, `{"tools":{},"tasks":{"list":{},"cancel":{},"requests":{"tools":{"call":{}}}}}`,
		`$EXTENDED`, `"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":`+
			`{"roots":{},"elicitation":{},"sampling":{"tools":{}},"extensions":{"io.modelcontextprotocol/tasks":{}}}`,
		`$MODERN`, `POST Accept=application/json,text/event-stream Mcp-Protocol-Version=2026-07-28 Mcp-Method`,
		`$INIT`, `"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c","version":"1"}}`,
		`$HELLO`, `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}`,
		`$KNOWN`, `Mcp-Session-Id=7f3a9c2e-41b4-4d0a-9e57-c1d2b8a6f035 Mcp-Protocol-Version=2025-11-25`,
		`$MCP`, `http://127.0.0.1:8000/mcp`, `$WELL`, `http://127.0.0.1:8000/.well-known/oauth-protected-resource`,
		`$CHALLENGE`, `Www-Authenticate=Bearer,scope=mcp,resource_metadata=http://127.0.0.1:8000/meta`,
		`$RESOURCE`, `{"resource":"http://127.0.0.1:8000/mcp","authorization_servers":["https://as.test"]}`,
		`$AS`, `https://as.test/.well-known/oauth-authorization-server`, `$PKCE`, `"code_challenge_methods_supported":["S256"]`,
		`$ENDPOINTS`, `"authorization_endpoint":"https://as.test/a","token_endpoint":"https://as.test/t","registration_endpoint":"https://as.test/r"`,
		`$AUTHORIZE`, `https://as.test/a?response_type=code&client_id=c&resource=http://127.0.0.1:8000/mcp`,
		`$CODE`, `https://as.test/t grant_type=authorization_code&code_verifier=v&resource=http://127.0.0.1:8000/mcp`,
		`$REFRESH`, `https://as.test/t grant_type=refresh_token&resource=http://127.0.0.1:8000/mcp&refresh_token`,
		`$LARGE`, strings.Repeat("x", 70_000),
		`$V=`, `Mcp-Protocol-Version=`, `$S=`, `Mcp-Session-Id=`, `$ID`, `7f3a9c2e-41b4-4d0a-9e57-c1d2b8a6f035`,
	)
)

func transcripts(t testing.TB) []*transcript {
	t.Helper()
	files, _ := filepath.Glob("testdata/*.txt")
	var all []*transcript
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, section := range strings.Split("\n"+strings.ReplaceAll(string(data), "\r\n", "\n"), "\n== ")[1:] {
			name, body, _ := strings.Cut(section, "\n")
			all = append(all, parseTranscript(t, strings.TrimSuffix(filepath.Base(file), ".txt")+"/"+name, body))
		}
	}
	return all
}

func parseTranscript(t testing.TB, name, body string) *transcript {
	t.Helper()
	tr := &transcript{name: name, session: "s1", now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	for line := range strings.SplitSeq(shorthand.Replace(body), "\n") {
		want := wantSuffix.FindStringSubmatch(line)
		if err := tr.add(wantSuffix.ReplaceAllString(line, "")); err != nil {
			t.Fatalf("%s: %q: %v", name, line, err)
		}
		if want != nil {
			check, _ := invariant.Lookup(want[1])
			severity := strings.TrimSpace(want[3])
			if severity == "" {
				severity = string(check.Severity)
			}
			tr.want = append(tr.want, fmt.Sprintln(want[1], want[2], severity, "at", len(tr.events)))
		}
	}
	return tr
}

func (tr *transcript) emit(e wire.Event) {
	tr.now = tr.now.Add(time.Millisecond)
	e.Seq, e.Time, e.Session = int64(len(tr.events)+1), tr.now, tr.session
	tr.events = append(tr.events, e)
}

func (tr *transcript) addAll(format string, args ...any) error {
	for line := range strings.SplitSeq(shorthand.Replace(fmt.Sprintf(format, args...)), "\n") {
		if err := tr.add(line); err != nil {
			return err
		}
	}
	return nil
}

func (tr *transcript) add(line string) error {
	if parts := sender.FindStringSubmatch(line); parts != nil {
		tr.emit(messageEvent(parts[1], parts[2], parts[3]))
		return nil
	}
	verb, rest, _ := strings.Cut(line, " ")
	words := append(strings.Fields(rest), "", "", "")
	switch verb {
	case "", "#":
	case "legal":
		tr.legal = append(tr.legal, strings.Fields(rest)...)
	case "header":
		return json.Unmarshal([]byte(rest), &tr.header)
	case "session":
		tr.session = rest
	case "wait":
		d, err := time.ParseDuration(rest)
		tr.now = tr.now.Add(d)
		return err
	case "open":
		e := wire.Event{Type: wire.EventSessionOpen, Client: wire.Transport(words[0]), Server: wire.Transport(words[1])}
		if words[2] != "" {
			e.Own = []wire.Side{wire.Side(words[2])}
		}
		tr.emit(e)
	case "close":
		tr.emit(wire.Event{Type: wire.EventSessionClose, Reason: wire.Reason(words[0])})
	case "request", "response":
		tr.emit(httpEvent(verb, words))
	case "end":
		e := wire.Event{Type: wire.EventStreamClose, From: wire.Side(words[0]), Reason: wire.ReasonEnd}
		annotate(&e, words[1])
		tr.emit(e)
	case "stderr":
		tr.emit(wire.Event{Type: wire.EventStderr, Text: rest})
	case "exit":
		code, err := strconv.Atoi(words[0])
		tr.emit(wire.Event{Type: wire.EventExit, Exit: &wire.Exit{Code: code, Signal: words[1]}})
		return err
	case "body", "cut":
		text := strings.SplitN(rest+" ", " ", 3)[2]
		e := wire.Event{Type: wire.EventHTTPBody, From: wire.Side(words[0]), Stream: words[1], Text: strings.TrimSpace(text)}
		if verb == "cut" {
			e.Type, e.Reason = wire.EventStreamClose, wire.ReasonCut
		}
		tr.emit(e)
	case "get", "post", "reply":
		tr.signInStep(verb, rest)
	case "knock":
		return tr.addAll("open http http\nrequest k $POST %s\n>k {@\"id\":0,%s}", strings.Join(words[1:], " "), opening(words[0]))
	case "metadata":
		return tr.addAll("get http://127.0.0.1:8000/meta\nreply 200 $RESOURCE\nget $AS\nreply 200 %s",
			or(rest, `{"issuer":"https://as.test",$ENDPOINTS,$PKCE}`))
	case "challenged":
		return tr.addAll("session s0\nknock %s\nresponse k 401 $CHALLENGE\nend server k\nsession s1", or(rest, "2025-11-25"))
	case "offer", "use", "told", "finish", "quit":
		return tr.agentStep(verb, rest)
	case "tools":
		return tr.addAll(`> {@"id":"l%d","method":"tools/list"}`+"\n"+`< {@"id":"l%[1]d","result":{"tools":[%s]}}`, len(tr.events), toolsOf(rest))
	case "agent":
		return tr.addAll("handshake 2025-11-25\ntools %s\noffer %[1]s", rest)
	case "call":
		return tr.addAll(`> {@"id":%s,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, words[0], words[1], or(words[2], "{}"))
	case "result":
		return tr.addAll(`< {@"id":%s,"result":%s}`, words[0], resultOf(strings.TrimPrefix(rest, words[0]+" ")))
	case "says":
		tr.says = append(tr.says, rest)
	case "event":
		var e wire.Event
		err := json.Unmarshal([]byte(rest), &e)
		if raw := gjson.Get(rest, "message").Raw; raw != "" {
			e.Message = wire.Parse(raw)
		}
		tr.emit(e)
		return err
	case "handshake":
		return tr.handshake("", words)
	case "connect":
		if err := tr.addAll("open http http\nrequest i $POST %s", words[4]); err != nil {
			return err
		}
		return tr.handshake(words[3], words)
	case "ask":
		id, raw, _ := strings.Cut(rest, " ")
		return tr.addAll("request %s $POST $KNOWN\n>%[1]s %s", id, raw)
	case "discover":
		return tr.addAll(`> {@"id":"d","method":"server/discover","params":{"_meta":{$META}}}
< {@"id":"d","result":{$CACHE,"supportedVersions":["2026-07-28"],"capabilities":%s}}`, or(words[0], allCapabilities))
	default:
		return fmt.Errorf("unknown verb %q", verb)
	}
	return nil
}

const allCapabilities = `{"tools":{"listChanged":true},"prompts":{},"resources":{"subscribe":true},"logging":{},"completions":{}}`

func or(word, otherwise string) string {
	if word == "" || word == "-" {
		return otherwise
	}
	return word
}

// handshake takes the revision and the client's and server's capabilities, and on HTTP the session id.
func (tr *transcript) handshake(id string, words []string) error {
	hello := fmt.Sprintf(`{@"id":"i","method":"initialize","params":{"protocolVersion":%q,"capabilities":%s,"clientInfo":{"name":"c","version":"1"}}}`,
		words[0], or(words[1], `{"roots":{},"sampling":{},"elicitation":{}}`))
	reply := fmt.Sprintf(`{@"id":"i","result":{"protocolVersion":%q,"capabilities":%s,"serverInfo":{"name":"s","version":"1"}}}`,
		words[0], or(words[2], allCapabilities))
	const done = `{@"method":"notifications/initialized"}`
	if id == "" {
		return tr.addAll("> %s\n< %s\n> %s", hello, reply, done)
	}
	return tr.addAll(">i %s\nresponse i $JSON $S=%s\n<i %s\nend server i\nrequest j $POST $S=%[2]s $V=%[4]s %s\n>j %s\nresponse j 202\nend server j",
		hello, id, reply, words[0], words[4], done)
}

// annotate reads STREAM#EVENTID!FAULT, of which each part may be missing.
func annotate(e *wire.Event, notes string) {
	notes, fault, faulted := strings.Cut(notes, "!")
	e.Stream, e.EventID, _ = strings.Cut(notes, "#")
	if faulted {
		e.Faults = []string{fault}
	}
}

func messageEvent(arrow, notes, raw string) wire.Event {
	e, from := wire.Event{Type: wire.EventMessage}, wire.Client
	if strings.HasSuffix(arrow, "<") {
		from = wire.Server
	}
	switch arrow[0] {
	case '+':
		e.From, e.To = wire.Proxy, from.Other()
	case '=':
		e.Type, e.To = wire.EventDelivery, from.Other()
	default:
		e.From = from
	}
	raw, e.Unterminated = strings.CutSuffix(raw, "✂")
	annotate(&e, notes)
	e.Message = wire.Parse(raw)
	return e
}

func httpEvent(verb string, words []string) wire.Event {
	e := wire.Event{Type: wire.EventHTTPRequest, From: wire.Client, Method: words[1], URL: "http://127.0.0.1:8000/mcp", Header: http.Header{}}
	if verb == "response" {
		e = wire.Event{Type: wire.EventHTTPResponse, From: wire.Server, Header: http.Header{}}
		e.Status, _ = strconv.Atoi(words[1])
	}
	annotate(&e, words[0])
	if len(e.Faults) > 0 {
		e.From = wire.Proxy
	}
	for _, word := range words[2:] {
		switch name, value, _ := strings.Cut(word, "="); name {
		case "":
		case "caller":
			e.Caller = value
		case "token":
			e.Token, e.Caller = readToken(value), value
			e.Header.Set("Authorization", "Bearer REDACTED")
		case "remote":
			e.Remote = value
		case "url":
			e.URL = value
		case "from":
			e.From = wire.Side(value)
		default:
			e.Header.Add(name, value)
		}
	}
	return e
}

func judge(h wire.Header, events []wire.Event) *invariant.Checker {
	checker := invariant.New(h)
	for i := range events {
		checker.Observe(&events[i])
	}
	checker.Finish()
	return checker
}

// concerning returns the advice of the checks that the transcript names.
func (tr *transcript) concerning(advice []wire.Finding) []wire.Finding {
	named := append(strings.Fields(strings.Join(tr.want, " ")), tr.legal...)
	return slices.DeleteFunc(advice, func(f wire.Finding) bool { return !slices.Contains(named, f.ID) })
}

func TestTranscripts(t *testing.T) {
	for _, tr := range transcripts(t) {
		t.Run(tr.name, func(t *testing.T) {
			var got, messages []string
			checker := judge(tr.header, tr.events)
			for _, f := range append(checker.Findings(), tr.concerning(checker.Advice())...) {
				got = append(got, fmt.Sprintln(f.ID, f.Side, f.Severity, "at", f.Seq))
				messages = append(messages, f.ID+": "+f.Message+" | "+f.Said+" | "+f.Hint+"\n")
				if strings.Contains(f.Message, "%!") {
					t.Errorf("badly formatted: %s", f.Message)
				}
			}
			t.Log(messages)
			for _, text := range tr.says {
				if !strings.Contains(strings.Join(messages, ""), text) {
					t.Errorf("no finding says %q", text)
				}
			}
			slices.Sort(got)
			slices.Sort(tr.want)
			if !slices.Equal(got, tr.want) {
				t.Errorf("got\n%swant\n%s", strings.Join(got, ""), strings.Join(tr.want, ""))
			}
		})
	}
}
