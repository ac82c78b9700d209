package export

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/playback"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// sortedEntries is how many entries are put in order before they are written. HAR leaves the final order to its reader.
const sortedEntries = 1000

// HAR writes what the client sent and was given: an entry for each HTTP exchange, and off HTTP for each call or other message.
func HAR(w io.Writer, version string, recordings []Recording) error {
	fmt.Fprintf(w, `{"log":{"version":"1.2","creator":{"name":"mcpmitm","version":%s},"entries":[`, wire.Quote(version))
	entries := &list{w: w}
	for _, recording := range recordings {
		in, err := record.Open(recording.Path)
		if err != nil {
			return err
		}
		h := &harWriter{
			out: entries, target: in.Header.Target, calls: newCalls(wire.Client),
			byStream: map[string]*exchange{}, byCall: map[*sessions.Call]*exchange{},
		}
		err = playback.Skim(in, h.add)
		in.Close()
		if err != nil {
			return err
		}
		h.finish()
	}
	fmt.Fprintln(w, "]}}")
	return entries.err
}

// harWriter turns the events of one recording into entries.
type harWriter struct {
	out      *list
	target   wire.Target
	calls    *calls
	byStream map[string]*exchange
	byCall   map[*sessions.Call]*exchange
	opened   int64
	ended    []*exchange
}

func (h *harWriter) add(e *wire.Event) {
	h.calls.add(e, func(step *sessions.Step, m *wire.Message) { h.addOffHTTP(e, step, m) })
	h.calls.takeEnded(0, h.endCall)
	switch {
	case e.Type == wire.EventHTTPFailure && e.Method != "":
		x := h.open(e)
		x.setRequest(e)
		x.setResponse(e)
		h.end(x)
	case e.Stream != "":
		h.addOnHTTP(e)
	}
}

func (h *harWriter) open(e *wire.Event) *exchange {
	h.opened++
	return &exchange{
		number: h.opened, seq: e.Seq, session: e.Session, started: e.Time, ended: e.Time, method: http.MethodPost, url: h.target.URL,
	}
}

func (h *harWriter) addOnHTTP(e *wire.Event) {
	fromClient := e.From == wire.Client && e.Type != wire.EventDelivery
	x := h.byStream[e.Stream]
	if x == nil && (e.Type == wire.EventHTTPRequest || e.Type == wire.EventMessage && fromClient) {
		x = h.open(e)
		h.byStream[e.Stream] = x
	}
	if x == nil {
		return
	}
	x.faults = append(x.faults, e.Faults...)
	x.ended = e.Time
	switch {
	case e.Type == wire.EventHTTPRequest && x.requestHeader == nil: // a second one is what faults made of it
		x.setRequest(e)
	case e.Type == wire.EventHTTPResponse:
		x.setResponse(e)
	case e.Type == wire.EventHTTPBody && (fromClient || x.status == 0):
		x.request = e.Text
	case e.Type == wire.EventHTTPBody && !x.replaced:
		x.response = append(x.response, piece{data: e.Text})
	case e.Type == wire.EventSSE:
		x.response = append(x.response, piece{e.Name, e.EventID, e.Retry, e.Text})
	case e.Type == wire.EventMessage && fromClient:
		x.request = e.Message.Raw
	case e.From == wire.Proxy && e.Type == wire.EventMessage && x.status >= http.StatusMultipleChoices && len(x.response) > 0:
		// A bridge is telling its client of a refusal, whose own body is here already.
	case e.Delivered() == wire.Client:
		x.response = append(x.response, piece{e.Name, e.EventID, e.Retry, e.Message.Raw})
	case e.Type == wire.EventStreamClose:
		leftAsUsual := e.From == wire.Client && x.method == http.MethodGet && x.status == http.StatusOK
		if e.Reason == wire.ReasonCut && !leftAsUsual {
			x.failure = cmp.Or(e.Text, "the connection was cut")
		}
		delete(h.byStream, e.Stream)
		h.end(x)
	}
}

// addOffHTTP gives a message that has no exchange the look of one, since HAR knows nothing else.
func (h *harWriter) addOffHTTP(e *wire.Event, step *sessions.Step, m *wire.Message) {
	if x := h.byCall[step.Answers]; x != nil {
		x.status, x.answered, x.response = http.StatusOK, e.Time, []piece{{data: m.Raw}}
		return
	}
	if e.Stream != "" || m.Kind == wire.Blank {
		return
	}
	if call := step.Answers; call != nil && h.byStream[call.Stream] != nil { // a fault has changed it on its way over a bridge
		x := h.byStream[call.Stream]
		x.response = append(x.response, piece{data: m.Raw})
		return
	}
	x := h.open(e)
	address := url.URL{Scheme: "stdio", Host: string(step.From.Other()), Path: "/" + m.Method}
	if tool := m.Tool(); tool != "" {
		address.Path += "/" + tool
	} else if m.Kind == wire.Response {
		address.Path += "response"
	}
	x.url, x.request, x.offHTTP = address.String(), m.Raw, true
	x.faults = append(x.faults, step.Faults...)
	if step.Role == sessions.RoleRequest && step.Call != nil && h.byCall[step.Call] == nil {
		h.byCall[step.Call] = x
		return
	}
	x.status = http.StatusAccepted
	h.end(x)
}

func (h *harWriter) endCall(call *sessions.Call) {
	x := h.byCall[call]
	if x == nil {
		return
	}
	delete(h.byCall, call)
	x.faults = append(x.faults, call.Faults...)
	x.ended = h.calls.now
	if call.End != nil {
		x.ended = call.End.Time
	}
	if x.status == 0 {
		x.failure = "no answer: " + call.Outcome.String()
	}
	h.end(x)
}

func (h *harWriter) end(x *exchange) {
	h.ended = append(h.ended, x)
	if len(h.ended) >= sortedEntries {
		h.flush()
	}
}

func (h *harWriter) finish() {
	h.calls.history.Finish()
	h.calls.takeEnded(0, h.endCall)
	for _, x := range slices.Concat(slices.Collect(maps.Values(h.byStream)), slices.Collect(maps.Values(h.byCall))) {
		x.ended, x.failure = h.calls.now, "still open when the recording ended"
		h.ended = append(h.ended, x)
	}
	h.flush()
}

func (h *harWriter) flush() {
	slices.SortFunc(h.ended, func(a, b *exchange) int { return cmp.Compare(a.number, b.number) })
	for _, x := range h.ended {
		h.out.add(x.entry())
	}
	h.ended = nil
}
