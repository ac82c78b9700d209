// Package show turns the events of a recording into lines that a person can read. Its rule: traffic is untrusted, so an
// Entry's text is raw and whatever prints it makes it printable.
package show

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// maxRemembered bounds what a view keeps about requests and exchanges that are still open.
const maxRemembered = 50_000

// Entry is an event, with what the events before it say about it.
type Entry struct {
	*wire.Event
	// Call is the request that the event is, delivers, answers, refuses or cancels, or nil. For a batch it is the first.
	Call *sessions.Call
	// Findings are those first seen at this event.
	Findings []wire.Finding
	// SignIn names the step of a sign-in for a reply, which does not show it by itself.
	SignIn SignInExchange

	steps []*sessions.Step
	use   *sessions.ToolUse // the model's call that the event, or its Call, belongs to
}

// newEntry adds an event to the history.
func newEntry(e *wire.Event, history *sessions.History, findings []wire.Finding) Entry {
	steps := history.Add(e)
	entry := Entry{Event: e, Findings: findings, steps: steps, use: history.ToolUse(e)}
	for _, step := range steps {
		if step.Role != sessions.RoleNews && e.Type != wire.EventSessionClose {
			entry.Call = cmp.Or(entry.Call, step.Call)
		}
	}
	if entry.Call != nil {
		entry.use = entry.Call.Use
	}
	return entry
}

// IsMessage reports whether the entry carries a message, as sent or as delivered.
func (e Entry) IsMessage() bool { return e.Type == wire.EventMessage || e.Type == wire.EventDelivery }

// Subject returns the method and tool that the entry is about. A response has its request's.
func (e Entry) Subject() (method, tool string) {
	if e.Model != nil && e.Model.Tool != "" {
		return "tools/call", e.Model.Tool
	}
	if e.Call == nil {
		return e.Message.Method, e.Message.Tool()
	}
	return cmp.Or(e.Message.Method, e.Call.Method), e.Call.Tool
}

// Failed reports whether the entry is an error response, a tool's result with isError, or a failure told to the model.
func (e Entry) Failed() bool {
	if e.Model != nil {
		return e.Model.Failed
	}
	return e.Message.Kind == wire.Response && (e.Message.Error != "" || gjson.Get(e.Message.Result, "isError").Type == gjson.True)
}

// Title says in a few words what happened, such as "#7 tools/call search" or "POST /mcp".
func (e Entry) Title() string {
	if e.IsMessage() {
		return e.messageTitle()
	}
	if e.Model != nil {
		return e.modelTitle()
	}
	if step := e.SignInStep(); step != "" {
		return e.signInTitle(step)
	}
	switch e.Type {
	case wire.EventSessionOpen:
		return "session opens: " + e.attached(wire.Client, e.Client) + ", " + e.attached(wire.Server, e.Server)
	case wire.EventTick:
		return "time passes"
	case wire.EventSessionClose:
		return "session closes" + because(e.Reason)
	case wire.EventFault:
		return fmt.Sprintf("fault on seq %d", e.Of)
	case wire.EventHTTPRequest:
		return words(e.Method, human.Clip(e.URL, 200))
	case wire.EventHTTPResponse:
		return words(fmt.Sprint(e.Status), http.StatusText(e.Status))
	case wire.EventHTTPBody:
		return "body, " + Bytes(e.Size)
	case wire.EventHTTPFailure:
		if e.Status == 0 {
			return words(e.Method, human.Clip(e.URL, 200), "failed")
		}
		return words(e.Method, human.Clip(e.URL, 200), "failed:", fmt.Sprint(e.Status), http.StatusText(e.Status))
	case wire.EventBridgeRequest:
		return words("bridge:", e.Method, human.Clip(e.URL, 200))
	case wire.EventBridgeResponse:
		return words("bridge:", fmt.Sprint(e.Status), http.StatusText(e.Status))
	case wire.EventBridgeMessage:
		return words("bridge:", e.messageTitle())
	case wire.EventResend:
		return words("resent:", e.messageTitle())
	case wire.EventSSE:
		return words("event", human.Clip(e.Name, 40),
			labelled("id=", human.Clip(e.EventID, 80)), labelled("retry=", human.Clip(e.Retry, 20)))
	case wire.EventStreamClose:
		return words("stream", e.Stream, "closed by the", string(e.From)) + because(e.Reason)
	case wire.EventStartFailed:
		return "server cannot be started"
	case wire.EventExit:
		return e.exitTitle(wire.Server)
	case wire.EventClientExit:
		return e.exitTitle(wire.Client)
	case wire.EventSurvivors:
		return "processes outlive the server"
	case wire.EventGap:
		return "gap: " + human.Count(e.Size, "event") + " passed unobserved"
	case wire.EventFinding, wire.EventAdvice:
		return cmp.Or(e.Finding, &wire.Finding{}).ID
	case wire.EventEnd:
		return "recording ends"
	}
	return string(e.Type)
}

