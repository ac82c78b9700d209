package proxy

import (
	"sync"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	maxOwed          = 100_000
	maxOwedCancelled = 1000
	maxSpareEntries  = 1000
)

// owedAnswers holds the requests that a server was given and has yet to answer, as faults delivered them. It tells a server
// that is still at work from one that lingers. The zero value holds nothing, for a server that the proxy need not stop.
type owedAnswers struct {
	requests sessions.Ledger[struct{}]
	spare    []*sessions.Entry[struct{}] // answered, and used again so that a call allocates nothing here
	fewer    *sync.Cond                  // is told when a request is no longer owed
}

func (o *owedAnswers) track(fewer *sync.Cond) {
	o.fewer = fewer
	o.clear()
}

func (o *owedAnswers) none() bool { return o.requests.Len() == 0 }

func (o *owedAnswers) clear() {
	o.requests = sessions.Ledger[struct{}]{MaxOpen: maxOwed, MaxCancelled: maxOwedCancelled}
}

// given notes a packet that was delivered to the server.
func (o *owedAnswers) given(pk *mutate.Packet) {
	if o.fewer == nil {
		return
	}
	for _, m := range pk.Message.Parts() {
		switch {
		case m.Kind == wire.Request && !isSubscription(m.Method), m.Kind == wire.Unread: // what was not read may be a request
			o.enter(m.ID, pk.Stream)
		case m.Kind != wire.Notification || m.Cancels() == "":
		case pk.Call != nil:
			o.cancel(m.Cancels(), pk.Call.Stream, !isSubscription(pk.Call.Method))
		default:
			o.cancel(m.Cancels(), "", false)
		}
	}
}

// isSubscription reports whether a request stays unanswered for as long as it is in use.
func isSubscription(method string) bool { return method == "subscriptions/listen" }

func (o *owedAnswers) enter(id wire.ID, stream string) {
	var e *sessions.Entry[struct{}]
	if last := len(o.spare) - 1; last >= 0 {
		e, o.spare = o.spare[last], o.spare[:last]
	} else {
		e = new(sessions.Entry[struct{}])
	}
	*e = sessions.Entry[struct{}]{ID: id.Key(), Stream: stream}
	o.requests.Enter(e)
}

// cancel notes that the server was told to leave a request unanswered. If no request has the id though one should, an answer
// with a wrong id has closed it in place of another, which goes now.
func (o *owedAnswers) cancel(id wire.ID, stream string, shouldBeOwed bool) {
	if e := o.requests.Find(id.Key(), "", stream); e != nil {
		o.requests.Cancel(e)
		o.fewer.Broadcast()
	} else if shouldBeOwed {
		o.remove(o.requests.Oldest())
	}
}

// answered notes a packet that the server sent. An answer that names no request is taken for that of the oldest, since a
// server that spoils its answers would otherwise be waited for without end.
func (o *owedAnswers) answered(pk *mutate.Packet) {
	if o.fewer == nil {
		return
	}
	wasOwed := pk.Call == nil || !pk.Call.Cancelled && !isSubscription(pk.Call.Method)
	for _, m := range pk.Message.Parts() {
		mayAnswer := m.Kind == wire.Response || m.Kind == wire.Unread || m.Kind == wire.Invalid && m.ID != ""
		if !mayAnswer {
			continue
		}
		e, _ := o.requests.Match(m.ID.Key(), "", pk.Stream)
		if e == nil && wasOwed {
			e = o.requests.Oldest()
		}
		o.remove(e)
	}
}

func (o *owedAnswers) remove(e *sessions.Entry[struct{}]) {
	if e == nil {
		return
	}
	o.requests.Remove(e)
	if len(o.spare) < maxSpareEntries {
		o.spare = append(o.spare, e)
	}
	o.fewer.Broadcast()
}
