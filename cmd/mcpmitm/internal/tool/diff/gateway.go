package diff

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/change"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// What a gateway can do to a message.
const (
	lost     change.Kind = "lost"
	changed  change.Kind = "changed"
	repeated change.Kind = "repeated"
	crossed  change.Kind = "crossed"
	invented change.Kind = "invented"
)

// gateway is the comparison of its two sides. The near one is the client's.
type gateway struct {
	*outcome
	near, far *side
	ignore    change.Ignore
	hasGap    bool                               // so a message that one side lacks may only be unrecorded
	answered  map[wire.Side]map[string]*exchange // by who asked: a request that left the gateway, for each answer that came
}

// Gateway lists what a gateway did to the messages between its two sides. The client's side is the first recording or the
// last, and the server's side is all the others.
func Gateway(recordings []*Recording, ignore []string) (*report.Report, error) {
	last := len(recordings) - 1
	g, err := pairSides(recordings[0], join(recordings[1:]))
	if err != nil {
		return nil, err
	}
	if last > 1 || g.isReversed() {
		reversed, err := pairSides(recordings[last], join(recordings[:last]))
		if err != nil {
			return nil, err
		}
		if last == 1 || reversed.pairs() > g.pairs() {
			g = reversed
		}
	}
	g.ignore, err = change.ParseIgnore(ignore)
	if err != nil {
		return nil, err
	}
	g.Notes = append(g.Notes, fmt.Sprintf("%s is taken for the client's side, and %s for the server's", g.near.path, g.far.path))
	if g.pairs() == 0 && !passedNothing(g.near, g.far) {
		g.AddNotTested(wire.NotTested{
			What: "the gateway", Why: "the recordings have no request in common", Enable: "record both sides in one run",
		})
		return g.finish(), nil
	}
	for _, from := range []wire.Side{wire.Client, wire.Server} {
		g.compareExchanges(from)
		g.compareStrays(from.Other())
		g.compareNotices(from)
	}
	g.compareLists()
	return g.finish(), nil
}

func pairSides(near, far *Recording) (*gateway, error) {
	g := &gateway{outcome: newOutcome(report.AcrossGateway, near, far), hasGap: near.hasGap || far.hasGap}
	var nearErr, farErr error
	g.near, nearErr = readSide(near, wire.Server)
	g.far, farErr = readSide(far, wire.Client)
	if err := cmp.Or(nearErr, farErr); err != nil {
		return nil, err
	}
	g.answered = map[wire.Side]map[string]*exchange{wire.Client: {}, wire.Server: {}}
	for from, answered := range g.answered {
		in, out := g.way(from)
		for _, x := range slices.Concat(in.exchanges[from], out.exchanges[from]) {
			x.name = g.far.unprefixed(x.name)
			x.asks = x.Method + " " + x.name + question(x.Request.Message.Params, unpairedParams)
		}
		pairExchanges(in.exchanges[from], out.exchanges[from])
		for _, x := range out.exchanges[from] {
			answered[x.answer] = x
		}
	}
	return g, nil
}

// pairs returns how many of the client's requests were found on both sides.
func (g *gateway) pairs() (n int) {
	for _, x := range g.near.exchanges[wire.Client] {
		if x.partner != nil {
			n++
		}
	}
	return n
}

// passedNothing reports whether two sides have no request in common because the gateway let none through.
func passedNothing(near, far *side) bool {
	hasCalls := slices.ContainsFunc(far.exchanges[wire.Client], func(x *exchange) bool { return !isOptional(x.Method) })
	return !hasCalls && slices.ContainsFunc(near.exchanges[wire.Client], func(x *exchange) bool { return !x.succeeded() })
}

