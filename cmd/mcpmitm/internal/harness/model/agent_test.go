package model

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// testTool is a tool as a server lists it, or as an agent offers it.
type testTool struct{ name, description, arguments string }

func (t testTool) schema() object {
	properties := object{}
	for name := range strings.FieldsSeq(t.arguments) {
		properties[name] = object{"type": "string"}
	}
	return object{"type": "object", "properties": properties}
}

func (t testTool) named(name string) testTool {
	t.name = name
	return t
}

var (
	search  = testTool{"search", "Finds notes.", "query"}
	save    = testTool{"save", "Keeps a note.", "text"}
	shell   = testTool{"shell", "Runs a command.", "command"}
	renamed = []testTool{shell, search.named("notes_search"), save.named("notes_save")}

	twoCalls = []Call{{"search", `{"query":"a\"b"}`}, {"save", `{"n":9007199254740993}`}}
)

// fixture is a running model, with the events that it has noted.
type fixture struct {
	*Model
	t *testing.T

	eventsMu sync.Mutex
	events   []wire.Event
}

// start returns a model that has seen a server list these tools.
func start(t *testing.T, script Script, tools ...testTool) *fixture {
	t.Helper()
	f := &fixture{Model: New(script), t: t}
	if err := f.Start(f); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	listed := each(tools, func(t testTool) object {
		return object{"name": t.name, "description": t.description, "inputSchema": t.schema()}
	})
	f.see(wire.Server, object{"id": 1, "result": object{"tools": listed}})
	return f
}

func (f *fixture) see(from wire.Side, message object) {
	message["jsonrpc"] = "2.0"
	f.Observe(&wire.Event{Type: wire.EventMessage, From: from, Message: wire.Parse(string(encode(message)))})
}

func (f *fixture) Sync() {}

func (f *fixture) Note(e wire.Event) {
	f.eventsMu.Lock()
	defer f.eventsMu.Unlock()
	f.events = append(f.events, e)
}

func (f *fixture) noted(kind wire.EventType) []wire.Event {
	f.eventsMu.Lock()
	defer f.eventsMu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.events), func(e wire.Event) bool { return kind != "" && e.Type != kind })
}

// wantEvents compares the events in brief, such as "offer, call search, result search, end".
func (f *fixture) wantEvents(want string) {
	f.t.Helper()
	briefs := each(f.noted(""), func(e wire.Event) string {
		if e.Model == nil {
			return string(e.Type)
		}
		return strings.TrimSpace(strings.TrimPrefix(string(e.Type), "model.") + " " + e.Model.Tool + strings.Join(e.Model.Uncalled, "+"))
	})
	if got := strings.Join(briefs, ", "); got != want {
		f.t.Errorf("the events are\n%s\nwant\n%s", got, want)
	}
}

func (f *fixture) send(r *http.Request) (*http.Response, string) {
	f.t.Helper()
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		f.t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		f.t.Fatal(err)
	}
	return response, string(body)
}

func (f *fixture) request(method, path string, body io.Reader) *http.Request {
	f.t.Helper()
	r, err := http.NewRequestWithContext(f.t.Context(), method, f.Origin()+path, body)
	if err != nil {
		f.t.Fatal(err)
	}
	return r
}

func (f *fixture) post(path, body string) gjson.Result {
	f.t.Helper()
	response, answer := f.send(f.request(http.MethodPost, path, strings.NewReader(body)))
	if response.StatusCode != http.StatusOK {
		f.t.Fatalf("%s: %s %s", path, response.Status, answer)
	}
	if response.Header.Get("Content-Type") != "text/event-stream" {
		return gjson.Parse(answer)
	}
	var events []string
	for event := range strings.SplitSeq(strings.TrimSuffix(answer, "\n\n"), "\n\n") {
		name, data, _ := strings.Cut(event, "data: ")
		if kind := gjson.Get(data, "type"); kind.Exists() && name != "event: "+kind.Str+"\n" {
			f.t.Errorf("an event is not named for its type: %s", event)
		}
		if data != "[DONE]" {
			events = append(events, data)
		}
	}
	return gjson.Parse("[" + strings.Join(events, ",") + "]")
}

// dialect is a client's side of an API.
type dialect struct {
	api, path, streamPath string
	history               string // the member that holds the messages
	tools                 func([]testTool) []object
	results               func(c heardCall, text string) object
	// The paths in an answer, and in the list of a stream's events, of the calls as [id, name, arguments] and of the text.
	calls, text, streamedCalls, streamedText string
}

