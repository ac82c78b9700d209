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
	timeline
	findings       findings
	accounts       accounts
	untested       []wire.NotTested
	skipUnanswered bool   // as in wire.Header
	command        string // that made the recording
	serverWorked   bool   // the server has been seen to answer, in any session
	target         string // the server's host, if there is only one
	targetPath     string
	targetAddress  address

	sessions bounded[string, *session]
	latest   *session // the last one looked up, which the next event is likely to be of
	sawOpen  bool     // the recording has session.open events
	scratch  message

	// What the families of checks remember across sessions.
	tools            sharedTools
	rounds           bounded[uint64, *round]
	sessionIDs       sessionIDs
	taskOwners       bounded[uint64, source] // by host and task id
	closed           []*session              // the last to close on an HTTP server, whose answers may still reach another
	tracer           tracer
	waiting          waiting
	signIns          signIns
	agent            agent
	lastCapabilities capabilityCache
	lastURL          urlCache
}

// timeline is where the checker stands among the events.
type timeline struct {
	seq     int64
	now     time.Duration // since 1970, less suspended; zero if the events have no times
	lastGap int64         // the seq of the latest gap
	grace   time.Duration

	suspended time.Duration // for which the proxy did not run, in all
	resumedAt time.Duration // now, when it last began to run again
}

// advance moves to the time of an event, as exact as a recording has it. Time stands still while the proxy is suspended.
func (t *timeline) advance(e *wire.Event) {
	if e.Time.IsZero() {
		return
	}
	t.suspended += time.Duration(max(e.SuspendedMS, 0)) * time.Millisecond
	t.now = max(time.Duration(e.Time.UnixMicro())*time.Microsecond-t.suspended, t.resumedAt)
	if e.SuspendedMS > 0 {
		t.resumedAt = t.now
	}
}

// wallClock is the time that the peers' own clocks show. It is for what expires, and for waits that must not be too short.
func (t *timeline) wallClock() time.Duration { return t.now + t.suspended }

// suspendedSince reports whether a suspension may have held up a message that was seen at a time, or what followed it.
func (t *timeline) suspendedSince(at time.Duration) bool {
	return t.suspended > 0 && at < t.resumedAt+t.grace
}

// New returns a checker for the events that follow a header.
func New(h wire.Header) *Checker {
	c := &Checker{
		timeline:       timeline{grace: cmp.Or(time.Duration(h.GraceMS)*time.Millisecond, defaultGrace)},
		findings:       findings{allow: slices.Clone(h.Allow), tallies: map[tallyKey]*tally{}},
		skipUnanswered: skipsUnanswered(h),
		command:        h.Command,
		sawOpen:        h.Version != "", // mcpmitm writes them, even if the first one has been lost
		target:         hostOf(h.Target.URL),
		targetPath:     pathOf(h.Target.URL),
		targetAddress:  parseAddress(h.Target.URL),
		tracer:         tracer{isolated: h.Isolated, active: h.Isolated},
	}
	c.agent.checker = c
	return c
}

// skipsUnanswered reads the header's field. Older recordings and programs say the same by naming the command.
func skipsUnanswered(h wire.Header) bool {
	return h.SkipUnanswered || h.Command == "fuzz" || h.Command == "torture"
}