// isReversed reports whether the sides were named the other way round. Only the client's side has names with a prefix.
func (g *gateway) isReversed() bool {
	if g.pairs() == 0 && passedNothing(g.far, g.near) {
		return true
	}
	prefixes := 0
	for _, x := range g.near.exchanges[wire.Client] {
		if x.name != change.Name(x.Request.Message) {
			prefixes++
		}
	}
	for _, x := range g.far.exchanges[wire.Client] {
		if g.near.unprefixed(x.name) != x.name {
			prefixes--
		}
	}
	return prefixes < 0 || prefixes == 0 && isFarther(g.near.exchanges[wire.Client])
}

// way returns the side on which a peer's messages reach the gateway, and the one on which they leave it.
func (g *gateway) way(from wire.Side) (in, out *side) {
	if from == wire.Client {
		return g.near, g.far
	}
	return g.far, g.near
}

func wrong(kind change.Kind, d jsondiff.Difference, message string) change.Change {
	return change.Change{Difference: d, Kind: kind, Breaking: true, Message: string(kind) + ": " + message}
}

func requestOf(x *exchange) string { return "the request for " + change.Subject(x.Request.Message) }

func answerTo(x *exchange) string { return "the answer to " + change.Subject(x.Request.Message) }

func (g *gateway) compareExchanges(from wire.Side) {
	in, out := g.way(from)
	asked := map[string]*exchange{}
	for _, x := range in.exchanges[from] {
		asked[x.asks] = x
		seq := x.Seq
		switch {
		case g.ignores(x):
			g.leaveOut(x.Request.Message, "--ignore names it", "")
		case x.partner != nil:
			if from == wire.Server {
				seq = x.partner.Seq
			}
			g.add(x.Request.Message, seq, slices.Concat(g.compareRequests(x), g.compareAnswers(x))...)
		default:
			g.notForwarded(x)
		}
	}
	for _, x := range out.exchanges[from] {
		d := jsondiff.Difference{Path: "params", New: cmp.Or(x.Request.Message.Params, "{}")}
		switch original := asked[x.asks]; {
		case x.partner != nil, isOptional(x.Method), g.ignores(x), g.hasGap, transcript.TurnedAway(x.Call):
		case original != nil:
			g.add(x.Request.Message, g.seqOf(original), wrong(repeated, d, requestOf(x)+" reached the "+string(from.Other())+" again"))
		default:
			g.add(x.Request.Message, g.seqOf(x), wrong(invented, d, requestOf(x)+" was made by no "+string(from)))
		}
	}
}

func (g *gateway) ignores(x *exchange) bool {
	return g.ignore.Covers(x.Tool) || x.Tool != "" && g.ignore.Covers(x.name)
}

// seqOf returns a request's place in the recording of the client's side, or 0 if it is not there.
func (g *gateway) seqOf(x *exchange) int64 {
	if g.near.byCall[x.Call] == nil {
		return 0
	}
	return x.Seq
}

func (g *gateway) notForwarded(x *exchange) {
	request := x.Request.Message
	d := jsondiff.Difference{Path: "params", Old: cmp.Or(request.Params, "{}")}
	message := requestOf(x) + " never reached the " + string(x.From.Other())
	switch {
	case isOptional(x.Method) && x.Response != nil, g.hasGap:
	case transcript.TurnedAway(x.Call) && x.Status < http.StatusInternalServerError:
		g.leaveOut(request, "the gateway refused it", "")
	case transcript.GaveUp(x.Call) && x.Cancellation.Time.Sub(x.Time) < passingTime:
		g.leaveOut(request, "it was cancelled at once", "")
	case x.Response != nil && !g.far.names[x.name] && len(g.far.listings) > 0:
		g.leaveOut(request, "the server in "+g.far.path+" does not list it, so it may be another's or the gateway's own", "")
	case x.Response != nil:
		const note = "a gateway that starts a server for each session leaves a recording of each; name them all"
		if !slices.Contains(g.Notes, note) {
			g.Notes = append(g.Notes, note)
		}
		g.add(request, g.seqOf(x), wrong(lost, d, message+"; the gateway answered it itself"))
	default:
		g.add(request, g.seqOf(x), wrong(lost, d, message))
	}
}

// passingTime is how long a gateway is given to pass a message on.
const passingTime = time.Second
