package export

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/playback"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/schema"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// The values of OTLP's enumerations, which its JSON gives as numbers.
const (
	kindClient  = 3
	statusError = 2
)

// heldSpans is how many spans wait to be written, since a finding may be about a second response or late progress.
const heldSpans = 1000

type span struct {
	TraceID    string      `json:"traceId"`
	SpanID     string      `json:"spanId"`
	ParentID   string      `json:"parentSpanId,omitempty"`
	TraceState string      `json:"traceState,omitempty"`
	Name       string      `json:"name"`
	Kind       int         `json:"kind"`
	Start      int64       `json:"startTimeUnixNano,string"`
	End        int64       `json:"endTimeUnixNano,string"`
	Attributes attributes  `json:"attributes"`
	Events     []spanEvent `json:"events,omitempty"`
	Status     status      `json:"status"`
}

type spanEvent struct {
	Time       int64      `json:"timeUnixNano,string"`
	Name       string     `json:"name"`
	Attributes attributes `json:"attributes"`
}

type status struct {
	Code    int    `json:"code,omitempty"`
	Message string `json:"message,omitempty"`
}

type attributes []attribute

type attribute struct {
	Key   string `json:"key"`
	Value struct {
		Text string `json:"stringValue"`
	} `json:"value"`
}

// add leaves out an empty value.
func (a *attributes) add(key, value string) {
	if value != "" {
		added := attribute{Key: key}
		added.Value.Text = value
		*a = append(*a, added)
	}
}

// OTLP writes a span for each call, named and described by OpenTelemetry's conventions for MCP. It is all one line, which
// suits both a POST to /v1/traces and the collector's reader of files.
func OTLP(w io.Writer, version string, recordings []Recording) error {
	fmt.Fprint(w, `{"resourceSpans":[`)
	for i, recording := range recordings {
		if i > 0 {
			fmt.Fprint(w, ",")
		}
		if err := writeResource(w, version, recording); err != nil {
			return err
		}
	}
	fmt.Fprintln(w, "]}")
	return nil
}

func writeResource(w io.Writer, version string, recording Recording) error {
	in, err := record.Open(recording.Path)
	if err != nil {
		return err
	}
	defer in.Close()
	var resource attributes
	resource.add("service.name", "mcpmitm")
	resource.add("mcpmitm.name", in.Header.Name)
	described, err := json.Marshal(resource)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, `{"resource":{"attributes":%s},"scopeSpans":[{"scope":{"name":"mcpmitm","version":%s},"spans":[`, described, wire.Quote(version))
	t := &tracer{
		out: list{w: w}, calls: newCalls(""), identity: fmt.Sprint(in.Header.Time.UnixNano(), in.Header.Target, in.Header.Seed),
		findings: map[int64][]wire.Finding{}, headers: map[string]traceContext{}, open: map[*sessions.Call]*tracedCall{},
	}
	for _, f := range recording.Findings {
		t.findings[f.Seq] = append(t.findings[f.Seq], f)
	}
	err = playback.Skim(in, t.add)
	t.calls.history.Finish()
	t.calls.takeEnded(0, t.end)
	fmt.Fprint(w, "]}]}")
	return cmp.Or(err, t.out.err)
}

// tracer turns the calls of one recording into spans.
type tracer struct {
	out      list
	identity string // of the recording. Ids are made from it, so a second export has the same.
	findings map[int64][]wire.Finding
	calls    *calls
	headers  map[string]traceContext // of each open HTTP exchange
	open     map[*sessions.Call]*tracedCall
}

type traceContext struct{ parent, state string }

// tracedCall is what a span needs of a call's messages, which a history does not keep.
type tracedCall struct {
	context       traceContext
	session       *sessions.Session
	prompt, uri   string
	code, message string // of the error that the caller got
	events        []spanEvent
}

func (t *tracer) add(e *wire.Event) {
	if e.Type == wire.EventHTTPRequest {
		t.headers[e.Stream] = traceContext{e.Header.Get("Traceparent"), e.Header.Get("Tracestate")}
	}
	t.calls.add(e, func(step *sessions.Step, m *wire.Message) {
		if step.Call != nil && step.Call.Request == step {
			t.begin(e, step.Call, m)
		}
		if answered := t.open[step.Answers]; answered != nil && step.Failed {
			answered.code = gjson.Get(m.Error, "code").Raw
			answered.message = cmp.Or(gjson.Get(m.Error, "message").Str, gjson.Get(m.Result, "content.0.text").Str)
		}
		if traced := t.open[step.Call]; traced != nil {
			for _, f := range t.findings[step.Seq] {
				traced.events = append(traced.events, findingEvent(f, step.Time))
			}
		}
	})
	t.calls.takeEnded(heldSpans, t.end)
	if e.Type == wire.EventStreamClose {
		delete(t.headers, e.Stream)
	}
}

