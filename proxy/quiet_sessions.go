package proxy

import (
	"container/list"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file keeps the table of HTTP sessions small. A bridge owns its sessions, and so can end a quiet one. A reverse proxy
// can only forget it: the peers may go on, and faults must then carry on where they were.

const (
	maxForgotten = 20_000 // forgotten sessions of which faults still remember something
	maxSpared    = 1000   // sessions beyond MaxSessions that stay because a fault holds a message of theirs
)

// forgottenSessions are closed in the recording, but not for the faults.
type forgottenSessions struct {
	byKey map[string]*list.Element
	order list.List // of *session, longest forgotten first
}

func (f *forgottenSessions) put(key string, s *session) {
	if f.byKey == nil {
		f.byKey = map[string]*list.Element{}
	}
	f.byKey[key] = f.order.PushBack(s)
}

// take removes and returns the session with a key, or nil.
func (f *forgottenSessions) take(key string) *session {
	element := f.byKey[key]
	if element == nil {
		return nil
	}
	delete(f.byKey, key)
	return f.order.Remove(element).(*session)
}

// sessionAt returns the session with a key, or nil. One that was forgotten comes back under a new name.
func (p *Proxy) sessionAt(key string) *session {
	if s := p.keys[key]; s != nil {
		return s
	}
	s := p.forgotten.take(key)
	if s != nil {
		p.makeRoom()
		s.Unpack()
		p.keys[key] = s
		p.list(s)
	}
	return s
}

// forget takes a reverse proxy's session, which has no exchange, out of the table. If faults have a use for it, it is kept aside.
func (p *Proxy) forget(s *session, reason wire.Reason) {
	findable := len(s.keys) == 1 && p.keys[s.keys[0]] == s
	if !findable || !p.engine.Remembers(&s.Link) || p.holdsFor(s) {
		p.closeHTTP(s, reason)
		return
	}
	p.unbind(s)
	p.unlist(s, reason)
	s.Pack()
	s.lastPost = caller{}
	p.forgotten.put(s.keys[0], s)
	if p.forgotten.order.Len() > maxForgotten {
		oldest := p.forgotten.order.Front().Value.(*session)
		p.endForgotten(oldest.keys[0])
	}
}

// endForgotten drops what faults remember of the forgotten session with a key, if there is one.
func (p *Proxy) endForgotten(key string) {
	if s := p.forgotten.take(key); s != nil {
		p.engine.End(&s.Link, time.Now()) // nothing is held for it, so there are no actions
	}
}

func (p *Proxy) holdsFor(s *session) bool { return p.engine.Holding(&s.Link, "", "") }

// makeRoom reports whether one more session fits. A reverse proxy only forgets a session; it refuses nobody.
func (p *Proxy) makeRoom() bool {
	if len(p.sessions) < p.opts.MaxSessions {
		return true
	}
	canSpare := len(p.sessions) < p.opts.MaxSessions+maxSpared
	var oldest *session
	open := 0
	for _, s := range p.sessions {
		if s.closing != "" || s.Client != wire.HTTP {
			continue
		}
		open++
		quieter := len(s.exchanges) == 0 && (oldest == nil || s.LastActive.Before(oldest.LastActive))
		if quieter && (!canSpare || !p.holdsFor(s)) {
			oldest = s
		}
	}
	if open < p.opts.MaxSessions {
		return true
	}
	if p.bridged {
		return false
	}
	if oldest != nil {
		p.forget(oldest, wire.ReasonEvicted)
	}
	return true
}

// closeIdle runs on the idle timer.
func (p *Proxy) closeIdle() {
	p.lock()
	defer p.unlock()
	now, next := time.Now(), p.opts.IdleTimeout
	p.noteAwake(now)
	awakeFor := now.Sub(p.awake.resumedAt) // what clients sent during a suspension may still be unread
	for _, s := range p.sessions {
		if s.Client != wire.HTTP || s.closing != "" {
			continue
		}
		switch left := p.opts.IdleTimeout - min(s.Idle(now), awakeFor); {
		case left > 0:
			next = min(next, left)
		case p.bridged:
			p.closeHTTP(s, wire.ReasonExpired)
		case len(s.exchanges) == 0 && !p.holdsFor(s):
			p.forget(s, wire.ReasonExpired)
		}
	}
	if !p.closed {
		p.idleTimer.Reset(max(next, p.opts.IdleTimeout/20))
	}
}
