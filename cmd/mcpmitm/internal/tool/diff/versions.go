package diff

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/change"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// version is one server's recording.
type version struct {
	path     string
	calls    []*sessions.Call // the client's, without the later pages of lists and what depends on timing
	asked    []*sessions.Call // the server's
	listings map[*sessions.Call][]*sessions.Call
}

func readVersion(r *Recording) (*version, error) {
	conversations, err := r.read(wire.Server)
	if err != nil {
		return nil, err
	}
	calls := callsOf(conversations, wire.Client)
	v := &version{path: r.name(), listings: change.Listings(calls)}
	laterPages := map[*sessions.Call]bool{}
	for _, pages := range v.listings {
		for _, page := range pages[1:] {
			laterPages[page] = true
		}
	}
	fellBack := slices.ContainsFunc(calls, func(call *sessions.Call) bool { return call.Method == "initialize" })
	v.calls = slices.DeleteFunc(calls, func(call *sessions.Call) bool {
		failedProbe := fellBack && call.Method == "server/discover" && (call.Response == nil || call.Response.Failed)
		return laterPages[call] || failedProbe || call.Method == "ping" || call.IsSubscription() || change.IsEarlyPoll(call) ||
			transcript.TurnedAway(call) && call.Status < http.StatusInternalServerError
	})
	isRoutine := func(call *sessions.Call) bool { return change.IsRoutine(call.Method) }
	v.asked = slices.DeleteFunc(callsOf(conversations, wire.Server), isRoutine)
	return v, nil
}

// versions is the comparison of two.
type versions struct {
	*outcome
	old, now *version
	comparer *change.Comparer
	ignore   change.Ignore
}

// Versions says what changed between the servers of two recordings, and what of that breaks a client of the old one.
func Versions(old, now *Recording, ignore []string) (*report.Report, error) {
	v := versions{outcome: newOutcome(report.ForBreaking, old, now)}
	var ignoreErr, oldErr, newErr error
	v.ignore, ignoreErr = change.ParseIgnore(ignore)
	v.old, oldErr = readVersion(old)
	v.now, newErr = readVersion(now)
	if err := cmp.Or(ignoreErr, oldErr, newErr); err != nil {
		return nil, err
	}
	v.comparer = change.New(v.old.calls, change.Options{Ignore: v.ignore})

	waiting, paired := map[string][]*sessions.Call{}, map[*sessions.Call]bool{}
	for _, call := range v.now.calls {
		key := v.key(call, call.Request.Message.Params)
		waiting[key] = append(waiting[key], call)
	}
	for _, call := range v.old.calls {
		carried := wire.Parse(v.comparer.Carry(call.Request.Message.Raw))
		key := v.key(call, carried.Params)
		if len(waiting[key]) == 0 {
			key = v.key(call, call.Request.Message.Params) // the new client may have sent the old value after all
		}
		if len(waiting[key]) == 0 {
			v.onlyIn(v.old, call)
			continue
		}
		partner := waiting[key][0]
		waiting[key], paired[partner] = waiting[key][1:], true
		v.compare(call, partner, now.hasGap)
	}
	for _, call := range v.now.calls {
		if !paired[call] {
			v.onlyIn(v.now, call)
		}
	}
	v.compareServerRequests()
	return v.finish(), nil
}

func (v *versions) key(call *sessions.Call, params string) string {
	if wire.IsHandshake(call.Method) {
		return "handshake"
	}
	ignore, _ := v.ignore.Of(call.Tool).Under("params")
	return call.Method + question(params, slices.Concat(ignore, jsondiff.Paths{{"_meta"}}))
}

func (v *versions) onlyIn(side *version, call *sessions.Call) {
	v.leaveOut(call.Request.Message, "only "+side.path+" has it with these parameters", "make the same request in both")
}

func (v *versions) compare(old, now *sessions.Call, hasGap bool) {
	request := old.Request.Message
	// A client that leaves with a call open says nothing of the server.
	serverFailed := now.Outcome == sessions.Refused || now.Outcome == sessions.Lost && now.End.From == wire.Server
	switch {
	case !change.HasFirmAnswer(old) || transcript.TurnedAway(old):
		v.leaveOut(request, "it was cancelled or has no answer in "+v.old.path, "")
	case v.ignore.Covers(old.Tool):
		if now.Response != nil {
			v.comparer.Answers(old, now.Response.Message) // later calls may need what it hands out
		}
		v.leaveOut(request, "--ignore names it", "")
	case now.Response == nil && serverFailed && !hasGap:
		v.add(request, old.Response.Seq, change.Unanswered(old, "the server refused it, or ended the connection"))
	case !change.HasFirmAnswer(now):
		v.leaveOut(request, "it was cancelled or has no answer in "+v.now.path, "")
	case v.old.listings[old] != nil && v.now.listings[now] != nil:
		v.compareListings(v.old.listings[old], v.now.listings[now])
	case now.Response.Message.Kind != wire.Response && old.Response.Message.Kind == wire.Response:
		v.add(request, old.Response.Seq, change.Unanswered(old, "the answer is not a JSON-RPC response"))
	default:
		v.add(request, old.Response.Seq, v.comparer.Answers(old, now.Response.Message)...)
	}
}

func (v *versions) compareListings(old, now []*sessions.Call) {
	var answers []*wire.Message
	for _, call := range now {
		answers = append(answers, call.Response.Message)
	}
	pages, unseen := v.comparer.Repage(old, answers)
	for i, page := range pages {
		v.add(old[i].Request.Message, old[i].Response.Seq, v.comparer.Answers(old[i], page)...)
	}
	if unseen > 0 {
		v.leaveOut(old[0].Request.Message, v.now.path+" lacks the last pages of the list", "record a client that reads every page")
	}
	if change.NextCursor(old[len(old)-1].Response.Message) != "" {
		v.leaveOut(old[0].Request.Message, v.old.path+" lacks the last pages of the list", "record a client that reads every page")
	}
}

// compareServerRequests compares what the servers asked their clients. One without a partner may belong to a call that only
// one client made, so it is not a change.
func (v *versions) compareServerRequests() {
	same := func(call *sessions.Call) string {
		return call.Method + question(call.Request.Message.Params, jsondiff.Paths{{"_meta"}})
	}
	partners, added := change.Pair(v.old.asked, v.now.asked, same, func(call *sessions.Call) string { return call.Method })
	for i, call := range v.old.asked {
		if partners[i] < 0 {
			v.onlyIn(v.old, call)
			continue
		}
		v.add(call.Request.Message, call.Seq, v.comparer.Requests(call.Request.Message, v.now.asked[partners[i]].Request.Message)...)
	}
	for _, call := range added {
		v.onlyIn(v.now, call)
	}
}
