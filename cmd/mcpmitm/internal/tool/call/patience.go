package call

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/internal/human"
)

// patience gives a call up when the server has shown no progress for too long. It is safe for concurrent use.
type patience struct {
	limit  time.Duration
	giveUp context.CancelCauseFunc

	mu      sync.Mutex
	timer   *time.Timer
	running int // starts less stops; the time counts while it is above zero
}

// start makes the time count, from now.
func (p *patience) start() { p.change(1) }

// stop keeps the time from counting until the next start.
func (p *patience) stop() { p.change(-1) }

// renew takes note of progress.
func (p *patience) renew() { p.change(0) }

func (p *patience) change(by int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running += by
	if p.timer != nil {
		p.timer.Stop()
	}
	if p.running > 0 {
		p.timer = time.AfterFunc(p.limit, func() {
			p.giveUp(fmt.Errorf("%w: gave up after %s; --timeout waits longer", driver.ErrTimeout, human.Seconds(p.limit)))
		})
	}
}
