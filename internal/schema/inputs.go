package schema

import (
	"github.com/mcpmitm/mcpmitm/internal/jsonschema"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// These are what a server may ask of a client: by a request, or in a round trip.

// inputResult returns the shape of a client's answer, which in a round trip has no _meta of its own.
func (t *types) inputResult(answer fields) *shape {
	return object(answer, fields{"_meta?": when(!t.revision.Has(wire.RoundTrips), anyObject)})
}

func (t *types) roots() Method {
	root := object(t.meta, fields{"uri": str, "name?": str})
	return Method{Params: t.request(), Result: t.inputResult(fields{"roots": listOf(root)})}
}

func (t *types) sampling() Method {
	message := fields{"role": t.role, "content": t.sampledContent}
	return Method{
		Params: t.request(t.taskOption(), fields{
			"messages":        listOf(object(message, fields{"_meta?": when(t.has(samplingTools), anyObject)})),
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
		Result: object(message, fields{"model": str, "stopReason?": str, "_meta?": anyObject}),
	}
}

func (t *types) elicitation() Method {
	form := t.request(t.taskOption(), fields{
		"message": str,
		"mode?":   when(t.revision.Has(wire.ElicitationModes), enum("form")),
		"requestedSchema": tagged("object", fields{
			"properties": mapOf(t.formField()),
			"required?":  listOf(str),
			"$schema?":   when(t.revision.Has(wire.DefaultDialect), str),
		}),
	})
	link := t.request(t.taskOption(), fields{"message": str, "mode": enum("url"), "url": str, "elicitationId": str})
	scalar := &shape{Types: jsonschema.String | jsonschema.Number | jsonschema.Boolean}
	answer := oneOf("", scalar, when(t.has(richForms), listOf(str)))
	return Method{
		Params: oneOf("mode", form, when(t.revision.Has(wire.ElicitationModes), link)),
		Result: t.inputResult(fields{"action": enum("accept", "decline", "cancel"), "content?": mapOf(answer)}),
	}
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
