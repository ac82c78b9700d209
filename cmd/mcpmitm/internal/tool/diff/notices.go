package diff

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/change"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const progress = "notifications/progress"

func sentBy(notices []*notice, from wire.Side) []*notice {
	return slices.DeleteFunc(slices.Clone(notices), func(n *notice) bool { return n.From != from })
}

// place returns a message's seq if it is on the client's side, or else 0.
func place(n *notice, isNear bool) int64 {
	if isNear {
		return n.Seq
	}
	return 0
}

// compareStrays explains the responses that left the gateway for no open request, unless their sender's were as stray.
func (g *gateway) compareStrays(from wire.Side) {
	in, out := g.way(from)
	_, extra := change.Pair(sentBy(in.strays, from), sentBy(out.strays, from), func(n *notice) string { return answerOf(n.Message) })
	for _, n := range extra {
		answer, seq := answerOf(n.Message), place(n, out == g.near)
		d := jsondiff.Difference{Path: "response", New: n.Message.Raw}
		own, source := out.byCall[n.Call], g.answered[from.Other()][answer]
		switch {
		case g.hasGap, own != nil && g.ignores(own), source != nil && g.ignores(source):
		case own != nil && own.answer == answer:
			g.add(own.Request.Message, seq, wrong(repeated, d, answerTo(own)+" reached the "+string(own.From)+" again"))
		case own != nil && own.partner != nil && own.partner.answer == answer:
			// It is the right answer after a wrong one, which has been told.
		case source != nil && source.partner != nil && slices.Contains(n.conversation.Sessions, source.partner.Session):
			d = jsondiff.Difference{Path: "id", Old: string(source.partner.ID), New: string(n.Message.ID)}
			g.add(source.Request.Message, seq, wrong(changed, d, answerTo(source.partner)+" came under another id"))
		case source != nil:
			g.add(source.Request.Message, seq, wrong(crossed, d, answerTo(source)+" reached a session that had not asked for it"))
		case n.Message.Result != "" && own != nil:
			g.add(own.Request.Message, seq, wrong(invented, d, requestOf(own)+" got a second answer, which nobody had sent"))
		}
	}
}

// compareNotices compares the notifications of one peer. A gateway may hand those that are about no call to every session.
func (g *gateway) compareNotices(from wire.Side) {
	in, out := g.way(from)
	sent, arrived := sentBy(in.notices, from), sentBy(out.notices, from)
	says := func(n *notice) string {
		return n.Message.Method + " " + g.far.unprefixed(change.Name(n.Message)) + question(n.Message.Params, unpairedParams)
	}
	// Equal calls cannot be told apart, so progress goes by what its call asked.
	about := func(n *notice) string {
		x := out.byCall[n.Call]
		if x != nil {
			x = x.partner
		}
		if x = cmp.Or(x, in.byCall[n.Call]); x != nil && n.Message.Method == progress {
			return x.asks
		}
		return ""
	}
	times := map[string]int{} // how often each thing was said, and how often about each call
	for _, n := range sent {
		times[says(n)]++
		times[says(n)+"\n"+about(n)]++
	}
	isSent := map[*notice]bool{}
	for _, n := range sent {
		isSent[n] = true
	}
	partners, extra := change.Pair(sent, arrived, func(n *notice) string { return says(n) + about(n) }, func(n *notice) string {
		if !isSent[n] && times[says(n)] > 0 {
			return "" // it is a copy of another, and not this one changed
		}
		return n.Message.Method + about(n)
	})
	isOwed := g.owed(in)
	got := map[string]bool{}
	for _, n := range arrived {
		got[n.Message.Method] = true
	}
	for i, n := range sent {
		m, what := n.Message, noticeName(n)
		switch {
		case n.Call != nil && g.ignore.Covers(n.Call.Tool):
		case partners[i] >= 0:
			other := arrived[partners[i]]
			if changes := g.compareParts(what, nil, "params", m.Params, other.Message.Params); changes != nil {
				g.add(m, place(n, in == g.near)+place(other, out == g.near), changes...)
			}
		case strings.HasSuffix(m.Method, "/list_changed") && got[m.Method]: // several may be passed on as one
		case isOwed(n) && !g.hasGap:
			d := jsondiff.Difference{Path: "params", Old: cmp.Or(m.Params, "{}")}
			g.add(m, place(n, in == g.near), wrong(lost, d, what+" never reached the "+string(from.Other())))
		}
	}

	type delivery struct {
		to   *transcript.Conversation
		says string
	}
	delivered := map[delivery]int{}
	for _, n := range arrived {
		delivered[delivery{n.conversation, says(n)}]++
	}
	for _, n := range extra {
		m, what, seq := n.Message, noticeName(n), place(n, out == g.near)
		d := jsondiff.Difference{Path: "params", New: cmp.Or(m.Params, "{}")}
		switch said := times[says(n)]; {
		case g.hasGap, said == 0, n.Call != nil && g.ignore.Covers(n.Call.Tool): // a gateway may have news of its own
		case m.Method == progress && times[says(n)+"\n"+about(n)] == 0:
			g.add(m, seq, wrong(crossed, d, "a notification of progress reached a caller whose request it was not about"))
		case m.Method == progress, delivered[delivery{n.conversation, says(n)}] > said && !strings.HasSuffix(m.Method, "/list_changed"):
			g.add(m, seq, wrong(repeated, d, what+" reached the "+string(from.Other())+" again"))
		}
	}
}

func noticeName(n *notice) string {
	if n.Call != nil && n.Message.Method == progress {
		return "the progress of " + change.Subject(n.Call.Request.Message)
	}
	return n.Message.Method
}

// owed returns a test of whether a notification had somebody to go to. Progress has, if its caller asked for it and still
// waits. Any other has from the first call that the gateway passed on in its session, to the last answer.
func (g *gateway) owed(in *side) func(*notice) bool {
	first, last := map[string]int64{}, map[string]int64{}
	for _, x := range in.exchanges[wire.Client] {
		if x.partner != nil && x.Response != nil && !isOptional(x.Method) {
			first[x.Session], last[x.Session] = cmp.Or(first[x.Session], x.Seq), max(last[x.Session], x.Response.Seq)
		}
	}
	return func(n *notice) bool {
		if n.Message.Method != progress {
			return slices.ContainsFunc(n.conversation.Sessions, func(s string) bool { return first[s] < n.Seq && n.Seq < last[s] })
		}
		x := in.byCall[n.Call]
		if x == nil || x.partner == nil || x.Response != nil && x.Response.Seq < n.Seq {
			return false
		}
		return transcript.Token(x.partner.Request.Message) != "" && x.partner.Response != nil && x.partner.Cancellation == nil
	}
}
