package schema

import (
	"github.com/mcpmitm/mcpmitm/internal/jsonschema"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// These are what a server may ask of a client: by a request, or in a round trip.

// inputParams returns the shape of what a server asks, which in a round trip has no _meta of its own.
func (t *types) inputParams(groups ...fields) *shape {
	if t.revision.Has(wire.RoundTrips) {
		return object(groups...)
	}
	return t.request(append(groups, t.taskOption())...)
}

func (t *types) inputRequests() *shape {
	return mapOf(oneOf("method",
		object(fields{"method": enum("elicitation/create"), "params": t.elicitation().Params}),
		object(fields{"method": enum("sampling/createMessage"), "params": t.sampling().Params}),
		object(fields{"method": enum("roots/list"), "params?": object(t.meta)}),
	))
}

func (t *types) inputResponses() *shape {
	return mapOf(oneOf("", t.elicitation().Result, t.sampling().Result, t.roots().Result))
}

// inputResult returns the shape of a client's answer, which in a round trip has no _meta of its own.
func (t *types) inputResult(answer fields) *shape {
	return object(answer, fields{"_meta?": when(!t.revision.Has(wire.RoundTrips), t.metaObject())})
}

func (t *types) roots() Method {
	root := object(t.meta, fields{"uri": formatted(fileURI), "name?": str})
	return Method{Params: t.request(), Result: t.inputResult(fields{"roots": listOf(root)})}
}

func (t *types) sampling() Method {
	message := fields{"role": t.role, "content": t.sampledContent}
	return Method{
		Params: t.inputParams(fields{
			"messages":        listOf(object(message, fields{"_meta?": when(t.has(samplingTools), t.metaObject())})),
			"maxTokens":       number,
			"systemPrompt?":   str,
			"temperature?":    number,
			"stopSequences?":  listOf(str),
			"metadata?":       anyObject,
			"includeContext?": enum("none", "thisServer", "allServers"),
			"tools?":          when(t.has(samplingTools), listOf(t.tool)),
			"toolChoice?":     when(t.has(samplingTools), object(fields{"mode?": enum("auto", "none", "required")})),
			"modelPreferences?": object(fields{
				"hints?":                listOf(object(fields{"name?": str})),
				"costPriority?":         fraction,
				"speedPriority?":        fraction,
				"intelligencePriority?": fraction,
			}),
		}),
		Result: object(message, fields{"model": str, "stopReason?": str, "_meta?": t.metaObject()}),
	}
}

func (t *types) elicitation() Method {
	form := t.inputParams(fields{
		"message": str,
		"mode?":   when(t.revision.Has(wire.ElicitationModes), enum("form")),
		"requestedSchema": tagged("object", fields{
			"properties": mapOf(t.formField()),
			"required?":  listOf(str),
			"$schema?":   when(t.revision.Has(wire.DefaultDialect), str),
		}),
	})
	scalar := &shape{Types: jsonschema.String | jsonschema.Number | jsonschema.Boolean}
	answer := oneOf("", scalar, when(t.has(richForms), listOf(str)))
	return Method{
		Params: oneOf("mode", form, when(t.revision.Has(wire.ElicitationModes), t.urlElicitation())),
		Result: t.inputResult(fields{"action": enum("accept", "decline", "cancel"), "content?": mapOf(answer)}),
	}
}

func (t *types) urlElicitation() *shape {
	return t.inputParams(fields{
		"message": str, "mode": enum("url"), "url": formatted(uri), "elicitationId": when(t.has(elicitationIDs), str),
	})
}

// formField returns the schemas that an elicitation form may ask for.
func (t *types) formField() *shape {
	rich := t.has(richForms)
	label := fields{"title?": str, "description?": str}
	defaultText := fields{"default?": when(rich, str)}
	titledOptions := listOf(object(fields{"const": str, "title": str}))

	text := tagged("string", label, defaultText, fields{
		"minLength?": number, "maxLength?": number, "format?": enum("email", "uri", "date", "date-time"),
	})
	choice := tagged("string", label, defaultText, fields{"enum": listOf(str), "enumNames?": when(!rich, listOf(str))})
	titledChoice := tagged("string", label, defaultText, fields{"oneOf": titledOptions})
	amount := object(label, fields{
		"type": enum("number", "integer"), "minimum?": number, "maximum?": number, "default?": when(rich, number),
	})
	yesOrNo := tagged("boolean", label, fields{"default?": boolean})
	multipleChoice := tagged("array", label, fields{
		"items":     oneOf("", tagged("string", fields{"enum": listOf(str)}), object(fields{"anyOf": titledOptions})),
		"default?":  listOf(str),
		"minItems?": number,
		"maxItems?": number,
	})
	return oneOf("type", text, choice, when(rich, titledChoice), amount, yesOrNo, when(rich, multipleChoice))
}
