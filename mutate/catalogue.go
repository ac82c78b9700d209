package mutate

import (
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// catalogue is the one list of faults. Parsing, help, the reference page and the gauntlet's plan all read it, in this order.
var catalogue = []*Fault{
	&timeout, &drop, &delay, &throttle, &hold,
	&orphan, &duplicate, &wrongID, &forge, &reorder, &swapIDs, &crossSession,
	&cut, &kill, &status, &expireSession, &expireToken, &demandScope, &header,
	&rpcError, &toolError, &set, &deletePath, &corrupt, &malformed, &noise, &oversize, &inject,
	&cancel, &renameID, &respell,
}

// Fault describes one entry of the catalogue. Its slices are shared and must not be changed.
type Fault struct {
	Name    string
	Summary string      // what the receiver gets
	Detail  string      // whatever else a user should know
	Example string      // a whole spec
	On      []wire.Kind // the kinds of message that it can act on; the first is the default
	Options []Option    // beside as= and mark=
	Forms   []Form      // the values of as=; the first is the default, unless AnyForm is set
	AnyForm bool        // without as=, each firing draws one of the forms
	Effects Effects     // what it does; a form may differ, see Spec.Effects
	Legal   bool        // Effects has Legal
	Marks   bool        // Effects has Stray, so it takes mark=

	method    string // the only method that it can act on
	atSteps   bool   // it can be aimed at a step of a sign-in
	needs     need
	second    Second
	validate  func(*Spec) error
	trials    trials
	rejection Rejection // if its traffic can be legal
	behaviour
}

// Form is one value of a fault's as= option.
type Form struct {
	Name    string
	Summary string

	needs       need
	second      Second
	fit         fitFunc // in place of its fault's
	adds, lacks Effects // how it differs from its fault
	rejection   Rejection
}

// behaviour is a fault's state machine. Only fire is required.
type behaviour struct {
	// fire acts on a packet that the selectors chose. If it cannot, it does nothing and returns false.
	fire func(s *faultState, p Packet) bool
	// watch is shown every packet of the session, in both directions, before fire. It returns true if it dealt with it.
	watch func(s *faultState, p Packet, matched bool) bool
	// answered is shown each response before any fault is, to undo what was done to its request. False swallows it.
	answered func(s *faultState, p *Packet) bool
	// due ends a packet's wait, when its time has come or can no longer come. Without it, the packet is released.
	due func(s *faultState, h *heldPacket)
	// streams is told of a stream to the client that has closed, or with "" of one that has opened.
	streams func(s *faultState, closed string)
	// exchange is shown each HTTP request that carries no message, with a packet that stands for it. It returns true if it
	// dealt with it.
	exchange func(s *faultState, x Exchange, p Packet) bool
	// onlyPaces is set if the fault changes only how a message is written, and so has no use for deferred padding.
	onlyPaces bool
	// keepsTimers is set if what is held for a time waits it out even when its sender has gone.
	keepsTimers bool
	// usesOtherStreams is set if the fault may use the stream of a request that it does not match.
	usesOtherStreams bool
}

var (
	anyKind     = []wire.Kind{wire.Response, wire.Request, wire.Notification}
	withID      = []wire.Kind{wire.Response, wire.Request}
	onResponses = []wire.Kind{wire.Response}
	onRequests  = []wire.Kind{wire.Request}
)

// Catalogue lists every fault.
func Catalogue() []Fault {
	faults := make([]Fault, len(catalogue))
	for i, f := range catalogue {
		faults[i] = f.described()
	}
	return faults
}

// Lookup finds a fault by its name, in any letter case.
func Lookup(name string) (Fault, bool) {
	i := slices.IndexFunc(catalogue, func(f *Fault) bool { return f.Name == canonical(name) })
	if i < 0 {
		return Fault{}, false
	}
	return catalogue[i].described(), true
}

// described returns a copy with the fields filled in that follow from its effects.
func (f Fault) described() Fault {
	f.Legal, f.Marks = f.Effects.Has(Legal), f.Effects.Has(Stray)
	return f
}

// canonical gives the one spelling of a fault's, a key's or a form's name.
func canonical(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

// Keys lists all that a spec of the fault may set beside the selectors: Options, and as= and mark= if it takes them.
func (f Fault) Keys() []Option {
	var keys []Option
	if len(f.Forms) > 0 {
		var names []string
		for _, form := range f.Forms {
			names = append(names, form.Name)
		}
		as := Option{Name: "as", Summary: "the form that it takes", Default: names[0], syntax: oneOf(names...)}
		if f.AnyForm {
			as.Default, as.Summary = "", "the form that it takes; without it, one is drawn each time"
		}
		keys = append(keys, as)
	}
	keys = append(keys, f.Options...)
	if f.Marks {
		keys = append(keys, Option{Name: "mark", Summary: "text to append to the stray's content, to see whether it is used", syntax: anyText})
	}
	return keys
}
