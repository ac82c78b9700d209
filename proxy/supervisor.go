package proxy

import (
	"context"
	"io"
	"net/http"
	"syscall"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/procgroup"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// supervisor runs one server that the proxy opened, from its start until nothing of it is left.
type supervisor struct {
	p       *Proxy
	session *session
	client  end // nil for HTTP clients, which come and go
	server  serverEnd

	mayYetStop func(lingered time.Duration) bool // see RelayedClient; it may be nil

	// Guarded by the proxy's lock.
	inputClosed bool          // the server has been told that no more will come
	outputEnded bool          // the server will send no more
	abandoned   bool          // nobody waits for the server's answers
	hurried     bool          // nor for what faults still hold
	recheck     chan struct{} // wakes supervise
	givenUp     chan struct{} // is closed when a client that reads nothing is no longer waited for
}

// begin opens a session for a client with one connection. The caller must run the result.
func (p *Proxy) begin(
	transport wire.Transport, own bool, header http.Header, stderr io.Writer, client func(*session) end,
) (*supervisor, error) {
	if err := p.enter(); err != nil {
		return nil, err
	}
	p.lock()
	if err := p.vetFaults(transport); err != nil {
		p.unlock()
		p.workers.Done()
		return nil, err
	}
	s := p.openSession(transport, own)
	s.serverStderr = stderr
	p.unlock()

	sup, err := p.startServer(s, header)
	p.lock()
	defer p.unlock()
	if err != nil {
		p.endSession(s, wire.ReasonShutdown)
		p.workers.Done()
		return nil, err
	}
	sup.client = client(s)
	s.toClient, s.toServer = sup.client, sup.server
	if _, overHTTP := sup.server.(*remote); overHTTP && !own {
		s.toClient = toolFilter{sup.client, p, s}
	}
	s.kill = sup.kill
	return sup, nil
}

func (p *Proxy) startServer(s *session, header http.Header) (*supervisor, error) {
	server, err := p.openServer(s, header)
	if err != nil {
		return nil, err
	}
	return &supervisor{p: p, session: s, server: server, recheck: make(chan struct{}, 1), givenUp: make(chan struct{})}, nil
}

func (sup *supervisor) kill(faults []string) { sup.server.stop(true, wire.ReasonFault, faults) }

// run forwards between the two ends until the server is gone and its last message has been delivered.
func (sup *supervisor) run(ctx context.Context) Exit {
	p, s := sup.p, sup.session
	defer p.workers.Done()
	defer context.AfterFunc(ctx, sup.hurry)()
	defer context.AfterFunc(p.ctx, sup.hurry)()

	go sup.readClient() // not waited for: a read from a terminal or an inherited pipe cannot be interrupted
	exit := sup.runServer(func() {
		p.apply(p.engine.End(&s.Link, time.Now()), nil)
		sup.client.closeInput()
		p.waitWritten(sup.client.writes())
	})

	p.lock()
	defer p.unlock()
	reason := wire.ReasonEnd
	if sup.hurried {
		reason = wire.ReasonShutdown
	}
	p.endSession(s, reason)
	return exit
}

// hurry ends the session without waiting for the server's work or for faults. The client gets what it takes in the time
// that the server has to stop.
func (sup *supervisor) hurry() {
	sup.p.lock()
	defer sup.p.unlock()
	if !sup.hurried && sup.client != nil {
		sup.hurried = true
		sup.abandon()
		time.AfterFunc(3*sup.p.opts.Grace, func() { close(sup.givenUp) })
	}
}

// await waits for something that a client can hold up by not reading. It is called without the lock.
func (sup *supervisor) await(done <-chan struct{}) {
	select {
	case <-done:
	case <-sup.givenUp:
	}
}

func (sup *supervisor) readClient() {
	sup.client.read()
	p, s := sup.p, sup.session
	p.lock()
	defer p.unlock()
	if s.ended {
		return
	}
	reason := s.whyOutputEnded(wire.Client)
	p.emit(s, &wire.Event{Type: wire.EventStreamClose, From: wire.Client, Reason: reason})
	if reason == wire.ReasonEnd {
		p.waitDrained(s, wire.Client, func() bool { return sup.hurried || s.ended })
		sup.closeInput()
	}
}

// runServer reads and supervises the server. It calls atEOF, under the lock, once all that the server sent is queued.
func (sup *supervisor) runServer(atEOF func()) (exit Exit) {
	p, s := sup.p, sup.session
	gone, read := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(read)
		sup.server.read()
		p.lock()
		defer p.unlock()
		sup.outputEnded = true
		p.emit(s, &wire.Event{Type: wire.EventStreamClose, From: wire.Server, Reason: s.whyOutputEnded(wire.Server)})
		p.waitDrained(s, wire.Server, func() bool { return sup.hurried || sup.abandoned })
		atEOF()
	}()
	go func() {
		defer close(gone)
		exit = sup.server.wait(sup)
	}()
	sup.supervise(gone, read)
	return exit
}

