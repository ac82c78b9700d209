package model

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

var anthropicAPI = api{
	name: "anthropic", path: lazy.Regexp(`(^|/v1)/messages$`), read: readAnthropic, write: writeAnthropic,
	countPath: lazy.Regexp(`/messages/count_tokens$`), countMember: "input_tokens",
}

func readAnthropic(_ *http.Request, body gjson.Result) *request {
	messages := body.Get("messages")
	r := &request{
		model: body.Get("model").Str, stream: body.Get("stream").Bool(), history: messages.Raw,
		schema: schemaOfFormat(first(body, "output_config.format", "output_format")),
	}
	r.inThread = body.Get("thread").IsObject()
	if !body.Get("tools").Exists() {
		r.follows = strings.TrimPrefix(body.Get("thread.previous_message_id").Str, "msg_")
	}
	for _, tool := range body.Get("tools").Array() {
		// The tools that Anthropic defines, such as bash, have a type of their own.
		if kind := tool.Get("type").Str; kind == "" || kind == "custom" {
			r.tools = append(r.tools, offeredTool{
				name: tool.Get("name").Str, description: tool.Get("description").Str, schema: tool.Get("input_schema"),
			})
		}
	}
	if body.Get("tool_choice.type").Str == "none" {
		r.tools = nil
	}
	inARow := 0 // results
	for _, message := range messages.Array() {
		if message.Get("role").Str != "user" {
			inARow = 0
			continue
		}
		for _, block := range message.Get(`content.#(type=="tool_result")#`).Array() {
			r.results = append(r.results, result{
				id: block.Get("tool_use_id").Str, content: readContent(block.Get("content")), failed: block.Get("is_error").Bool(),
			})
			inARow++
		}
		r.attach(inARow, readContent(message.Get(`content.#(type!="tool_result")#`)))
	}
	return r
}

func writeAnthropic(w http.ResponseWriter, r *request, answer reply) {
	var blocks, events []object
	add := func(block, start, delta object) {
		index := len(blocks)
		blocks = append(blocks, block)
		events = append(events,
			object{"type": "content_block_start", "index": index, "content_block": with(block, start)},
			object{"type": "content_block_delta", "index": index, "delta": delta},
			object{"type": "content_block_stop", "index": index})
	}
	stop := "tool_use"
	for _, call := range answer.calls {
		block := object{"type": "tool_use", "id": call.id, "name": call.as.name, "input": json.RawMessage(call.Arguments)}
		add(block, object{"input": object{}}, object{"type": "input_json_delta", "partial_json": call.Arguments})
	}
	if blocks == nil {
		stop = "end_turn"
		add(object{"type": "text", "text": answer.text}, object{"text": ""}, object{"type": "text_delta", "text": answer.text})
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	ending := object{"stop_reason": stop, "stop_sequence": nil}
	message := with(ending, object{
		"id": "msg_" + answer.id, "type": "message", "role": "assistant", "model": r.model, "content": blocks, "usage": usage,
	})
	if !r.stream {
		writeJSON(w, http.StatusOK, message)
		return
	}
	start := object{"type": "message_start", "message": with(message, object{"content": []object{}, "stop_reason": nil})}
	events = append([]object{start}, events...)
	writeEvents(w, append(events, object{"type": "message_delta", "delta": ending, "usage": usage}, object{"type": "message_stop"}))
}
