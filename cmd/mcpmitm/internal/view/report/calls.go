package report

// Calls is the part of call: one, or several in a merged report.
type Calls []Call

// Call is how a request ended. Its result is in the recording.
type Call struct {
	Request string `json:"request"` // such as "tools/call search"
	Outcome string `json:"outcome"`
	Message string `json:"message,omitempty"`
}

// The outcomes of a call.
const (
	CallSucceeded  = "result"
	CallFailed     = "error"
	CallUnanswered = "unanswered"
)

func (calls Calls) section() Section {
	s := Section{Title: "Calls"}
	for _, c := range calls {
		made := Case{Name: c.Request, Status: Passed, Message: c.Message}
		if c.Outcome != CallSucceeded {
			made.Status = Failed
			made.Rule = Rule{ID: "call." + c.Outcome, Text: "The call did not end in a successful result."}
		}
		s.Cases = append(s.Cases, made)
	}
	return s
}
