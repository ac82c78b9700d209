package diagram

import "github.com/mcpmitm/mcpmitm/sessions/wire"

// Call is one row of the waterfall. Times are in milliseconds since the recording's first event.
type Call struct {
	Line
	Label Span    `json:"label"`
	Start float64 `json:"start"`
	Bars  []Bar   `json:"bars"`
}

// Bar is one stage of a call, from the end of the one before.
type Bar struct {
	Class string   `json:"class"`         // served, failed, held or waiting
	End   *float64 `json:"end,omitempty"` // absent if the stage has not ended
}

// Calls returns a part of the waterfall.
func (d *Diagram) Calls(f Filter, w Window) Page[Call] {
	return page(d.choose(d.calls, f, true), w, d.call)
}

func (d *Diagram) call(request *entry) Call {
	t := request.thread
	at := func(e *entry) *float64 { return new(float64(e.Time.Sub(d.entries[0].Time).Microseconds()) / 1000) }
	c := Call{Line: d.line(request), Label: Span{Title: request.title(), ID: idLabel(request.Message.ID)}, Start: *at(request), Bars: []Bar{}}
	if request.From == wire.Server {
		c.Label.Tags = []Tag{{"good", "from the server"}}
	}
	for _, m := range t.messages {
		c.Label.Tags = append(c.Label.Tags, faultTags(m.Faults)...)
		for _, f := range d.marks[m.Seq] {
			c.Label.Tags = append(c.Label.Tags, findingTag(f))
		}
	}
	if asked := request.arrival(); asked != nil && asked.Time.Sub(request.Time) >= noticeable {
		c.Bars = append(c.Bars, Bar{"held", at(asked)})
	}
	if t.response != nil {
		class := "served"
		if t.response.failed {
			class = "failed"
		}
		c.Bars = append(c.Bars, Bar{class, at(t.response)})
		if arrival := t.response.arrival(); arrival != nil {
			c.Took = t.took()
			if arrival.Time.Sub(t.response.Time) >= noticeable {
				c.Bars = append(c.Bars, Bar{"held", at(arrival)})
			}
			return c
		}
	}
	if cancellation := t.cancellation(); cancellation != nil {
		c.Bars, c.Took.Text = append(c.Bars, Bar{"waiting", at(cancellation)}), "cancelled"
	} else {
		c.Bars, c.Took.Text = append(c.Bars, Bar{Class: "waiting"}), "no answer"
	}
	return c
}