func (e Entry) exitTitle(who wire.Side) string {
	exit := cmp.Or(e.Exit, &wire.Exit{})
	return words(fmt.Sprintf("%s exits with status %d", who, exit.Code), exit.Signal) + because(e.Reason)
}

func (e Entry) messageTitle() string {
	m := &e.Message
	method, tool := e.Subject()
	about := words(labelled("#", human.Clip(string(m.ID), 40)), human.Clip(method, 80), human.Clip(tool, 80))
	switch m.Kind {
	case wire.Request, wire.Notification:
		return about
	case wire.Response:
		return words(about, outcome(m))
	case wire.Batch:
		return "batch of " + human.Count(len(m.Items), "message")
	case wire.Blank:
		return "blank line"
	case wire.Other:
		return "not JSON-RPC"
	case wire.Unread:
		return words(about, "unread,", Bytes(e.bytes()))
	}
	return "not JSON"
}

func (e Entry) bytes() int64 { return max(e.Size, int64(len(e.Message.Raw))) }

func outcome(m *wire.Message) string {
	if m.Error != "" {
		return words("error", human.Clip(gjson.Get(m.Error, "code").Raw, 20))
	}
	if gjson.Get(m.Result, "isError").Type == gjson.True {
		return "tool error"
	}
	if kind := gjson.Get(m.Result, "resultType").Str; kind != "" && kind != "complete" {
		return human.Clip(kind, 40)
	}
	return "ok"
}

// Detail returns the start, of at most n bytes, of what the entry says: arguments, a result's text, a line of stderr.
func (e Entry) Detail(n int) string {
	detail := e.Text
	switch {
	case e.IsMessage(), e.Type == wire.EventBridgeMessage, e.Type == wire.EventResend:
		detail = gist(&e.Message)
	case e.Model != nil:
		detail = e.modelDetail()
	case e.signInFields() != "":
		detail = e.signInFields()
	case e.Type == wire.EventHTTPResponse:
		detail = cmp.Or(e.Text, e.Header.Get("Content-Type"))
	case e.Finding != nil:
		detail = e.Finding.Message
	}
	for _, p := range e.Survivors {
		detail = words(detail, fmt.Sprintf("%s (%d)", p.Name, p.PID))
	}
	return human.Clip(strings.TrimRight(detail, "\r\n"), n)
}

// gist leaves out the envelope, and the _meta that every modern message repeats.
func gist(m *wire.Message) string {
	switch m.Kind {
	case wire.Request, wire.Notification:
		if m.Method == "tools/call" {
			return m.Param("arguments").Raw
		}
		return withoutMeta(m.Params)
	case wire.Response:
		if m.Error != "" {
			return cmp.Or(gjson.Get(m.Error, "message").Str, m.Error)
		}
		if text := gjson.Get(m.Result, "content.0.text"); text.Type == gjson.String {
			return text.Str
		}
		return withoutMeta(m.Result)
	}
	return m.Raw
}

func withoutMeta(object string) string {
	if len(object) > 64<<10 || !strings.HasPrefix(object, "{") {
		return object
	}
	var members []string
	gjson.Parse(object).ForEach(func(key, value gjson.Result) bool {
		if key.Str != "_meta" && key.Str != "resultType" {
			members = append(members, key.Raw+":"+wire.OneLine(value.Raw))
		}
		return true
	})
	if members == nil {
		return ""
	}
	return "{" + strings.Join(members, ",") + "}"
}

func because(reason wire.Reason) string {
	if reason == "" || reason == wire.ReasonEnd {
		return ""
	}
	return " (" + string(reason) + ")"
}

func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + value
}

// words joins those that are not empty.
func words(all ...string) string {
	joined := ""
	for _, word := range all {
		if joined != "" && word != "" {
			joined += " "
		}
		joined += word
	}
	return joined
}

// Bytes writes a size for people.
func Bytes(n int64) string {
	value, unit := float64(n), "B"
	for _, next := range []string{"KiB", "MiB", "GiB"} {
		if value >= 1024 {
			value, unit = value/1024, next
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0") + " " + unit
}

// Duration writes a time span for people, to about three digits.
func Duration(d time.Duration) string {
	unit := time.Microsecond
	for d.Abs() >= 1000*unit && unit < time.Second {
		unit *= 10
	}
	return d.Round(unit).String()
}

// attached says how one side of a session that opens is reached.
func (e Entry) attached(side wire.Side, transport wire.Transport) string {
	switch {
	case transport != wire.Custom:
		return fmt.Sprintf("%s on %s", side, cmp.Or(transport, wire.Stdio))
	case slices.Contains(e.Own, side):
		return "built-in " + string(side)
	}
	return string(side) + " on a custom transport"
}
