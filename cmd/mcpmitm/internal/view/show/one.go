package show

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fatih/color"

	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// relatedBytes is how much is shown of a call's other side: the model's beside a message, and a message beside the model's.
const relatedBytes = 1000

type oneEvent struct {
	Page
	seq      int64
	entry    *Entry
	last     int64
	requests map[int64]Entry    // the unanswered ones before seq, without their bodies
	heads    map[string][]Entry // of the HTTP exchanges that are open before seq
	// uses has the entries before seq of each of the model's calls whose response or result is still to come.
	uses     map[*sessions.ToolUse][]Entry
	related  []Entry
	findings []wire.Finding
}

// One returns the view that prints event seq in full, with its headers, its findings and the events that belong to it.
func One(p Page, seq int64) View {
	return &oneEvent{Page: p, seq: seq, requests: map[int64]Entry{}, heads: map[string][]Entry{}, uses: map[*sessions.ToolUse][]Entry{}}
}

func (o *oneEvent) Add(e Entry) {
	o.last = e.Seq
	o.keepFindings(e.Findings)
	isHead := e.Type == wire.EventHTTPRequest || e.Type == wire.EventHTTPResponse || e.Type == wire.EventHTTPBody
	switch {
	case o.entry == nil && e.Seq == o.seq:
		o.entry, o.related = &e, slices.Concat(o.heads[e.Stream], o.uses[e.use])
		if e.Call != nil && o.requests[e.Call.Seq].Event != nil {
			o.related = append(o.related, o.requests[e.Call.Seq])
		}
	case o.entry != nil:
		sameCall := e.Call != nil && e.Call == o.entry.Call || e.use != nil && e.use == o.entry.use
		if e.Of == o.seq || sameCall || isHead && e.Stream == o.entry.Stream {
			o.related = append(o.related, e)
		}
	case isHead && len(o.heads) < maxRemembered:
		o.heads[e.Stream] = append(o.heads[e.Stream], e)
	case e.Type == wire.EventStreamClose:
		delete(o.heads, e.Stream)
	case e.Type == wire.EventModelResult && e.use != nil && (e.use.Last() == nil || e.use.Last().Response != nil):
		delete(o.uses, e.use)
	case e.use != nil && len(o.uses) < maxRemembered:
		o.uses[e.use] = append(o.uses[e.use], e)
	case e.Call != nil && e.Call.Seq == e.Seq && len(o.requests) < maxRemembered:
		brief := *e.Event
		brief.Message = wire.Message{Kind: e.Message.Kind, ID: e.Message.ID, Method: e.Message.Method}
		o.requests[e.Seq] = Entry{Event: &brief, Call: e.Call}
	case e.Call != nil && e.Message.Kind == wire.Response && len(e.Faults) == 0:
		delete(o.requests, e.Call.Seq)
	}
}

func (o *oneEvent) keepFindings(findings []wire.Finding) {
	for _, f := range findings {
		if f.Seq == o.seq || f.Origin != nil && f.Origin.Seq == o.seq {
			o.findings = append(o.findings, f)
		}
	}
}

func (o *oneEvent) End(last []wire.Finding) error {
	o.keepFindings(last)
	if o.entry == nil {
		return fmt.Errorf("no event has seq %d; the last is %d, and show without --seq lists them", o.seq, o.last)
	}
	e := *o.entry
	o.heading(e)
	fmt.Fprintln(o, o.paint(words(e.Time.UTC().Format("2006-01-02 15:04:05.000000 UTC"), labelled("session ", e.Session),
		labelled("stream ", e.Stream), labelled("event-id ", e.EventID), labelled("caller ", e.Caller)), color.Faint))
	o.headers(e)
	if e.Token != nil {
		fmt.Fprintf(o, "  %s %s\n", o.paint("token:", color.Faint), o.paint(words(e.Token.ID, claims(e.Token))))
	}
	if body := fullText(e); body != "" {
		fmt.Fprintln(o)
		for line := range strings.Lines(body) {
			fmt.Fprintln(o, o.paint(strings.TrimSuffix(line, "\n")))
		}
	}
	for _, f := range o.findings {
		fmt.Fprintln(o)
		o.finding("", &f)
		if f.Said != "" {
			fmt.Fprintln(o, "  said:", o.paint(f.Said))
		}
		fmt.Fprintln(o, "  hint:", o.paint(f.Hint))
	}
	if len(o.related) > 0 {
		fmt.Fprintf(o, "\n%s\n", o.paint("Related events", color.Faint))
	}
	slices.SortFunc(o.related, func(a, b Entry) int { return int(a.Seq - b.Seq) })
	for _, other := range o.related {
		o.heading(other)
		o.headers(other)
		if other.Model != nil || e.Model != nil && other.IsMessage() {
			fmt.Fprintln(o, " ", o.paint(other.Detail(relatedBytes)))
		}
	}
	return nil
}

func (o *oneEvent) heading(e Entry) {
	fmt.Fprintln(o, words(o.paint(fmt.Sprintf("seq %d:", e.Seq), color.Faint), o.paint(strings.Join(strings.Fields(direction(e)), " ")),
		o.paint(e.Title(), color.Bold), o.paint(e.notes(), color.FgCyan),
		o.paint(labelled("fault: ", strings.Join(e.Faults, ", ")), color.FgMagenta)))
}

func (o *oneEvent) headers(e Entry) {
	for _, name := range slices.Sorted(maps.Keys(e.Header)) {
		for _, value := range e.Header[name] {
			fmt.Fprintf(o, "  %s %s\n", o.paint(name+":", color.Faint), o.paint(value))
		}
	}
}

// fullText indents JSON and changes nothing else about it: numbers, escapes and repeated keys stay.
func fullText(e Entry) string {
	if e.Type == wire.EventHTTPBody {
		return strings.TrimRight(e.Text, "\r\n")
	}
	if e.Model != nil {
		return e.modelText()
	}
	if !e.IsMessage() && e.Type != wire.EventBridgeMessage && e.Type != wire.EventResend {
		return e.Detail(1 << 30)
	}
	if e.Message.Kind == wire.Unread {
		return e.Message.Raw
	}
	return indented(e.Message.Raw)
}

// indented returns a text that is not JSON as it is.
func indented(text string) string {
	var out bytes.Buffer
	if json.Indent(&out, []byte(strings.TrimSpace(text)), "", "  ") != nil {
		return text
	}
	return out.String()
}
