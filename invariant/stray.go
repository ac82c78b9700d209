package invariant

import (
	"slices"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// maxCounted is the id above which a client is taken to draw its ids at random.
const maxCounted = 10_000

// misanswer notes a response that matched no request, and so may explain one that gets none.
func (p *peer) misanswer() {
	p.misanswers = append(p.misanswers, p.session.seq)
	if len(p.misanswers) > maxSuspects {
		p.hindered, p.misanswers = max(p.hindered, p.misanswers[0]), p.misanswers[1:]
	}
}

// awaited returns the first few of the open requests that a response could be meant for.
func (p *peer) awaited(m *message) (open []*request) {
	if m.x != nil && m.x.method != "GET" && p.side == wire.Server && p.transport == wire.HTTP && (len(m.x.given) > 0 || m.x.posted) {
		return slices.DeleteFunc(slices.Clone(m.x.given), func(r *request) bool { return !r.IsOpen() })
	}
	for r := range p.Given.Open() {
		if r.Note.method != "subscriptions/listen" {
			open = append(open, r)
			if len(open) == maxSuspects {
				break
			}
		}
	}
	return open
}

func (p *peer) answersStranger(m *message) {
	p.misanswer()
	switch {
	case m.blamed:
	case p.answersNotificationPost(m):
	case !isID(m.ID):
		m.blame(badID, "a response has the id %s, which is neither a string nor an integer", m.id)
	case !m.sawAllRequests() && !p.postdates(m) || p.Given.Lost && m.scope == "":
	case m.sawAllRequests() && p.leaks(m, "the response to", func(r *request) bool { return r.ID == m.id }):
	default:
		guess := ""
		if open := p.awaited(m); len(open) > 0 {
			guess = "; it may be meant for " + describe(open[0])
		}
		m.blame(unknownID, "a response has the id %s, which no request had%s", m.id, guess)
	}
}

// postdates reports whether a response cannot be for a request from before the recording: it is the JSON body of a POST
// that was seen, or its id is above the first of a client that counts.
func (p *peer) postdates(m *message) bool {
	s := p.session
	if p.side != wire.Server || s.perPost || !s.seenSince(s.first) {
		return false
	}
	if x := m.x; x != nil {
		return p.transport == wire.HTTP && x.contentType == typeJSON && len(x.given) > 0
	}
	first, counts := number(string(s.firstID))
	id, numbered := number(string(m.id))
	return counts && numbered && first < maxCounted && id > first
}

func (p *peer) answersNotificationPost(m *message) bool {
	if p.side != wire.Server || p.transport != wire.HTTP || m.x == nil || !m.x.notifies || len(m.x.given) > 0 {
		return false
	}
	m.x.judged = true
	return m.blame(answeredNotification, "the POST of a notification was answered with a response")
}

// answersNobody judges a response whose id is null or missing.
func (p *peer) answersNobody(m *message) {
	s, open := p.session, p.awaited(m)
	probing := slices.ContainsFunc(open, func(r *request) bool { return r.Note.method == "server/discover" })
	if m.blamed || p.unreadable > 0 || probing {
		p.unreadable = max(0, p.unreadable-1)
		p.misanswer()
		return
	}
	onItsPost := len(open) > 0 && m.lane() != "" && open[0].Stream == m.lane()
	switch {
	case p.answersNotificationPost(m):
	case m.Error != "" && !m.sawAllRequests(): // it may answer something unreadable that was missed
		p.misanswer()
	case len(open) == 0 && p.notified:
		m.blame(answeredNotification, "a notification was answered with a response that has no id")
	case len(open) == 0:
		m.blame(badID, "a response has no id")
	case !p.notified || onItsPost:
		p.misanswer()
		m.blame(badID, "a response has no id; it may be meant for %s", describe(open[0]))
	case len(p.suspects) < maxSuspects:
		p.misanswer()
		p.suspects = append(p.suspects, suspect{place{s.seq, m.Raw}.kept(), open})
	}
}

// settleSuspects decides what the responses without an id were, as far as is known, or finally.
func (p *peer) settleSuspects(finally bool) {
	p.suspects = slices.DeleteFunc(p.suspects, func(sus suspect) bool {
		i := slices.IndexFunc(sus.open, func(r *request) bool { return r.Answered == 0 })
		switch {
		case i < 0:
			p.misanswers = slices.DeleteFunc(p.misanswers, func(seq int64) bool { return seq == sus.seq })
			p.blameAt(answeredNotification, p.Revision(), sus.place, "a notification was answered with a response that has no id")
		case finally:
			p.blameAt(badID, p.Revision(), sus.place, "a response has no id; it may be meant for %s", describe(sus.open[i]))
		}
		return i < 0 || finally
	})
}
