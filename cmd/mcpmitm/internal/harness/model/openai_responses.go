package model

import (
	"maps"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

var responsesAPI = api{
	name: "openai-responses", path: lazy.Regexp(`/responses$`), read: readResponses, write: writeResponses,
	countPath: lazy.Regexp(`/responses/input_tokens$`), countMember: "input_tokens",
}

func readResponses(_ *http.Request, body gjson.Result) *request {
	input := body.Get("input")
	r := &request{
		model: body.Get("model").Str, stream: body.Get("stream").Bool(), history: input.Raw,
		schema: schemaOfFormat(body.Get("text.format")),
	}
	for _, tool := range body.Get("tools").Array() {
		switch tool.Get("type").Str {
		case "function":
			r.tools = append(r.tools, openAIFunction(tool, ""))
		case "namespace":
			for _, function := range tool.Get(`tools.#(type=="function")#`).Array() {
				r.tools = append(r.tools, openAIFunction(function, tool.Get("name").Str))
			}
		}
	}
	if body.Get("tool_choice").Str == "none" {
		r.tools = nil
	}
	inARow := 0 // results
	for _, item := range input.Array() {
		switch {
		case item.Get("type").Str == "function_call_output":
			r.results = append(r.results, result{id: item.Get("call_id").Str, content: readContent(item.Get("output"))})
			inARow++
		case item.Get("role").Str == "user":
			r.attach(inARow, readContent(item.Get("content")))
		default:
			inARow = 0
		}
	}
	return r
}

func writeResponses(w http.ResponseWriter, r *request, answer reply) {
	var items []object
	var events []object
	for i, call := range answer.calls {
		item, itemEvents := functionCallItem(i, call)
		items = append(items, item)
		events = append(events, itemEvents...)
	}
	if items == nil {
		item, itemEvents := messageItem(answer)
		items, events = []object{item}, itemEvents
	}
	usage := object{
		"input_tokens": 1, "output_tokens": 1, "total_tokens": 2,
		"input_tokens_details": object{"cached_tokens": 0}, "output_tokens_details": object{"reasoning_tokens": 0},
	}
	response := object{
		"id": "resp_" + answer.id, "object": "response", "created_at": 0, "model": r.model, "status": "completed",
		"output": items, "usage": usage, "error": nil, "incomplete_details": nil,
	}
	if !r.stream {
		writeJSON(w, http.StatusOK, response)
		return
	}
	created := object{"type": "response.created", "response": with(response, object{"status": "in_progress", "output": []object{}})}
	events = append([]object{created}, events...)
	events = append(events, object{"type": "response.completed", "response": response})
	for i, event := range events {
		event["sequence_number"] = i
	}
	writeEvents(w, events)
}

// functionCallItem returns an item of the output, and the events that stream it.
func functionCallItem(index int, call *askedCall) (item object, events []object) {
	item = object{
		"type": "function_call", "id": "fc_" + call.id, "call_id": call.id, "status": "completed",
		"name": call.as.name, "arguments": call.Arguments,
	}
	if call.as.namespace != "" {
		item["namespace"] = call.as.namespace
	}
	place := object{"output_index": index, "item_id": item["id"]}
	return item, []object{
		{"type": "response.output_item.added", "output_index": index, "item": with(item, object{"status": "in_progress", "arguments": ""})},
		with(place, object{"type": "response.function_call_arguments.delta", "delta": call.Arguments}),
		with(place, object{"type": "response.function_call_arguments.done", "name": call.as.name, "arguments": call.Arguments}),
		{"type": "response.output_item.done", "output_index": index, "item": item},
	}
}

// messageItem is functionCallItem for an answer in text.
func messageItem(answer reply) (item object, events []object) {
	part := object{"type": "output_text", "text": answer.text, "annotations": []object{}}
	item = object{"type": "message", "id": "msg_" + answer.id, "status": "completed", "role": "assistant", "content": []object{part}}
	place := object{"output_index": 0, "item_id": item["id"], "content_index": 0}
	return item, []object{
		{"type": "response.output_item.added", "output_index": 0, "item": with(item, object{"status": "in_progress", "content": []object{}})},
		with(place, object{"type": "response.content_part.added", "part": with(part, object{"text": ""})}),
		with(place, object{"type": "response.output_text.delta", "delta": answer.text}),
		with(place, object{"type": "response.output_text.done", "text": answer.text}),
		with(place, object{"type": "response.content_part.done", "part": part}),
		{"type": "response.output_item.done", "output_index": 0, "item": item},
	}
}

// with returns a copy of an object with some members set.
func with(base, members object) object {
	joined := maps.Clone(base)
	maps.Copy(joined, members)
	return joined
}
