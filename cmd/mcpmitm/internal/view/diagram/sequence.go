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
	Left  Span   `json:"left"`  // between client and proxy
	Right Span   `json:"right"` // between proxy and server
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
	return page(d.choose(d.entries, f, false), w, func(e *entry) Row { return d.row(e, d.holds[f.Session]) })
}

func (d *Diagram) line(e *entry) Line {
	l := Line{Seq: e.Seq, Clock: e.clock()}
	if t := e.owner(); t != nil {
		l.Call = t.messages[0].Seq
	}
	if len(d.summary.Sessions) > 1 {
		l.Session = label(e.Session)
	}
	return l
}

func (d *Diagram) row(e *entry, holds []stretch) Row {
	r := Row{Line: d.line(e)}
	if e.answer != nil && e.answer.Answers != nil {
		r.Took = took(e.answer.Answers)
	}
	// The near span has the label, and the far one whatever else there is to say.
	near, far := &r.Left, &r.Right
	if e.labelSide() == wire.Server {
		near, far = far, near
	}
	if e.shown().IsMessage() {
		drawMessage(e, &r, near, far)
	} else {
		r.Class = "note"
		*near = Span{Title: label(e.shown().Title()), Tags: faultTags(e.Faults), Detail: label(e.gist)}
		if e.Type == wire.EventFaults || e.Type == wire.EventGap {
			r.Class += " steering"
		}
		if e.Type == wire.EventFaults && e.gist != "" {
			near.Title, near.Detail = near.Detail, ""
		}
	}
	for _, f := range d.marks[e.Seq] {
		far.Tags, far.Detail = append(far.Tags, findingTag(f)), ""
		r.Class += " has-" + findingTag(f).Class
	}
	// A label keeps to its sender's lane, and tags about the proxy's doings to the proxy's.
	fromProxy, onRight := strings.HasPrefix(near.Class, "proxy"), near == &r.Right
	if fromProxy != onRight {
		near.Class += " end"
	}
	if far == &r.Left {
		far.Class += " mirrored"
	}
	i, _ := slices.BinarySearchFunc(holds, e.Seq, func(s stretch, seq int64) int { return cmp.Compare(s.last, seq) })
	if i < len(holds) && holds[i].first < e.Seq {
		r.Class += " held-above"
	}
	if i < len(holds) && holds[i].first <= e.Seq && e.Seq < holds[i].last {
		r.Class += " held-below"
	}
	return r
}

func drawMessage(e *entry, r *Row, near, far *Span) {
	r.Class = firstPart(&e.Message).Kind.String()
	*near = Span{Title: e.title(), ID: idLabel(e.Message.ID), Tags: e.outcome()}
	towards := map[wire.Side]string{wire.Client: " to-left", wire.Server: " to-right"}
	switch {
	case e.Type == wire.EventDelivery || e.From == wire.Proxy:
		near.Class, far.Tags = "proxy", e.changes()
		if e.Delivered() != "" {
			near.Class += " line" + towards[e.To]
		}
		if e.of != nil && e.of.Message.ID != e.Message.ID {
			change := cmp.Or(idLabel(e.of.Message.ID), "no id") + " → " + cmp.Or(idLabel(e.Message.ID), "no id")
			near.ID, near.Tags = "", append(near.Tags, Tag{"fault", change})
		}
	case e.Delivered() == "":
		near.Class, far.Tags = "line "+string(e.labelSide())+towards[e.From.Other()], faultTags(e.Faults)
	default:
		near.Class, far.Class = "line "+string(e.labelSide()), "line "+string(e.labelSide())+towards[e.From.Other()]
	}
	far.Detail = label(e.gist)
	if e.arrival() == nil {
		r.Class += " lost"
		far.Tags = append(far.Tags, e.lostTag())
	}
}

func (e *entry) lostTag() Tag {
	if e.Undeliverable {
		return Tag{"failed", "undeliverable"}
	}
	return Tag{"failed", "not delivered"}
}

// labelSide returns the side whose half of the diagram holds the event's label.
func (e *entry) labelSide() wire.Side {
	switch {
	case e.Type == wire.EventStderr, e.Type == wire.EventExit, e.Type == wire.EventSurvivors, e.Type == wire.EventBridgeRequest:
		return wire.Server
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
	if e.of == nil {
		return append([]Tag{{"fault", "from the proxy"}}, faultTags(e.Faults)...)
	}
	var tags []Tag
	if e.copy > 1 {
		tags = append(tags, Tag{"fault", fmt.Sprint("copy ", e.copy)})
	}
	if late := e.Time.Sub(e.of.Time); late >= noticeable {
		tags = append(tags, Tag{"fault", duration(late) + " late"})
	}
	switch {
	case e.Unterminated:
		tags = append(tags, Tag{"fault", "cut short"})
	case e.Message.ID != e.of.Message.ID:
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

func findingTag(f wire.Finding) Tag {
	if f.Severity == wire.Error {
		return Tag{"error", label(f.ID)}
	}
	return Tag{"warning", label(f.ID)}
}
