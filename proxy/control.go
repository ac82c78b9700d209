package proxy

import (
	"fmt"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Sessions returns a copy of each open session, oldest first.
func (p *Proxy) Sessions() []sessions.Session {
	p.lock()
	defer p.unlock()
	list := make([]sessions.Session, 0, len(p.sessions))
	for _, s := range p.sessions {
		list = append(list, s.Snapshot())
	}
	slices.SortFunc(list, func(a, b sessions.Session) int { return a.Started.Compare(b.Started) })
	return list
}

// Faults returns the faults in force.
func (p *Proxy) Faults() []mutate.Status {
	p.lock()
	defer p.unlock()
	return p.engine.Faults()
}

// AddFault puts a fault in force after the others, and returns its id.
func (p *Proxy) AddFault(text string) (int, error) {
	p.opts.Secrets.AddFault(text)
	p.lock()
	defer p.unlock()
	spec, err := p.parseFault(text)
	if err != nil {
		return 0, err
	}
	id := p.engine.Add(spec, time.Now())
	p.faultsChanged("added fault %d: %s", id, spec)
	return id, nil
}

// RemoveFault takes a fault away and delivers what it held. It reports whether there was such a fault.
func (p *Proxy) RemoveFault(id int) bool {
	p.lock()
	defer p.unlock()
	actions, found := p.engine.Remove(id, time.Now())
	if found {
		p.faultsChanged("removed fault %d", id)
		p.apply(actions, nil)
	}
	return found
}

// Held returns the messages that faults are keeping back.
func (p *Proxy) Held() []mutate.Held {
	p.lock()
	defer p.unlock()
	return p.engine.Held()
}

// Release lets a held message go: as it is, as edited if that is not empty, or nowhere if drop is set.
func (p *Proxy) Release(id int, edited string, drop bool) error {
	p.lock()
	defer p.unlock()
	sent := p.eventOfHeld(id)
	actions, err := p.engine.Release(id, edited, drop, time.Now())
	if err != nil {
		return err
	}
	switch {
	case drop: // no delivery follows, so only this event can say which message it was
		p.emitAbout(nil, p.faultsEvent("dropped held message %d", id), sent)
	case edited != "":
		p.faultsChanged("edited and released held message %d", id)
	default:
		p.faultsChanged("released held message %d", id)
	}
	p.apply(actions, nil)
	return nil
}

// eventOfHeld returns the event of a message that is held, or nil.
func (p *Proxy) eventOfHeld(id int) *wire.Event {
	for _, h := range p.engine.Held() {
		if h.ID == id && h.Packet.Origin != nil {
			return &h.Packet.Origin.Event
		}
	}
	return nil
}

func (p *Proxy) parseFault(text string) (mutate.Spec, error) {
	return mutate.ParseFor(text, p.client, p.opts.Target.Transport())
}

// vetFaults refuses a kind of client to which one of the faults cannot apply.
func (p *Proxy) vetFaults(client wire.Transport) error {
	p.client = client
	for _, text := range p.specs() {
		if _, err := p.parseFault(text); err != nil {
			return err
		}
	}
	return nil
}

func (p *Proxy) specs() []string {
	var specs []string
	for _, f := range p.engine.Faults() {
		specs = append(specs, f.Spec)
	}
	return specs
}

func (p *Proxy) faultsChanged(format string, args ...any) {
	p.emit(nil, p.faultsEvent(format, args...))
}

func (p *Proxy) faultsEvent(format string, args ...any) *wire.Event {
	return &wire.Event{Type: wire.EventFaults, Text: fmt.Sprintf(format, args...), Specs: p.specs()}
}
