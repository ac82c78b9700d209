package schema

import (
	"github.com/mcpmitm/mcpmitm/internal/jsonschema"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// types is what several methods of one revision are made of.
type types struct {
	revision wire.Revision
	parts    part

	meta, named, described, resource fields

	role, logLevel, annotations, implementation *shape
	content, sampledContent, resourceContents   *shape
	tool                                        *shape
	clientCapabilities, serverCapabilities      *shape
}

func (t *types) has(p part) bool { return t.parts&p == p }

func newTypes(revision wire.Revision, parts part) *types {
	t := &types{revision: revision, parts: parts}
	t.role = enum("user", "assistant")
	t.logLevel = enum("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
	t.annotations = object(fields{
		"audience?": listOf(t.role), "priority?": fraction, "lastModified?": when(t.has(modifiedTimes), str),
	})

	icon := object(fields{"src": str, "mimeType?": str, "sizes?": listOf(str), "theme?": enum("light", "dark")})
	iconList := when(t.has(icons), listOf(icon))
	title := when(t.has(titles), str)
	meta := when(t.has(itemMeta), t.metaObject())
	t.meta = fields{"_meta?": meta}
	t.named = fields{"name": str, "title?": title}
	t.described = fields{"name": str, "title?": title, "description?": str, "icons?": iconList, "_meta?": meta}
	t.resource = fields{"uri": formatted(uri), "mimeType?": str, "size?": number, "annotations?": t.annotations}
	t.implementation = object(t.named, fields{
		"version":      str,
		"description?": when(t.has(icons), str),
		"websiteUrl?":  when(t.has(icons), str),
		"icons?":       iconList,
	})
	t.addContent()
	t.addTool()
	t.addCapabilities()
	return t
}

func (t *types) addContent() {
	located := fields{"uri": formatted(uri), "mimeType?": str}
	t.resourceContents = oneOf("",
		object(t.meta, located, fields{"text": str}), object(t.meta, located, fields{"blob": formatted(base64)}))

	annotated := fields{"annotations?": t.annotations}
	media := fields{"data": formatted(base64), "mimeType": formatted(mimeType)}
	text := tagged("text", t.meta, annotated, fields{"text": str})
	image := tagged("image", t.meta, annotated, media)
	audio := when(t.has(audioContent), tagged("audio", t.meta, annotated, media))
	embedded := tagged("resource", t.meta, annotated, fields{"resource": t.resourceContents})
	link := when(t.has(resourceLinks), tagged("resource_link", t.described, t.resource))
	t.content = oneOf("type", text, image, audio, embedded, link)

	t.sampledContent = oneOf("type", text, image, audio)
	if t.has(samplingTools) {
		use := tagged("tool_use", t.meta, fields{"id": str, "name": str, "input": anyObject})
		outcome := tagged("tool_result", t.meta, t.toolOutcome(), fields{"toolUseId": str})
		several := listOf(oneOf("type", text, image, audio, use, outcome))
		t.sampledContent = oneOf("type", text, image, audio, use, outcome, several)
	}
}

func (t *types) toolOutcome() fields {
	return fields{
		"content":            listOf(t.content),
		"isError?":           boolean,
		"structuredContent?": when(t.revision.Has(wire.StructuredContent) && !t.has(openToolSchemas), anyObject),
	}
}

func (t *types) addTool() {
	dialect := fields{"$schema?": when(t.revision.Has(wire.DefaultDialect), str)}
	input := tagged("object", dialect, fields{"properties?": mapOf(anyObject), "required?": listOf(str)})
	output := input
	if t.has(openToolSchemas) {
		input = tagged("object", dialect)
		output = object(dialect)
	}
	t.tool = object(t.described, fields{
		"inputSchema":   input,
		"outputSchema?": when(t.revision.Has(wire.StructuredContent), output),
		"execution?": when(t.revision.Has(wire.CoreTasks), object(fields{
			"taskSupport?": enum("forbidden", "optional", "required"),
		})),
		"annotations?": when(t.has(toolAnnotations), object(fields{
			"title?": str, "readOnlyHint?": boolean, "destructiveHint?": boolean, "idempotentHint?": boolean, "openWorldHint?": boolean,
		})),
	})
}

func (t *types) addCapabilities() {
	changing := object(fields{"listChanged?": boolean})
	byID := &shape{Types: jsonschema.Object, Keys: extensionID, Rest: anyObject}
	shared := fields{"experimental?": mapOf(anyObject), "extensions?": when(t.has(extensions), byID)}
	tasks := func(requests fields) *shape {
		all := object(fields{"list?": anyObject, "cancel?": anyObject, "requests?": object(requests)})
		return when(t.revision.Has(wire.CoreTasks), all)
	}
	modes := either(t.revision.Has(wire.ElicitationModes), object(fields{"form?": anyObject, "url?": anyObject}), anyObject)
	t.clientCapabilities = object(shared, fields{
		"roots?":       either(t.revision.Has(wire.RoundTrips), anyObject, changing),
		"sampling?":    either(t.has(samplingTools), object(fields{"context?": anyObject, "tools?": anyObject}), anyObject),
		"elicitation?": when(t.has(elicitation), modes),
		"tasks?": tasks(fields{
			"sampling?":    object(fields{"createMessage?": anyObject}),
			"elicitation?": object(fields{"create?": anyObject}),
		}),
	})
	t.serverCapabilities = object(shared, fields{
		"tools?":       changing,
		"prompts?":     changing,
		"resources?":   object(fields{"listChanged?": boolean, "subscribe?": boolean}),
		"logging?":     anyObject,
		"completions?": when(t.revision.Has(wire.CompletionsCapability), anyObject),
		"tasks?":       tasks(fields{"tools?": object(fields{"call?": anyObject})}),
	})
}

// metaObject returns the shape of a _meta with the given fields.
func (t *types) metaObject(groups ...fields) *shape {
	if t.revision.Has(wire.TraceContext) {
		groups = append(groups, fields{"traceparent?": {Types: jsonschema.All, Format: traceparent}})
	}
	meta := object(groups...)
	if t.revision.Has(wire.MetaKeyRules) {
		meta.Keys = metaKey
	}
	return meta
}

// request returns the shape of a request's params.
func (t *types) request(groups ...fields) *shape {
	progress := fields{optional(wire.MetaProgressToken): id}
	meta := fields{"_meta?": t.metaObject(progress)}
	if t.revision.Has(wire.Stateless) {
		meta = fields{"_meta": t.metaObject(progress, fields{
			required(wire.MetaVersion):            str,
			required(wire.MetaClientCapabilities): t.clientCapabilities,
			optional(wire.MetaClientInfo):         t.implementation,
			optional(wire.MetaLogLevel):           t.logLevel,
		})}
	}
	return object(append(groups, meta)...)
}

// result returns the shape of a server's result.
func (t *types) result(groups ...fields) *shape {
	meta := t.metaObject(fields{optional(wire.MetaServerInfo): when(t.revision.Has(wire.Stateless), t.implementation)})
	return object(append(groups, fields{"_meta?": meta})...)
}

func (t *types) notification(groups ...fields) Method {
	meta := t.metaObject(fields{optional(wire.MetaSubscriptionID): when(t.revision.Has(wire.Listening), id)})
	return Method{Params: object(append(groups, fields{"_meta?": meta})...)}
}

// list returns a method whose result has a page of elements under the given name.
func (t *types) list(name string, element *shape) Method {
	return Method{
		Params: t.request(fields{"cursor?": str}),
		Result: t.result(fields{name: listOf(element), "nextCursor?": str}),
	}
}
