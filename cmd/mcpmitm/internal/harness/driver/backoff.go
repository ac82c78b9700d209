package driver

import (
	"context"
	"net/http"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/pause"
)

// Backoff spaces out attempts, for a limited time in all.
type Backoff struct {
	next  time.Duration
	until time.Time
}

// NewBackoff starts the clock.
func NewBackoff(limit time.Duration) *Backoff {
	return &Backoff{next: 50 * time.Millisecond, until: time.Now().Add(limit)}
}

// Wait waits twice as long as last time, up to a second, or as a Retry-After header says. It reports whether to try again,
// and does not wait if not.
func (b *Backoff) Wait(ctx context.Context, retryAfter string) bool {
	wait := b.next
	if asked, err := human.ParseDuration(retryAfter); err == nil {
		wait = max(wait, asked)
	} else if at, err := http.ParseTime(retryAfter); err == nil {
		wait = max(wait, time.Until(at))
	}
	b.next = min(2*b.next, time.Second)
	return wait < time.Until(b.until) && pause.For(wait, ctx.Done())
}
