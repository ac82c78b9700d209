package diagram

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// noticeable is the least time in the proxy that is pointed out.
const noticeable = 5 * time.Millisecond

// Line is what the rows of both views have.
type Line struct {
	Seq     int64  `json:"seq"`
	Call    int64  `json:"call,omitempty"` // the seq of the first message of its call
	Clock   string `json:"clock"`
	Session string `json:"session,omitempty"` // empty while the recording has only one
	Took    Took   `json:"took"`
}

// Row is one event in the sequence diagram. Classes here and below are those of CSS, and never come from traffic.
type Row struct {
	Line
	Class string `json:"class"`
	Model *Span  `json:"model,omitempty"` // between model and client, if the recording has a model
	Left  Span   `json:"left"`            // between client and proxy
	Right Span   `json:"right"`           // between proxy and server
}

// Span is the part of a row between two lanes.
type Span struct {
	Class  string `json:"class,omitempty"`
	Title  string `json:"title,omitempty"`
	ID     string `json:"id,omitempty"`
	Tags   []Tag  `json:"tags,omitempty"`
	Detail string `json:"detail,omitempty"`
}

// Tag is a short label.
type Tag struct {
	Class string `json:"class"`
	Text  string `json:"text"`
}

// Took is how long a caller waited.
type Took struct {
	Text   string `json:"text,omitempty"`
	Share  int    `json:"share,omitempty"` // percent of a logarithmic scale from 0.1 ms to 10 s
	Slowed bool   `json:"slowed,omitempty"`
}

// Rows returns a part of the sequence diagram.
func (d *Diagram) Rows(f Filter, w Window) Page[Row] {
	holds := d.holds
	if s := d.sessions[f.Session]; s != nil && f.Session != "" {
		holds = s.holds
	}
	chosen := d.choose(f)
	index, _ := position(chosen, w.Around)
	return page(chosen, w, index, func(e *entry) Row { return d.row(e, d.brief(e), holds) })
}

func (d *Diagram) line(e *entry) Line {
	l := Line{Seq: e.seq, Clock: e.clock()}
	if t := e.owner(); t != nil {
		l.Call = t.first.seq
	}
	if len(d.summary.Sessions) > 1 {
		l.Session = label(e.session.name)
	}
	return l
}

func (d *Diagram) row(e *entry, b brief, holds []stretch) Row {
	r := Row{Line: d.line(e)}
	if calls := d.answeredBy(e); len(calls) > 0 {
		r.Took = tookAll(calls)
	}
	if d.summary.Model {
		r.Model = &Span{}
	}
	near, far := r.spans(e)
	switch {
	case e.isMessage():
		d.drawMessage(e, b, &r, near, far)
	case e.Type == wire.EventResend:
		drawResent(e, b, &r, near, far)
	case e.step != "":
		d.drawSignIn(e, b, &r, near, far)
	case isModel(e.Type):
		drawModel(e, b, &r, near, far)
	default:
		drawNote(e, b, &r, near)
	}
	for _, tag := range findingTags(d.marks[e.seq]) {
		far.Tags, far.Detail = append(far.Tags, tag), ""
		r.Class += " has-" + tag.Class
	}
	r.align(e, near, far)
	i, _ := slices.BinarySearchFunc(holds, e.seq, func(s stretch, seq int64) int { return cmp.Compare(s.last, seq) })
	if i < len(holds) && holds[i].first < e.seq {
		r.Class += " held-above"
	}
	if i < len(holds) && holds[i].first <= e.seq && e.seq < holds[i].last || d.isHeld(e) {
		r.Class += " held-below"
	}
	return r
}

// spans returns the near span, which has an event's label, and the far one, which has whatever else there is to say.
func (r *Row) spans(e *entry) (near, far *Span) {
	switch {
	case isModel(e.Type):
		return r.Model, &r.Left
	case e.labelSide() == wire.Server:
		return &r.Right, &r.Left
	}
	return &r.Left, &r.Right
}

// align keeps a label to its sender's lane, and tags about the proxy's doings to the proxy's.
func (r *Row) align(e *entry, near, far *Span) {
	if near == r.Model {
		if !e.isFromModel() {
			near.Class += " end"
		}
		return
	}
	fromProxy, onRight := strings.HasPrefix(near.Class, "proxy"), near == &r.Right
	if fromProxy != onRight {
		near.Class += " end"
	}
	if far == &r.Left {
		far.Class += " mirrored"
	}
}

