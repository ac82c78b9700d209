package wire

import "slices"

// Severity says how bad a finding is.
type Severity string

// An Error is a broken MUST or certain harm. A Warning is a broken SHOULD or a likely bug. Advice is about traffic that is
// legal but costly, or that no real peer sends. It has the form of a Finding, but is never listed among findings.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Advice  Severity = "advice"
)

// Basis is the kind of ground that a finding stands on.
type Basis string

// Must and Should are the words of the specification. Practice is what it does not ask for, but real peers need.
const (
	Must     Basis = "must"
	Should   Basis = "should"
	Practice Basis = "practice"
)

// NotTested is something about which a run or a recording proves nothing.
type NotTested struct {
	What   string `json:"what"`
	Why    string `json:"why"`
	Enable string `json:"enable"` // what would get it tested, such as a flag; empty if nothing would
}

// Finding is one cause of trouble. Session and Seq give the event at which it was first seen.
type Finding struct {
	ID       string   `json:"id"` // of the check, such as rpc.unanswered
	Severity Severity `json:"severity"`
	Basis    Basis    `json:"basis"`
	Side     Side     `json:"side"` // the peer at fault
	Session  string   `json:"session"`
	Seq      int64    `json:"seq"`
	Count    int      `json:"count"`   // how often it was seen
	Message  string   `json:"message"` // what happened
	Hint     string   `json:"hint"`    // how to mend it

	Rule      string `json:"rule,omitempty"`      // what should hold
	Link      string `json:"link"`                // to the rule: in the specification, or in the manual if the basis is practice
	Excerpt   string `json:"excerpt,omitempty"`   // the start of the offending message
	Said      string `json:"said,omitempty"`      // the peer's own words, such as a line of its stderr
	Origin    *Place `json:"origin,omitempty"`    // for a leak, where the leaked thing came from
	Recording string `json:"recording,omitempty"` // the file that Seq refers to, where a report covers several
	Command   string `json:"command,omitempty"`   // shows the finding again
}

// Place is an event in a recording.
type Place struct {
	Session string `json:"session"`
	Seq     int64  `json:"seq"`
}

// Firing is one occasion on which a fault chose a message and acted on it. Seq is that message's event.
type Firing struct {
	Fault   string `json:"fault"`
	Session string `json:"session"`
	Seq     int64  `json:"seq"`
}

// Firings returns the firings that an event records: its Faults, without those that are only Sequels.
func (e *Event) Firings() []Firing {
	seq := e.Seq
	switch {
	case e.Type == EventFault:
		seq = e.Of
	case e.Type != EventMessage || e.From == Proxy:
		return nil
	}
	var firings []Firing
	for _, name := range e.Faults {
		firings = append(firings, Firing{name, e.Session, seq})
	}
	for _, name := range e.Sequels {
		if i := slices.Index(firings, Firing{name, e.Session, seq}); i >= 0 {
			firings = slices.Delete(firings, i, i+1)
		}
	}
	return firings
}
