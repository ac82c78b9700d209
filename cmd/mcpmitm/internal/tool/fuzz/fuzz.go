// Package fuzz looks for the input that crashes, hangs or confuses a server, and hands back the smallest one. It sends
// nothing that the safety filter has not passed, and a clean refusal is never a finding.
package fuzz

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/arguments"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/progress"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/rig"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/sandbox"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Options say what to send.
type Options struct {
	Tools, Protocol       bool // the modes
	Realistic, Aggressive bool // the phases
	Runs                  int  // for each tool or method; 0 for as many as For allows
	For                   time.Duration
	Quick                 bool // leaves out slow inputs, and unless For is set ends about quickTime after Run began
	Concurrency           int
	Timeout               time.Duration
	Revision              wire.Revision     // empty for the newest that the server speaks
	Arguments             *arguments.Source // real values, to which the run adds; may be nil

	DryRun io.Writer // if set, gets the inputs in the server's place, a message a line
	Saved  *Saved    // if set, is all that is sent

	Only, Skip  []string // globs of tools
	AllTools    bool
	Credentials []Credential
	Allow       []string // globs of checks to silence

	Scratch  string
	StandIns *sandbox.StandIns // nil for a server that runs elsewhere
	Sandbox  bool              // Landlock confines the server
	Ports    []string          // which it may then still use

	Corpus   string // the folder in which findings are saved
	Log      zerolog.Logger
	Progress func(progress.Status)
}

// Credential is the headers with which the tools that match a glob are called.
type Credential struct {
	Tools  string
	Header http.Header
}

// Fuzzer is one run. It is for one goroutine.
type Fuzzer struct {
	Options
	rig *rig.Rig

	sessions        map[string]*driver.Client // by the credentials that they carry
	askedToWait     bool                      // the server may still be in a wait that an input asked for, so it may be slow to exit
	reinitialized   bool                      // the last turn repeated the handshake, which no other input should meet the effects of
	ignoresPing     bool                      // the server does not answer one even when it is well
	pingIsAdmitted  bool                      // a ping got past the server's check of credentials
	expired         error                     // and a later one did not
	lastGood        *input                    // of any subject
	errorsWithoutID atomic.Int64              // that the server has sent
	endSession      []string                  // the breakages that the server refuses by ending the session
	lastID          int
	lastPlace       wire.Place // of the latest input in the recording

	subjects   []*subject
	forbidden  []string // the tools that must not be called
	followedUp rig.Mark // the findings of the checks up to here have been traced

	pace         progress.Pace // of the inputs that neither hung nor crashed the server
	done         int           // inputs
	withheld     int           // inputs that would only have shown a known crash or hang
	ranOutOfTime bool
	bugs         []*bug
	advice       []*advice
	safety       report.Safety
	notes        []string
	untested     []wire.NotTested
}

// New returns a fuzzer that has not yet contacted the server.
func New(o Options) *Fuzzer {
	o.Arguments = cmp.Or(o.Arguments, &arguments.Source{})
	safety := report.Safety{
		Scratch: o.Scratch, StandIns: o.StandIns != nil, Sandbox: o.Sandbox, Ports: o.Ports,
		Skipped: []string{}, Blocked: []report.Blocked{}, Launched: map[string]int{},
	}
	return &Fuzzer{Options: o, sessions: map[string]*driver.Client{}, lastID: firstID - 1, safety: safety}
}

// Configure makes the proxy fit for the run.
func (f *Fuzzer) Configure(o *proxy.Options) {
	o.SkipUnanswered = true // many inputs need no answer, and the fuzzer reports real hangs itself
	o.Secrets = cmp.Or(o.Secrets, secret.NewSet())
	for _, c := range f.Credentials {
		o.Secrets.AddHeaders(c.Header)
	}
}

// errGone ends a run whose server cannot be reached again.
var errGone = errors.New("the server did not come back")

// Run fuzzes until the runs are done, the time is up or ctx ends. If it cannot go on after some calls were made, its error
// is a rig.EndedEarly.
func (f *Fuzzer) Run(ctx context.Context, on *rig.Rig) error {
	f.rig = on
	defer f.closeSessions()
	if f.Saved == nil {
		f.Log.Info().Uint64("seed", on.Invocation.Seed).Msgf("fuzzing with --seed %d", on.Invocation.Seed)
	}
	var err error
	switch {
	case f.DryRun != nil:
		err = f.printInputs(ctx)
	case f.Saved != nil:
		err = f.runSaved(ctx)
	default:
		err = f.runRounds(ctx)
		f.reportAdvice()
		if untested := f.checkCoverage(); err == nil && ctx.Err() == nil && untested != nil {
			return rig.EndedEarly{Cause: untested, RanToEnd: true}
		}
	}
	if err != nil && slices.ContainsFunc(f.subjects, func(s *subject) bool { return s.Calls > 0 }) {
		return rig.EndedEarly{Cause: err}
	}
	return err
}

