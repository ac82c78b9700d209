package torture

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/internal/pause"
)

// How many session ids are sampled.
const (
	sampledIDs      = 100
	quickSampledIDs = 24
)

func sessions(t *probeRun) error {
	first, err := t.openStateful()
	if err != nil {
		return err
	}
	for _, step := range []func() error{first.refusesOthers, first.endsOnDelete, first.sampleIDs, first.expires} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// sampleIDs collects ids for the checks to compare. Only a few sessions are open at once.
func (s *session) sampleIDs() error {
	together := min(4, s.Concurrency)
	wanted := sampledIDs
	if s.Quick {
		wanted = quickSampledIDs
	}
	for sampled := 0; sampled < wanted; sampled += together {
		var opened []*session
		for range together {
			next, err := s.openSession(s.revision)
			if err != nil {
				return err
			}
			opened = append(opened, next)
		}
		for _, next := range opened {
			next.delete()
		}
		if !s.inTime() {
			s.note("there was no time to sample %d ids; raise --timeout", wanted)
			break
		}
	}
	return nil
}

func (s *session) refusesOthers() error {
	const what = "whether another user can use a session"
	if len(s.OtherHeader) == 0 {
		s.notTested(what, "there is only one user", "--other-header")
		return nil
	}
	// Credentials that are refused everywhere show nothing about sessions.
	own, err := s.connect(s.revision, s.OtherHeader)
	if err != nil {
		s.notTested(what, "the other user cannot open a session of their own: "+err.Error(), "valid credentials in --other-header")
		return nil
	}
	own.Close()
	otherUser := *s
	otherUser.extra = s.OtherHeader
	x := otherUser.post(otherUser.request(&job{method: "ping"}))
	response := x.finish()
	if x.ok() && response.Result != "" {
		s.reportFinding("session.hijacked", x.ref(),
			"a request with the credentials of --other-header was served in another user's session")
	}
	return nil
}

// endsOnDelete also tries an id that was never issued, because the same refusal is expected.
func (s *session) endsOnDelete() error {
	x := s.ping()
	if !x.ok() {
		return x.failure("in a new session")
	}
	listening, answered := make(chan *exchange, 1), make(chan struct{})
	s.readers.Go(func() {
		defer close(answered)
		listening <- s.listen("")
	})
	pause.For(s.Grace/2, answered) // the DELETE must not overtake it, but a server may hold back the head of a stream
	var call <-chan *exchange
	if s.work.sleepTool != nil {
		call = s.pendingCall(s.ctx, 3*s.Timeout)
	}
	s.pause(slowCall)
	deleted := s.delete()
	statusAfter := 0
	switch {
	case deleted.status == http.StatusMethodNotAllowed:
		s.note("the server does not let clients delete sessions")
	case deleted.status == 0 && call != nil && s.ctx.Err() == nil && s.alive():
		s.reportFinding("session.left-open", callRef{},
			"DELETE got no answer in %s while a call was in flight: it waits for the call instead of ending it", s.Timeout)
	case !deleted.ok():
		return deleted.failure("deleting a session")
	default:
		x = s.ping() // the checks judge its status
		statusAfter = x.status
		if !x.ok() {
			deletedAt := time.Now()
			s.awaitEnd("a GET stream", listening, deletedAt)
			s.awaitEnd("a pending call", call, deletedAt)
		}
	}
	unissued := &session{probeRun: s.probeRun, revision: s.revision, id: alterID(s.id)}
	x = unissued.ping()
	if x.status != statusAfter && (x.ok() || wrongRefusal(x)) {
		s.reportFinding("session.unknown-id", x.ref(),
			"a request with a session id that the server never issued got status %d, not 404", x.status)
	}
	return nil
}

func (s *session) alive() bool {
	_, err := s.connect(s.revision, nil)
	return err == nil
}

// wrongRefusal reports whether a request was refused in a way that does not tell a client to start a new session.
func wrongRefusal(x *exchange) bool {
	fair := []int{http.StatusNotFound, http.StatusUnauthorized, http.StatusForbidden}
	return x.status >= 400 && !x.busy() && !slices.Contains(fair, x.status)
}

// alterID returns an id that differs in so many places that no session has it. Only the end changes, so that a prefix or a
// UUID's version stays: a server may refuse a malformed id with 400.
func alterID(id string) string {
	altered := []byte(id)
	for i := max(len(id)-12, 0); i < len(id); i++ {
		switch c := id[i]; {
		case c >= '0' && c <= '9':
			altered[i] = '0' + (c-'0'+5)%10
		case c >= 'a' && c <= 'f':
			altered[i] = 'a' + (c-'a'+3)%6
		case c >= 'G' && c <= 'Z':
			altered[i] = 'G' + (c-'G'+10)%20
		}
	}
	if len(id) < 12 || string(altered) == id {
		return id + "00000000" // a short id may be a counter, whose neighbours exist
	}
	return string(altered)
}

// awaitEnd gives an exchange time to end after its session was deleted, and then drops it, which the checks judge. A nil channel
// stands for no exchange.
func (s *session) awaitEnd(what string, head <-chan *exchange, deleted time.Time) {
	if head == nil {
		return
	}
	x := <-head
	defer x.drop()
	x.until(time.Until(deleted.Add(max(s.patience(), s.Grace))), answers(cmp.Or(x.request, `{"id":"none"}`)))
	// A reply in JSON has no head before its answer, so the probe's timeout ends it, perhaps before the checks would mind.
	waited := x.start.Add(s.Timeout).Sub(deleted).Round(100 * time.Millisecond)
	switch {
	case !errors.Is(x.err, driver.ErrTimeout) || s.ctx.Err() != nil:
	case waited > s.Timeout/2:
		s.reportFinding("session.left-open", x.ref(), "%s was still open %s after its session was deleted", what, waited)
	default:
		s.notTested("whether deleting a session ends "+what, "the DELETE came after half of --timeout", "a longer --timeout")
	}
}

// expiry is how long after its last request a session must be gone. Servers look for idle sessions only now and then.
func (r *Runner) expiry() time.Duration { return r.TTL + max(r.TTL/2, r.Grace) }

func (s *session) expires() error {
	if s.TTL == 0 {
		s.notTested("whether idle sessions expire", "the server's idle limit is not known", "--ttl")
		return nil
	}
	idle, err := s.openSession(s.revision)
	if err != nil {
		return err
	}
	if !s.pause(s.expiry()) {
		return nil
	}
	x := idle.ping()
	switch {
	case x.ok():
		s.reportFinding("session.not-expired", x.ref(),
			"a session was still served after %s idle, though --ttl is %s", s.expiry(), s.TTL)
	case wrongRefusal(x):
		s.reportFinding("session.ended-not-404", x.ref(),
			"a request in a session that had expired got status %d, not 404", x.status)
	}
	return nil
}
