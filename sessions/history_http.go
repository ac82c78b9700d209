package sessions

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// exchange is an open HTTP exchange that carries requests of the client's.
type exchange struct {
	calls   []*Call
	refusal *Step // set if it was refused before its request was recorded
	status  int
}

func (s *sessionHistory) exchange(stream string) *exchange {
	if x := s.exchanges[stream]; x != nil {
		return x
	}
	if s.exchanges == nil || len(s.exchanges) >= maxOpen { // only a recording that lacks their ends has so many
		s.exchanges = map[string]*exchange{}
	}
	x := &exchange{}
	s.exchanges[strings.Clone(stream)] = x
	return x
}

func (s *sessionHistory) joinExchange(call *Call, stream string) {
	if stream == "" || call.From != wire.Client {
		return
	}
	x := s.exchange(stream)
	if len(x.calls) < maxOpen {
		x.calls = append(x.calls, call)
	}
	if x.refusal != nil {
		call.Status = x.status
		s.refuse(call, new(*x.refusal))
	}
}

// addStatus notes the head of an HTTP response. If a fault replaces it, the later one is what the client got.
func (s *sessionHistory) addStatus(e *wire.Event) []*Step {
	refused := e.Status >= http.StatusMultipleChoices
	x := s.exchanges[e.Stream]
	if x == nil {
		if refused && e.Stream != "" {
			x = s.exchange(e.Stream)
			x.refusal, x.status = newStep(e, RoleRefusal, nil), e.Status
		}
		return nil
	}
	var steps []*Step
	for _, call := range x.calls {
		call.Status = e.Status
		call.addFaults(cloneAll(e.Faults))
		if !refused {
			continue
		}
		step := newStep(e, RoleRefusal, call)
		s.refuse(call, step)
		steps = append(steps, step)
	}
	return steps
}

// refuse ends a call with an HTTP status, unless its caller never sees that: a bridge tells a stdio client in a message.
func (s *sessionHistory) refuse(call *Call, step *Step) {
	step.Call = call
	if !s.clientOffHTTP && step.Stream == call.Stream && !call.final && !call.hasResponse() {
		call.endWith(Refused, step)
	}
}

// closeExchange decides the calls that an exchange leaves unanswered.
func (s *sessionHistory) closeExchange(e *wire.Event) []*Step {
	x := s.exchanges[e.Stream]
	if x == nil {
		return nil
	}
	delete(s.exchanges, e.Stream)
	var steps []*Step
	for _, call := range x.calls {
		if call.Status >= http.StatusMultipleChoices {
			s.forgetRefused(call, e.Stream)
		}
		answeredElsewhere := s.clientOffHTTP || s.oldSSE || call.Status == http.StatusAccepted && e.From != wire.Client
		if call.Outcome == Refused {
			s.letGo(call)
		} else if call.Outcome == Waiting && !call.final && call.Stream == e.Stream && !answeredElsewhere {
			step := newStep(e, RoleClose, call)
			s.loseStream(call, step)
			steps = append(steps, step)
		}
	}
	return steps
}

// forgetRefused notes that no response will come, so that one to a second attempt with the same id is not taken for it.
func (s *sessionHistory) forgetRefused(call *Call, stream string) {
	if given := s.givenToServer.Find(call.ID.Key(), "", stream); given != nil && given.Note == call && given.Answered == 0 {
		s.givenToServer.Remove(given)
	}
}

func (s *sessionHistory) loseStream(call *Call, step *Step) {
	if step.From == wire.Client {
		call.Cancellation = cmp.Or(call.Cancellation, step)
	}
	if step.From == wire.Client && call.Revision.Has(wire.CancelByClosing) {
		s.cancel(call, step)
	} else {
		call.endWith(Lost, step)
		s.clientCalls.Cancel(call.entry)
	}
	// In other revisions the client may yet resume the stream, or cancel.
	if call.Revision.Has(wire.Stateless) {
		s.letGo(call)
	}
}
