package schema

import (
	"github.com/mcpmitm/mcpmitm/internal/jsonschema"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// taskOption is the field by which a request asks to be run as a task.
func (t *types) taskOption() fields {
	return fields{"task?": when(t.revision.Has(wire.CoreTasks), object(fields{"ttl?": number}))}
}

// task is the fields that tell a task's state.
func (t *types) task() fields {
	task := fields{
		"taskId":         str,
		"status":         enum("working", "input_required", "completed", "failed", "cancelled"),
		"statusMessage?": str,
		"createdAt":      formatted(timestamp),
		"lastUpdatedAt":  formatted(timestamp),
	}
	lifetime := &shape{Types: jsonschema.Number | jsonschema.Null}
	if t.revision.Has(wire.TaskExtension) {
		task["ttlMs"], task["pollIntervalMs?"] = lifetime, number
	} else {
		task["ttl"], task["pollInterval?"] = lifetime, number
	}
	return task
}

func (t *types) createdTask() *shape {
	if t.revision.Has(wire.TaskExtension) {
		return t.result(t.task())
	}
	return when(t.revision.Has(wire.CoreTasks), t.result(fields{"task": object(t.task())}))
}

func (t *types) tasks() map[string]Method {
	if t.revision.Has(wire.TaskExtension) {
		return t.taskExtension()
	}
	task, byID := t.task(), t.request(fields{"taskId": str})
	return map[string]Method{
		"tasks/get":                  {Params: byID, Result: t.result(task)},
		"tasks/cancel":               {Params: byID, Result: t.result(task)},
		"tasks/result":               {Params: byID, Result: t.result()},
		"tasks/list":                 t.list("tasks", object(task)),
		"notifications/tasks/status": t.notification(task),
	}
}

// taskExtension returns the methods of the tasks extension, which the revision's JSON Schema does not have.
func (t *types) taskExtension() map[string]Method {
	withStatus := func(status string, payload fields) *shape {
		return object(t.task(), t.meta, fields{"status": enum(status)}, payload)
	}
	detailed := oneOf("status",
		withStatus("working", nil),
		withStatus("input_required", fields{"inputRequests": t.inputRequests()}),
		withStatus("completed", fields{"result": anyObject}),
		withStatus("failed", fields{"error": Error()}),
		withStatus("cancelled", nil),
	)
	taskID := fields{"taskId": str}
	answers := fields{"inputResponses": inWords(anyObject, t.inputResponses())}
	return map[string]Method{
		"tasks/get":           {Params: t.request(taskID), Result: inWords(anyObject, detailed)},
		"tasks/cancel":        {Params: t.request(taskID), Result: inWords(anyObject, t.result())},
		"tasks/update":        {Params: t.request(taskID, answers), Result: inWords(anyObject, t.result())},
		"notifications/tasks": {Params: inWords(anything, detailed)},
	}
}
