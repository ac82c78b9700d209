package invariant

// This file says which checks see which messages. For what a peer sends, the more specific checks come first.

func (p *peer) asks(m *message, r *request) {}

func (p *peer) isAsked(m *message, r *request) {}

func (p *peer) answers(m *message, r *request) {
	p.learn(m, r)
	p.judgeCode(m)
}

func (p *peer) isAnswered(m *message, r *request) { p.learn(m, r) }

func (p *peer) notifies(m *message) {
	if m.Method == "notifications/cancelled" {
		p.cancels(m)
	}
}

func (p *peer) isNotified(m *message) {
	if m.Method == "notifications/cancelled" {
		p.isCancelled(m)
	}
}
