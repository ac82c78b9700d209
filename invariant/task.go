package invariant

import (
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/schema"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file follows a task from its creation to its end. task_mode.go says when there may be one, and task_methods.go judges
// the requests about it.

var (
	badTransition = &Check{
		ID: "task.bad-transition", Severity: wire.Error, Basis: wire.Must,
		spec: specCoreTasks("task-status-lifecycle"), needs: wire.CoreTasks,
		Rule:   "A task begins as `working`, and never leaves `completed`, `failed` or `cancelled`.",
		Except: "An answer to a request sent before the task was seen to end; a notification on another stream; an expired task.",
		Hint:   "create a task as working, and ignore updates once it has ended, such as the result of work that was cancelled",
	}
	taskIDReused = &Check{
		ID: "task.id-reused", Severity: wire.Error, Basis: wire.Must,
		spec: specCoreTasks("task-id-requirements"), needs: wire.CoreTasks,
		Rule:   "A receiver's live tasks have different ids.",
		Except: "The id of an expired or cancelled task.",
		Hint:   "make task ids random",
	}
	weakTaskID = &Check{
		ID: "task.weak-id", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: specTaskSecurity, needs: wire.CoreTasks, orNeeds: wire.TaskExtension,
		Rule:   "A task id cannot be guessed. It is long enough for 64 random bits, and does not resemble the previous id.",
		Except: "UUIDs and hashes; in 2025-11-25, a caller with credentials, to which the task can be bound.",
		Hint:   "use a random UUID, or 16 bytes from a secure generator",
	}
	crossSessionTask = &Check{
		ID: "leak.cross-session-task", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: specTaskSecurity, needs: wire.CoreTasks, orNeeds: wire.TaskExtension,
		Rule: "A task is shown only to the credentials that created it. This check needs `--isolated`, since a new token may be the " +
			"same user's.",
		Except: "A caller without credentials; two tokens that one session has used.",
		Hint:   "store the authenticated user with each task, and check it in every tasks method",
	}

	specTaskSecurity = specTasks("task-isolation-and-access-control", "security-implications")
)

func specCoreTasks(anchor string) headings {
	return headings{wire.Nov25: "basic/utilities/tasks#" + anchor}
}

func specTaskExtension(anchor string) headings {
	return headings{wire.Jul26: "/seps/2663-tasks-extension#" + anchor}
}

func specTasks(core, extension string) headings {
	return headings{wire.Nov25: specCoreTasks(core)[wire.Nov25], wire.Jul26: specTaskExtension(extension)[wire.Jul26]}
}

const maxTasks = 2048

// taskState is the tasks that one peer runs.
type taskState struct {
	byID        bounded[uint64, *task]
	ranAny      bool
	lastID      string
	lastListSeq int64 // of the latest tasks/list that was answered in one page
}

type task struct {
	method, name string // of the request that it runs
	askedSeq     int64  // of that request
	createdSeq   int64
	expiresAt    time.Duration

	endStatus string
	endSeq    int64
	endStream uint64 // the digest of the ownStream on which its end was told

	resolved    bool  // a request about it has had a result
	cancelAsked bool  // so that it may be gone
	resultSeq   int64 // at which tasks/result gave its result
	listedSeq   int64 // of the latest tasks/list that had it
	inputs      bounded[uint64, uint64]
}

func isTerminal(status string) bool {
	return status == "completed" || status == "failed" || status == "cancelled"
}

// liveTask returns the task with the digest of an id, if it has not expired and nothing about it can have been missed.
func (p *peer) liveTask(key uint64) *task {
	t := p.tasks.byID.get(key)
	if t == nil || p.session.now >= t.expiresAt || !p.session.seenSince(t.createdSeq) {
		return nil
	}
	return t
}

// judgeTasks follows the tasks in a result, and reports whether the result is not to be read as the method's own.
func (p *peer) judgeTasks(m *message, r *request) (notOwn bool) {
	if strings.HasPrefix(r.Note.method, "tasks/") {
		return p.judgeTaskMethod(m, r)
	}
	becameTask := r.Note.wantsTask && isObject(m.result.get("task"))
	p.judgeTaskMode(m, r, becameTask)
	if !becameTask {
		return false
	}
	fields := members(nil).read(m.result.get("task"))
	r.Note.task = digest(fields.text("taskId"))
	p.tasks.ranAny = true
	p.judgeNewTask(m, r, fields, fields.get("ttl"))
	return true
}

// judgeNewTask judges the result that creates a task, in either design.
func (p *peer) judgeNewTask(m *message, r *request, fields members, ttl string) {
	s, id := p.session, fields.text("taskId")
	p.judgeResultAs(schema.OutcomesOf(m.revision).Task, m, r)
	if id == "" {
		return
	}
	before := p.tasks.byID.get(digest(id))
	switch status := fields.text("status"); {
	case before != nil && before.endStatus != "cancelled" && s.now < before.expiresAt:
		m.report(taskIDReused, "the id %q of a live task was given to another", short(id))
	case status != "working" && !m.reported:
		m.reportCause(badTransition, "begin", "the task %q began as %s", short(id), short(status))
	}
	p.judgeTaskID(m, id)
	created := &task{method: r.Note.method, name: r.Note.name, askedSeq: r.Note.seq, createdSeq: s.seq, expiresAt: forever}
	if ms, stated := number(ttl); stated {
		created.expiresAt = r.Note.at + milliseconds(ms)
	}
	p.tasks.byID.put(digest(id), created, maxTasks)
	if p.side == wire.Server {
		owner := source{Place: wire.Place{Session: s.name, Seq: r.Note.seq}, caller: s.http.caller}
		s.checker.taskOwners.put(digest(s.http.host, id), owner, maxIDs)
	}
	p.judgeTaskStatus(m, fields, r)
}

func (p *peer) judgeTaskID(m *message, id string) {
	s, previous := p.session, p.tasks.lastID
	p.tasks.lastID = ""
	if len(id) <= maxName {
		p.tasks.lastID = strings.Clone(id)
	}
	mayBeBound := !isModern(m.revision) && (s.http.caller != "" || !s.seenSince(s.firstSeq))
	switch {
	case p.side != wire.Server || mayBeBound || strings.Contains(id, redacted):
	case maxRandomBits(id) < 64:
		m.report(weakTaskID, "the task id %q is too short to hold 64 random bits", id)
	case previous != "" && previous != id && differingLength(previous, id) <= 5:
		m.report(weakTaskID, "the task id %q differs from the one before only in a few characters", short(id))
	}
}

// judgeTaskOwner judges a result in which the server shows a task.
func (p *peer) judgeTaskOwner(m *message, id string) {
	s, tracer := p.session, &p.session.checker.tracer
	owner := s.checker.taskOwners.get(digest(s.http.host, id))
	if p.side != wire.Server || owner.caller == "" || s.http.caller == "" || s.lastGap > 0 || m.reported {
		return
	}
	if tracer.identity(owner.caller) == tracer.identity(s.http.caller) {
		return
	}
	if tracer.isolated {
		v := violation{check: crossSessionTask, origin: &owner.Place}
		m.reportViolation(v, "the task %q, which session %s made, was shown to session %s", short(id), owner.Session, s.name)
		return
	}
	s.checker.noteNotTested(wire.NotTested{
		What:   "whether tasks are kept from other callers",
		Why:    "a task was shown to other credentials than made it, but a new token may be the same user's",
		Enable: "--isolated",
	})
}

// judgeTaskStatus judges a task's state as told in answer to r, or if that is nil in a notification.
func (p *peer) judgeTaskStatus(m *message, fields members, r *request) {
	s := p.session
	id, status := fields.text("taskId"), fields.text("status")
	t, stream := p.tasks.byID.get(digest(id)), digest(m.ownStream())
	if t == nil || status == "" || status == t.endStatus || s.now >= t.expiresAt {
		return
	}
	if t.endStatus == "" {
		gaveResult := t.resultSeq != 0 && r != nil && r.Note.seq > t.resultSeq && s.seenSince(t.createdSeq)
		switch {
		case isTerminal(status):
			t.endStatus = short(status)
			t.endSeq, t.endStream = s.seq, stream
		case gaveResult:
			m.reportCause(badTaskResult, "early",
				"the task %q is still %s, though tasks/result has given its result", short(id), short(status))
		}
		return
	}
	surelyLater := r != nil && r.Note.seq > t.endSeq || r == nil && stream == t.endStream
	if surelyLater && s.seenSince(t.endSeq) {
		m.report(badTransition, "the task %q went from %s to %s", short(id), t.endStatus, short(status))
	}
}
