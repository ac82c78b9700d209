package invariant

import (
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	taskNotNegotiated = &Check{
		ID: "task.not-negotiated", Severity: wire.Error,
		page: pageTasks, needs: wire.CoreTasks, orNeeds: wire.TaskExtension,
		Rule: "In 2025-11-25 a tool is called as a task only if the server and the tool support that, and always if the tool " +
			"requires it. Later, a server answers with a task only if the request declares the tasks extension.",
		Except: "`optional` support; an unlisted tool; a stale list.",
		Hint:   "check the tasks capability and the tool's execution.taskSupport, or the request's extensions, first",
	}
	badTransition = &Check{
		ID: "task.bad-transition", Severity: wire.Error,
		page: pageTasks, needs: wire.CoreTasks,
		Rule:   "A task that is `completed`, `failed` or `cancelled` stays so.",
		Except: "An answer to a request that was made before the end was seen; a notification on another stream; an expired task.",
		Hint:   "ignore updates to a task that has ended, such as the result of work that was cancelled",
	}
	taskIDReused = &Check{
		ID: "task.id-reused", Severity: wire.Error,
		page: pageTasks, needs: wire.CoreTasks,
		Rule:   "The live tasks of one receiver have different ids.",
		Except: "The id of an expired or cancelled task.",
		Hint:   "make task ids random",
	}
)

const maxTasks = 2048

// task is one that a peer runs.
type task struct {
	expires time.Duration
	end     string // its final status
	endSeq  int64
	endLane uint64
}

func (p *peer) judgeTaskRequest(m *message, t *tool) {
	if !m.revision.KnownToHave(wire.CoreTasks) || !p.serverKnown {
		return
	}
	asked, offered := isSet(m.params.get("task")), p.server.has("tasks.requests.tools.call")
	switch {
	case asked && !offered:
		m.blame(taskNotNegotiated, "%s was called as a task, though the server did not declare tasks.requests.tools.call", m.name)
	case t == nil:
	case asked && t.taskSupport != "optional" && t.taskSupport != "required":
		m.blameFor(taskNotNegotiated, t.name, "%s was called as a task, which it does not support", m.name)
	case !asked && offered && t.taskSupport == "required":
		m.blameFor(taskNotNegotiated, t.name, "%s was called without task, which it requires", m.name)
	}
}

// judgeTasks follows the tasks in a result, and reports whether the result is a new task and not the method's own.
func (p *peer) judgeTasks(m *message, r *request) bool {
	switch r.Note.method {
	case "tasks/get", "tasks/cancel":
		p.judgeTaskStatus(m, m.result, r)
	case "tasks/list":
		for _, element := range members(nil).read(m.result.get("tasks")) {
			p.judgeTaskStatus(m, members(nil).read(element.value), r)
		}
	}
	created := m.result.get("task")
	if !isObject(created) || !r.Note.wantsTask {
		return false
	}
	fields := members(nil).read(created)
	id, this := fields.text("taskId"), &task{expires: always}
	r.Note.task, p.ranTasks = digest(id), true
	if before := p.tasks.get(r.Note.task); before != nil && id != "" && before.end != "cancelled" && p.session.now < before.expires {
		m.blame(taskIDReused, "the id %q of a live task was given to another", short(id))
	}
	if ttl, ok := number(fields.get("ttl")); ok {
		this.expires = r.Note.at + time.Duration(max(0, min(ttl, 1e12)))*time.Millisecond
	}
	p.tasks.put(r.Note.task, this, maxTasks)
	p.judgeTaskStatus(m, fields, r)
	return true
}

// judgeTaskStatus judges a task's state as told in answer to r, or if that is nil in a notification.
func (p *peer) judgeTaskStatus(m *message, fields members, r *request) {
	s, id, status := p.session, fields.text("taskId"), fields.text("status")
	this, lane := p.tasks.get(digest(id)), digest(m.lane())
	switch {
	case this == nil || status == "" || status == this.end || s.now >= this.expires:
	case this.end == "":
		if status == "completed" || status == "failed" || status == "cancelled" {
			this.end, this.endSeq, this.endLane = short(status), s.seq, lane
		}
	case s.seenSince(this.endSeq) && (r != nil && r.Note.seq > this.endSeq || r == nil && lane == this.endLane):
		m.blame(badTransition, "the task %q went from %s to %s", short(id), this.end, short(status))
	}
}
