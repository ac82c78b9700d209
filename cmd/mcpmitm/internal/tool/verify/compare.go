package verify

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func (r *run) compare(call *sessions.Call, live *wire.Message) {
	recorded := call.Response.Message
	if live.Kind != wire.Response && recorded.Kind == wire.Response {
		r.unanswered(call, "the answer is not a JSON-RPC response: "+r.options.Secrets.Clip(live.Raw, 200))
		return
	}
	ignore := r.ignore
	if describesTask(call) {
		ignore = slices.Concat(ignore, taskTimes)
	}
	old := outcome(r.issued.learn(recorded.Result, live.Result), recorded.Error)
	r.add(call.Request.Message, call.Response.Seq, "", r.diff(old, outcome(live.Result, live.Error), ignore))
}

// outcome returns a response without its envelope.
func outcome(result, failure string) string {
	switch {
	case result != "" && failure != "":
		return `{"result":` + result + `,"error":` + failure + `}`
	case failure != "":
		return `{"error":` + failure + `}`
	case result != "":
		return `{"result":` + result + `}`
	}
	return "{}"
}

func (r *run) diff(old, live string, ignore jsondiff.Paths) []jsondiff.Difference {
	found := jsondiff.Diff(old, live, jsondiff.Options{Ignore: ignore, Shape: r.options.Shape})
	return slices.DeleteFunc(found, func(d jsondiff.Difference) bool {
		_, redacted := transcript.Unredact(d.Old, d.New)
		return redacted || r.issued.explains(d)
	})
}

func (r *run) unanswered(call *sessions.Call, why string) {
	d := jsondiff.Difference{Path: "result", Old: call.Response.Message.Result}
	if d.Old == "" {
		d = jsondiff.Difference{Path: "error", Old: call.Response.Message.Error}
	}
	r.add(call.Request.Message, call.Response.Seq, why, []jsondiff.Difference{d})
}

// compareServerRequests compares the requests that the two servers made. The connection has ended, so no more can come.
func (r *run) compareServerRequests() {
	ignore := append(slices.Clip(r.ignore), []string{"params", "_meta"}, []string{"params", "elicitationId"})
	params := func(m *wire.Message) string { return `{"params":` + cmp.Or(m.Params, "{}") + `}` }
	whole := func(m *wire.Message, seq int64, why string, d jsondiff.Difference) {
		if _, ignored := ignore.Under("params"); !ignored {
			r.add(m, seq, why, []jsondiff.Difference{d})
		}
	}
	for _, call := range r.unasked.recorded {
		m, seq := call.Request.Message, call.Request.Seq
		switch live, asked := r.unasked.asked[call]; {
		case isRoutine(m.Method):
		case asked:
			r.add(m, seq, "", r.diff(params(m), params(&live), ignore))
		case call.Response != nil:
			whole(m, seq, "the server did not make this request", jsondiff.Difference{Path: "params", Old: cmp.Or(m.Params, "{}")})
		}
	}
	for _, m := range r.unasked.extra {
		whole(&m, 0, "the server made a request that was not recorded", jsondiff.Difference{Path: "params", New: cmp.Or(m.Params, "{}")})
	}
}

func (r *run) skip(call *sessions.Call, why string) {
	c := comparison(call.Request.Message, call.Request.Seq, why)
	c.Skipped = true
	r.result.Requests = append(r.result.Requests, c)
}

func (r *run) add(request *wire.Message, seq int64, note string, found []jsondiff.Difference) {
	c := comparison(request, seq, note)
	c.Differences = len(found)
	r.result.Requests = append(r.result.Requests, c)
	for _, d := range found {
		change := report.Changed
		if d.New == "" {
			change = report.Removed
		} else if d.Old == "" {
			change = report.Added
		}
		r.result.Differences = append(r.result.Differences, report.Difference{
			Seq: seq, Method: c.Method, Name: c.Name, Path: d.Path, Change: change,
			Recorded: json.RawMessage(cmp.Or(d.Old, "null")), Got: json.RawMessage(cmp.Or(d.New, "null")),
		})
	}
}

func comparison(request *wire.Message, seq int64, note string) report.Comparison {
	name := cmp.Or(request.Param("name").Str, request.Param("uri").Str)
	return report.Comparison{Seq: seq, Method: request.Method, Name: name, Note: note}
}
