package mutate

import (
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Second is what a fault that acts on two messages asks of the second, beside coming from the same sender in the same session.
type Second uint8

// What a second message must be.
const (
	NoSecond   Second = iota // the fault acts on one message
	SameKind                 // a response after a response, a request after a request, and so on
	SameStream               // any message on the stream of the first
)

// Second says which message the spec's fault needs beside the one that it chooses.
func (s Spec) Second() Second { return max(s.fault.second, s.form().second) }

// Patient returns the options with which the spec's fault waits for its second message however late that comes, and whatever
// its method. A response that is held for longer than late is taken to be given up. With zero, none is.
func (s Spec) Patient(late time.Duration) string {
	options := "wait=24h"
	if s.Second() == SameKind {
		options += " with=any"
	}
	if late > 0 && s.on == wire.Response && s.fault.Effects.Has(Reorders) {
		options += " late=" + late.String()
	}
	return options
}

var withOption = Option{
	Name: "with", Summary: "which message to pair the chosen one with: the next match, or the next of the same kind", Default: "match",
	syntax: oneOf("match", "any"),
}

// joins reports whether a packet may join one that is held.
func (s *faultState) joins(p Packet, matched bool) bool {
	return matched || s.text("with") == "any" && p.From == s.from && p.Message.Kind == s.on
}