func drawNote(e *entry, b brief, r *Row, near *Span) {
	r.Class = "note"
	*near = Span{Title: b.title, Tags: faultTags(e.faults()), Detail: b.gist}
	if e.Type == wire.EventFaults || e.Type == wire.EventGap {
		r.Class += " steering"
	}
	if e.Type == wire.EventFaults && b.gist != "" {
		near.Title, near.Detail = near.Detail, ""
	}
}

var towards = map[wire.Side]string{wire.Client: " to-left", wire.Server: " to-right"}

func (d *Diagram) drawMessage(e *entry, b brief, r *Row, near, far *Span) {
	r.Class = b.class
	*near = Span{Title: b.title, ID: b.id, Tags: slices.Clone(b.outcome)}
	switch {
	case e.Type == wire.EventDelivery || e.From == wire.Proxy:
		near.Class, far.Tags = "proxy", e.changes()
		if e.delivered {
			near.Class += " line" + towards[e.To]
		}
		if e.idChanged {
			change := cmp.Or(d.brief(e.original()).id, "no id") + " → " + cmp.Or(b.id, "no id")
			near.ID, near.Tags = "", append(near.Tags, Tag{"fault", change})
		}
	case !e.delivered:
		near.Class, far.Tags = "line "+string(e.labelSide())+towards[e.From.Other()], faultTags(e.faults())
	default:
		near.Class, far.Class = "line "+string(e.labelSide()), "line "+string(e.labelSide())+towards[e.From.Other()]
	}
	far.Tags, far.Detail = append(far.Tags, d.fateTags(e)...), b.gist
	if e.arrival() == nil && !d.isHeld(e) {
		r.Class += " lost"
	}
}

// fateTags says why a message has not reached its receiver, if it has not.
func (d *Diagram) fateTags(e *entry) []Tag {
	switch {
	case !e.isMessage() || e.arrival() != nil:
		return nil
	case d.isHeld(e):
		return []Tag{{"fault", "in the proxy"}}
	case e.Undeliverable:
		return []Tag{{"failed", "undeliverable"}}
	}
	return []Tag{{"failed", "not delivered"}}
}

// labelSide returns the side whose half of the diagram holds the event's label.
func (e *entry) labelSide() wire.Side {
	switch {
	case e.Type == wire.EventStderr, e.Type == wire.EventExit, e.Type == wire.EventSurvivors, e.Type == wire.EventBridgeRequest:
		return wire.Server
	case e.step != "":
		if from, to := e.signInEnds(); from != wire.Client && to != wire.Client || from == wire.Server {
			return wire.Server
		}
	case e.Type == wire.EventDelivery, e.From == wire.Proxy:
		if e.To == wire.Server {
			return wire.Server
		}
	case e.From == wire.Server:
		return wire.Server
	}
	return wire.Client
}

// changes says how what the proxy sent differs from what it was given.
func (e *entry) changes() []Tag {
	of := e.original()
	if of == nil {
		return append([]Tag{{"fault", "from the proxy"}}, faultTags(e.faults())...)
	}
	var tags []Tag
	if earlier, _ := position(of.deliveries(), e.seq); earlier > 0 {
		tags = append(tags, Tag{"fault", fmt.Sprint("copy ", earlier+1)})
	}
	if late := e.since(of); late >= noticeable {
		tags = append(tags, Tag{"fault", duration(late) + " late"})
	}
	switch {
	case e.Unterminated:
		tags = append(tags, Tag{"fault", "cut short"})
	case e.idChanged:
		tags = append(tags, Tag{"fault", "id changed"})
	case !e.unchanged:
		tags = append(tags, Tag{"fault", "changed"})
	}
	return tags
}

func faultTags(faults []string) []Tag {
	var tags []Tag
	for _, name := range faults {
		tags = append(tags, Tag{"fault", label(name)})
	}
	return tags
}

func findingTags(findings []wire.Finding) []Tag {
	var tags []Tag
	for _, f := range findings {
		if f.Severity == wire.Error {
			tags = append(tags, Tag{"error", label(f.ID)})
		} else {
			tags = append(tags, Tag{"warning", label(f.ID)})
		}
	}
	return tags
}