func (t *tracer) begin(e *wire.Event, call *sessions.Call, m *wire.Message) {
	traced := &tracedCall{session: t.calls.history.Session(e.Session)}
	traced.context = traceContext{m.Param("_meta.traceparent").Str, m.Param("_meta.tracestate").Str}
	if !schema.IsTraceparent(traced.context.parent) && call.From == wire.Client {
		traced.context = t.headers[e.Stream]
	}
	if m.Method == "prompts/get" {
		traced.prompt = m.Param("name").Str
	}
	if strings.HasPrefix(m.Method, "resources/") {
		traced.uri = m.Param("uri").Str
	}
	t.open[call] = traced
}

func findingEvent(f wire.Finding, at time.Time) spanEvent {
	event := spanEvent{Time: at.UnixNano(), Name: f.ID}
	event.Attributes.add("mcpmitm.severity", string(f.Severity))
	event.Attributes.add("mcpmitm.side", string(f.Side))
	event.Attributes.add("mcpmitm.message", f.Message)
	return event
}

func (t *tracer) end(call *sessions.Call) {
	traced := t.open[call]
	if traced == nil {
		return
	}
	delete(t.open, call)
	ended := call.Time.Add(call.Waited())
	if call.End == nil && t.calls.now.After(ended) {
		ended = t.calls.now
	}
	s := span{
		TraceID: t.id(16, call.Session, traced.session.Started.UnixNano()), SpanID: t.id(8, call.Time.UnixNano(), call.Seq, call.ID),
		Name: strings.TrimSpace(call.Method + " " + call.Tool + traced.prompt), Kind: kindClient,
		Start: call.Time.UnixNano(), End: ended.UnixNano(), Attributes: traced.describe(call), Events: traced.events,
	}
	if schema.IsTraceparent(traced.context.parent) {
		fields := strings.Split(traced.context.parent, "-")
		s.TraceID, s.ParentID, s.TraceState = fields[1], fields[2], traced.context.state
	}
	if kind := traced.errorType(call); kind != "" {
		s.Attributes.add("error.type", kind)
		s.Status = status{statusError, human.Clip(traced.message, 200)}
	}
	t.out.add(s)
}

func (t *tracer) id(size int, parts ...any) string {
	sum := sha256.Sum256(fmt.Appendln([]byte(t.identity), parts...))
	return hex.EncodeToString(sum[:size])
}

func (c *tracedCall) describe(call *sessions.Call) attributes {
	var a attributes
	a.add("mcp.method.name", call.Method)
	a.add("jsonrpc.request.id", gjson.Parse(string(call.ID)).String())
	if call.Tool != "" {
		a.add("gen_ai.operation.name", "execute_tool")
	}
	a.add("gen_ai.tool.name", call.Tool)
	a.add("gen_ai.prompt.name", c.prompt)
	a.add("mcp.resource.uri", c.uri)
	a.add("mcp.protocol.version", string(cmp.Or(call.Revision, c.session.Revision)))
	a.add("rpc.response.status_code", c.code)
	a.add("mcpmitm.session", call.Session)
	a.add("mcpmitm.seq", fmt.Sprint(call.Seq))
	a.add("mcpmitm.from", string(call.From))
	a.add("mcpmitm.outcome", call.Outcome.String())
	a.add("mcpmitm.faults", strings.Join(call.Faults, ","))
	return a
}

// errorType is empty if the call went well. A subscription is meant to stay unanswered until its caller leaves.
func (c *tracedCall) errorType(call *sessions.Call) string {
	switch {
	case call.Outcome == sessions.Failed && call.Tool != "":
		return cmp.Or(c.code, "tool_error")
	case call.Outcome == sessions.Failed:
		return cmp.Or(c.code, "_OTHER")
	case call.Outcome == sessions.Refused:
		return fmt.Sprint(call.Status)
	case call.Outcome == sessions.Succeeded, call.Outcome == sessions.Waiting, call.IsSubscription():
		return ""
	}
	return call.Outcome.String()
}
