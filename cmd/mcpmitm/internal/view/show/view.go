package show

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/fatih/color"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/display"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// A View is one way to print a recording. It is given every entry, and then the findings that only the end decides.
type View interface {
	Add(Entry)
	End([]wire.Finding) error
}

// Page is where and how a view prints.
type Page struct {
	io.Writer
	Colour bool
	Width  int // of the terminal, or 0
}

func (p Page) paint(text string, style ...color.Attribute) string {
	return display.Paint(p.Colour, text, style...)
}

func (p Page) finding(indent string, f *wire.Finding) {
	fmt.Fprintf(p, "%s%s %s %s\n", indent, p.paint(string(f.Severity)+" "+f.ID, display.SeverityColour(f.Severity), color.Bold),
		p.paint(fmt.Sprintf("(%s, seq %d)", f.Side, f.Seq), color.Faint), p.paint(f.Message))
}

const (
	detailBytes = 100 // shown of a message where the width is unknown
	leastDetail = 30
)

type lines struct {
	Page
	filter   Filter
	start    time.Time
	open     map[int64]bool // the requests shown and not yet answered, which a later finding may be about
	shown    int
	messages int
	findings int
	advice   int
	accounts []wire.Account // set before End
}

// Lines returns the view that prints a line for each entry that the filter chooses, with findings in place.
func Lines(p Page, name string, h wire.Header, filter Filter) View {
	fmt.Fprintln(p, p.paint(name, color.Bold))
	about := []string{display.Target(h.Target)}
	if !h.Time.IsZero() {
		about = append(about, h.Time.Local().Format("2006-01-02 15:04:05 MST"))
	}
	if len(h.Faults) > 0 {
		about = append(about, fmt.Sprintf("seed %d, faults: %s", h.Seed, strings.Join(h.Faults, "; ")))
	}
	for _, line := range about {
		if line != "" {
			fmt.Fprintln(p, p.paint(line, color.Faint))
		}
	}
	fmt.Fprintf(p, "\n%s\n", p.paint(fmt.Sprintf(columns, "seq", "seconds", "sess", "direction")+"event", color.Faint))
	return &lines{Page: p, filter: filter, start: h.Time, open: map[int64]bool{}}
}

const columns = "%5v %8s  %-4s %-15s  "

func (l *lines) Add(e Entry) {
	if l.start.IsZero() {
		l.start = e.Time
	}
	chosen := l.filter.Match(e)
	if chosen && e.Type != wire.EventFinding && e.Type != wire.EventAdvice && !routine(e, l.filter) {
		l.line(e)
	}
	for _, f := range e.Findings {
		l.printFinding(&f, chosen)
	}
	if e.Message.Kind == wire.Response && e.Call != nil {
		delete(l.open, e.Call.Seq)
	} else if chosen && e.Message.Kind == wire.Request && len(l.open) < maxRemembered {
		l.open[e.Seq] = true
	}
}

// routine reports whether an entry is the regular end of an HTTP exchange, which would only add a line to each.
func routine(e Entry, f Filter) bool {
	return e.Type == wire.EventStreamClose && e.Stream != "" && e.From != wire.Client && e.Reason == wire.ReasonEnd &&
		len(e.Faults)+len(e.Findings) == 0 && f.Search == "" && e.endNote() == ""
}

// isNarrow reports whether the filter is about some part of the sessions, and not about what went wrong in them.
func (l *lines) isNarrow() bool {
	return l.filter.Method != "" || l.filter.Tool != "" || l.filter.Search != "" || l.filter.Faults && !l.filter.Findings
}

// printFinding shows a finding under its own event if that was chosen, and otherwise unless the filter is about something else.
func (l *lines) printFinding(f *wire.Finding, chosen bool) {
	wanted := chosen || l.open[f.Seq] || !l.isNarrow() && fits(l.filter.Session, f.Session)
	if !wanted {
		return
	}
	l.finding("      ↳ ", f)
	if f.Severity == wire.Advice {
		l.advice++
	} else {
		l.findings++
	}
}

func (l *lines) line(e Entry) {
	l.shown++
	if e.Type == wire.EventMessage {
		l.messages++
	}
	lead := fmt.Sprintf(columns, e.Seq, fmt.Sprintf("%.3f", e.Time.Sub(l.start).Seconds()), e.Session, direction(e))
	title, notes := e.Title(), e.notes()
	faults := labelled("fault: ", strings.Join(e.Faults, ", "))
	room := detailBytes
	if l.Width > 0 {
		room = max(leastDetail, l.Width-utf8.RuneCountInString(lead+title+notes+faults)-7)
	}
	if !e.IsMessage() && e.Model == nil && (e.Type != wire.EventHTTPBody || e.SignInStep() != "") && l.Width == 0 {
		room *= 10
	}
	style := color.Faint
	if e.Failed() {
		style = color.FgRed
	} else if e.IsMessage() || e.use != nil {
		style = color.Bold
	}
	fmt.Fprint(l, l.paint(lead, color.Faint), l.paint(title, style))
	for _, part := range []string{l.paint(notes, color.FgCyan), l.paint(faults, color.FgMagenta), l.paint(e.Detail(room))} {
		fmt.Fprint(l, labelled("  ", part))
	}
	fmt.Fprintln(l)
}

func (l *lines) End(last []wire.Finding) error {
	for _, f := range last {
		l.printFinding(&f, false)
	}
	summary := human.Count(l.messages, "message") + ", " + human.Count(l.findings, "finding")
	if l.advice > 0 {
		summary += ", advice on " + human.Count(l.advice, "point")
	}
	if l.shown+l.findings+l.advice == 0 && l.filter != (Filter{}) {
		summary = "nothing matches the filters"
	}
	fmt.Fprintf(l, "\n%s\n", l.paint(summary, color.Faint))
	if l.isNarrow() {
		return nil
	}
	// An account that names no session may be about any.
	filteredOut := func(a wire.Account) bool { return a.Session != "" && !fits(l.filter.Session, a.Session) }
	for _, line := range display.Accounts(slices.DeleteFunc(l.accounts, filteredOut)) {
		fmt.Fprintln(l, line.Paint(l.Colour))
	}
	return nil
}

// direction keeps the client on the left and the server on the right, so that the eye can follow one column.
func direction(e Entry) string {
	from, to := e.From, e.To
	switch {
	case e.Model != nil:
		return modelDirection(e)
	case e.Type == wire.EventDelivery:
		from = wire.Proxy
	case e.Type == wire.EventStderr:
		return "         server"
	case e.Type == wire.EventHTTPRequest, e.Type == wire.EventBridgeRequest:
		to = wire.Server
	case e.Type == wire.EventHTTPBody && from == wire.Proxy:
		to = wire.Server
	case e.Type == wire.EventBridgeResponse, e.SignIn.own && from == wire.Server && e.Type != wire.EventStreamClose:
		to = wire.Proxy
	case e.Type == wire.EventBridgeMessage, e.Type == wire.EventResend:
	case e.Type == wire.EventHTTPResponse, e.Type == wire.EventSSE:
		from, to = cmp.Or(from, wire.Server), wire.Client
	case e.Type == wire.EventHTTPBody:
		to = from.Other()
	case e.Type != wire.EventMessage:
		return ""
	case from != wire.Proxy && len(e.Faults) > 0:
		to = wire.Proxy
	case from != wire.Proxy:
		to = from.Other()
	}
	if from == wire.Server || to == wire.Client {
		return fmt.Sprintf("%-6s ← %s", to, from)
	}
	return fmt.Sprintf("%-6s → %s", from, to)
}
