package proxy

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/procgroup"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	// A client that sends TERM within hastyGap of INT sends KILL 400 ms later. Survivors get hastyPatience of that.
	hastyGap      = time.Second
	hastyPatience = 200 * time.Millisecond
	hastyLinger   = 20 * time.Millisecond // in place of outputLinger
	// leastPatience lets processes that end together with the server do so.
	leastPatience = 100 * time.Millisecond
)

// stopRequest is the client's latest signal to stop. A KILL may follow it, and the recording must be finished by then.
type stopRequest struct {
	signal   os.Signal // nil if there was none
	at       time.Time
	patience time.Duration // from then, for the server's descendants to end
	hasty    bool          // the KILL is less than half a second away
}

// followedBy returns the request that is in force after another signal.
func (r stopRequest) followedBy(sig os.Signal, now time.Time, grace time.Duration) stopRequest {
	next := stopRequest{signal: sig, at: now, patience: grace * 3 / 4}
	if r.signal == os.Interrupt && sig == syscall.SIGTERM && now.Sub(r.at) < hastyGap {
		next.patience, next.hasty = min(next.patience, hastyPatience), true
	}
	return next
}

// Signal passes a signal on to every server that the proxy has started, and to the rest of its process group. It
// reports whether one was still running.
func (p *Proxy) Signal(sig os.Signal) bool { return p.passSignal(sig, (*procgroup.Group).Signal) }

// SignalProcess is like Signal, but reaches only the process that the proxy started, which may be a mere launcher.
func (p *Proxy) SignalProcess(sig os.Signal) bool {
	return p.passSignal(sig, (*procgroup.Group).SignalLeader)
}

func (p *Proxy) passSignal(sig os.Signal, send func(*procgroup.Group, os.Signal)) (anyRunning bool) {
	var groups []*procgroup.Group
	p.lock()
	for c := range p.children {
		c.noteSignal(sig)
		groups = append(groups, c.group)
		anyRunning = anyRunning || !c.exited
	}
	p.unlock()
	for _, group := range groups {
		group.NoteDescendants()
		send(group, sig)
	}
	return anyRunning
}

func (c *child) noteSignal(sig os.Signal) {
	switch sig {
	case os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT:
		c.toldToStop = c.toldToStop.followedBy(sig, time.Now(), c.p.opts.Grace)
	}
	if !c.exited && c.reason == "" {
		c.reason = wire.ReasonSignal
	}
}

func (c *child) stop(force bool, reason wire.Reason, faults []string) {
	c.faults = append(c.faults, faults...)
	if c.exited {
		return
	}
	if reason == wire.ReasonLingered {
		c.p.notice(c.session, "the server was still running %v after its input ended (--grace); stopping it", c.p.opts.Grace)
	}
	if reason != "" {
		c.reason = reason
	}
	if force {
		c.group.Signal(syscall.SIGKILL)
	} else {
		c.group.Signal(syscall.SIGTERM)
	}
}

