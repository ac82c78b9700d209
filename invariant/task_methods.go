package invariant

import (
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	badTaskResult = &Check{
		ID: "task.bad-result", Severity: wire.Error, Basis: wire.Must,
		spec: specTasks("result-retrieval", "task-execution-errors"), needs: wire.CoreTasks, orNeeds: wire.TaskExtension,
		Rule: "A task's result agrees with its status. In 2025-11-25, `tasks/result` waits for the task to end, and names it in " +
			"`_meta`. From 2026-07-28, a result with `isError` means `completed`, not `failed`.",
		Except: "An error from `tasks/result`; a poll sent before that result.",
		Hint: "store the final status together with the result; in 2025-11-25, hold tasks/result until then, and add " +
			string(wire.MetaRelatedTask),
	}
	badTaskCancel = &Check{
		ID: "task.bad-cancel", Severity: wire.Error, Basis: wire.Must,
		spec: specCoreTasks("task-cancellation"), needs: wire.CoreTasks,
		Rule:   "The answer to `tasks/cancel` shows the task as `cancelled`, or is error -32602 if it had already ended.",
		Except: "An error for a task not yet seen to end; a request sent just as it ended.",
		Hint:   "refuse with -32602 if the status is final; otherwise set it to cancelled, and then answer",
	}
	taskLost = &Check{
		ID: "task.lost", Severity: wire.Error, Basis: wire.Must,
		spec: specTasks("task-listing", "task-creation"), needs: wire.CoreTasks, orNeeds: wire.TaskExtension,
		Rule: "A live task can be found. In 2025-11-25, `tasks/list` has every task that `tasks/get` finds. From 2026-07-28, " +
			"`tasks/get` finds a new task at once.",
		Except: "A list of several pages; a task that has expired, was cancelled, or was found before.",
		Hint:   "before answering with a task, store it where every instance and method can read it",
	}
	unknownTaskCode = &Check{
		ID: "task.unknown-id", Severity: wire.Error, Basis: wire.Must,
		spec: specTasks("protocol-errors", "protocol-errors"), needs: wire.CoreTasks, orNeeds: wire.TaskExtension,
		Rule: "A request about a nonexistent task gets error -32602. Error -32603 is only a warning, since the task may predate the " +
			"recording and have really failed.",
		Except: "A task that was seen; `tasks/result`, which passes on the task's own error; -32601, and -32020 to -32022.",
		Hint:   "answer -32602 when the lookup finds nothing, instead of letting it throw",
	}
)

// noteTaskRequest notes a request that the peer was given, if it is about a task.
func (p *peer) noteTaskRequest(m *message, r *request) {
	if !strings.HasPrefix(m.Method, "tasks/") {
		return
	}
	r.Note.aboutTask = digest(m.params.text("taskId"))
	if t := p.tasks.byID.get(r.Note.aboutTask); t != nil && m.Method == "tasks/cancel" {
		t.cancelAsked = true
	}
}

// judgeTaskMethod judges the result of a method about tasks, and reports whether its shape cannot be told.
func (p *peer) judgeTaskMethod(m *message, r *request) (shapeUnknown bool) {
	if r.Note.method == "tasks/list" {
		p.judgeTaskList(m, r)
		return false
	}
	if m.revision.KnownToHave(wire.TaskExtension) && !r.Note.capabilities.has(tasksExtension) {
		if !r.Note.capabilities.has("tasks") && r.Note.method != "tasks/result" {
			v := violation{check: taskNotNegotiated, cause: "served", spec: specTaskExtension("protocol-errors")}
			m.reportViolation(v, "%s got a result instead of error -32021, though it did not declare the tasks extension", describe(r))
		}
		return true
	}
	p.judgeTaskOwner(m, r.Note.name)
	t := p.liveTask(r.Note.aboutTask)
	switch r.Note.method {
	case "tasks/get":
		p.judgePoll(m, r, t)
	case "tasks/cancel":
		p.judgeCancelled(m, r, t)
	case "tasks/result":
		p.judgeTaskResult(m, r, t)
	}
	if t != nil {
		t.resolved = true
	}
	return false
}

func (p *peer) judgeTaskList(m *message, r *request) {
	for _, element := range members(nil).read(m.result.get("tasks")) {
		fields := members(nil).read(element.value)
		p.judgeTaskOwner(m, fields.text("taskId"))
		p.judgeTaskStatus(m, fields, r)
		if t := p.tasks.byID.get(digest(fields.text("taskId"))); t != nil {
			t.listedSeq = max(t.listedSeq, r.Note.seq)
		}
	}
	if isArray(m.result.get("tasks")) && !r.Note.hasCursor && !isSet(m.result.get("nextCursor")) {
		p.tasks.lastListSeq = max(p.tasks.lastListSeq, r.Note.seq)
	}
}

