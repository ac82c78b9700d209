package wire

import "slices"

// Severity says how bad a finding is.
type Severity string

// An Error is a broken MUST. A Warning is a broken SHOULD or a likely bug.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Finding is one cause of trouble. Session and Seq give the event at which it was first seen.
type Finding struct {
	ID       string   `json:"id"` // of the check, such as rpc.unanswered
	Severity Severity `json:"severity"`
	Side     Side     `json:"side"` // the peer at fault
	Session  string   `json:"session"`
	Seq      int64    `json:"seq"`
	Count    int      `json:"count"`   // how often it was seen
	Message  string   `json:"message"` // what happened
	Hint     string   `json:"hint"`    // how to mend it

	Rule      string `json:"rule,omitempty"`      // what should hold
	Link      string `json:"link,omitempty"`      // to the rule in the specification
	Excerpt   string `json:"excerpt,omitempty"`   // the start of the offending message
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
