package diagram

import (
	"fmt"
	"math"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// CallRow is one row of the waterfall. Times are in milliseconds since the recording's first event.
type CallRow struct {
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
func (d *Diagram) Calls(f Filter, w Window) Page[CallRow] {
	return page(d.choose(d.calls, f, true), w, d.callRow)
}

func (d *Diagram) callRow(request *entry) CallRow {
	t := request.thread
	call := t.call
	row := CallRow{Line: d.line(request), Start: d.offset(call.Time), Bars: d.bars(call)}
	row.Label = Span{Title: subjectLabel(call.Method, call.Tool), ID: idLabel(call.ID)}
	row.Took = took(call)
	if call.Request.From != wire.Client {
		row.Label.Tags = []Tag{{"good", "from the " + string(call.Request.From)}}
	}
	row.Label.Tags = append(row.Label.Tags, faultTags(t.faults())...)
	if call.Outcome == sessions.Refused {
		row.Label.Tags = append(row.Label.Tags, Tag{"failed", fmt.Sprint("HTTP ", call.Status)})
	}
	for _, m := range t.messages {
		for _, f := range d.marks[m.Seq] {
			row.Label.Tags = append(row.Label.Tags, findingTag(f))
		}
	}
	return row
}

func (d *Diagram) offset(t time.Time) float64 {
	return float64(t.Sub(d.entries[0].Time).Microseconds()) / 1000
}

// bars divides the time that a caller waited. What happened after it stopped waiting has no bar.
func (d *Diagram) bars(call *sessions.Call) []Bar {
	bars := []Bar{}
	add := func(class string, until *sessions.Step) {
		bar := Bar{Class: class}
		if until != nil {
			bar.End = new(d.offset(until.Time))
		}
		bars = append(bars, bar)
	}
	inTime := func(step *sessions.Step) bool { return step != nil && (call.End == nil || step.Seq <= call.End.Seq) }

	if arrival := call.Arrival(); inTime(arrival) && arrival.Time.Sub(call.Time) >= noticeable {
		add("held", arrival)
	}
	answer, response := call.Answer(), call.Response
	class := "served"
	if answer != nil && call.Outcome != sessions.Succeeded || answer == nil && response != nil && response.Failed {
		class = "failed"
	}
	if inTime(response) {
		add(class, response)
	} else if answer != nil {
		add(class, answer)
	}
	if answer == nil {
		add("waiting", call.End)
	} else if inTime(response) && answer.Time.Sub(response.Time) >= noticeable {
		add("held", answer)
	}
	return bars
}

// took says how long a caller waited, and how that ended if it was without an answer.
func took(call *sessions.Call) Took {
	wait := call.Waited()
	switch {
	case call.Outcome == sessions.Waiting, call.Outcome == sessions.Lost && call.IsSubscription():
		return Took{Text: "no answer"}
	case call.Answer() == nil:
		return Took{Text: duration(wait) + ", " + call.Outcome.String()}
	}
	var held time.Duration
	if arrival := call.Arrival(); arrival != nil {
		held += arrival.Time.Sub(call.Time)
	}
	if call.Response != nil {
		held += call.End.Time.Sub(call.Response.Time)
	}
	share := 20 * math.Log10(max(1, float64(wait)/float64(100*time.Microsecond)))
	return Took{duration(wait), max(4, min(100, int(share))), held >= noticeable}
}
