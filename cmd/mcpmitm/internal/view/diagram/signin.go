package diagram

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/show"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/oauth"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// addSignIn makes the events of a step into a thread with one row for the request and one for the reply. A body, if there is
// one, stands for its head, which is then routine.
func (d *Diagram) addSignIn(e *entry, event *wire.Event) {
	step := show.Entry{Event: event, SignIn: e.signIn}.SignInStep()
	if step == "" || e.exchange == nil {
		return
	}
	d.amend(e, func(t *traits) { t.step, t.routine = step, false })
	if step == oauth.Challenge { // it answers a message, and belongs to that
		return
	}
	if e.exchange.thread == nil {
		e.exchange.thread = d.newThread(e, subject{})
	}
	t := e.exchange.thread
	if t.first.step == "" { // the exchange carries a message
		return
	}
	messages := slices.Compact(append(d.messages(t), e))
	if head := e.head(); head != e && head.faultNames == "" {
		d.amend(head, func(t *traits) { t.step, t.routine = "", true })
		messages = slices.DeleteFunc(messages, func(m *entry) bool { return m == head })
	}
	e.thread, t.first = t, messages[0]
	put(&d.others, t, messages[1:])
	if slices.ContainsFunc(e.exchange.heads, func(head *entry) bool { return head.faultNames != "" }) {
		d.markFaulted(t)
	}
}

// head returns the head that a body follows. Any other event is its own.
func (e *entry) head() *entry {
	if e.Type == wire.EventHTTPBody {
		for _, head := range slices.Backward(e.exchange.heads) {
			if head.seq < e.seq && head.From == e.From {
				return head
			}
		}
	}
	return e
}

func (e *entry) isSignInReply() bool {
	return e.head().Type == wire.EventHTTPResponse || e.From == wire.Server
}

// signInEnds returns who sent a step's request or reply, and who got it. One of them is the proxy if it signs in for itself,
// or if a fault answered or changed the request.
func (e *entry) signInEnds() (from, to wire.Side) {
	switch {
	case e.isSignInReply() && e.signIn.IsOwn():
		return wire.Server, wire.Proxy
	case e.isSignInReply() && e.From == wire.Proxy:
		return wire.Proxy, wire.Client
	case e.isSignInReply():
		return wire.Server, wire.Client
	case e.From == wire.Proxy:
		return wire.Proxy, wire.Server
	}
	return wire.Client, wire.Server
}

func (d *Diagram) drawSignIn(e *entry, b brief, r *Row, near, far *Span) {
	from, to := e.signInEnds()
	r.Class = "sign-in request"
	*near = Span{Title: e.step.Words(), Tags: []Tag{{"good", "sign-in"}}}
	direction := towards[wire.Server]
	if e.isSignInReply() {
		r.Class, near.Tags, direction = "sign-in response", d.brief(e.head()).outcome, towards[wire.Client]
	}
	switch {
	case from == wire.Proxy:
		near.Class = "proxy line" + direction
	case to == wire.Proxy:
		near.Class = "line server" + direction
	default:
		near.Class, far.Class = "line "+string(from), "line "+string(from)+direction
	}
	far.Tags, far.Detail = faultTags(e.faults()), b.gist
}

// signInPart shows the request or the reply of a step, with its head.
func (d *Diagram) signInPart(e *entry) Part {
	event := d.read(e)
	from, to := e.signInEnds()
	p := Part{Seq: e.seq, Title: "Request", Route: route(from, to), Size: int(event.Size), Tags: faultTags(e.faults())}
	if e.isSignInReply() {
		p.Title = "Reply"
	}
	p.Body = Body{Text: human.Printable(cmp.Or(event.Text, event.URL, event.Header.Get("Location"), d.brief(e).title))}
	if gjson.Valid(event.Text) {
		p.Body = Body{Text: event.Text, JSON: true}
	}
	if head := e.head(); head.Type != wire.EventHTTPBody {
		p.Heads = []Head{d.headOf(head)}
	}
	if event.Token != nil {
		p.Heads = append(p.Heads, Head{"what the token claims", []string{jsonBody(event.Token).Text}})
	}
	return p
}