// judgePoll judges the result of tasks/get. The task is nil if it is not known.
func (p *peer) judgePoll(m *message, r *request, t *task) {
	p.judgeTaskStatus(m, m.result, r)
	if m.revision.KnownToHave(wire.TaskExtension) {
		p.judgeDetailedTask(m, r, t)
		return
	}
	listed := p.tasks.lastListSeq
	if t != nil && !m.reported && t.createdSeq < listed && t.listedSeq < listed && r.Note.seq > listed {
		m.report(taskLost, "tasks/get finds the task %q, which tasks/list left out", r.Note.name)
	}
}

// judgeDetailedTask judges what the extension adds to a task's state.
func (p *peer) judgeDetailedTask(m *message, r *request, t *task) {
	status, result := m.result.text("status"), m.result.get("result")
	switch {
	case status == "failed" && dig(result, "isError") == "true":
		m.report(badTaskResult, "the task %q is failed, though it has a result with isError", r.Note.name)
	case status == "input_required":
		p.judgeInputRequests(m, r)
		if t != nil {
			m.judgeTaskInputs(t, m.result.get("inputRequests"))
		}
	case status == "completed" && t != nil && isObject(result) && !m.reported:
		m.judgeShape(shapesOf(m.revision, t.method).Result, "the task of "+t.method, "result.result", result)
	}
}

func (p *peer) judgeCancelled(m *message, r *request, t *task) {
	switch status := m.result.text("status"); {
	case t != nil && t.endSeq != 0 && t.endSeq < r.Note.seq:
		m.reportCause(badTaskCancel, "ended",
			"%s got a result instead of error -32602, though the task was %s", describe(r), t.endStatus)
	case status != "" && status != "cancelled" && p.clearOfGaps(r):
		m.report(badTaskCancel, "%s was answered with a task that is %s", describe(r), short(status))
	}
	if !m.reported || t != nil && t.endStatus == "" {
		p.judgeTaskStatus(m, m.result, r)
	}
}

func (p *peer) judgeTaskResult(m *message, r *request, t *task) {
	if !m.revision.KnownToHave(wire.CoreTasks) || !p.clearOfGaps(r) {
		return
	}
	if t != nil && t.resultSeq == 0 {
		t.resultSeq = p.session.seq
	}
	if t != nil && !t.cancelAsked {
		p.judgeResultAs(shapesOf(m.revision, t.method).Result, m, r)
		if t.method == "tools/call" {
			p.judgeOutput(m, &request{Note: note{name: t.name, seq: t.askedSeq}})
		}
	}
	meta := m.result.get("_meta")
	namesTask := digest(text(dig(meta, string(wire.MetaRelatedTask), "taskId"))) == r.Note.aboutTask
	if !m.reported && r.Note.name != "" && !namesTask && !strings.Contains(meta, redacted) {
		v := violation{check: badTaskResult, spec: specCoreTasks("associating-task-related-messages")}
		m.reportViolation(v, "the result of %s does not name the task in %s", describe(r), wire.MetaRelatedTask)
	}
}

// judgeTaskError judges an error for a request about a task.
func (p *peer) judgeTaskError(m *message, r *request, code int) {
	s, method := p.session, r.Note.method
	isAboutTheRequest := code == wire.CodeMethodNotFound || code == wire.CodeInvalidRequest || isModernCode(code) ||
		m.refusedBeforeReading() || r.Note.lacksMeta
	if r.Note.aboutTask == 0 || r.Note.name == "" || m.reported || !isIntact(r) || isAboutTheRequest {
		return
	}
	if x := m.exchange; p.side == wire.Server && x != nil && x.refused() && !isModern(m.revision) {
		return // as for a missing session id
	}
	t, modern := p.liveTask(r.Note.aboutTask), m.revision.KnownToHave(wire.TaskExtension)
	switch {
	case code == wire.CodeInvalidParams:
		if modern && method == "tasks/get" && t != nil && !t.resolved && !t.cancelAsked && t.createdSeq < r.Note.seq {
			m.report(taskLost, "tasks/get does not find the task %q, which the server had just made", r.Note.name)
		}
	case t != nil:
		if method == "tasks/cancel" && t.endSeq != 0 && t.endSeq < r.Note.seq {
			m.reportCause(badTaskCancel, "code", "%s got error %d, not -32602, for a task that was %s", describe(r), code, t.endStatus)
		}
	case method != "tasks/get" && (method != "tasks/cancel" || modern):
	case s.seenWhole() && !p.mayKnowTask(r):
		v := violation{check: unknownTaskCode}
		if code == wire.CodeInternalError {
			v.severity, v.basis = wire.Warning, wire.Practice
		}
		m.reportViolation(v, "%s got error %d, not -32602, for a task that was never made", describe(r), code)
	}
}

// mayKnowTask reports whether the task that a request is about has been seen in any session, or may have been forgotten.
func (p *peer) mayKnowTask(r *request) bool {
	owners := &p.session.checker.taskOwners
	_, inAnySession := owners.lookup(digest(p.session.http.host, r.Note.name))
	return inAnySession || owners.forgot || p.tasks.byID.forgot || p.tasks.byID.get(r.Note.aboutTask) != nil ||
		p.session.lastGap > 0 || strings.Contains(r.Note.name, redacted)
}
