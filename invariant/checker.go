package invariant

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	defaultGrace = 2 * time.Second
	maxSessions  = 8192
)

// Checker judges the events of one run or recording. Its state is bounded, and it is not safe for concurrent use.
type Checker struct {
	findings
	grace          time.Duration
	skipUnanswered bool // as in wire.Header

	sessions bounded[string, *session]
	latest   *session
	departed []*session // the last to close on an HTTP server, to which a stray may still belong
	opens    bool       // the recording has session.open events
	gap      int64      // the seq of the last gap
	seq      int64
	now      time.Duration // since 1970, as exact as a recording has it; zero if the events have no times
	scratch  message

	// What follows is shared by the sessions.
	target          string // the server's host, if there is only one
	toolCache       toolCache
	anyToolsChanged int64
	rounds          bounded[uint64, *round]
	ids             bounded[uint64, *sessionID]
	lastIssued      bounded[string, string]        // by host
	holders         bounded[uint64, wire.Revision] // the clients that were given a session id
	sessionless     bounded[uint64, string]        // by host and caller, the session that had a handshake and got no id
	tracer          tracer
	lastOffers      struct {
		raw string
		set capabilities
	}
}

// New returns a checker for the events that follow a header.
func New(h wire.Header) *Checker {
	return &Checker{
		skipUnanswered: skipsUnanswered(h),
		findings:       findings{allow: slices.Clone(h.Allow), tallies: map[tallyKey]*tally{}},
		grace:          cmp.Or(time.Duration(h.GraceMS)*time.Millisecond, defaultGrace),
		opens:          h.Version != "", // mcpmitm writes them, even if the first one has been lost
		target:         hostOf(h.Target.URL),
		tracer:         tracer{isolated: h.Isolated, active: h.Isolated},
	}
}

// skipsUnanswered reads the header's field. Recordings and programs from before it existed say the same by naming the command.
func skipsUnanswered(h wire.Header) bool {
	return h.SkipUnanswered || h.Command == "fuzz" || h.Command == "torture"
}

// Observe is given every event, in order, and returns the findings first seen at it. It keeps no part of the event.
func (c *Checker) Observe(e *wire.Event) []wire.Finding {
	if e.Type == wire.EventFinding {
		return nil
	}
	c.seq++
	if e.Seq > 0 {
		c.seq = e.Seq
	}
	if !e.Time.IsZero() {
		c.now = time.Duration(e.Time.UnixMicro()) * time.Microsecond
	}
	switch e.Type {
	case wire.EventGap:
		c.gap = c.seq
	case wire.EventVerdict:
		c.adopt(e.Finding)
	case wire.EventSessionOpen:
		c.onOpen(e)
	case wire.EventMessage, wire.EventDelivery, wire.EventFault, wire.EventHTTPRequest, wire.EventHTTPResponse, wire.EventSSE,
		wire.EventStreamClose, wire.EventExit, wire.EventSurvivors, wire.EventSessionClose:
		if s := c.sessionOf(e); s != nil {
			s.observe(e)
		}
	}
	return c.takeFresh()
}

// Finish returns the findings that only the end of the events decides. Sessions that are still open prove little.
func (c *Checker) Finish() []wire.Finding {
	for _, s := range slices.SortedFunc(c.sessions.values(), func(a, b *session) int { return cmp.Compare(a.first, b.first) }) {
		s.end(s.lastWord())
	}
	return c.takeFresh()
}

// Findings returns the findings so far, with their counts, in the order in which they were found.
func (c *Checker) Findings() []wire.Finding {
	all := make([]wire.Finding, len(c.shown))
	for i, f := range c.shown {
		all[i] = *f
	}
	return all
}

// Silenced returns the number of findings that the header's Allow left out.
func (c *Checker) Silenced() int { return c.silenced }

func (c *Checker) onOpen(e *wire.Event) {
	s := c.add(e.Session)
	c.opens, s.opened = true, true
	s.client.transport = wire.Transport(strings.Clone(string(cmp.Or(e.Client, wire.Stdio))))
	s.server.transport = wire.Transport(strings.Clone(string(cmp.Or(e.Server, wire.Stdio))))
	s.client.own, s.server.own = slices.Contains(e.Own, wire.Client), slices.Contains(e.Own, wire.Server)
	s.started = e.Client != wire.HTTP // an HTTP client's conversation may be older than the proxy
}

func (c *Checker) add(name string) *session {
	c.latest = newSession(c, strings.Clone(name))
	c.sessions.put(c.latest.name, c.latest, maxSessions)
	return c.latest
}

// sessionOf returns the session of an event, or nil if the event is not to be judged.
func (c *Checker) sessionOf(e *wire.Event) *session {
	if c.latest != nil && c.latest.name == e.Session && e.Session != "" {
		return c.latest
	}
	if s := c.sessions.get(e.Session); s != nil {
		c.latest = s
		if c.sessions.older != nil {
			c.sessions.put(s.name, s, maxSessions)
		}
		return s
	}
	// Where a session.open was missed, nothing says which side is the proxy's own doing.
	if c.opens && (c.gap > 0 || c.sessions.forgot) || e.Session == "" && e.Type != wire.EventMessage {
		return nil
	}
	return c.add(e.Session)
}
