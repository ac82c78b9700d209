package sessions

import "github.com/mcpmitm/mcpmitm/sessions/wire"

// History follows the events of a recording, to tell its readers which request each message belongs to. The zero value
// is ready for use.
type History struct {
	sessions map[string]*Session
}

// Observe is given every event, in order. For a message it returns the request that the message is, answers or cancels.
func (h *History) Observe(e *wire.Event) *Call {
	if e.Type == wire.EventSessionClose {
		delete(h.sessions, e.Session)
	}
	if e.Type != wire.EventMessage || e.From == wire.Proxy && len(e.Faults) > 0 {
		return nil
	}
	s := h.sessions[e.Session]
	if s == nil {
		if h.sessions == nil {
			h.sessions = map[string]*Session{}
		}
		s = New(e.Session, e.Time)
		h.sessions[e.Session] = s
	}
	from := e.From
	if from == wire.Proxy {
		from = e.To.Other()
	}
	call := s.Observe(from, e.Stream, &e.Message, e.Time)
	if call != nil && call.Seq == 0 {
		call.Seq = e.Seq
	}
	return call
}

// Session returns an open session by name, or nil.
func (h *History) Session(name string) *Session { return h.sessions[name] }
