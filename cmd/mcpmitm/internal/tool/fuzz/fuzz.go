// Package fuzz looks for the input that crashes, hangs or confuses a server, and hands back the smallest one. It sends
// nothing that the safety filter has not passed, and a clean refusal is never a finding.
package fuzz

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/config"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/corpus"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/progress"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/sandbox"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// round is how many inputs a tool gets before it is the next one's turn.
const round = 100

// Options say what to send.
type Options struct {
	Tools, Protocol       bool // the modes
	Realistic, Aggressive bool // the phases
	Runs                  int  // for each tool or method; 0 for as many as For allows
	For                   time.Duration
	Concurrency           int
	Timeout               time.Duration
	Seed                  uint64
	Revision              wire.Revision // empty for the newest that the server speaks
	Recorded              Recorded

	Only, Skip  []string // globs of tools
	AllTools    bool
	Credentials []config.Credential
	Allow       []string // globs of checks to silence

	Scratch  string
	StandIns *sandbox.StandIns // nil for a server that runs elsewhere

	Target   wire.Target // with its secrets masked
	Corpus   string
	Again    func(savedAt string) string // the command that runs a saved finding again, or with "" the whole run
	Log      zerolog.Logger
	Progress func(progress.Status)
}

// Pipeline is the way to the server. Each of its events must be given to Fuzzer.Observe.
type Pipeline struct {
	Dial   func(http.Header) (driver.Conn, error)
	Sync   func()
	Report func(wire.Finding)
}

// Fuzzer is one run. Only Observe may be called while another method is running.
type Fuzzer struct {
	Options
	watcher
	pipeline Pipeline

	sessions map[string]*driver.Client // by the credentials that they carry
	waiting  bool                      // the server may still be waiting as it was asked to, and is not to blame for being slow to exit
	noPing   bool                      // the server does not answer one even when it is well
	unread   atomic.Int64              // errors without an id that the server has sent
	lastID   int
	subjects []*subject
	barred   []string // the tools that must not be called
	markers  []string // the arguments of the marker's runs that are not yet accounted for

	done     int // inputs
	withheld int
	causes   []*cause
	safety   report.Safety
	notes    []string
}

// New returns a fuzzer that has not yet contacted the server.
func New(o Options) *Fuzzer {
	safety := report.Safety{Scratch: o.Scratch, StandIns: o.StandIns != nil, Skipped: []string{}, Blocked: []report.Blocked{}, Launched: map[string]int{}}
	return &Fuzzer{Options: o, sessions: map[string]*driver.Client{}, lastID: firstID - 1, safety: safety}
}

// errGone ends a run whose server cannot be reached again.
var errGone = errors.New("the server did not come back")

// Run fuzzes until the runs are done, the time is up or ctx ends. An error means that it could not begin or go on; Complete
// has what was found until then.
func (f *Fuzzer) Run(ctx context.Context, p Pipeline) error {
	f.pipeline = p
	defer f.hangUp(false)
	if err := f.survey(ctx); err != nil {
		return err
	}
	if err := f.tryPing(ctx); err != nil {
		return err
	}
	start := time.Now()
	for made := 0; f.Runs == 0 || made < f.Runs; made += round {
		for i, s := range f.subjects {
			n := round
			if f.Runs > 0 {
				n = min(n, f.Runs-made)
			}
			// A slow tool gets its share of the time that is left, and not that of the tools after it.
			var until time.Time
			if left := f.For - time.Since(start); f.For > 0 && left <= 0 {
				return nil
			} else if f.For > 0 {
				until = time.Now().Add(left / time.Duration(len(f.subjects)-i))
			}
			f.showProgress(s.Name)
			if err := f.fuzz(ctx, s, n, until); ctx.Err() != nil {
				f.note("the run was interrupted")
				return nil
			} else if err != nil {
				return err
			}
			f.done += n
		}
	}
	return nil
}