func (c *child) wait(sup *supervisor) Exit {
	p := c.p
	_ = c.cmd.Wait() // ProcessState has the outcome
	exit := procgroup.ExitOf(c.cmd.ProcessState)
	p.lock()
	c.exited = true
	if c.reason == wire.ReasonSignal && c.toldToStop.signal == nil && exit.Signal == "" {
		c.reason = "" // a signal such as USR1 did not end it, so its exit is its own doing
	}
	if c.reason == "" && c.session.whyOutputEnded(wire.Server) == wire.ReasonBrokenPipe {
		c.reason = wire.ReasonShutdown // it may have died of that, which is the client's doing
	}
	reason := c.reason
	signalled := reason == wire.ReasonSignal || c.toldToStop.signal != nil
	p.unlock()
	if signalled {
		sup.hurry() // whoever sent the signal is waiting for the proxy
	}
	c.stdin.Close()

	if reason == wire.ReasonFault {
		c.group.End()
	} else {
		c.endSurvivors()
	}
	p.lock()
	delete(p.children, c)
	linger := outputLinger
	if c.toldToStop.hasty {
		linger = hastyLinger
	}
	p.unlock()
	c.stdout.expectEnd(linger)
	c.stderr.expectEnd(linger)
	<-c.stderrDone
	sup.await(c.stdoutDone) // so that the recording has the server's last words before its exit

	p.lock()
	defer p.unlock()
	if c.reason == "" && c.group.TreeWasSignalled() {
		c.reason = wire.ReasonSignal
	}
	if c.reason == "" && c.dismissed {
		c.reason = wire.ReasonInputClosed
	}
	event := &wire.Event{Type: wire.EventExit, Exit: &exit, Reason: c.reason, Faults: c.faults}
	if c.abandoned && c.reason == wire.ReasonLingered {
		event.From = wire.Proxy
	}
	p.emit(c.session, event)
	return exit
}

// endSurvivors gives what outlives the server time to end, reports what does not, and only then has the group stopped.
func (c *child) endSurvivors() {
	p, grace := c.p, c.p.opts.Grace
	exited, watch := time.Now(), procgroup.NewStopwatch(c.group)
	var survivors []wire.Process
	var hasty bool
	pollUntil(func() bool {
		survivors = c.group.Survivors()
		request, pressing := c.pressingRequest(exited)
		hasty = pressing && request.hasty
		outOfTime := pressing && time.Since(request.at) >= request.patience && time.Since(exited) >= leastPatience
		return len(survivors) == 0 || watch.Elapsed() >= grace || outOfTime
	})
	if len(survivors) == 0 {
		c.group.End()
		return
	}
	had, waited := watch.Elapsed(), time.Since(exited)
	cutShort := had < grace
	stillBusy := cutShort && (had < waited/2 || hasty && watch.Awake() > waited/2)
	event := &wire.Event{Type: wire.EventSurvivors, Survivors: survivors}
	if stillBusy {
		event = undecidedLeak(survivors)
	} else if cutShort && hasty {
		event.Text = fmt.Sprintf("asleep after %v, which is all the time that the client allows", waited.Round(10*time.Millisecond))
	}
	p.note(c.session, event)
	p.Sync()

	if stillBusy || cutShort && hasty { // they may yet end in good order, as they could without the proxy
		c.group.EndAfter(max(int((grace - had).Seconds()), 1))
		return
	}
	asked := procgroup.NewStopwatch(nil)
	c.group.Signal(syscall.SIGTERM)
	pollUntil(func() bool {
		limit := grace
		if request, pressing := c.pressingRequest(exited); pressing {
			limit = request.patience / 5
		}
		return !c.group.HasMembers() || asked.Elapsed() >= limit
	})
	c.group.End()
}

// undecidedLeak is the notice for survivors that may be no more than slow to end.
func undecidedLeak(survivors []wire.Process) *wire.Event {
	var names []string
	for _, process := range survivors {
		names = append(names, fmt.Sprintf("%s (pid %d)", process.Name, process.PID))
	}
	text := "the client left no time to tell whether the server leaks processes; still at work, or waiting for a busy machine: "
	return &wire.Event{Type: wire.EventNotice, Text: text + strings.Join(names, ", ")}
}

// pressingRequest returns the client's request to stop, unless the server outlived that by the grace period: a client
// that has waited so long is in no hurry.
func (c *child) pressingRequest(exited time.Time) (request stopRequest, pressing bool) {
	c.p.lock()
	defer c.p.unlock()
	return c.toldToStop, c.toldToStop.signal != nil && exited.Sub(c.toldToStop.at) < c.p.opts.Grace
}

func pollUntil(done func() bool) {
	for pause := time.Millisecond; !done(); pause = min(2*pause, 25*time.Millisecond) {
		time.Sleep(pause)
	}
}
