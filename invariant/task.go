package invariant

import (
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	taskNotNegotiated = &Check{
		ID: "task.not-negotiated", Severity: wire.Error, Basis: wire.Must,
		needs: wire.CoreTasks, orNeeds: wire.TaskExtension,
		spec: headings{
			wire.Nov25: "basic/utilities/tasks#tool-level-negotiation",
			wire.Jul26: "/seps/2663-tasks-extension#capability-negotiation",
		},
		Rule: "In 2025-11-25 a tool is called as a task only if the server and the tool support that, and always if the tool " +
			"requires it. Later, a server answers with a task only if the request declares the tasks extension.",
		Except: "`optional` support; an unlisted tool; a stale list.",
		Hint:   "check the tasks capability and the tool's execution.taskSupport, or the request's extensions, first",
	}
	badTransition = &Check{
		ID: "task.bad-transition", Severity: wire.Error, Basis: wire.Must,
		spec: headings{wire.Nov25: "basic/utilities/tasks#task-status-lifecycle"}, needs: wire.CoreTasks,
		Rule:   "A task that is `completed`, `failed` or `cancelled` stays so.",
		Except: "An answer to a request that was made before the end was seen; a notification on another stream; an expired task.",
		Hint:   "ignore updates to a task that has ended, such as the result of work that was cancelled",
	}
	taskIDReused = &Check{
		ID: "task.id-reused", Severity: wire.Error, Basis: wire.Must,
		spec: headings{wire.Nov25: "basic/utilities/tasks#task-id-requirements"}, needs: wire.CoreTasks,
		Rule:   "The live tasks of one receiver have different ids.",
		Except: "The id of an expired or cancelled task.",
		Hint:   "make task ids random",
	}
)

const maxTasks = 2048

// taskState is the tasks that one peer runs.
type taskState struct {
	byID   bounded[uint64, *task]
	ranAny bool
}

type task struct {
	expiresAt time.Duration
	endStatus string
	endSeq    int64
	endStream uint64 // the digest of the ownStream on which its end was told
}

func (p *peer) judgeTaskRequest(m *message, t *tool) {
	server := p.handshake.server
	asked, required := isSet(m.params.get("task")), t != nil && t.taskSupport == "required"
	if !asked && !required || !server.known || !m.revision.KnownToHave(wire.CoreTasks) {
		return
	}
	offered := server.has("tasks.requests.tools.call")
	switch {
	case asked && !offered:
		m.report(taskNotNegotiated, "%s was called as a task, though the server did not declare tasks.requests.tools.call", m.name)
	case t == nil:
	case asked && t.taskSupport != "optional" && !required:
		m.reportCause(taskNotNegotiated, t.name, "%s was called as a task, which it does not support", m.name)
	case !asked && offered:
		m.reportCause(taskNotNegotiated, t.name, "%s was called without task, which it requires", m.name)
	}
}

// judgeTasks follows the tasks in a result, and reports whether the result is a new task and not the method's own.
func (p *peer) judgeTasks(m *message, r *request) (becameTask bool) {
	switch r.Note.method {
	case "tasks/get", "tasks/cancel":
		p.judgeTaskStatus(m, m.result, r)
	case "tasks/list":
		for _, element := range members(nil).read(m.result.get("tasks")) {
			p.judgeTaskStatus(m, members(nil).read(element.value), r)
		}
	}
	if !r.Note.wantsTask || !isObject(m.result.get("task")) {
		return false
	}
	fields := members(nil).read(m.result.get("task"))
	id := fields.text("taskId")
	r.Note.task = digest(id)
	before := p.tasks.byID.get(r.Note.task)
	if before != nil && id != "" && before.endStatus != "cancelled" && p.session.wallClock() < before.expiresAt {
		m.report(taskIDReused, "the id %q of a live task was given to another", short(id))
	}
	created := &task{expiresAt: forever}
	if ttl, stated := number(fields.get("ttl")); stated {
		created.expiresAt = r.Note.at + milliseconds(ttl)
	}
	p.tasks.byID.put(r.Note.task, created, maxTasks)
	p.tasks.ranAny = true
	p.judgeTaskStatus(m, fields, r)
	return true
}

// judgeTaskStatus judges a task's state as told in answer to r, or if that is nil in a notification.
func (p *peer) judgeTaskStatus(m *message, fields members, r *request) {
	s := p.session
	id, status := fields.text("taskId"), fields.text("status")
	t, stream := p.tasks.byID.get(digest(id)), digest(m.ownStream())
	if t == nil || status == "" || status == t.endStatus || s.wallClock() >= t.expiresAt {
		return
	}
	if t.endStatus == "" {
		if status == "completed" || status == "failed" || status == "cancelled" {
			t.endStatus = short(status)
			t.endSeq, t.endStream = s.seq, stream
		}
		return
	}
	surelyLater := r != nil && r.Note.seq > t.endSeq || r == nil && stream == t.endStream
	if surelyLater && s.seenSince(t.endSeq) {
		m.report(badTransition, "the task %q went from %s to %s", short(id), t.endStatus, short(status))
	}
}
