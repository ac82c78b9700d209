package diagram

import (
	"net/http"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/show"
	"github.com/mcpmitm/mcpmitm/internal/oauth"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// entry is an event's place and relations, without its text: see Diagram.read. A recording may have a million, so an entry takes
// 48 bytes, and points to whatever it has in common with others.
type entry struct {
	*traits
	*setting
	seq    int64
	micros int64   // its time, since 1970
	start  int64   // of its line in the file
	thread *thread // for a batch, that of its first call
}

// setting is where an event happens. The entries of a session, or of an exchange, share one unless they have links.
type setting struct {
	session  *session
	exchange *exchange
	links    *links // nil unless it is or has a delivery
}

func (e *entry) link(l *links) { e.setting = &setting{e.session, e.exchange, l} }

// links joins a message that faults touched with what its receiver got.
type links struct {
	original   *entry
	deliveries []*entry
}

// traits is what filters and rows need to know of an event, and many events have alike. Change them only with Diagram.amend.
type traits struct {
	Type          wire.EventType
	From, To      wire.Side
	Kind          wire.Kind // of its message
	Method        string    // of its message
	Undeliverable bool
	Unterminated  bool

	faultNames nameList
	signIn     show.SignInExchange
	step       oauth.Step // set if it is drawn as a step of a sign-in
	delivered  bool       // its message reached the receiver at this event
	keptBack   bool       // the last fault that fired on it means to deliver it later
	routine    bool       // it is a tick, or HTTP that only does what its message implies
	unchanged  bool       // it delivers exactly what was sent
	idChanged  bool       // it delivers a message under another id
}

func traitsOf(e *wire.Event, signIn show.SignInExchange) traits {
	return traits{
		Type: e.Type, From: e.From, To: e.To, Kind: e.Message.Kind, Method: e.Message.Method,
		Undeliverable: e.Undeliverable, Unterminated: e.Unterminated,
		faultNames: listOf(e.Faults), signIn: signIn, delivered: e.Delivered() != "", keptBack: keepsBack(e.Faults), routine: isRoutine(e),
	}
}

func keepsBack(faults []string) bool {
	if len(faults) == 0 {
		return false
	}
	effects := mutate.EffectsOf(faults[len(faults)-1])
	return effects.Has(mutate.WaitsForUser) || effects.Has(mutate.Delays) && !effects.Has(mutate.Loses)
}

func isRoutine(e *wire.Event) bool {
	switch e.Type {
	case wire.EventHTTPRequest, wire.EventBridgeRequest:
		return len(e.Faults) == 0 && e.Method == http.MethodPost
	case wire.EventHTTPResponse, wire.EventBridgeResponse:
		return len(e.Faults) == 0 && e.Status < http.StatusMultipleChoices
	case wire.EventStreamClose:
		return len(e.Faults) == 0 && e.Stream != "" && e.Reason == wire.ReasonEnd
	case wire.EventSSE:
		return e.Text == ""
	case wire.EventTick:
		return true
	}
	return false
}

// nameList is a list that can be part of a map's key.
type nameList string

func listOf(names []string) nameList { return nameList(strings.Join(names, "\n")) }

func (l nameList) names() []string {
	if l == "" {
		return nil
	}
	return strings.Split(string(l), "\n")
}

func (e *entry) faults() []string { return e.faultNames.names() }

func (e *entry) time() time.Time { return time.UnixMicro(e.micros) }

func (e *entry) since(earlier *entry) time.Duration { return e.time().Sub(earlier.time()) }

func (e *entry) isMessage() bool { return e.Type == wire.EventMessage || e.Type == wire.EventDelivery }

// original returns the message that a delivery delivers, or nil.
func (e *entry) original() *entry {
	if e.links == nil {
		return nil
	}
	return e.links.original
}

func (e *entry) deliveries() []*entry {
	if e.links == nil {
		return nil
	}
	return e.links.deliveries
}

// owner returns the thread that an event is part of, itself or by its HTTP exchange, or nil.
func (e *entry) owner() *thread {
	if e.thread == nil && e.exchange != nil {
		return e.exchange.thread
	}
	return e.thread
}

// arrival returns the event at which a message first reached its receiver, or nil if it has not.
func (e *entry) arrival() *entry {
	if e.delivered {
		return e
	}
	for _, delivery := range e.deliveries() {
		if delivery.delivered {
			return delivery
		}
	}
	return nil
}

// isHeld reports whether the proxy still has a message, and may yet deliver it.
func (d *Diagram) isHeld(e *entry) bool {
	return e.Type == wire.EventMessage && e.keptBack && !e.Undeliverable && e.links == nil && !e.session.closed && !d.ended
}