func (sup *supervisor) closeInput() {
	sup.server.closeInput()
	sup.inputClosed = true
	nudge(sup.recheck)
}

// abandon closes the server's input, and stops waiting for its answers.
func (sup *supervisor) abandon() {
	if c, ok := sup.server.(*child); ok && !c.exited && !sup.inputClosed && !sup.outputEnded {
		c.dismissed = true
	}
	sup.abandoned = true
	sup.closeInput()
	sup.p.released.Broadcast()
}

// clientStoppedReading stops waiting for the server's answers. Between two pipes, a client that can still write decides for
// itself when the server's input ends.
func (sup *supervisor) clientStoppedReading() {
	s := sup.session
	toClient := s.bytesTo(wire.Client)
	if toClient == nil || toClient.shut || s.whyOutputEnded(wire.Client) == wire.ReasonBrokenPipe {
		sup.abandon()
		return
	}
	sup.abandoned = true
	sup.p.released.Broadcast()
}

// supervise ends a server that lingers: one that has seen the end of its input a grace period ago, and has nothing left
// to answer or nobody left to read it. It returns when the server is gone and has been read.
func (sup *supervisor) supervise(gone, read <-chan struct{}) {
	p, grace := sup.p, sup.p.opts.Grace
	var idle *procgroup.Stopwatch // nil while the server has input or work
	var askedToStop *procgroup.Stopwatch
	givenUp := sup.givenUp
	// While the server's input is open, there is only a client that has stopped reading to look out for.
	every := min(max(grace/2, time.Millisecond), time.Second)
	whileEnding := min(max(grace/8, time.Millisecond), 250*time.Millisecond)
	for gone != nil || read != nil {
		select {
		case <-gone:
			gone = nil
		case <-read:
			read = nil
		case <-givenUp:
			read, givenUp = nil, nil
		case <-sup.recheck:
		case <-time.After(every):
		}
		lingers := gone != nil && idle != nil && idle.Elapsed() >= grace
		leftToClient := lingers && sup.mayYetStop != nil && sup.mayYetStop(idle.Elapsed())
		p.lock()
		if !sup.abandoned && read != nil && sup.client != nil && sup.client.stoppedReading() {
			sup.clientStoppedReading()
		}
		if sup.inputClosed || sup.outputEnded || gone == nil {
			every = whileEnding
		}
		switch {
		case gone == nil:
		case askedToStop != nil:
			if askedToStop.Elapsed() >= grace {
				sup.server.stop(true, "", nil)
			}
		case !sup.inputClosed && sup.outlivedSIGTERM():
			p.notice(sup.session, "the server was still running long after the client's SIGTERM; killing it")
			sup.noteLingering(true)
			askedToStop = procgroup.NewStopwatch(nil)
			sup.server.stop(true, "", nil)
		case !sup.inputClosed || !sup.abandoned && sup.working():
			idle = nil
		case idle == nil:
			idle = procgroup.NewStopwatch(sup.processGroup())
		case leftToClient && !sup.hurried:
			sup.noteLingering(false)
		case lingers:
			sup.noteLingering(sup.mayYetStop != nil && !sup.hurried)
			askedToStop = procgroup.NewStopwatch(nil)
			sup.server.stop(false, sup.stopReason(), nil)
		}
		p.unlock()
	}
}

// outlivedSIGTERM reports whether a relayed client has asked its server to end, and has had its time to insist.
func (sup *supervisor) outlivedSIGTERM() bool {
	c, isProcess := sup.server.(*child)
	if !isProcess || sup.mayYetStop == nil || c.toldToStop.signal != syscall.SIGTERM {
		return false
	}
	waited := time.Since(c.toldToStop.at)
	return waited >= sup.p.opts.Grace && !sup.mayYetStop(waited)
}

// noteLingering keeps a server's lingering on record, whoever stops it later.
func (sup *supervisor) noteLingering(abandoned bool) {
	if c, ok := sup.server.(*child); ok && !c.exited && sup.stopReason() == wire.ReasonLingered {
		c.reason = wire.ReasonLingered
		c.abandoned = abandoned
	}
}

// processGroup returns nil for a server that is not a process.
func (sup *supervisor) processGroup() *procgroup.Group {
	if c, ok := sup.server.(*child); ok {
		return c.group
	}
	return nil
}

// working reports whether the server has work left that a client would get the benefit of.
func (sup *supervisor) working() bool {
	if sup.client != nil && !sup.client.writes().usable() {
		return false
	}
	return !sup.session.owed.none() || sup.server.writes().busy || sup.client != nil && sup.client.writes().busy
}

// stopReason says whether a server that must be stopped is at fault. One that was still at work is not.
func (sup *supervisor) stopReason() wire.Reason {
	if !sup.session.owed.none() || sup.session.resends.pending() || sup.server.writes().busy {
		return wire.ReasonShutdown
	}
	return wire.ReasonLingered
}
