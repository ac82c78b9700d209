package mutate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/glob"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var selectors = []Option{
	{
		Name: "on", syntax: oneOf("request", "response", "notification"),
		Summary: "the kind of message; each fault has a default, but a method= that names a notification implies on=notification",
	},
	{
		Name: "from", syntax: oneOf("client", "server"),
		Summary: "the sender: by default the client for requests and the server for the rest, " +
			"unless only the other side can send such a message",
	},
	{
		Name: "method", syntax: pattern,
		Summary: "the method, with * for any text (/ included), ? for a character and [a-z] for a class; a response matches by its request",
	},
	{Name: "tool", Summary: "the tool of a tools/call, or of its response or cancellation", syntax: pattern},
	{
		Name: "where", syntax: syntax{"PATH==VALUE", parseCondition},
		Summary: "a gjson path into the message and the value it must have; may be repeated",
	},
	{
		Name: "step", syntax: syntax{"STEP", oneOf(stepNames()...).parse},
		Summary: "a step of a client's sign-in, in place of a message: " + strings.Join(stepNames(), ", ") +
			"; for timeout, drop, delay, cut and status",
	},
	{Name: "after", Summary: "start this long after the session began, or after the fault was added if that is later", syntax: duration},
	{Name: "nth", Summary: "only the Nth match in each session", syntax: between(1, math.MaxInt32)},
	{Name: "every", Summary: "only every Nth match in each session", syntax: between(1, math.MaxInt32)},
	{Name: "chance", Summary: "each match with this probability, from 0 to 1", syntax: probability},
	{Name: "times", Summary: "stop after N firings in the whole run", syntax: between(1, math.MaxInt32)},
}

// Selectors lists the keys that every fault takes, which choose the messages that it acts on.
func Selectors() []Option { return slices.Clone(selectors) }

// selector is the part of a spec that says which messages match.
type selector struct {
	on           wire.Kind
	from         wire.Side
	method, tool string
	where        []condition
	step         string
}

func (s *Spec) readSelector() error {
	s.method, s.tool = cmp.Or(s.text("method"), s.fault.method), s.text("tool")
	known, _ := wire.LookupMethod(s.method)
	notification := strings.HasPrefix(s.method, "notifications/")
	on := s.fault.On[0].String()
	if notification {
		on = "notification"
	}
	on = cmp.Or(s.text("on"), on)
	i := slices.IndexFunc(s.fault.On, func(k wire.Kind) bool { return k.String() == on })
	if i < 0 {
		return &KeyError{"on", fmt.Errorf("it cannot act on a %s; use on=%s", on, s.fault.On[0])}
	}
	s.on, s.from = s.fault.On[i], wire.Server
	switch {
	case known.From != "" && s.on == wire.Response:
		s.from = known.From.Other()
	case known.From != "":
		s.from = known.From
	case s.on == wire.Request:
		s.from = wire.Client
	}
	s.from = cmp.Or(wire.Side(s.text("from")), s.from)
	s.values["on"], s.values["from"] = value{text: on}, value{text: string(s.from)}
	switch {
	case s.fault.method != "" && !glob.Match(s.method, s.fault.method):
		return &KeyError{"method", fmt.Errorf("it acts only on %s; leave method out", s.fault.method)}
	case s.has("nth") && s.has("every"):
		return &KeyError{"every", errors.New("nth and every contradict each other; keep one")}
	}
	s.method = cmp.Or(s.fault.method, s.method)
	return s.readStep()
}

// find returns the message, or the first element of a batch, that the selector matches.
func (s *selector) find(p *Packet) (wire.Message, bool) {
	m := &p.Message
	if m.Kind == wire.Invalid && p.Origin != nil {
		m = &p.Origin.Event.Message // an earlier fault broke it
	}
	if p.From != s.from || s.step != "" {
		return wire.Message{}, p.From == s.from
	}
	for _, part := range m.Parts() {
		if part.Kind == s.on && s.matchesNames(p.names(&part)) &&
			!slices.ContainsFunc(s.where, func(c condition) bool { return !c.holds(part.Raw) }) {
			return part, true
		}
	}
	return wire.Message{}, false
}

func (s *selector) matchesNames(method, tool string) bool {
	if wire.IsHandshake(method) && s.method != method {
		return false
	}
	if s.method != "" && !glob.Match(s.method, method) {
		return false
	}
	return s.tool == "" || tool != "" && glob.Match(s.tool, tool)
}

// names returns the method and the tool by which a part of the packet is selected.
func (p *Packet) names(part *wire.Message) (method, tool string) {
	switch {
	case part.Kind == wire.Request || p.Call == nil:
		return part.Method, part.Tool()
	case part.Kind == wire.Response:
		return p.Call.Method, p.Call.Tool
	}
	return part.Method, p.Call.Tool
}

type condition struct{ path, want string }

func parseCondition(text string) (value, error) {
	if splitCondition(text).path == "" {
		return value{}, fmt.Errorf("%q is not PATH==VALUE; write it like where=params.arguments.city==Oslo", text)
	}
	return value{text: text}, nil
}

// splitCondition cuts at the first == that is not inside one of the path's own queries.
func splitCondition(text string) condition {
	depth := 0
	for i := range len(text) {
		switch {
		case text[i] == '(':
			depth++
		case text[i] == ')':
			depth--
		case depth == 0 && strings.HasPrefix(text[i:], "=="):
			return condition{text[:i], text[i+2:]}
		}
	}
	return condition{}
}

func (c condition) holds(raw string) bool {
	got := gjson.Get(raw, c.path)
	switch {
	case !got.Exists():
		return false
	case got.Type == gjson.String && got.Str == c.want:
		return true
	case wire.Scan(c.want, nil) != nil:
		return false
	case got.Type == gjson.JSON:
		return got.Get("@ugly").Raw == gjson.Get(c.want, "@ugly").Raw
	}
	// Comparing as ids keeps every digit of an integer, which a float would not.
	id := wire.ID(got.Raw)
	if id.Key() == wire.ID(c.want).Key() {
		return true
	}
	return got.Type == gjson.Number && !id.IsInteger() && got.Num == gjson.Parse(c.want).Num
}
