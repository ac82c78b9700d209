package diagram

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/content"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/show"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	maxParts  = 20 // messages of one call, and deliveries of one message
	maxStderr = 50
	// Stderr is a pipe of its own, so a line about a call may be read a little before or after its messages.
	stderrSlack = 250 * time.Millisecond
)

// Detail is an event with the rest of its call.
type Detail struct {
	Seq      int64     `json:"seq"`
	Call     int64     `json:"call,omitempty"`
	Partner  int64     `json:"partner,omitempty"` // a request's response, or else the request
	Request  int64     `json:"request,omitempty"` // set if the call can be made again
	Title    string    `json:"title"`
	Parts    []Part    `json:"parts"`
	Findings []Finding `json:"findings,omitempty"`
	Stderr   []string  `json:"stderr,omitempty"`
	Like     *Like     `json:"like,omitempty"`
}

// Part is one message of a call, or an event of another type.
type Part struct {
	Seq        int64      `json:"seq"`
	Current    bool       `json:"current,omitempty"`
	Title      string     `json:"title"`
	Route      string     `json:"route,omitempty"`
	Size       int        `json:"size,omitempty"`
	Tags       []Tag      `json:"tags,omitempty"`
	Body       Body       `json:"body"`
	Deliveries []Delivery `json:"deliveries,omitempty"`
	Heads      []Head     `json:"heads,omitempty"`
}

// Body is a message's text. Unless it is JSON, bytes that cannot be shown are escaped.
type Body struct {
	Text   string          `json:"text"`
	JSON   bool            `json:"json,omitempty"`
	Blocks []content.Block `json:"blocks,omitempty"` // what a result holds
	Failed bool            `json:"failed,omitempty"` // it is an error of either kind
}

// Delivery is what the receiver got. Body is absent if that was what was sent.
type Delivery struct {
	Title   string `json:"title"`
	Current bool   `json:"current,omitempty"`
	Body    *Body  `json:"body,omitempty"`
}

// Head is the head of an HTTP request or response.
type Head struct {
	Title string   `json:"title"`
	Lines []string `json:"lines"`
}

// Like selects the messages that are like one, for a fault.
type Like struct {
	Selector string `json:"selector"`
	Answered bool   `json:"answered"` // it is a call, and the selector takes its response
}

// Detail describes the event at seq, or returns nil if there is none.
func (d *Diagram) Detail(seq int64) *Detail {
	e := d.find(seq)
	if e == nil {
		return nil
	}
	detail := &Detail{Seq: seq, Call: d.line(e).Call}
	detail.Title = strings.TrimSpace(d.brief(e).title + " " + d.brief(cmp.Or(e.original(), e)).id)
	first, last := e, e
	if t := e.owner(); t != nil {
		messages := d.messages(t)
		for _, m := range messages[:min(len(messages), maxParts)] {
			detail.Parts = append(detail.Parts, d.part(m, e))
		}
		if use := d.model.uses[t]; use != nil {
			detail.Parts = d.withModelParts(detail.Parts, use, e)
		}
		first, last = t.first, messages[len(messages)-1]
		detail.Like = t.like()
		if call, found := d.CallAt(first.seq); found {
			detail.Request = call.Request
		}
		if t.request() != nil {
			detail.Partner = t.request().seq
			if t.response != nil && (e == t.request() || e.original() == t.request()) {
				detail.Partner = t.response.seq
			}
		}
	}
	if !e.isMessage() && !slices.ContainsFunc(detail.Parts, func(p Part) bool { return p.Current }) {
		detail.Parts = slices.Insert(detail.Parts, 0, d.part(e, e))
	}
	for _, f := range d.Findings() {
		at := d.find(f.Seq)
		sameCall := at != nil && at.owner() != nil && at.owner() == e.owner()
		if sameCall || slices.ContainsFunc(f.Ends, func(end End) bool { return end.Seq == seq }) {
			detail.Findings = append(detail.Findings, f)
		}
	}
	detail.Stderr = d.stderrBetween(e.session.name, first.time().Add(-stderrSlack), last.time().Add(stderrSlack))
	return detail
}

