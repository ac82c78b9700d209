package invariant

import (
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	taskNotNegotiated = &Check{
		ID: "task.not-negotiated", Severity: wire.Error, Basis: wire.Must,
		spec: specTasks("tool-level-negotiation", "capability-negotiation"), needs: wire.CoreTasks, orNeeds: wire.TaskExtension,
		Rule: "Tasks are used only by agreement. In 2025-11-25, a client asks for a task only if the server and the tool support " +
			"that. It must ask if the tool requires it. From 2026-07-28, a server makes or shows a task only for a request that " +
			"declares the tasks extension.",
		Except: "`optional` support; an unlisted tool; a stale list; a client that declares the older `tasks` capability.",
		Hint:   "first check the tasks capability and the tool's execution.taskSupport, or the request's extensions",
	}
	taskModeIgnored = &Check{
		ID: "task.mode-ignored", Severity: wire.Error, Basis: wire.Must,
		spec: specCoreTasks("result-retrieval"), needs: wire.CoreTasks,
		Rule: "A request with `task` becomes a task if, and only if, its receiver declared tasks. If a tool requires a task, a " +
			"plain call gets error -32601.",
		Except: "Any error; `isError` for a call with `task`; a tool that is unlisted or does not support tasks.",
		Hint:   "go by the tasks capability and the execution.taskSupport that you declared, and refuse with a JSON-RPC error",
	}
	taskCancelledByNotice = &Check{
		ID: "task.cancel-notification", Severity: wire.Error, Basis: wire.Must,
		needs: wire.CoreTasks, orNeeds: wire.TaskExtension,
		spec: headings{
			wire.Nov25: "basic/utilities/cancellation#behavior-requirements",
			wire.Jul26: "/seps/2663-tasks-extension#task-cancellation",
		},
		Rule:   "A task is cancelled with `tasks/cancel`, and never with `notifications/cancelled`.",
		Except: "A receiver that does not run that method as a task; from 2026-07-28, a notification that may predate the task.",
		Hint:   "wait for the task's id, and send tasks/cancel with it",
	}
)

// runsAsTasks reports whether a side declared that it runs a method as a task, and whether that is known.
func (p *peer) runsAsTasks(side wire.Side, method string) (declared, known bool) {
	var path string
	switch method {
	case "tools/call":
		path = "tasks.requests.tools.call"
	case "sampling/createMessage":
		path = "tasks.requests.sampling.createMessage"
	case "elicitation/create":
		path = "tasks.requests.elicitation.create"
	}
	declaration := p.handshake.declaredBy(side)
	if path == "" || !declaration.known || !p.session.seenSince(p.session.firstSeq) {
		return false, false
	}
	return declaration.has(path), true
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

// judgeTaskMode judges whether a result should have been a task.
func (p *peer) judgeTaskMode(m *message, r *request, becameTask bool) {
	if !m.revision.KnownToHave(wire.CoreTasks) || m.reported || !isIntact(r) {
		return
	}
	declared, known := p.runsAsTasks(p.side, r.Note.method)
	if becameTask && known && !declared {
		v := violation{check: taskModeIgnored, cause: "undeclared", spec: specCoreTasks("task-support-and-handling")}
		m.reportViolation(v, "%s was run as a task, though the %s did not declare that capability", describe(r), p.side)
	}
	if becameTask || !declared {
		return
	}
	support := "optional"
	if r.Note.method == "tools/call" {
		t := p.tool(r.Note.name)
		if t == nil || p.tools.byName[t.name].askedSeq > r.Note.seq {
			return
		}
		support = t.taskSupport
	}
	switch {
	case r.Note.asksForTask && (support == "optional" || support == "required") && m.result.get("isError") != "true":
		m.reportCause(taskModeIgnored, r.Note.name, "%s asked for a task, and got a plain result", describe(r))
	case !r.Note.wantsTask && support == "required" && !p.other().ours:
		v := violation{check: taskModeIgnored, cause: r.Note.name, spec: specCoreTasks("tool-level-negotiation")}
		m.reportViolation(v, "%s got a result instead of error -32601, though the tool requires a task", describe(r))
	}
}

// judgeTaskCancellation judges a notification by which the peer cancels its own request.
func (p *peer) judgeTaskCancellation(m *message, r *request) {
	if m.reported {
		return
	}
	if declared, _ := p.runsAsTasks(p.side.Other(), r.Note.method); declared && r.Note.asksForTask && !isModern(r.Note.revision) {
		m.report(taskCancelledByNotice, "%s, which asked for a task, was cancelled with a notification", describe(r))
		return
	}
	if r.Note.task == 0 || !p.session.seenSince(r.Note.seq) {
		return
	}
	usedTask := p.Asked.Latest(func(later *request) bool {
		return strings.HasPrefix(later.Note.method, "tasks/") && digest(later.Note.name) == r.Note.task
	})
	if usedTask != nil {
		m.reportIn(taskCancelledByNotice, r.Note.revision, "%s, which became a task, was cancelled with a notification", describe(r))
	}
}

// judgeTaskListen judges the acknowledgement of a listen.
func (m *message) judgeTaskListen(listen *request) {
	ids := dig(m.params.get("notifications"), "taskIds")
	if !m.reported && isArray(ids) && !isEmpty(ids) && !listen.Note.capabilities.has(tasksExtension) {
		m.reportCause(taskNotNegotiated, "listen",
			"listen %s was promised news of tasks, though it did not declare the extension", listen.ID)
	}
}
