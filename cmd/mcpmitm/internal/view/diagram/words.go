package diagram

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/show"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// maxText bounds each piece of traffic in a row.
const maxText = 160

// brief is the words of a row that only its event has.
type brief struct {
	class    string // the kind of its message
	title    string
	id, gist string
	outcome  []Tag
}

func briefOf(e show.Entry) brief {
	if isModel(e.Type) {
		return modelBrief(e)
	}
	b := brief{title: title(e), gist: label(e.Detail(maxText))}
	if e.IsMessage() {
		b.class, b.id, b.outcome = firstPart(&e.Message).Kind.String(), idLabel(e.Message.ID), outcome(e)
	}
	if e.Type == wire.EventHTTPResponse {
		b.outcome = []Tag{statusTag(e.Status)}
	}
	return b
}

// heading names an event apart from its row.
func (b brief) heading() string { return strings.TrimSpace(b.title + " " + b.id) }

// shown returns an entry's event as the show command describes it.
func (e *entry) shown(event *wire.Event) show.Entry {
	if e.Type == wire.EventResend {
		return e.shownResent(*event)
	}
	shown := show.Entry{Event: event, SignIn: e.signIn}
	if t := e.thread; t != nil && t.request() != nil {
		shown.Call = &sessions.Call{Method: t.method, Tool: t.tool}
	}
	return shown
}

// label makes traffic fit for one line, where nothing in it can hide or reorder its neighbours.
func label(text string) string { return human.Printable(human.Clip(text, maxText)) }

// idLabel keeps both ends of a long id, since ids may differ in either.
func idLabel(id wire.ID) string {
	if id == "" {
		return ""
	}
	if runes := []rune(id); len(runes) > 12 {
		id = wire.ID(string(runes[:5]) + "…" + string(runes[len(runes)-5:]))
	}
	return "#" + label(string(id))
}

func (e *entry) clock() string { return e.time().Format("15:04:05.000") }

// subjectLabel lets a tool stand for its tools/call, which would otherwise start most rows.
func subjectLabel(method, tool string) string {
	if tool != "" && method == "tools/call" {
		return label(tool) + "()"
	}
	return label(method)
}

// title names an event.
func title(e show.Entry) string {
	if e.IsMessage() {
		switch e.Message.Kind {
		case wire.Request, wire.Response:
			return cmp.Or(subjectLabel(e.Subject()), e.Message.Kind.String())
		case wire.Notification:
			return label(e.Message.Method)
		}
	}
	return label(e.Title())
}

// outcome tags a response that is not a plain success.
func outcome(e show.Entry) []Tag {
	switch m := &e.Message; {
	case e.Failed() && m.Error == "":
		return []Tag{{"failed", "tool error"}}
	case e.Failed():
		return []Tag{{"failed", strings.TrimSpace("error " + label(gjson.Get(m.Error, "code").Raw))}}
	case gjson.Get(m.Result, "resultType").Str == "input_required":
		return []Tag{{"good", "input required"}}
	}
	return nil
}

func statusTag(status int) Tag {
	if status >= http.StatusBadRequest {
		return Tag{"failed", fmt.Sprint("HTTP ", status)}
	}
	return Tag{"plain", fmt.Sprint("HTTP ", status)}
}

func route(from, to wire.Side) string { return label(fmt.Sprintf("%s → %s", from, to)) }

// role says what part an event plays, such as "Request".
func (e *entry) role() string {
	switch kind := e.Kind; {
	case e.Type == wire.EventDelivery:
		return "Delivery"
	case e.Type == wire.EventModelCall:
		return "Asked by the model"
	case e.Type == wire.EventModelResult:
		return "Told to the model"
	case e.Type == wire.EventModelOffer:
		return "Offered to the model"
	case e.Type != wire.EventMessage && e.Type != wire.EventResend:
		return "Event"
	case e.Method == "notifications/cancelled":
		return "Cancellation"
	case kind == wire.Request:
		return "Request"
	case kind == wire.Response:
		return "Response"
	case kind == wire.Notification:
		return "Notification"
	case kind == wire.Batch:
		return "Batch"
	}
	return "Message"
}

// duration keeps to two units, so that a column of them can be compared at a glance.
func duration(d time.Duration) string {
	switch ms := d.Seconds() * 1000; {
	case ms < 9.95:
		return fmt.Sprintf("%.1f ms", ms)
	case ms < 999.5:
		return fmt.Sprintf("%.0f ms", ms)
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}
