package invariant

import (
	"github.com/mcpmitm/mcpmitm/sessions"
)

func (p *peer) cancels(m *message) {
	id := ownKey(m.params.get("requestId"))
	p.judgeTimeout(m, id)
	if r := p.Asked.Find(id, m.scope, ""); r != nil {
		p.cancel(&p.Asked, r)
	}
}

func (p *peer) isCancelled(m *message) {
	if r := p.Given.Find(ownKey(m.params.get("requestId")), m.scope, ""); r != nil {
		p.cancel(&p.Given, r)
	}
}

func (p *peer) cancel(ledger *sessions.Ledger[note], r *request) {
	if r.IsOpen() {
		r.Note.cancelled, r.Note.ended = p.session.seq, p.session.now
		ledger.Close(r)
	}
}
