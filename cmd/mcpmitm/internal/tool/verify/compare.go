package verify

import (
	"context"

	"github.com/tidwall/sjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/change"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func (r *run) compare(call *sessions.Call, live *wire.Message) {
	if live.Kind != wire.Response && call.Response.Message.Kind == wire.Response {
		r.unanswered(call, "the answer is not a JSON-RPC response: "+r.options.Secrets.Clip(live.Raw, 200))
		return
	}
	changes := r.comparer.Answers(call, live)
	if r.ignore.Covers(call.Tool) {
		r.skip(call, "sent but not compared, because --ignore names its tool")
		return
	}
	r.result.Add(r.mode(), call.Request.Message, call.Response.Seq, "", changes)
}

// readList reads all of a list at its first page, since the new server may cut it elsewhere, and returns what stands for
// that page. Any other answer is returned as it is.
func (r *run) readList(ctx context.Context, call *sessions.Call, first *wire.Message) *wire.Message {
	const maxPages = 1000
	recorded := r.listings[call]
	if recorded == nil {
		return first
	}
	live, asked := []*wire.Message{first}, map[string]bool{"": true}
	for cursor := change.NextCursor(first); !asked[cursor] && len(live) < maxPages; {
		asked[cursor] = true
		raw, _ := sjson.SetRaw(r.sent[call].raw, "params.cursor", wire.Quote(cursor)) // only a bad path fails
		reply := r.send(raw, call.ID).pending.Wait(ctx)
		if reply.Err != nil {
			reply.Message = wire.Parse(wire.BuildError(call.ID, wire.CodeInternalError, "the next page: "+reply.Err.Error(), ""))
		}
		live = append(live, &reply.Message)
		cursor = change.NextCursor(&reply.Message)
	}
	pages, unseen := r.comparer.Repage(recorded, live)
	for i, page := range pages[1:] {
		r.pages[recorded[i+1]] = page
	}
	if unseen > 0 {
		r.skip(call, "some entries were not compared, because the list could not be read to its end")
	}
	return pages[0]
}

func (r *run) unanswered(call *sessions.Call, why string) {
	r.result.Add(r.mode(), call.Request.Message, call.Response.Seq, why, []change.Change{change.Unanswered(call, why)})
}

// compareServerRequests compares the requests that the two servers made. The connection has ended, so no more can come.
func (r *run) compareServerRequests() {
	unmatched := func(m *wire.Message, seq int64, why string, changes []change.Change) {
		if changes != nil {
			r.result.Add(r.mode(), m, seq, why, changes)
		}
	}
	for _, call := range r.unasked.recorded {
		m, seq := call.Request.Message, call.Request.Seq
		switch live, asked := r.unasked.asked[call]; {
		case change.IsRoutine(m.Method):
		case asked:
			r.result.Add(r.mode(), m, seq, "", r.comparer.Requests(m, &live))
		case call.Response != nil:
			unmatched(m, seq, "the server did not make this request", r.comparer.Unmatched(m, nil))
		}
	}
	for _, m := range r.unasked.extra {
		unmatched(&m, 0, "the server made a request that was not recorded", r.comparer.Unmatched(nil, &m))
	}
}

func (r *run) skip(call *sessions.Call, why string) {
	r.result.Skip(r.mode(), call.Request.Message, call.Request.Seq, why)
}

func (r *run) mode() report.Mode {
	if r.options.Breaking {
		return report.ForBreaking
	}
	return report.Exactly
}
