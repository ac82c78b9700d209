package schema

import (
	"maps"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// methods returns the methods that wire.Methods gives the revision.
func (t *types) methods() map[string]Method {
	all := map[string]Method{
		"roots/list":             t.roots(),
		"sampling/createMessage": t.sampling(),
		"elicitation/create":     t.elicitation(),
		"completion/complete":    t.completion(),
	}
	maps.Copy(all, t.lifecycle())
	maps.Copy(all, t.offerings())
	maps.Copy(all, t.subscriptions())
	maps.Copy(all, t.utilities())
	maps.Copy(all, t.tasks())
	maps.DeleteFunc(all, func(name string, _ Method) bool {
		method, _ := wire.LookupMethod(name)
		return !method.In(t.revision)
	})
	return all
}

func (t *types) outcomes() Outcomes {
	errors := map[int]*shape{}
	withData := func(code int, data fields) { errors[code] = object(fields{"data": object(data)}) }
	if t.revision.Has(wire.Stateless) {
		withData(wire.CodeMissingCapability, fields{"requiredCapabilities": t.clientCapabilities})
		withData(wire.CodeUnsupportedVersion, fields{"supported": listOf(str), "requested": str})
	}
	if t.has(elicitationIDs) {
		withData(wire.CodeURLElicitation, fields{"elicitations": listOf(t.urlElicitation())})
	}
	asking := t.result(fields{"inputRequests?": t.inputRequests(), "requestState?": str})
	return Outcomes{Task: t.createdTask(), InputRequired: when(t.revision.Has(wire.RoundTrips), asking), Errors: errors}
}

func (t *types) lifecycle() map[string]Method {
	offer := fields{"capabilities": t.serverCapabilities, "instructions?": str}
	return map[string]Method{
		"initialize": {
			Params: t.request(fields{"protocolVersion": str, "capabilities": t.clientCapabilities, "clientInfo": t.implementation}),
			Result: t.result(offer, fields{"protocolVersion": str, "serverInfo": t.implementation}),
		},
		"notifications/initialized": t.notification(),
		"server/discover":           {Params: t.request(), Result: t.result(offer, fields{"supportedVersions": listOf(str)})},
	}
}

// offerings returns the methods of tools, prompts and resources.
func (t *types) offerings() map[string]Method {
	var retry fields
	if t.revision.Has(wire.RoundTrips) {
		retry = fields{"requestState?": str, "inputResponses?": t.inputResponses()}
	}
	promptArgument := object(t.named, fields{"description?": str, "required?": boolean})
	promptMessage := object(fields{"role": t.role, "content": t.content})
	template := object(t.described, fields{"uriTemplate": str, "mimeType?": str, "annotations?": t.annotations})
	return map[string]Method{
		"tools/list": t.list("tools", t.tool),
		"tools/call": {
			Params: t.request(retry, t.taskOption(), fields{"name": str, "arguments?": anyObject}),
			Result: t.result(t.toolOutcome()),
		},
		"prompts/list": t.list("prompts", object(t.described, fields{"arguments?": listOf(promptArgument)})),
		"prompts/get": {
			Params: t.request(retry, fields{"name": str, "arguments?": mapOf(str)}),
			Result: t.result(fields{"description?": str, "messages": listOf(promptMessage)}),
		},
		"resources/list":           t.list("resources", object(t.described, t.resource)),
		"resources/templates/list": t.list("resourceTemplates", template),
		"resources/read": {
			Params: t.request(retry, fields{"uri": str}),
			Result: t.result(fields{"contents": listOf(t.resourceContents)}),
		},
	}
}

func (t *types) completion() Method {
	values := listOf(str)
	values.MaxItems = 100
	if !t.has(completionLimit) {
		values = inWords(listOf(str), values)
	}
	return Method{
		Params: t.request(fields{
			"ref":      oneOf("type", tagged("ref/prompt", t.named), tagged("ref/resource", fields{"uri": str})),
			"argument": object(fields{"name": str, "value": str}),
			"context?": when(t.has(completionContext), object(fields{"arguments?": mapOf(str)})),
		}),
		Result: t.result(fields{"completion": object(fields{"values": values, "total?": number, "hasMore?": boolean})}),
	}
}

// subscriptions returns the methods by which a peer learns of changes.
func (t *types) subscriptions() map[string]Method {
	located := fields{"uri": str}
	filter := fields{"notifications": object(fields{
		"toolsListChanged?":      boolean,
		"promptsListChanged?":    boolean,
		"resourcesListChanged?":  boolean,
		"resourceSubscriptions?": listOf(str),
	})}
	ended := t.metaObject(fields{required(wire.MetaSubscriptionID): id, optional(wire.MetaServerInfo): t.implementation})
	return map[string]Method{
		"resources/subscribe":                      {Params: t.request(located), Result: t.result()},
		"resources/unsubscribe":                    {Params: t.request(located), Result: t.result()},
		"subscriptions/listen":                     {Params: t.request(filter), Result: object(fields{"_meta": ended})},
		"notifications/subscriptions/acknowledged": t.notification(filter),
		"notifications/resources/updated":          t.notification(located),
		"notifications/tools/list_changed":         t.notification(),
		"notifications/prompts/list_changed":       t.notification(),
		"notifications/resources/list_changed":     t.notification(),
		"notifications/roots/list_changed":         t.notification(),
	}
}

func (t *types) utilities() map[string]Method {
	cancelled := fields{"requestId": id}
	if t.revision.Has(wire.CoreTasks) {
		cancelled = fields{"requestId?": id}
	}
	return map[string]Method{
		"ping":                    {Params: t.request(), Result: t.result()},
		"logging/setLevel":        {Params: t.request(fields{"level": t.logLevel}), Result: t.result()},
		"notifications/message":   t.notification(fields{"level": t.logLevel, "data": anything, "logger?": str}),
		"notifications/cancelled": t.notification(cancelled, fields{"reason?": str}),
		"notifications/progress": t.notification(fields{
			"progressToken": id, "progress": number, "total?": number, "message?": when(t.has(progressMessage), str),
		}),
		"notifications/elicitation/complete": t.notification(fields{"elicitationId": str}),
	}
}
