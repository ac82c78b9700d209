package wire

import (
	"fmt"
	"strings"
)

// Outcome says in one word how a session went.
type Outcome string

// The outcomes, the worst first.
const (
	OutcomeFailed     Outcome = "failed"     // the connection or a call did not work, or every call ended in an error
	OutcomeFaulted    Outcome = "faulted"    // a fault of mcpmitm's broke it, and neither peer is to blame
	OutcomeUnfinished Outcome = "unfinished" // a request had no answer, and nothing shows whose doing that was
	OutcomeFlawed     Outcome = "flawed"     // it went on, but with errors, a broken rule, or traffic that a fault changed
	OutcomeUnknown    Outcome = "unknown"    // too much of it went unseen
	OutcomeOpen       Outcome = "open"       // all is well so far, but its end was not seen
	OutcomeWorked     Outcome = "worked"
	OutcomeUnused     Outcome = "unused" // nothing was asked, or nothing but the handshake
)

// Account says how a session went: that it worked, or else the first thing that went wrong.
type Account struct {
	Session string  `json:"session,omitempty"` // empty if it is about no session, or about several
	Outcome Outcome `json:"outcome"`
	// Count is the number of sessions that it stands for. Of very many with one outcome, only the first get an account each.
	Count   int    `json:"count"`
	Side    Side   `json:"side,omitempty"`  // whose doing it was, if that is known: Proxy for a fault
	Check   string `json:"check,omitempty"` // the id of the check that tells what went wrong, if one does
	Seq     int64  `json:"seq,omitempty"`   // the event at which it went wrong
	Message string `json:"message"`         // what happened
	Said    string `json:"said,omitempty"`  // the peer's own words
	Hint    string `json:"hint,omitempty"`  // what to try

	Recording string `json:"recording,omitempty"` // the file that it is about, where a report covers several
}

// Phrase returns what is said of a session with the outcome, or of several, such as "did not finish".
func (o Outcome) Phrase() string {
	switch o {
	case OutcomeFailed:
		return "failed"
	case OutcomeFaulted:
		return "broke because of a fault"
	case OutcomeUnfinished:
		return "did not finish"
	case OutcomeFlawed:
		return "had trouble"
	case OutcomeOpen:
		return "had not ended"
	case OutcomeWorked:
		return "worked"
	case OutcomeUnused:
		return "went unused"
	}
	return "cannot be judged"
}

// String returns the account as one line for a person.
func (a Account) String() string {
	var line strings.Builder
	switch {
	case a.Session != "":
		fmt.Fprint(&line, "Session ", a.Session, " ", a.Outcome.Phrase())
	case a.Count > 1:
		fmt.Fprint(&line, a.Count, " sessions ", a.Outcome.Phrase())
	case a.Count == 1:
		fmt.Fprint(&line, "A session ", a.Outcome.Phrase())
	case a.Outcome == OutcomeUnused:
		line.WriteString("Nothing happened")
	default:
		line.WriteString("The traffic " + a.Outcome.Phrase())
	}
	if (a.Side == Client || a.Side == Server) && a.Outcome != OutcomeUnused { // a health check is nobody's fault
		fmt.Fprintf(&line, " on the %s's side", a.Side)
	}
	fmt.Fprint(&line, ": ", strings.TrimSuffix(a.Message, "."), ".")
	if a.Said != "" {
		fmt.Fprint(&line, " It said: “", a.Said, "”.")
	}
	if a.Hint != "" {
		fmt.Fprint(&line, " What to try: ", strings.TrimSuffix(a.Hint, "."), ".")
	}
	return line.String()
}