// Observe is given every event, in order, and returns the findings first seen at it. It keeps no part of the event, and
// does not change it. A message that has only Raw set is parsed here, and events without a Seq are numbered in order.
func (c *Checker) Observe(e *wire.Event) []wire.Finding {
	if e.Type == wire.EventFinding || e.Type == wire.EventAdvice {
		return nil
	}
	if e.Message.Kind == wire.Blank && e.Message.Raw != "" {
		e = withParsedMessage(*e)
	}
	c.seq++
	if e.Seq > 0 {
		c.seq = e.Seq
	}
	c.advance(e)
	c.followWaiting(e)
	switch e.Type {
	case wire.EventGap:
		c.lastGap = c.seq
		c.signIns = signIns{}
	case wire.EventNotice:
		c.noteSignInNotice(e)
	case wire.EventEnd:
		c.accounts.sawEnd = true
	case wire.EventFaults:
		c.noteDropped(e.Of)
	case wire.EventVerdict:
		c.findings.adopt(e.Finding)
	case wire.EventSessionOpen:
		c.onOpen(e)
	case wire.EventMessage, wire.EventDelivery, wire.EventFault, wire.EventHTTPRequest, wire.EventHTTPResponse, wire.EventSSE,
		wire.EventStreamClose, wire.EventExit, wire.EventSurvivors, wire.EventSessionClose, wire.EventHTTPBody, wire.EventStderr,
		wire.EventStartFailed, wire.EventHTTPFailure:
		s := c.sessionOf(e)
		c.followSignIn(e, s)
		if s != nil {
			s.noteReaction(e)
			s.observe(e)
		} else if e.Session == "" {
			c.followOutside(e)
		}
	}
	c.agent.follow(e)
	return c.findings.takeFresh()
}

// withParsedMessage completes an event that was built by hand. One that has a message but no type is a message event.
func withParsedMessage(e wire.Event) *wire.Event {
	e.Type = cmp.Or(e.Type, wire.EventMessage)
	e.Message = wire.Parse(e.Message.Raw)
	return &e
}

// Finish returns the findings that only the end of the events decides. A session that is still open counts as interrupted.
func (c *Checker) Finish() []wire.Finding {
	oldestFirst := func(a, b *session) int { return cmp.Compare(a.firstSeq, b.firstSeq) }
	for _, s := range slices.SortedFunc(c.sessions.values(), oldestFirst) {
		if s.process.exited {
			s.end(wire.ReasonEnd)
		} else {
			s.end(wire.ReasonShutdown)
		}
	}
	c.reportWaiting(forever)
	c.agent.finish()
	return c.findings.takeFresh()
}

// Findings returns the findings so far, with their counts, in the order in which they were found.
func (c *Checker) Findings() []wire.Finding { return copyOf(c.findings.shown) }

// Advice is Findings for advice.
func (c *Checker) Advice() []wire.Finding { return copyOf(c.findings.advice) }

// TakeAdvice returns the advice that was first given since it was last called. Observe and Finish return none.
func (c *Checker) TakeAdvice() []wire.Finding {
	fresh := c.findings.freshAdvice
	c.findings.freshAdvice = nil
	return fresh
}

// Silenced returns the number of findings that the header's Allow left out.
func (c *Checker) Silenced() int { return c.findings.silenced }

func (c *Checker) onOpen(e *wire.Event) {
	c.sawOpen = true
	s := c.addSession(e.Session)
	s.sawOpen = true
	s.sawStart = e.Client != wire.HTTP // an HTTP client's conversation may be older than the proxy
	s.client.transport = wire.Transport(strings.Clone(string(cmp.Or(e.Client, wire.Stdio))))
	s.server.transport = wire.Transport(strings.Clone(string(cmp.Or(e.Server, wire.Stdio))))
	s.client.ours = slices.Contains(e.Own, wire.Client)
	s.server.ours = slices.Contains(e.Own, wire.Server)
}

func (c *Checker) addSession(name string) *session {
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
			c.sessions.put(s.name, s, maxSessions) // so that a session in use is not forgotten
		}
		return s
	}
	// Only session.open says which sides mcpmitm plays itself, so a session is not judged if that may have been missed.
	missedOpen := c.sawOpen && (c.lastGap > 0 || c.sessions.forgot)
	if missedOpen || e.Session == "" && e.Type != wire.EventMessage {
		return nil
	}
	s := c.addSession(e.Session)
	s.firstSeq = cmp.Or(c.lastGap, s.firstSeq) // its start may be in the gap
	return s
}
