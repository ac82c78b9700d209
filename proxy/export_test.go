package proxy

import "time"

// SetHalfCloseWindow frees a test from the machine's speed. It must be called before any client connects.
func (p *Proxy) SetHalfCloseWindow(d time.Duration) { p.upstream.halfCloseWindow = d }
