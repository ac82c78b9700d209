package mutate

// Effects is the set of things that a fault does. Whatever judges traffic asks for these, and never for a fault's name.
type Effects uint32

// The effects.
const (
	// Legal means that the protocol allows what the receiver gets, so a receiver that fails has a bug.
	Legal Effects = 1 << iota

	Delays // the message arrives late
	Loses  // the message does not arrive
	Alters // the message arrives with other bytes, framing or headers
	Adds   // a message arrives that nobody sent

	BlocksStream    // whatever follows on the same stream waits behind the message
	Reorders        // messages arrive in reverse
	NeedsPair       // it acts on two messages, and only delays one that comes alone
	NeedsSessions   // it does nothing until there is a second session
	WaitsForTraffic // a later message is what lets the held one go
	WaitsForUser    // only a person lets the held message go

	Stray        // a response arrives that no open request should accept; such a fault takes mark=
	WrongID      // the message has another id than it was sent with, and nothing maps that back
	GuessesID    // that id is the one that a peer who counts would use next
	Undetectable // responses answer the wrong requests, and no receiver can tell

	ReportsFailure // the caller is told that its call failed
	Cancels        // the receiver is told to give up a request that it has not answered

	EndsConnection // the stream or exchange that should have carried the message ends
	Refuses        // it ends with an HTTP status, given in the server's place
	EndsSession    // the session is of no more use
	KillsServer    // the server's process dies

	RefusesToken // the client's token is of no more use, in any session
	Persists     // nor is any other token
)

// unknownEffects is assumed of a fault that this version does not have: every harm that could excuse a peer.
const unknownEffects = Delays | Loses | Alters | Adds | BlocksStream | Stray | WrongID | Undetectable | ReportsFailure |
	Cancels | EndsConnection | EndsSession | KillsServer | RefusesToken

// EffectsOf returns the effects of a fault that an event names. Events do not say which form fired; Spec.Effects allows for that.
// A name from a newer recording is taken to do every harm, so that no peer is blamed for what the fault may have caused.
func EffectsOf(name string) Effects {
	for _, f := range catalogue {
		if f.Name == name {
			return f.Effects
		}
	}
	return unknownEffects
}

// Effects returns the effects of the spec's fault, in the form and with the options that the spec names.
func (s Spec) Effects() Effects {
	form := s.form()
	effects := (s.fault.Effects | form.adds) &^ form.lacks
	for _, o := range s.fault.Options {
		if s.has(o.Name) {
			effects |= o.adds
		}
	}
	return effects
}

// Has reports whether e has all of the given effects.
func (e Effects) Has(effects Effects) bool { return e&effects == effects }

// HasAny reports whether e has one or more of the given effects.
func (e Effects) HasAny(effects Effects) bool { return e&effects != 0 }

// OnlyLateOrLost reports whether all that still arrives is what was sent, on a connection that stays open.
func (e Effects) OnlyLateOrLost() bool { return !e.HasAny(Alters | Adds | Stray | EndsConnection) }