var (
	chat = dialect{
		api: "openai-chat", path: "/v1/chat/completions", history: "messages",
		tools: func(tools []testTool) []object {
			return each(tools, func(t testTool) object { return object{"type": "function", "function": declare(t, "parameters")} })
		},
		results: func(c heardCall, text string) object {
			return object{"role": "tool", "tool_call_id": c.id, "content": text}
		},
		calls: "choices.0.message.tool_calls.#.[id,function.name,function.arguments]", text: "choices.0.message.content",

		streamedCalls: "0.choices.0.delta.tool_calls.#.[id,function.name,function.arguments]", streamedText: "0.choices.0.delta.content",
	}
	responses = dialect{
		api: "openai-responses", path: "/v1/responses", history: "input",
		tools: func(tools []testTool) []object {
			return each(tools, func(t testTool) object { return with(declare(t, "parameters"), object{"type": "function"}) })
		},
		results: func(c heardCall, text string) object {
			return object{"type": "function_call_output", "call_id": c.id, "output": text}
		},
		calls: `output.#(type=="function_call")#.[call_id,name,arguments]`, text: "output.0.content.0.text",

		streamedCalls: `#(type=="response.output_item.done")#.item|#(type=="function_call")#.[call_id,name,arguments]`,
		streamedText:  `#(type=="response.output_text.delta").delta`,
	}
	gemini = dialect{
		api: "gemini", path: "/v1beta/models/m:generateContent", streamPath: "/v1beta/models/m:streamGenerateContent?alt=sse",
		history: "contents",
		tools: func(tools []testTool) []object {
			return []object{{"functionDeclarations": each(tools, func(t testTool) object { return declare(t, "parametersJsonSchema") })}}
		},
		results: func(c heardCall, text string) object {
			response := object{"id": c.id, "name": c.name, "response": object{"output": text}}
			return object{"role": "user", "parts": []object{{"functionResponse": response}}}
		},
		calls: "candidates.0.content.parts.#.functionCall|#.[id,name,args]", text: "candidates.0.content.parts.0.text",

		streamedCalls: "0.candidates.0.content.parts.#.functionCall|#.[id,name,args]", streamedText: "0.candidates.0.content.parts.0.text",
	}
	anthropic = dialect{
		api: "anthropic", path: "/v1/messages?beta=true", history: "messages",
		tools: func(tools []testTool) []object {
			return each(tools, func(t testTool) object { return declare(t, "input_schema") })
		},
		results: func(c heardCall, text string) object {
			return object{"role": "user", "content": []object{{"type": "tool_result", "tool_use_id": c.id, "content": text}}}
		},
		calls: `content.#(type=="tool_use")#.[id,name,input]`, text: "content.0.text",

		streamedCalls: `#(content_block.type=="tool_use")#.content_block|#.[id,name]`, streamedText: `#(delta.type=="text_delta").delta.text`,
	}
	dialects = []dialect{chat, responses, gemini, anthropic}
)

func declare(t testTool, schemaMember string) object {
	return object{"name": t.name, "description": t.description, schemaMember: t.schema()}
}

type heardCall struct{ id, name, arguments string }

// agent holds one conversation.
type agent struct {
	*fixture
	dialect
	stream   bool
	offered  []testTool
	messages []object
}

func (f *fixture) agent(d dialect, offered ...testTool) *agent {
	return &agent{fixture: f, dialect: d, offered: offered, messages: []object{{"role": "user", "content": "go"}}}
}

// ask sends the conversation so far.
func (a *agent) ask() (calls []heardCall, text string) {
	a.t.Helper()
	path, callsAt, textAt := a.path, a.calls, a.text
	if a.stream {
		path, callsAt, textAt = cmp.Or(a.streamPath, a.path), a.streamedCalls, a.streamedText
	}
	answer := a.post(path, string(encode(object{"stream": a.stream, a.history: a.messages, "tools": a.tools(a.offered)})))
	for i, call := range answer.Get(callsAt).Array() {
		arguments := call.Get("2")
		if !arguments.Exists() { // Anthropic streams them in an event of their own
			arguments = answer.Get(fmt.Sprintf(`#(delta.type=="input_json_delta")#|#(index==%d).delta.partial_json`, i))
		}
		calls = append(calls, heardCall{call.Get("0").Str, call.Get("1").Str, arguments.String()})
	}
	return calls, answer.Get(textAt).Str
}

func (a *agent) tell(calls []heardCall) {
	for _, call := range calls {
		a.messages = append(a.messages, a.results(call, "from "+call.name))
	}
}

// finish goes on to the model's last answer, and returns the calls of each turn.
func (a *agent) finish() (turns []string) {
	a.t.Helper()
	for range 30 {
		calls, text := a.ask()
		if len(calls) == 0 {
			if text != lastAnswer {
				a.t.Errorf("the last answer is %q", text)
			}
			return turns
		}
		turns = append(turns, strings.Join(each(calls, func(c heardCall) string { return c.name + c.arguments }), " "))
		a.tell(calls)
	}
	a.t.Fatalf("the conversation does not end: %q", turns)
	return nil
}

func each[From, To any](all []From, convert func(From) To) []To {
	converted := []To{}
	for _, one := range all {
		converted = append(converted, convert(one))
	}
	return converted
}