func (d *Diagram) stderrBetween(session string, from, to time.Time) (lines []string) {
	i, _ := slices.BinarySearchFunc(d.stderr, from, func(e *entry, t time.Time) int { return e.time().Compare(t) })
	for ; i < len(d.stderr) && !d.stderr[i].time().After(to); i++ {
		if e := d.stderr[i]; e.session.name == session || e.session.name == "" {
			if len(lines) == maxStderr {
				return append(lines, "…")
			}
			lines = append(lines, human.Clip(d.read(e).Text, 4<<10))
		}
	}
	return lines
}

func (d *Diagram) part(e, selected *entry) Part {
	var p Part
	switch {
	case e.isMessage(), e.Type == wire.EventResend:
		p = d.messagePart(e, selected)
	case e.step != "":
		p = d.signInPart(e)
	case isModel(e.Type):
		p = d.modelPart(e)
	default:
		p = Part{Seq: e.seq, Title: e.role(), Body: jsonBody(d.read(e))}
	}
	p.Current = e == selected || e == selected.original()
	return p
}

func (d *Diagram) messagePart(e, selected *entry) Part {
	event := d.read(e)
	p := Part{Seq: e.seq, Title: e.role(), Size: sizeOf(event), Tags: faultTags(e.faults()), Body: bodyOf(event)}
	p.Route = route(cmp.Or(e.From, wire.Proxy), cmp.Or(e.To, e.From.Other()))
	p.Tags = append(p.Tags, d.fateTags(e)...)
	for _, delivered := range e.deliveries()[:min(len(e.deliveries()), maxParts)] {
		delivery := Delivery{Title: "Delivered", Current: delivered == selected}
		if delivered.Undeliverable {
			delivery.Title = "Undeliverable"
		}
		if !delivered.unchanged {
			delivery.Body = new(bodyOf(d.read(delivered)))
		}
		p.Tags, p.Deliveries = append(p.Tags, delivered.changes()...), append(p.Deliveries, delivery)
	}
	if e.exchange != nil {
		for _, head := range e.exchange.heads {
			if e.showsHead(head) {
				p.Heads = append(p.Heads, d.headOf(head))
			}
		}
	}
	return p
}

// showsHead divides the heads of an exchange that holds a whole call: the request shows what was posted, and the response what
// came back. Any other message shows both.
func (e *entry) showsHead(head *entry) bool {
	t := e.thread
	if t.response == nil || t.response.exchange != t.request().exchange {
		return true
	}
	if e == t.request() {
		return head.Type == wire.EventHTTPRequest
	}
	return head.Type == wire.EventHTTPResponse
}

func bodyOf(e *wire.Event) Body {
	if e.Message.Raw == "" {
		return Body{Text: human.Printable(e.Text)}
	}
	return BodyOf(&e.Message)
}

// BodyOf returns a message as the page shows it.
func BodyOf(m *wire.Message) Body {
	if !m.IsJSON() {
		return Body{Text: human.Printable(m.Raw)}
	}
	blocks, _ := content.Of(m.Result)
	return Body{Text: m.Raw, JSON: true, Blocks: blocks, Failed: show.Entry{Event: &wire.Event{Message: *m}}.Failed()}
}

func jsonBody(value any) Body {
	text, _ := json.Marshal(value) // it was read from JSON
	return Body{Text: string(text), JSON: true}
}

func (d *Diagram) headOf(head *entry) Head {
	return Head{d.brief(head).title, headerLines(d.read(head).Header)}
}

func headerLines(h http.Header) []string {
	lines := []string{}
	for _, name := range slices.Sorted(maps.Keys(h)) {
		for _, value := range h[name] {
			lines = append(lines, human.Printable(name+": "+value))
		}
	}
	return lines
}

func (t *thread) like() *Like {
	first := t.first
	if t.method == "" || first.From == wire.Proxy || first.Type != wire.EventMessage {
		return nil
	}
	selector := "method=" + human.ShellJoin(t.method)
	if t.tool != "" {
		selector = "tool=" + human.ShellJoin(t.tool)
	}
	switch {
	case t.request() == nil:
		selector += " on=notification from=" + string(first.labelSide())
	case first.From == wire.Server:
		selector += " on=response from=client"
	}
	return &Like{selector, t.request() != nil}
}
