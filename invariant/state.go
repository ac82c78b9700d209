package invariant

import (
	"math"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file has what all checks share. What only one family needs is a field here, of a type in that family's file.

const (
	forever = math.MaxInt64 // a seq or a time after all others

	// Each ledger remembers up to maxRecent requests, and fewer as the sessions that share allRecent grow in number.
	maxRecent = 4096
	minRecent = 32
	allRecent = 16 * maxRecent

	maxUndecided = 64 // entries in any list that waits for later events to explain it
)

// session is what is known of one conversation.
type session struct {
	*timeline
	checker        *Checker
	name           string
	client, server peer

	firstSeq   int64
	sawOpen    bool // its session.open was seen
	sawStart   bool // no message came before the first that was seen
	hadRequest bool
	closed     bool    // its session.close was seen
	firstID    wire.ID // of its first request, if that was the client's
	lastUnread int64   // the seq of the latest message that could not be read
	lastFault  int64   // the seq of the latest fault that may have cost time

	stopped     bool // the proxy was told to stop, or the recording ended
	dropped     []droppedCall
	offer       offerState
	story       *story
	process     processState
	ending      serverEnding
	stderr      stderrTail
	provocation provocation
	http        httpState
	cursors     bounded[uint64, *listPage] // the page that each leads to
	hadRounds   bounded[uint64, bool]      // by method and name

	roundStates  bounded[uint64, bool] // each requestState that the client was given
	elicitations bounded[uint64, bool] // each elicitationId that the server sent
}

// peer is one side of a session, with its own view of it.
type peer struct {
	sessions.View[note]
	session   *session
	side      wire.Side
	transport wire.Transport
	ours      bool // played by mcpmitm, and so never reported

	leftSeq      int64 // from which it could send no more
	leftAt       time.Duration
	excusedUntil int64 // it is not held to answer the requests up to this seq, since a fault may have kept it from that

	pairing        pairingState
	handshake      handshakeState
	cancels        cancelState
	tools          toolList
	tasks          taskState
	givenCursors   bounded[uint64, bool]
	ackedWithoutID bool // it acknowledged a listen without saying which
}

// request is a request in one peer's view.
type request = sessions.Entry[note]

// note is what the checks remember of a request.
type note struct {
	seq, cancelledSeq int64
	at, endedAt       time.Duration // it ends with its answer or its cancellation
	method, name      string
	excerpt           string // until it is answered
	revision          wire.Revision
	page              *listPage

	wait                         waitState
	progress                     float64
	progressStream, answerStream uint64 // digests of ownStream; zero before the first such message

	task      uint64 // the digest of the id of the task that it became
	aboutTask uint64 // likewise, of the task that it names

	// Thousands of notes are kept, so the small fields stand together, where they need no padding.
	capabilities capabilities // those that a modern request declares
	lacksMeta    bool
	setsLogLevel bool
	changes      uint8 // what a listen asks for
	acknowledged bool

	doubtful    bool // it or its answer was malformed or refused, so neither an answer nor the lack of one proves anything
	flawed      bool // its envelope was malformed
	sharesID    bool // with another open request, so that an answer or a cancellation could be for either
	sharedToken bool // another request may still be using its token
	largeID     bool // mcpmitm gave it an id that a float cannot hold
	inBatch     bool
	faulted     bool // a fault changed or delayed it
	fate        fate
	streamLost  bool // the stream for its answer was taken away
	waitJudged  bool // a finding says that it had no answer in time

	namesRevision  bool
	hasCursor      bool
	wantsTask      bool // it has a task member, so that it may get a task
	asksForTask    bool // and that member is well formed
	undeclaredMode bool // of an elicitation
	toolChoice     toolChoice
}

func newSession(c *Checker, name string) *session {
	s := &session{timeline: &c.timeline, checker: c, name: name, firstSeq: c.seq, story: c.accounts.open(name)}
	s.client = peer{session: s, side: wire.Client, transport: wire.Stdio}
	s.server = peer{session: s, side: wire.Server, transport: wire.Stdio}
	return s
}

// peer returns one side of the session, or nil for the proxy.
func (s *session) peer(side wire.Side) *peer {
	switch side {
	case wire.Client:
		return &s.client
	case wire.Server:
		return &s.server
	}
	return nil
}

func (p *peer) other() *peer { return p.session.peer(p.side.Other()) }

// here is the place of the current event, for a finding that quotes no message.
func (s *session) here() place { return place{seq: s.seq} }

// seenSince reports whether nothing in the session has been missed since an event.
func (s *session) seenSince(seq int64) bool { return seq > s.lastUnread && seq > s.lastGap }

// seenWhole reports whether nothing in the session has been missed at all, so that what was not seen did not happen.
func (s *session) seenWhole() bool { return s.sawStart && s.seenSince(s.firstSeq) }

func (s *session) recentLimit() int {
	return min(maxRecent, max(minRecent, allRecent/s.checker.sessions.len()))
}

// describe names a request for a person.
func describe(r *request) string {
	return "request " + string(r.ID) + " (" + strings.TrimSpace(r.Note.method+" "+r.Note.name) + ")"
}
