package diff

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/change"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// side is what a gateway sent and was delivered on one of its sides.
type side struct {
	path      string
	exchanges map[wire.Side][]*exchange // by who asked
	byCall    map[*sessions.Call]*exchange
	notices   []*notice
	strays    []*notice // responses to no request, and second responses
	listings  map[*sessions.Call][]*sessions.Call
	names     map[string]bool // of the tools, prompts and resources that were listed or asked for
}

// exchange is a request and its answer, without what a gateway may choose for itself.
type exchange struct {
	*sessions.Call
	name    string // of the tool, prompt or resource, as the server knows it
	asks    string // the method and the parameters
	answer  string // "" if there is none
	partner *exchange
}

// notice is a message that is neither a request nor its first response.
type notice struct {
	*sessions.Step
	conversation *transcript.Conversation
}

// The members that a gateway may set for itself, in params and in a result.
var (
	ownParams = jsondiff.Paths{{"cursor"}, {"progressToken"}, {"requestId"}}
	ownResult = jsondiff.Paths{{"result", "resultType"}, {"result", "ttlMs"}, {"result", "cacheScope"}}
	ownMeta   = []wire.MetaKey{
		wire.MetaProgressToken, wire.MetaVersion, wire.MetaClientCapabilities, wire.MetaClientInfo, wire.MetaServerInfo,
		wire.MetaLogLevel, wire.MetaSubscriptionID,
	}
	// Messages are paired without _meta, so that a change there is told as one.
	unpairedParams = slices.Concat(ownParams, jsondiff.Paths{{"_meta"}, {"name"}, {"uri"}})
	unpairedResult = slices.Concat(ownResult, jsondiff.Paths{{"result", "_meta"}})
)

// isOwn reports whether a message is between the gateway and one peer alone.
func isOwn(method string) bool {
	return wire.IsHandshake(method) || method == "ping" || strings.Contains(method, "subscriptions/")
}

// isOptional reports whether a gateway may answer a request itself, or make it for itself.
func isOptional(method string) bool {
	_, isList := change.ListOf(method)
	return isList || slices.Contains([]string{"logging/setLevel", "roots/list", "resources/subscribe", "resources/unsubscribe"}, method)
}

// readSide reads a recording in which the gateway is the given peer.
func readSide(r *Recording, gateway wire.Side) (*side, error) {
	conversations, err := r.read(gateway)
	if err != nil {
		return nil, err
	}
	s := &side{path: r.name(), exchanges: map[wire.Side][]*exchange{}, byCall: map[*sessions.Call]*exchange{}, names: map[string]bool{}}
	s.listings = change.Listings(callsOf(conversations, wire.Client))
	for _, from := range []wire.Side{wire.Client, wire.Server} {
		for _, call := range callsOf(conversations, from) {
			if !isOwn(call.Method) {
				s.add(from, call)
			}
		}
	}
	for _, c := range conversations {
		for _, step := range c.Steps {
			switch m := step.Message; {
			case step.Call != nil && isOwn(step.Call.Method) && m.Kind == wire.Response, isOwn(m.Method):
			case m.Kind == wire.Response && (step.Call == nil || step.Call.Response != step):
				s.strays = append(s.strays, &notice{step, c})
			case m.Kind == wire.Notification && m.Cancels() == "":
				s.notices = append(s.notices, &notice{step, c})
			}
		}
	}
	return s, nil
}

func (s *side) add(from wire.Side, call *sessions.Call) {
	x := &exchange{Call: call, name: change.Name(call.Request.Message)}
	s.names[x.name] = true
	if call.Response != nil {
		x.answer = answerOf(call.Response.Message)
		if list, isList := change.ListOf(call.Method); isList {
			for _, entry := range list.Entries(call.Response.Message.Result) {
				s.names[list.KeyOf(entry)] = true
			}
		}
	}
	s.exchanges[from], s.byCall[call] = append(s.exchanges[from], x), x
}

func answerOf(response *wire.Message) string {
	return jsondiff.Canonical(change.Outcome(response), unpairedResult)
}

// unprefixed returns the name that this side has for one that a gateway may have given a prefix, such as github_ or fs.
func (s *side) unprefixed(name string) string {
	if s.names[name] {
		return name
	}
	for i, r := range name {
		isSeparator := r < unicode.MaxASCII && !unicode.IsLetter(r) && !unicode.IsDigit(r)
		if isSeparator && i+1 < len(name) && s.names[name[i+1:]] {
			return name[i+1:]
		}
	}
	return name
}

// waited returns how long the answer took, as this side saw it.
func (x *exchange) waited() time.Duration { return x.Response.Time.Sub(x.Time) }

func (x *exchange) succeeded() bool { return x.Response != nil && !x.Response.Failed }

var longNumber = lazy.Regexp(`\d[\d.]{14,}(e-?\d+)?`)

// rounded returns canonical JSON as it would be after a trip through floating point.
func rounded(text string) string {
	return longNumber().ReplaceAllStringFunc(text, func(number string) string {
		value, err := strconv.ParseFloat(number, 64)
		if err != nil {
			return number
		}
		return strconv.FormatFloat(value, 'g', -1, 64)
	})
}

// pairExchanges finds for each request that reached the gateway the one that left it, by ever weaker likenesses.
func pairExchanges(in, out []*exchange) {
	asked := map[string]bool{}
	for _, x := range in {
		asked[x.asks] = true
	}
	isOut := map[*exchange]bool{}
	for _, x := range out {
		isOut[x] = true
	}
	// A request that left just as some caller made it is a repetition of that one, and no other request in changed form.
	changed := func(key func(*exchange) string) func(*exchange) string {
		return func(x *exchange) string {
			if isOut[x] && asked[x.asks] || !isOut[x] && transcript.TurnedAway(x.Call) {
				return ""
			}
			return x.Method + key(x)
		}
	}
	partners, _ := change.Pair(in, out,
		func(x *exchange) string { return x.asks + x.answer + strconv.FormatBool(x.Cancellation != nil) },
		func(x *exchange) string { return x.asks + x.answer },
		func(x *exchange) string { return x.asks + rounded(x.answer) },
		func(x *exchange) string { return x.asks + strconv.FormatBool(transcript.TurnedAway(x.Call)) },
		func(x *exchange) string { return x.asks },
		func(x *exchange) string { return rounded(x.asks) + x.answer },
		func(x *exchange) string { return rounded(x.asks) },
		changed(func(x *exchange) string { return x.name + x.answer }),
		changed(func(x *exchange) string { return question(x.Request.Message.Params, unpairedParams) + x.answer }),
		changed(func(x *exchange) string { return x.name + strconv.FormatBool(x.Response != nil) }),
	)
	for i, j := range partners {
		if j >= 0 {
			in[i].partner, out[j].partner = out[j], in[i]
		}
	}
}

// isFarther reports whether the side that was taken for the client's is really the server's. A caller waits longer than the
// gateway does, which holds even if the two clocks disagree.
func isFarther(near []*exchange) bool {
	byWait, byStart := 0, 0
	for _, x := range near {
		if x.partner != nil {
			byStart += x.Time.Compare(x.partner.Time)
		}
		if x.partner != nil && x.Response != nil && x.partner.Response != nil {
			byWait += cmp.Compare(x.partner.waited(), x.waited())
		}
	}
	return cmp.Or(byWait, byStart) > 0
}

func errorMessage(response *wire.Message) string {
	return cmp.Or(gjson.Get(response.Error, "message").Str, gjson.Get(response.Result, "content.0.text").Str)
}
