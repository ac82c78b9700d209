package show

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/playback"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const pollInterval = 50 * time.Millisecond

// A callView is a View that is also given each call, once its outcome is final.
type callView interface{ addCall(*sessions.Call) }

// Player feeds a recording to a view.
type Player struct {
	Follow bool         // wait for more, until the recording's end event
	Idle   func() error // called before any wait, to flush what was printed
}

// Play returns at the end of the recording or of ctx.
func (p Player) Play(ctx context.Context, in *playback.Reader, view View) error {
	var history sessions.History
	signIns := SignInExchanges{}
	if calls, ok := view.(callView); ok {
		history.OnEnd = calls.addCall
	}
	for ctx.Err() == nil {
		if !in.Ready() {
			if err := p.Idle(); err != nil {
				return err
			}
		}
		e, findings, err := in.Next()
		switch {
		case err == nil:
			entry := newEntry(e, &history, findings)
			entry.SignIn = signIns.Follow(e)
			view.Add(entry)
			p.Follow = p.Follow && e.Type != wire.EventEnd
		case !errors.Is(err, io.EOF):
			return err
		case !p.Follow:
			history.Finish()
			return end(view, in, in.Finish())
		default:
			time.Sleep(pollInterval)
		}
	}
	history.Finish()
	return end(view, in, nil)
}

func end(view View, in *playback.Reader, last []wire.Finding) error {
	if timeline, ok := view.(*lines); ok {
		timeline.accounts = in.Accounts()
	}
	return view.End(last)
}
