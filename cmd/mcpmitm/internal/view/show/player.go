package show

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const pollInterval = 50 * time.Millisecond

// Player feeds a recording to a view. It runs the checks itself, so that the view shows what check reports.
type Player struct {
	Follow  bool         // wait for more, until the recording's end event
	Idle    func() error // called before any wait, to flush what was printed
	Damaged func(error)  // called for each bad line, which is then skipped
}

// Play returns at the end of the recording or of ctx.
func (p Player) Play(ctx context.Context, in *record.Reader, view View) error {
	var timeline Timeline
	checker := invariant.New(in.Header)
	for ctx.Err() == nil {
		if !in.Ready() {
			if err := p.Idle(); err != nil {
				return err
			}
		}
		e, err := in.Next()
		switch {
		case err == nil:
			entry := timeline.Observe(e)
			entry.Findings = checker.Observe(e)
			view.Add(entry)
			p.Follow = p.Follow && e.Type != wire.EventEnd
		case errors.Is(err, record.ErrDamaged):
			if err := p.Idle(); err != nil {
				return err
			}
			p.Damaged(err)
			// The checks must not blame a peer for what was in the line.
			checker.Observe(&wire.Event{Type: wire.EventGap, Size: 1})
		case !errors.Is(err, io.EOF):
			return err
		case !p.Follow:
			return view.End(checker.Finish())
		default:
			time.Sleep(pollInterval)
		}
	}
	return view.End(nil)
}
