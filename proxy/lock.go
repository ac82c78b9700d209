package proxy

import (
	"sync"
	"time"
)

// lock begins a step. The rule is written above Proxy.
func (p *Proxy) lock() { p.mu.Lock() }

// unlock ends a step. What it queued is written in the background.
func (p *Proxy) unlock() {
	p.startWrites()
	p.mu.Unlock()
}

// startWrites sets in motion what the step has decided so far.
func (p *Proxy) startWrites() { p.waitWritten(nil) }

// waitWritten is startWrites, except that the calling goroutine writes own itself. That saves a goroutine for each
// message, and slows a sender to the pace of its own receiver and of no other.
func (p *Proxy) waitWritten(own *writeQueue) {
	for i := 0; i < len(p.touched); i++ { // settling one exchange can touch another
		p.touched[i].settle()
	}
	clear(p.touched)
	p.touched = p.touched[:0]
	for _, q := range p.dirty {
		if q != own {
			q.start()
		}
	}
	clear(p.dirty)
	p.dirty = p.dirty[:0]
	if own != nil {
		own.waitEmpty()
	}
}

// initCond ties a condition to the proxy's lock.
func (p *Proxy) initCond(c *sync.Cond) { c.L = &p.mu }

// waitFor waits on c, whose lock is held, until done is true or the time is up, and returns done's last answer.
func waitFor(c *sync.Cond, limit time.Duration, done func() bool) bool {
	late := false
	timer := time.AfterFunc(limit, func() {
		c.L.Lock()
		defer c.L.Unlock()
		late = true
		c.Broadcast()
	})
	defer timer.Stop()
	for !done() {
		if late {
			return false
		}
		c.Wait()
	}
	return true
}
