// Package diff compares two recordings: of two versions of a server, or of the two sides of a gateway. It pairs requests by
// what they ask, never by their ids, and in linear time.
package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/change"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Recording is the events of one, kept so that they can be read from either peer's view.
type Recording struct {
	paths  []string
	locate func(seq int64) (path string, own int64)
	events []*wire.Event
	hasGap bool
}

// Load reads whole recordings as one.
func Load(recordings *transcript.Recordings) (*Recording, error) {
	r := &Recording{paths: recordings.Paths(), locate: recordings.Locate}
	err := recordings.Each(func(e *wire.Event) {
		kept := *e
		kept.Header, kept.Faults, kept.Message.Items = nil, slices.Clone(e.Faults), slices.Clone(e.Message.Items)
		r.events = append(r.events, &kept)
		r.hasGap = r.hasGap || e.Type == wire.EventGap || e.Type == wire.EventMessage && e.Message.Kind == wire.Unread
	})
	return r, err
}

// join returns the recordings as one, in which their sessions stay apart.
func join(recordings []*Recording) *Recording {
	if len(recordings) == 1 {
		return recordings[0]
	}
	all := transcript.Join(recordings[0].name(), recordings[0])
	for _, r := range recordings[1:] {
		all.Add(r.name(), r)
	}
	joined, _ := Load(all) // what is in memory cannot fail to be read
	return joined
}

func (r *Recording) name() string { return strings.Join(r.paths, " + ") }

// Each implements transcript.Events.
func (r *Recording) Each(visit func(*wire.Event)) error {
	for _, e := range r.events {
		visit(e)
	}
	return nil
}

func (r *Recording) read(viewer wire.Side) ([]*transcript.Conversation, error) {
	conversations, err := transcript.Read(r, viewer, "")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.name(), err)
	}
	return conversations, nil
}

// callsOf returns the requests that one side made in all conversations, in the order of the recording.
func callsOf(conversations []*transcript.Conversation, from wire.Side) []*sessions.Call {
	var calls []*sessions.Call
	for _, c := range conversations {
		calls = append(calls, change.Calls(c, from)...)
	}
	slices.SortStableFunc(calls, func(a, b *sessions.Call) int { return cmp.Compare(a.Seq, b.Seq) })
	return calls
}

// question returns one spelling for all params that ask the same, apart from the ignored members.
func question(params string, ignore jsondiff.Paths) string {
	text := jsondiff.Canonical(cmp.Or(params, "{}"), ignore)
	if gjson.Get(text, "arguments").Raw == "{}" {
		return jsondiff.Canonical(text, jsondiff.Paths{{"arguments"}})
	}
	return text
}

// outcome gathers a report. The first recording is the one that a difference's seq refers to.
type outcome struct {
	*report.Report
	mode    report.Mode
	first   *Recording
	left    map[wire.NotTested]int // how many requests of each kind were left out
	inOrder []wire.NotTested
}

func newOutcome(mode report.Mode, first, second *Recording) *outcome {
	o := &outcome{mode: mode, first: first, left: map[wire.NotTested]int{}, Report: &report.Report{
		Command: "diff", Recordings: slices.Concat(first.paths, second.paths),
		Verification: &report.Verification{Differences: []report.Difference{}, Requests: []report.Comparison{}},
	}}
	for _, r := range []*Recording{first, second} {
		if r.hasGap {
			o.AddNotTested(wire.NotTested{What: "unrecorded messages", Why: r.name() + " has a gap, or a message that was too large to keep"})
		}
	}
	return o
}

func (o *outcome) add(request *wire.Message, seq int64, changes ...change.Change) {
	o.Add(o.mode, request, seq, "", changes)
}

// leaveOut notes that a request was not compared.
func (o *outcome) leaveOut(request *wire.Message, why, enable string) {
	const maxKinds = 100
	kind := wire.NotTested{What: change.Subject(request), Why: why, Enable: enable}
	if o.left[kind] == 0 && len(o.left) >= maxKinds {
		kind.What = "others"
	}
	if o.left[kind] == 0 {
		o.inOrder = append(o.inOrder, kind)
	}
	o.left[kind]++
}

func (o *outcome) finish() *report.Report {
	for _, kind := range o.inOrder {
		kind.What += " (" + human.Count(o.left[kind], "request") + ")"
		o.NotTested = append(o.NotTested, kind)
	}
	o.Locate(o.first.locate)
	return o.Report
}
