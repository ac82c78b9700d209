package sessions

import (
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Call is a request and what became of it. A Session sets the fields up to Cancelled. A History sets them all, and keeps them
// up to date as it is given further events.
//
// A call has two ends, and under faults they differ: Response is what the receiver sent, and End is what the caller saw.
type Call struct {
	From      wire.Side
	ID        wire.ID
	Method    string
	Tool      string
	Stream    string
	Revision  wire.Revision // the request's own, or else its session's at the time
	Seq       int64         // of the request's event; zero on the forwarding path, where it is not yet known
	Time      time.Time
	Cancelled bool

	Outcome Outcome
	final   bool // Outcome and End will not change again

	Session      string
	Request      *Step    // as it was sent. It is from wire.Proxy if mcpmitm made it up in the name of From.
	Response     *Step    // the first that the receiver sent, even if it was broken or never arrived; or nil
	Cancellation *Step    // the caller first cancelling, or closing its HTTP exchange, while it had no answer; or nil
	End          *Step    // what ended the caller's wait; nil while Outcome is Waiting
	Status       int      // of the HTTP exchange that carried the request, or 0
	Faults       []string // those that touched the request or a response to it, each named once
	Use          *ToolUse // the model's call for which an agent made it, or nil

	entry *Entry[Call] // holds this value, in its session's ledger
}

// SlowStart and SlowCall are how long a handshake and any other request may wait before the user is told. They are the shortest
// timeouts that hosts commonly use.
const (
	SlowStart = 30 * time.Second
	SlowCall  = time.Minute
)

// SlowAfter returns SlowStart or SlowCall, whichever applies to a method.
func SlowAfter(method string) time.Duration {
	if wire.IsHandshake(method) {
		return SlowStart
	}
	return SlowCall
}

// Outcome is how a call ended for its caller.
type Outcome uint8

// The outcomes. An answer may be the proxy's own. One that is broken, or has another id, is no answer: its caller waits on.
const (
	Waiting   Outcome = iota // it has not ended
	Succeeded                // the caller got a result
	Failed                   // it got an error, or a result with isError
	Refused                  // it got an HTTP status of 300 or more, and no response with its id
	Cancelled                // it gave up
	Lost                     // its stream or its session ended with no answer
)

func (o Outcome) String() string {
	return [...]string{"waiting", "succeeded", "failed", "refused", "cancelled", "lost"}[o]
}

// Answer returns the response or the HTTP refusal that the caller got while it was waiting, or nil.
func (c *Call) Answer() *Step {
	if c.hasResponse() || c.Outcome == Refused {
		return c.End
	}
	return nil
}

// Waited returns how long the caller waited, whatever the outcome. It is zero while the call is Waiting.
func (c *Call) Waited() time.Duration {
	if c.End == nil {
		return 0
	}
	return max(c.End.Time.Sub(c.Time), 0)
}

// Arrival returns the step at which the request first reached its receiver whole, or nil.
func (c *Call) Arrival() *Step {
	if c.Request == nil || c.Request.Delivered {
		return c.Request
	}
	for _, delivery := range c.Request.Deliveries {
		if delivery.Delivered && delivery.Kind == wire.Request {
			return delivery
		}
	}
	return nil
}

// IsSubscription reports whether the request is one that stays unanswered for as long as it lives.
func (c *Call) IsSubscription() bool { return c.Method == "subscriptions/listen" }

func (c *Call) hasResponse() bool { return c.Outcome == Succeeded || c.Outcome == Failed }

// endWith sets the outcome, in place of any that was not yet final.
func (c *Call) endWith(outcome Outcome, step *Step) {
	if earlier := c.Answer(); earlier != nil {
		earlier.Answers = nil
	}
	c.Outcome, c.End = outcome, step
	if c.Answer() != nil {
		step.Answers = c
	}
}

func (c *Call) answerWith(response *Step) {
	c.addFaults(response.Faults)
	if response.Failed {
		c.endWith(Failed, response)
	} else {
		c.endWith(Succeeded, response)
	}
}

func (c *Call) addFaults(names []string) {
	for _, name := range names {
		if !slices.Contains(c.Faults, name) {
			c.Faults = append(c.Faults, name)
		}
	}
}

// Step is a message, or an element of a batch, being sent or delivered. An event that holds no message is a step too if it
// bears on a call; see Role.
type Step struct {
	Seq    int64 // of its event
	Time   time.Time
	From   wire.Side // who sent it; for a delivery, who sent the original
	Stream string
	Faults []string

	Role      Role
	Kind      wire.Kind
	Delivered bool // the message reached its receiver at this step
	Failed    bool // it is an error response, or a result with isError
	Size      int64
	Message   *wire.Message // nil unless History.Keep is set

	Call    *Call // the call that its sender meant, or nil
	Answers *Call // the call whose caller it reached as the answer, or nil. It is not Call if a fault changed the id.

	// A message that a fault touched is sent at one step, and then delivered at none, one or several others.
	Of         *Step
	Deliveries []*Step
}

// Role is the part that a step plays in its call.
type Role uint8

// The roles. A message has its role even if its call is not known.
const (
	RoleNone         Role = iota
	RoleRequest           // it is the request
	RoleResponse          // it is meant as a response, though it may be broken
	RoleCancellation      // it cancels the request
	RoleNews              // it reports progress, or is sent under a subscription
	RoleRefusal           // it is an HTTP response with a status of 300 or more
	RoleClose             // it is the end of the call's stream or session
	RoleFault             // it is a fault firing on one of the call's messages, some time after that was sent
)
