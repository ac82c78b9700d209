// Package playback reads a recording and judges it, for check, report, show and the viewer, so that they cannot disagree.
// Its rule: a damaged line is named and skipped, and counts as a gap, so that no peer is blamed for what it held.
package playback

import (
	"errors"
	"io"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const maxNamed = 5 // damaged lines that Damage names

// Reader gives a recording's events, with the findings that they lead to.
type Reader struct {
	Header   wire.Header
	OnDamage func(error)       // if set, it is told of each damaged line as that is met
	OnEvent  func(*wire.Event) // if set, it sees each event, and must not keep it

	in      *record.Reader
	checker *invariant.Checker // nil if the events are not judged
	seq     int64              // of the last event read
	damaged int
	named   []string
}

// New returns a reader that judges with the options in the recording's header.
func New(in *record.Reader) *Reader {
	return &Reader{Header: in.Header, in: in, checker: invariant.New(in.Header)}
}

// Skim gives visit every event, which it may keep, and judges none. It is for a recording whose findings are known.
func Skim(in *record.Reader, visit func(*wire.Event)) error {
	r := Reader{in: in}
	return r.oneByOne(visit)
}

// Next returns the next event, which is the caller's to keep, and the findings and advice first seen at it. After the
// last it returns io.EOF; if the file then grows, a later call goes on from there.
func (r *Reader) Next() (*wire.Event, []wire.Finding, error) {
	for {
		e, err := r.in.Next()
		if err == nil {
			return e, r.judge(e), nil
		}
		if !errors.Is(err, record.ErrDamaged) {
			return nil, nil, err
		}
		r.skip(err)
	}
}

// Each is the quickest way through the remaining events. Visit must not keep them.
func (r *Reader) Each(visit func(*wire.Event)) error {
	err := r.in.Each(func(e *wire.Event) {
		r.judge(e)
		visit(e)
	})
	if !errors.Is(err, record.ErrDamaged) {
		return err
	}
	// Reading ahead is costly to start again, and more damage may follow.
	r.skip(err)
	return r.oneByOne(visit)
}

func (r *Reader) oneByOne(visit func(*wire.Event)) error {
	for {
		e, _, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		visit(e)
	}
}

func (r *Reader) judge(e *wire.Event) []wire.Finding {
	r.seq = e.Seq
	if r.OnEvent != nil {
		r.OnEvent(e)
	}
	if r.checker == nil {
		return nil
	}
	found := r.checker.Observe(e)
	return append(found, r.checker.TakeAdvice()...)
}

func (r *Reader) skip(damage error) {
	r.damaged++
	if len(r.named) < maxNamed {
		r.named = append(r.named, damage.Error())
	}
	if r.checker != nil {
		r.checker.Observe(&wire.Event{Type: wire.EventGap, Seq: r.seq + 1, Size: 1})
	}
	if r.OnDamage != nil {
		r.OnDamage(damage)
	}
}

// Finish says that the recording will not grow, and returns the findings and advice that only its end decides.
func (r *Reader) Finish() []wire.Finding {
	found := r.checker.Finish()
	return append(found, r.checker.TakeAdvice()...)
}

// Advice returns the advice so far, with its counts.
func (r *Reader) Advice() []wire.Finding { return r.checker.Advice() }

// NotTested returns what the checks could not judge.
func (r *Reader) NotTested() []wire.NotTested { return r.checker.NotTested() }

// Accounts says how each session has gone so far, the worst first. There is at least one.
func (r *Reader) Accounts() []wire.Account { return r.checker.Accounts() }

// Findings returns the findings so far, with their counts.
func (r *Reader) Findings() []wire.Finding { return r.checker.Findings() }

// Silenced returns the number of findings that the header's Allow left out.
func (r *Reader) Silenced() int { return r.checker.Silenced() }

// Ready reports whether a whole line is at hand, so that Next will not wait for a pipe before it has read that.
func (r *Reader) Ready() bool { return r.in.Ready() }

// CutShort returns, after io.EOF, a sentence saying that the file stops in the middle of a line, or else "".
func (r *Reader) CutShort() string { return r.in.CutShort() }

// Damage counts the lines skipped so far, and names the first of them. It returns "" if there were none.
func (r *Reader) Damage() string {
	if r.damaged == 0 {
		return ""
	}
	summary := human.Count(r.damaged, "line") + " could not be read, and the checks that needed what was lost were left out"
	return summary + ". " + strings.Join(r.named, ". ")
}
