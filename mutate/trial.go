package mutate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Trial is one way to test a peer with a fault, with nothing asked of the user. The gauntlet's plan is made of these.
type Trial struct {
	Spec string // without selectors, such as "cut as=inside"
	// OnRequest is set if the peer meets the fault in place of a response, because it acts on the peer's own request.
	OnRequest bool
	// InSession is set if the fault acts only on a request that names a session.
	InSession bool

	fit fitFunc
}

// A fitFunc is given a message that the peer receives, and its method. It returns the options that suit that message, or
// false if the fault is not to be tried on it.
type fitFunc func(method string, m wire.Message) (options string, ok bool)

// trials is how a fault is to be tried. With the zero value, clients are tested with each form and its default options.
type trials struct {
	variants []variant
	fit      fitFunc
	servers  bool // servers are tested with it too
}

// variant is a set of options to try a fault with.
type variant struct {
	options   string
	onRequest bool // see Trial.OnRequest
	inSession bool // see Trial.InSession
}

// Trials lists the ways to test a side with the fault. One that needs a value, a person, a token or a second session has none.
func (f Fault) Trials(tested wire.Side) []Trial {
	if tested == wire.Server && !f.trials.servers || f.Effects.HasAny(WaitsForUser|NeedsSessions|RefusesToken) {
		return nil
	}
	variants := f.trials.variants
	if variants == nil {
		if slices.ContainsFunc(f.Options, func(o Option) bool { return o.Required }) {
			return nil
		}
		variants = []variant{{}}
	}
	var forms []Trial
	for _, form := range f.Forms {
		way := Trial{Spec: f.Name + " as=" + form.Name, fit: f.trials.fit}
		if form.fit != nil {
			way.fit = form.fit
		}
		forms = append(forms, way)
	}
	if forms == nil {
		forms = []Trial{{Spec: f.Name, fit: f.trials.fit}}
	}
	var list []Trial
	for _, v := range variants {
		for _, way := range forms {
			way.Spec = strings.TrimSpace(way.Spec + " " + v.options)
			way.OnRequest, way.InSession = v.onRequest, v.inSession
			list = append(list, way)
		}
	}
	return list
}

// Fit returns the trial's spec with the options that suit a message, or false if it is not to be tried on that message.
// The method of a response is its request's.
func (t Trial) Fit(method string, m wire.Message) (spec string, ok bool) {
	if t.fit == nil {
		return t.Spec, true
	}
	options, ok := t.fit(method, m)
	return strings.TrimSpace(t.Spec + " " + options), ok
}

// Rejection is what it means when a peer fails on legal traffic.
type Rejection struct {
	Traffic string // what the peer cannot take, such as "lines that end in CRLF"
	Remedy  string
	// RequiredBy is set if only revisions with this feature oblige a peer to take it.
	RequiredBy wire.Feature
	Unusual    bool // no real peer sends it, so failing on it is only advice
	Limitable  bool // a server may set a limit that excludes it, so a clean refusal is only advice
}

// Rejection says what is wrong with a peer that fails under the spec though its traffic was legal.
func (s Spec) Rejection() Rejection {
	general := Rejection{Traffic: "a legal spelling of a message", Remedy: "accept whatever the specification allows"}
	return cmp.Or(s.form().rejection, s.fault.rejection, general)
}
