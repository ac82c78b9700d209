package invariant

import (
	"github.com/mcpmitm/mcpmitm/internal/jsonschema"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// vocabulary is the protocol's types in one revision. A test compares them with the official schemas.
type vocabulary struct {
	revision wire.Revision

	meta, named, described, resource       fields
	role, level, implementation, contents  *shape
	annotations, content, sampled, tool    *shape
	clientCapabilities, serverCapabilities *shape
}

// in returns s in the revisions of a span, and otherwise nil.
func (v *vocabulary) in(revisions span, s *shape) *shape {
	if v.revision < revisions.since || v.revision > revisions.until {
		return nil
	}
	return s
}

// either returns s in the revisions of a span, and otherwise the other shape.
func (v *vocabulary) either(revisions span, s, other *shape) *shape {
	if v.in(revisions, s) == nil {
		return other
	}
	return s
}

func newVocabulary(revision wire.Revision) *vocabulary {
	v := &vocabulary{revision: revision, role: enum("user", "assistant")}
	v.level = enum("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
	v.annotations = object(fields{"audience?": listOf(v.role), "priority?": fraction, "lastModified?": v.in(sinceJun25, str)})
	icons := v.in(sinceNov25, listOf(object(fields{"src": str, "mimeType?": str, "sizes?": listOf(str), "theme?": enum("light", "dark")})))
	v.meta = fields{"_meta?": v.in(sinceJun25, anyMap)}
	v.named = fields{"name": str, "title?": v.in(sinceJun25, str)}
	v.described = fields{"name": str, "title?": v.in(sinceJun25, str), "description?": str, "icons?": icons, "_meta?": v.meta["_meta?"]}
	v.resource = fields{"uri": str, "mimeType?": str, "size?": integer, "annotations?": v.annotations}
	v.implementation = object(v.named, fields{
		"version": str, "description?": v.in(sinceNov25, str), "websiteUrl?": v.in(sinceNov25, str), "icons?": icons,
	})
	v.addContent()
	v.addTool()
	v.addCapabilities()
	return v
}

func (v *vocabulary) addContent() {
	located := fields{"uri": str, "mimeType?": str}
	v.contents = oneOf("", object(v.meta, located, fields{"text": str}), object(v.meta, located, fields{"blob": str}))
	annotated, media := fields{"annotations?": v.annotations}, fields{"data": str, "mimeType": str}
	text, image := tagged("text", v.meta, annotated, fields{"text": str}), tagged("image", v.meta, annotated, media)
	audio := v.in(sinceMar25, tagged("audio", v.meta, annotated, media))
	v.content = oneOf("type", text, image, audio, tagged("resource", v.meta, annotated, fields{"resource": v.contents}),
		v.in(sinceJun25, tagged("resource_link", v.described, v.resource)))
	use := v.in(sinceNov25, tagged("tool_use", v.meta, fields{"id": str, "name": str, "input": anyMap}))
	outcome := v.in(sinceNov25, tagged("tool_result", v.meta, v.toolOutcome(), fields{"toolUseId": str}))
	v.sampled = oneOf("type", text, image, audio, use, outcome, v.in(sinceNov25, listOf(oneOf("type", text, image, audio, use, outcome))))
}

func (v *vocabulary) toolOutcome() fields {
	return fields{"content": listOf(v.content), "isError?": boolean, "structuredContent?": v.in(span{wire.Jun25, wire.Nov25}, anyMap)}
}

func (v *vocabulary) addTool() {
	dialect := fields{"$schema?": v.in(sinceNov25, str)}
	schema := tagged("object", dialect, fields{"properties?": v.in(legacy, mapOf(anyMap)), "required?": v.in(legacy, listOf(str))})
	v.tool = object(v.described, fields{
		"inputSchema":   schema,
		"outputSchema?": v.in(sinceJun25, v.either(modern, object(dialect), schema)),
		"execution?":    v.in(onlyNov25, object(fields{"taskSupport?": enum("forbidden", "optional", "required")})),
		"annotations?": v.in(sinceMar25, object(fields{
			"title?": str, "readOnlyHint?": boolean, "destructiveHint?": boolean, "idempotentHint?": boolean, "openWorldHint?": boolean,
		})),
	})
}

func (v *vocabulary) addCapabilities() {
	changing := object(fields{"listChanged?": boolean})
	common := fields{"experimental?": mapOf(anyMap), "extensions?": v.in(modern, mapOf(anyMap))}
	tasks := func(requests fields) *shape {
		return v.in(onlyNov25, object(fields{"list?": anyMap, "cancel?": anyMap, "requests?": object(requests)}))
	}
	v.clientCapabilities = object(common, fields{
		"roots?":       v.either(legacy, changing, anyMap),
		"sampling?":    v.either(sinceNov25, object(fields{"context?": anyMap, "tools?": anyMap}), anyMap),
		"elicitation?": v.in(sinceJun25, v.either(sinceNov25, object(fields{"form?": anyMap, "url?": anyMap}), anyMap)),
		"tasks?":       tasks(fields{"sampling?": object(fields{"createMessage?": anyMap}), "elicitation?": object(fields{"create?": anyMap})}),
	})
	v.serverCapabilities = object(common, fields{
		"tools?": changing, "prompts?": changing, "resources?": object(fields{"listChanged?": boolean, "subscribe?": boolean}),
		"logging?": anyMap, "completions?": v.in(sinceMar25, anyMap),
		"tasks?": tasks(fields{"tools?": object(fields{"call?": anyMap})}),
	})
}

// request returns the shape of a request's params.
func (v *vocabulary) request(parts ...fields) *shape {
	meta := fields{"_meta?": object(fields{"progressToken?": idShape})}
	if v.revision == wire.Jul26 {
		meta = fields{"_meta": object(fields{
			"progressToken?": idShape, metaPrefix + "protocolVersion": str, metaPrefix + "clientCapabilities": v.clientCapabilities,
			metaPrefix + "clientInfo?": v.implementation, metaPrefix + "logLevel?": v.level,
		})}
	}
	return object(append(parts, meta)...)
}

// result returns the shape of a result. Other checks judge resultType and the caching hints.
func (v *vocabulary) result(parts ...fields) *shape {
	return object(append(parts, fields{"_meta?": v.either(modern, object(fields{metaPrefix + "serverInfo?": v.implementation}), anyMap)})...)
}

func (v *vocabulary) notification(parts ...fields) signature {
	meta := v.either(modern, object(fields{metaPrefix + "subscriptionId?": idShape}), anyMap)
	return signature{params: object(append(parts, fields{"_meta?": meta})...)}
}

func (v *vocabulary) list(name string, element *shape) signature {
	return signature{v.request(fields{"cursor?": str}), v.result(fields{name: listOf(element), "nextCursor?": str})}
}

// signatures returns the methods of the revision.
func (v *vocabulary) signatures() map[string]signature {
	all := v.inputs()
	uri, bare := fields{"uri": str}, v.notification()
	retry := fields{"requestState?": v.in(modern, str), "inputResponses?": v.in(modern, mapOf(oneOf("",
		all["elicitation/create"].result, all["sampling/createMessage"].result, all["roots/list"].result)))}
	filter := fields{"notifications": object(fields{
		"toolsListChanged?": boolean, "promptsListChanged?": boolean, "resourcesListChanged?": boolean, "resourceSubscriptions?": listOf(str),
	})}
	values, cancelled := listOf(str), fields{"requestId": idShape}
	switch v.revision {
	case wire.Jul26:
		values.MaxItems = 100
	case wire.Nov25:
		cancelled = fields{"requestId?": idShape}
	}
	for method, s := range map[string]signature{
		"initialize": {
			v.request(fields{"protocolVersion": str, "capabilities": v.clientCapabilities, "clientInfo": v.implementation}),
			v.result(fields{"protocolVersion": str, "capabilities": v.serverCapabilities, "serverInfo": v.implementation, "instructions?": str}),
		},
		"server/discover": {v.request(), v.result(fields{"supportedVersions": listOf(str), "capabilities": v.serverCapabilities, "instructions?": str})},
		"ping":            {v.request(), v.result()},
		"tools/list":      v.list("tools", v.tool),
		"tools/call":      {v.request(retry, v.taskOption(), fields{"name": str, "arguments?": anyMap}), v.result(v.toolOutcome())},
		"prompts/list": v.list("prompts", object(v.described, fields{
			"arguments?": listOf(object(v.named, fields{"description?": str, "required?": boolean})),
		})),
		"prompts/get": {
			v.request(retry, fields{"name": str, "arguments?": mapOf(str)}),
			v.result(fields{"description?": str, "messages": listOf(object(fields{"role": v.role, "content": v.content}))}),
		},
		"resources/list": v.list("resources", object(v.described, v.resource)),
		"resources/templates/list": v.list("resourceTemplates", object(v.described, fields{
			"uriTemplate": str, "mimeType?": str, "annotations?": v.annotations,
		})),
		"resources/read":        {v.request(retry, uri), v.result(fields{"contents": listOf(v.contents)})},
		"resources/subscribe":   {v.request(uri), v.result()},
		"resources/unsubscribe": {v.request(uri), v.result()},
		"logging/setLevel":      {v.request(fields{"level": v.level}), v.result()},
		"completion/complete": {
			v.request(fields{
				"ref":      oneOf("type", tagged("ref/prompt", v.named), tagged("ref/resource", uri)),
				"argument": object(fields{"name": str, "value": str}), "context?": v.in(sinceJun25, object(fields{"arguments?": mapOf(str)})),
			}),
			v.result(fields{"completion": object(fields{"values": values, "total?": integer, "hasMore?": boolean})}),
		},
		"subscriptions/listen": {
			v.request(filter),
			object(fields{"_meta": object(fields{metaPrefix + "subscriptionId": idShape, metaPrefix + "serverInfo?": v.implementation})}),
		},
		"notifications/subscriptions/acknowledged": v.notification(filter),
		"notifications/cancelled":                  v.notification(cancelled, fields{"reason?": str}),
		"notifications/progress": v.notification(fields{
			"progressToken": idShape, "progress": num, "total?": num, "message?": v.in(sinceMar25, str),
		}),
		"notifications/message":                v.notification(fields{"level": v.level, "data": anything, "logger?": str}),
		"notifications/resources/updated":      v.notification(uri),
		"notifications/elicitation/complete":   v.notification(fields{"elicitationId": str}),
		"notifications/initialized":            bare,
		"notifications/tools/list_changed":     bare,
		"notifications/prompts/list_changed":   bare,
		"notifications/resources/list_changed": bare,
		"notifications/roots/list_changed":     bare,
	} {
		all[method] = s
	}
	v.addTasks(all)
	for name := range all {
		if method, _ := wire.LookupMethod(name); !method.In(v.revision) {
			delete(all, name)
		}
	}
	return all
}

func (v *vocabulary) taskOption() fields {
	return fields{"task?": v.in(onlyNov25, object(fields{"ttl?": integer}))}
}

// addTasks adds the tasks of 2025-11-25. Later they are an extension, with a schema of its own.
func (v *vocabulary) addTasks(all map[string]signature) {
	if v.revision != wire.Nov25 {
		return
	}
	named := v.request(fields{"taskId": str})
	task := fields{
		"taskId": str, "status": enum("working", "input_required", "completed", "failed", "cancelled"), "statusMessage?": str,
		"createdAt": str, "lastUpdatedAt": str, "ttl": {Types: jsonschema.Integer | jsonschema.Null}, "pollInterval?": integer,
	}
	all["tasks/get"], all["tasks/cancel"] = signature{named, v.result(task)}, signature{named, v.result(task)}
	all["tasks/result"], all["tasks/list"] = signature{named, v.result()}, v.list("tasks", object(task))
	all["notifications/tasks/status"] = v.notification(task)
}

// inputs returns the requests that a server makes of a client.
func (v *vocabulary) inputs() map[string]signature {
	message := fields{"role": v.role, "content": v.sampled}
	prompt := fields{"message": str, "task?": v.taskOption()["task?"]}
	form := v.request(prompt, fields{"mode?": v.in(sinceNov25, enum("form")), "requestedSchema": tagged("object", fields{
		"properties": mapOf(v.formField()), "required?": listOf(str), "$schema?": v.in(sinceNov25, str),
	})})
	link := v.in(sinceNov25, v.request(prompt, fields{"mode": enum("url"), "url": str, "elicitationId": str}))
	answer := oneOf("", &shape{Types: jsonschema.String | jsonschema.Number | jsonschema.Boolean}, v.in(sinceNov25, listOf(str)))
	return map[string]signature{
		"roots/list": {v.request(), object(fields{
			"roots": listOf(object(v.meta, fields{"uri": str, "name?": str})), "_meta?": v.in(legacy, anyMap),
		})},
		"sampling/createMessage": {
			v.request(v.taskOption(), fields{
				"messages": listOf(object(message, fields{"_meta?": v.in(sinceNov25, anyMap)})), "maxTokens": integer,
				"systemPrompt?": str, "temperature?": num, "stopSequences?": listOf(str), "metadata?": anyMap,
				"includeContext?": enum("none", "thisServer", "allServers"), "tools?": v.in(sinceNov25, listOf(v.tool)),
				"toolChoice?": v.in(sinceNov25, object(fields{"mode?": enum("auto", "none", "required")})),
				"modelPreferences?": object(fields{
					"hints?": listOf(object(fields{"name?": str})), "costPriority?": fraction, "speedPriority?": fraction, "intelligencePriority?": fraction,
				}),
			}),
			object(message, fields{"model": str, "stopReason?": str, "_meta?": anyMap}),
		},
		"elicitation/create": {oneOf("mode", form, link), object(fields{
			"action": enum("accept", "decline", "cancel"), "content?": mapOf(answer), "_meta?": v.in(legacy, anyMap),
		})},
	}
}

// formField returns the schemas that an elicitation form may ask for.
func (v *vocabulary) formField() *shape {
	label, strs := fields{"title?": str, "description?": str}, listOf(str)
	text, titled := fields{"default?": v.in(sinceNov25, str)}, listOf(object(fields{"const": str, "title": str}))
	several := fields{"default?": strs, "minItems?": integer, "maxItems?": integer}
	return oneOf("type",
		tagged("string", label, text, fields{"minLength?": integer, "maxLength?": integer, "format?": enum("email", "uri", "date", "date-time")}),
		tagged("string", label, text, fields{"enum": strs, "enumNames?": v.in(span{wire.Jun25, wire.Jun25}, strs)}),
		v.in(sinceNov25, tagged("string", label, text, fields{"oneOf": titled})),
		object(label, fields{"type": enum("number", "integer"), "minimum?": num, "maximum?": num, "default?": v.in(sinceNov25, num)}),
		tagged("boolean", label, fields{"default?": boolean}),
		v.in(sinceNov25, tagged("array", label, several, fields{"items": oneOf("", tagged("string", fields{"enum": strs}), object(fields{"anyOf": titled}))})),
	)
}
