package diagram

import (
	"cmp"
	"slices"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/show"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// addResent joins the messages of a call that the user had the proxy make. It is none of the client's calls, so it has no
// row in the waterfall and counts for no tool.
func (d *Diagram) addResent(e *entry, m *wire.Message) {
	id := cmp.Or(m.ID, m.Cancels(), wire.ID(m.Param("progressToken").Raw)).Key()
	if t := d.resent[id]; t != nil {
		e.thread = t
		put(&d.others, t, append(d.others[t], e))
		return
	}
	e.thread = d.newThread(e, subject{method: m.Method, tool: m.Tool()})
	if e.isResentRequest() {
		put(&d.resent, id, e.thread)
	}
}

// shownResent has a message of such a call described like any other.
func (e *entry) shownResent(event wire.Event) show.Entry {
	if event.Type == wire.EventResend { // it is a notice if the file no longer has it
		event.Type = wire.EventMessage
	}
	return show.Entry{Event: &event, Call: &sessions.Call{Method: e.thread.method, Tool: e.thread.tool}}
}

func drawResent(e *entry, b brief, r *Row, near, far *Span) {
	r.Class = b.class
	*near = Span{Class: "proxy line" + towards[wire.Server], Title: b.title, ID: b.id, Tags: b.outcome}
	if e.From == wire.Server {
		near.Class = "line server" + towards[wire.Client]
	}
	if request := e.thread.first; e.Kind == wire.Response && request.isResentRequest() {
		r.Took = Took{Text: duration(e.since(request)), Share: share(e.since(request))}
	}
	far.Tags, far.Detail = []Tag{{"fault", "resent"}}, b.gist
}

// CallAt returns the messages and the subject of the call whose request is at seq, if that was made by the client or resent.
func (d *Diagram) CallAt(seq int64) (call Call, found bool) {
	e := d.find(seq)
	if e == nil || e.thread == nil || e != e.thread.first {
		return Call{}, false
	}
	t := e.thread
	call = Call{Session: e.session.name, From: wire.Client, Method: t.method, Tool: t.tool, Request: seq}
	if t.response != nil {
		call.Response = t.response.seq
	}
	if !e.isResentRequest() {
		return call, t.caller == wire.Client
	}
	if i := slices.IndexFunc(d.others[t], func(m *entry) bool { return m.Kind == wire.Response }); i >= 0 {
		call.Response = d.others[t][i].seq
	}
	return call, true
}

func (e *entry) isResentRequest() bool {
	return e.Type == wire.EventResend && e.Kind == wire.Request && e.From == wire.Proxy
}