func (f *Fuzzer) showProgress(doing string) {
	s := progress.Status{Done: f.done, Total: f.Runs * len(f.subjects), Counts: map[string]int{"inputs": f.done}}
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
	for inputs := f.draw(s, n); len(inputs) > 0 && (until.IsZero() || time.Now().Before(until)); {
		inputs = slices.DeleteFunc(inputs, f.knownToStall)
		verdicts, err := f.send(ctx, inputs, pace{timeout: f.Timeout, until: until})
		if err != nil {
			return err
		}
		sent := inputs[:len(verdicts)]
		inputs = inputs[len(sent):]
		err = f.followUp(ctx, sent, verdicts)
		for _, v := range verdicts {
			s.count(v)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// DryRun writes what Run would send, a message a line. The server gets only the handshake and the requests for its lists.
func (f *Fuzzer) DryRun(ctx context.Context, p Pipeline, w io.Writer) error {
	f.pipeline = p
	err := f.survey(ctx)
	f.hangUp(false)
	for made := 0; err == nil && made < f.Runs && ctx.Err() == nil; made += round {
		for _, s := range f.subjects {
			for _, in := range f.draw(s, min(round, f.Runs-made)) {
				if _, err := fmt.Fprintln(w, f.numbered(in)); err != nil {
					return err
				}
			}
		}
	}
	return err
}

// Replay sends a saved finding's calls again.
func (f *Fuzzer) Replay(ctx context.Context, p Pipeline, saved corpus.Case, savedAt string) error {
	f.pipeline, f.Revision = p, saved.Revision
	f.Tools, f.Protocol = true, true
	defer f.hangUp(false)
	if err := f.survey(ctx); err != nil {
		return err
	}
	inputs, err := f.restore(saved)
	if err != nil {
		return fmt.Errorf("%s: %w", savedAt, err)
	}
	if err := f.tryPing(ctx); err != nil {
		return err
	}
	s, start := inputs[0].subject, time.Now()
	f.subjects = []*subject{s}
	t := &trial{Fuzzer: f, want: saved.Finding.ID, settle: true}
	defer f.judgeAfresh(false)
	v, err := t.confirm(ctx, inputs)
	s.count(v)
	s.Seconds = time.Since(start).Seconds()
	if err == nil && v.finding == "" {
		f.note("%s no longer happens with the calls in %s", saved.Finding.ID, savedAt)
	} else if isOwn(v.finding) {
		f.open(&cause{subject: s, finding: f.finding(inputs, nil, v, f.Again(savedAt))})
	}
	if errors.Is(err, errGone) && v.finding != "" {
		return nil
	}
	return err
}

// Complete adds the run's outcome to a report that has the pipeline's findings.
func (f *Fuzzer) Complete(r *report.Report) {
	for i, found := range r.Findings {
		j := slices.IndexFunc(f.causes, func(c *cause) bool { return c.finding.ID == found.ID && c.finding.Seq == found.Seq })
		switch {
		case j < 0:
			r.Findings[i].Command = f.Again("")
		case isOwn(found.ID):
			r.Findings[i] = f.causes[j].described()
		default:
			r.Findings[i].Command, r.Findings[i].Excerpt = f.causes[j].finding.Command, f.causes[j].finding.Excerpt
		}
	}
	var refusing []string
	for _, s := range f.subjects {
		if s.Seconds > 0 {
			s.Rate = float64(s.Calls) / s.Seconds
		}
		if s.Status == "" && s.Calls == 0 {
			s.Status = report.Skipped
		} else if s.Status == "" {
			s.Status = report.Passed
		}
		if !s.Method && s.Calls > 20 && s.Refused == s.Calls && f.Realistic {
			refusing = append(refusing, s.Name)
		}
		r.Tools = append(r.Tools, s.Tool)
	}
	if len(refusing) > 0 {
		f.note("no call succeeded of %s, so little was tried there; --from a recording gives real arguments", strings.Join(refusing, ", "))
	}
	if f.withheld > 0 {
		f.note("left out: %s that would stop the server as a finding above does", human.Count(f.withheld, "input"))
	}
	r.Safety, r.Notes = &f.safety, append(r.Notes, f.notes...)
}

func (f *Fuzzer) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(f.notes, text) && len(f.notes) < 50 {
		f.notes = append(f.notes, text)
	}
}