func (f *Fuzzer) runRounds(ctx context.Context) error {
	began := time.Now()
	if err := f.chooseSubjects(ctx); err != nil {
		return err
	}
	if err := f.choosePing(ctx); err != nil {
		return err
	}
	end := f.endOfRun(began)
	for t := range f.turns() {
		if isPast(end) {
			f.ranOutOfTime = true
			return nil
		}
		var until time.Time
		if !end.IsZero() {
			// A slow tool gets its share of the time that is left, and not that of the tools after it.
			until = time.Now().Add(time.Until(end) / time.Duration(t.sharers))
		}
		if f.reinitialized {
			f.closeSessions()
		}
		f.showProgress(t.subject.Name, f.timeLeft(end))
		err := f.fuzz(ctx, t.subject, t.inputs, until)
		if ctx.Err() != nil {
			f.noteUntested(wire.NotTested{What: "the remaining inputs", Why: "the run was interrupted"})
			return nil
		}
		if err != nil {
			return err
		}
		f.done += t.inputs
		f.reinitialized = t.subject.Method && t.subject.Name == "initialize"
	}
	return nil
}

// endOfRun returns when to stop sending, or zero. A server that is slow to start leaves a quick run at least half its time.
func (f *Fuzzer) endOfRun(began time.Time) time.Time {
	switch {
	case f.For > 0:
		return time.Now().Add(f.For)
	case f.Quick:
		return time.Now().Add(max(quickTime-time.Since(began), quickTime/2))
	}
	return time.Time{}
}

// timeLeft estimates how long the remaining inputs will take, if they find nothing. The end of the run may be zero.
func (f *Fuzzer) timeLeft(end time.Time) time.Duration {
	left := f.pace.Left(f.Runs*len(f.subjects) - f.done)
	if end.IsZero() {
		return left
	}
	return min(left, max(time.Until(end), time.Millisecond))
}

func (f *Fuzzer) showProgress(doing string, left time.Duration) {
	s := progress.Status{Done: f.done, Total: f.Runs * len(f.subjects), Left: left, Counts: map[string]int{"inputs": f.done}}
	s.Text = fmt.Sprintf("%d inputs, now %s", s.Done, human.Clip(doing, 40))
	if s.Total > 0 {
		s.Text = fmt.Sprintf("%d%%, %s", s.Done*100/s.Total, s.Text)
	}
	f.Progress(s)
}

// fuzz sends n more inputs of a subject, and follows up what comes of them.
func (f *Fuzzer) fuzz(ctx context.Context, s *subject, n int, until time.Time) error {
	start := time.Now()
	defer func() { s.Seconds += time.Since(start).Seconds() }()
	inputs := f.nextInputs(s, n)
	// The first input is sent however late it is.
	for len(inputs) > 0 && (s.Calls == 0 || !isPast(until)) {
		inputs = slices.DeleteFunc(inputs, f.knownToEndSession)
		left := len(inputs)
		inputs = slices.DeleteFunc(inputs, f.knownToStopServer)
		f.withheld += left - len(inputs)
		sentAt := time.Now()
		verdicts, err := f.send(ctx, inputs, timing{timeout: f.Timeout, until: until})
		if !slices.ContainsFunc(verdicts, verdict.fatal) {
			f.pace.Add(len(verdicts), time.Since(sentAt))
		}
		sent := inputs[:len(verdicts)]
		inputs = inputs[len(sent):]
		if err == nil {
			err = f.followUp(ctx, sent, verdicts)
		}
		for _, v := range verdicts {
			s.count(v)
		}
		if err == nil {
			err = f.checkAccess(ctx, sent, verdicts)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// printInputs writes what runRounds would send. The server gets only the handshake and the requests for its lists.
func (f *Fuzzer) printInputs(ctx context.Context) error {
	if err := f.chooseSubjects(ctx); err != nil {
		return err
	}
	f.closeSessions()
	for t := range f.turns() {
		if ctx.Err() != nil {
			break
		}
		for _, in := range f.nextInputs(t.subject, t.inputs) {
			if _, err := fmt.Fprintln(f.DryRun, f.numbered(in)); err != nil {
				return err
			}
		}
	}
	for _, line := range f.safety.Lines() {
		f.Log.Info().Msg(line)
	}
	return nil
}

// Complete adds the run's outcome to a report that has the findings of the closed rig.
func (f *Fuzzer) Complete(r *report.Report) {
	for i := range r.Findings {
		f.describe(&r.Findings[i])
	}
	for _, s := range f.subjects {
		gap := f.gap(s)
		if f.Saved != nil {
			gap = nil // a refusal is what a mended tool gives
		}
		r.Tools = append(r.Tools, s.summary(gap == nil))
		if gap != nil && !slices.Contains(r.NotTested, *gap) {
			r.AddNotTested(*gap)
		}
	}
	if f.withheld > 0 {
		why := "left out: " + human.Count(f.withheld, "input") + " that would stop the server as a finding above does"
		f.noteUntested(wire.NotTested{What: "some inputs", Why: why})
	}
	r.Safety = &f.safety
	r.Notes = append(r.Notes, f.notes...)
	for _, n := range f.untested {
		r.AddNotTested(n)
	}
}

func (f *Fuzzer) note(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if !slices.Contains(f.notes, text) && len(f.notes) < 50 {
		f.notes = append(f.notes, text)
	}
}
