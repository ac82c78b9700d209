package torture

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func streams(t *probeRun) error {
	s, err := t.openStateful()
	if err != nil {
		return err
	}
	t.usedWorkload = true
	whole, err := s.withListeners()
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(whole.seen[:len(whole.seen)-1], func(e wire.SSE) bool { return e.ID != "" }) {
		t.notTested("resuming a stream", "no event before the response had an id", "--tool, with a call that reports progress")
		return nil
	}
	// A stream is resumed once after its call has ended, and once while it runs.
	for _, late := range []bool{true, false} {
		s, err = t.openSession(s.revision)
		if err == nil {
			err = s.resume(late, progressIn(whole.seen, whole.request))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// progressIn returns the values of the progress that events report for a request.
func progressIn(events []wire.SSE, request string) (values []string) {
	token := wire.Parse(request).ID
	for _, e := range events {
		m := messageOf(e)
		if m.Method == "notifications/progress" && wire.ID(m.Param("progressToken").Raw).Key() == token {
			values = append(values, m.Param("progress").Raw)
		}
	}
	return values
}

// wholeCall makes the slow call and reads all of it.
func (s *session) wholeCall() (*exchange, error) {
	x := s.post(s.request(s.work.slow))
	defer x.drop()
	if !x.ok() {
		return nil, x.failure("making a call")
	}
	if !x.until(s.Timeout, answers(x.request)) {
		return nil, skipped("the call's stream ended or stalled before its response; name another call with --tool")
	}
	s.countCall(time.Since(x.start))
	return x, nil
}

// withListeners makes a call while GET streams are open, so that the checks see whether its messages come on several.
func (s *session) withListeners() (*exchange, error) {
	heads := make(chan *exchange, 2)
	for range cap(heads) {
		s.readers.Go(func() { heads <- s.listen("") })
	}
	// A server may hold back the head of a stream until it has something to say.
	var listeners []*exchange
	collect := func(limit time.Duration) {
		timeout := time.After(limit)
		for len(listeners) < cap(heads) {
			select {
			case x := <-heads:
				listeners = append(listeners, x)
			case <-timeout:
				return
			}
		}
	}
	collect(s.Grace / 2)
	call, err := s.wholeCall()
	if err != nil {
		return nil, err
	}
	collect(slowCall)
	// They stay open until the probe ends, so that a copy counts even if it comes later than this.
	for _, x := range listeners {
		x.until(slowCall, never)
	}
	return call, nil
}

// resume drops a call's stream at its first event id, and then asks for the rest. If late, another whole call comes between.
// Usual is the progress that the call reports when it is not disturbed.
func (s *session) resume(late bool, usual []string) error {
	first := s.post(s.request(s.work.slow))
	if !first.ok() {
		return first.failure("making a call")
	}
	done := answers(first.request)
	first.until(s.Timeout, func(e wire.SSE) bool { return done(e) || e.ID != "" && (e.IsMessage() || len(usual) < 2) })
	first.drop()
	if len(first.seen) == 0 {
		return nil
	}
	last := first.seen[len(first.seen)-1]
	if last.ID == "" || done(last) {
		return nil
	}
	if late {
		other, err := s.wholeCall()
		if err != nil {
			return err
		}
		if !slices.Equal(progressIn(other.seen, other.request), usual) {
			usual = nil // it varies, so a gap would prove nothing
		}
		s.pause(slowCall)
	} else {
		usual = nil
	}
	cursor := last.ID
	rest := s.listen(cursor)
	// The server may not have noticed yet that the first connection is gone.
	for try := 0; try < retries && rest.status == http.StatusConflict; try++ {
		if !s.pause(s.Grace / retries) {
			break
		}
		rest.drop()
		rest = s.listen(cursor)
	}
	defer rest.drop()
	if !rest.ok() || !rest.isSSE {
		s.endRunIfUnauthorized(rest.status)
		what := "resuming the stream of a call that is running"
		if late {
			what = "resuming the stream of a call that has ended"
		}
		s.notTested(what, fmt.Sprintf("the server gives its events ids, but answered with status %d", rest.status), "")
		return nil
	}
	answered := rest.until(s.patience(), done)
	// A server may end a connection at any time, and expects to be polled.
	for try := 0; try < retries && !answered && rest.ended; try++ {
		if !s.pause(retryOf(rest.seen)) {
			break
		}
		before := rest.seen
		for _, e := range before {
			cursor = cmp.Or(e.ID, cursor)
		}
		rest = s.listen(cursor)
		rest.seen = before
		answered = rest.until(s.patience(), done)
		rest.drop()
	}
	// Resuming is optional: a server may number its events, ignore Last-Event-ID and open an ordinary GET stream.
	if late && !answered && len(progressIn(rest.seen, first.request)) == 0 && s.ctx.Err() == nil {
		s.notTested("resuming a stream", "the server replayed nothing after Last-Event-ID, so it seems not to resume streams", "")
		return errProbeDone
	}
	return s.compare(first, rest, answered, usual)
}

func retryOf(events []wire.SSE) time.Duration {
	wait := slowCall
	for _, e := range events {
		if d, err := time.ParseDuration(e.Retry + "ms"); err == nil {
			wait = max(d, slowCall)
		}
	}
	return wait
}

// compare finds what a resumption lost, which takes knowing the call's usual course. The checks find what it repeated.
func (s *session) compare(first, rest *exchange, answered bool, usual []string) error {
	call := s.describe(first.request)
	got := progressIn(slices.Concat(first.seen, rest.seen), first.request)
	switch {
	case s.ctx.Err() != nil:
		return s.ctx.Err()
	case !answered:
		s.reportFinding("sse.event-lost", first.ref(),
			"the server resumed the stream of %s, but its response never came on it", call)
	case len(got) < len(usual):
		s.reportFinding("sse.event-lost", first.ref(),
			"across a resumption %s reported progress %v, and undisturbed %v", call, got, usual)
	default:
		return nil
	}
	return errProbeDone
}
