package change

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// issued maps each opaque value that the recorded server handed out to the one that the live server gave in its place.
type issued map[handle]string

// handle is an opaque value, and the member of a request in which it goes back.
type handle struct{ member, text string }

// issuedAt lists where a result holds such values.
var issuedAt = []struct{ path, member string }{
	{"nextCursor", "cursor"}, {"requestState", "requestState"}, {"task.taskId", "taskId"}, {"taskId", "taskId"},
}

// learn notes what a live result hands out, and returns the recorded result as it would read with those values.
func (known issued) learn(recorded, live string) string {
	for _, at := range issuedAt {
		old, now := gjson.Get(recorded, at.path), gjson.Get(live, at.path)
		if old.Type == gjson.String && now.Type == gjson.String {
			known[handle{at.member, old.Str}] = now.Str
			recorded = transcript.Replace(recorded, at.path, now.Raw)
		}
	}
	// The server names the questions of a round trip. Those with new names are paired in order.
	old, now := gjson.Get(recorded, "inputRequests"), gjson.Get(live, "inputRequests")
	gone, added := keysNotIn(old, now), keysNotIn(now, old)
	for i := range min(len(gone), len(added)) {
		known[handle{"inputResponses", gone[i]}] = added[i]
	}
	if len(gone) > 0 && len(added) > 0 {
		recorded = transcript.Replace(recorded, "inputRequests", known.rename(old.Raw))
	}
	return recorded
}

func keysNotIn(object, other gjson.Result) []string {
	var keys []string
	for _, m := range jsondiff.Members(object.Raw) {
		if !other.Get(gjson.Escape(m.Key)).Exists() {
			keys = append(keys, m.Key)
		}
	}
	return keys
}

// rename gives the questions or the answers of a round trip their live names.
func (known issued) rename(object string) string {
	var members []string
	for _, m := range jsondiff.Members(object) {
		if name, ok := known[handle{"inputResponses", m.Key}]; ok {
			m.Key = name
		}
		members = append(members, wire.Quote(m.Key)+":"+m.Value)
	}
	return "{" + strings.Join(members, ",") + "}"
}

// carry returns a recorded request with the live values in it.
func (known issued) carry(request string) string {
	if len(known) == 0 {
		return request
	}
	relatedTask := "params." + wire.MetaRelatedTask.Path() + ".taskId"
	for _, path := range []string{"params.cursor", "params.requestState", "params.taskId", relatedTask} {
		member := path[strings.LastIndexByte(path, '.')+1:]
		if now, ok := known[handle{member, gjson.Get(request, path).Str}]; ok {
			request = transcript.Replace(request, path, wire.Quote(now))
		}
	}
	if answers := gjson.Get(request, "params.inputResponses"); answers.IsObject() {
		request = transcript.Replace(request, "params.inputResponses", known.rename(answers.Raw))
	}
	return request
}

// newTaskID returns the ids that two results give their task, which later results may repeat anywhere.
func newTaskID(recorded, live string) (replacement, bool) {
	for _, path := range []string{"task.taskId", "taskId"} {
		old, now := gjson.Get(recorded, path).Str, gjson.Get(live, path).Str
		if old != "" && now != "" {
			return replacement{old: old, now: now, key: "taskId", anywhere: len(old) >= distinctiveLength}, true
		}
	}
	return replacement{}, false
}

// taskTimes are the members of a task that say when it ran.
var taskTimes = jsondiff.Paths{{"result", "**", "createdAt"}, {"result", "**", "lastUpdatedAt"}}

func describesTask(call *sessions.Call) bool {
	method, result := call.Method, call.Response.Message.Result
	return strings.HasPrefix(method, "tasks/") && method != "tasks/result" || gjson.Get(result, "task.taskId").Exists() ||
		gjson.Get(result, "resultType").Str == "task"
}

// IsEarlyPoll reports whether a request only found a task still at work. How often that happens is a matter of timing.
func IsEarlyPoll(call *sessions.Call) bool {
	return call.Response != nil && StillWorking(call, call.Response.Message)
}

// StillWorking reports whether the answer to a call is that its task has not ended.
func StillWorking(call *sessions.Call, answer *wire.Message) bool {
	return call.Method == "tasks/get" && gjson.Get(answer.Result, "status").Str == "working"
}
