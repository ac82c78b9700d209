package invariant

import (
	"net/http"
	"slices"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file judges the responses that match no request.

// maxCountedID is the id above which a client is taken to draw its ids at random.
const maxCountedID = 10_000

// responseWithoutID answered a notification if all of the requests that were open at the time get other answers.
type responseWithoutID struct {
	place
	open []*request
}

// noteUnmatched notes a response that matched no request, and so may explain one that gets none.
func (p *peer) noteUnmatched() {
	p.pairing.unmatched = append(p.pairing.unmatched, p.session.seq)
	if len(p.pairing.unmatched) > maxUndecided {
		p.excuse(p.pairing.unmatched[0])
		p.pairing.unmatched = p.pairing.unmatched[1:]
	}
}

// candidates returns the first few of the open requests that a response could be meant for.
func (p *peer) candidates(m *message) (open []*request) {
	x := m.exchange
	inPost := x != nil && x.method != http.MethodGet && (len(x.given) > 0 || x.posted)
	if inPost && p.side == wire.Server && p.transport == wire.HTTP {
		return slices.DeleteFunc(slices.Clone(x.given), func(r *request) bool { return !r.IsOpen() })
	}
	for r := range p.Given.Open() {
		if !isListen(r) {
			open = append(open, r)
		}
		if len(open) == maxUndecided {
			break
		}
	}
	return open
}

func (p *peer) judgeUnknownID(m *message) {
	p.noteUnmatched()
	if m.reported {
		return
	}
	p.judgeNotificationPost(m)
	switch {
	case m.reported:
		return
	case !isID(m.ID):
		m.report(badID, "a response has the id %s, which is neither a string nor an integer", m.id)
		return
	case !m.sawAllRequests() && !p.cannotAnswerUnseen(m), p.Given.Lost && m.scope == "":
		return
	case m.sawAllRequests():
		p.judgeLeak(m, "the response to", func(r *request) bool { return r.ID == m.id })
	}
	if m.reported {
		return
	}
	guess := ""
	if open := p.candidates(m); len(open) > 0 {
		guess = "; it may be meant for " + describe(open[0])
	}
	m.report(unknownID, "a response has the id %s, which no request had%s", m.id, guess)
}

// cannotAnswerUnseen reports whether a response cannot be for a request from before the recording: it is the JSON body of
// a POST that was seen, or the client counts its ids up and this one is above the first that was seen.
func (p *peer) cannotAnswerUnseen(m *message) bool {
	s := p.session
	if p.side != wire.Server || s.http.idsPerPost || !s.seenSince(s.firstSeq) {
		return false
	}
	if x := m.exchange; x != nil {
		return p.transport == wire.HTTP && x.contentType == typeJSON && len(x.given) > 0
	}
	first, firstIsNumber := number(string(s.firstID))
	id, isNumber := number(string(m.id))
	return firstIsNumber && isNumber && first < maxCountedID && id > first
}

// judgeNotificationPost reports a response that is the answer to a POST with only a notification in it.
func (p *peer) judgeNotificationPost(m *message) {
	x := m.exchange
	if p.side == wire.Server && p.transport == wire.HTTP && x != nil && x.hasNotification && len(x.given) == 0 {
		x.responseReported = true
		m.report(answeredNotification, "the POST of a notification was answered with a response")
	}
}

// judgeMissingID judges a response whose id is null or missing.
func (p *peer) judgeMissingID(m *message) {
	state, open := &p.pairing, p.candidates(m)
	probing := slices.ContainsFunc(open, func(r *request) bool { return r.Note.method == "server/discover" })
	if m.reported || state.unreadable > 0 || probing {
		state.unreadable = max(0, state.unreadable-1)
		p.noteUnmatched()
		return
	}
	onItsPost := len(open) > 0 && m.ownStream() != "" && open[0].Stream == m.ownStream()
	p.judgeNotificationPost(m)
	switch {
	case m.reported:
	case m.Error != "" && !m.sawAllRequests(): // it may answer something unreadable that was missed
		p.noteUnmatched()
	case len(open) == 0 && state.gotNotification:
		m.report(answeredNotification, "a notification was answered with a response that has no id")
	case len(open) == 0:
		m.report(badID, "a response has no id")
	case !state.gotNotification || onItsPost:
		p.noteUnmatched()
		m.report(badID, "a response has no id; it may be meant for %s", describe(open[0]))
	case len(state.withoutID) < maxUndecided:
		p.noteUnmatched()
		state.withoutID = append(state.withoutID, responseWithoutID{m.place().kept(), open})
	}
}

// judgeResponsesWithoutID reports those whose meaning has become clear, and at the end of the session all the others.
func (p *peer) judgeResponsesWithoutID(atEnd bool) {
	state := &p.pairing
	var undecided []responseWithoutID
	for _, response := range state.withoutID {
		i := slices.IndexFunc(response.open, func(r *request) bool { return r.Answered == 0 })
		switch {
		case i < 0:
			state.unmatched = slices.DeleteFunc(state.unmatched, func(seq int64) bool { return seq == response.seq })
			p.reportAt(answeredNotification, p.Revision(), response.place, "a notification was answered with a response that has no id")
		case atEnd:
			p.reportAt(badID, p.Revision(), response.place, "a response has no id; it may be meant for %s", describe(response.open[i]))
		default:
			undecided = append(undecided, response)
		}
	}
	state.withoutID = undecided
}
