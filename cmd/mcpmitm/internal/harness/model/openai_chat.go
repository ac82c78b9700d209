package model

import (
	"fmt"
	"maps"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

var chatAPI = api{name: "openai-chat", path: lazy.Regexp(`/chat/completions$`), read: readChat, write: writeChat}

func readChat(_ *http.Request, body gjson.Result) *request {
	messages := body.Get("messages")
	r := &request{
		model: body.Get("model").Str, stream: body.Get("stream").Bool(), history: messages.Raw,
		schema: schemaOfFormat(body.Get("response_format")),
	}
	for _, function := range body.Get("tools.#.function").Array() {
		r.tools = append(r.tools, openAIFunction(function, ""))
	}
	if body.Get("tool_choice").Str == "none" {
		r.tools = nil
	}
	inARow := 0 // results
	for _, message := range messages.Array() {
		switch message.Get("role").Str {
		case "tool":
			r.results = append(r.results, result{id: message.Get("tool_call_id").Str, content: readContent(message.Get("content"))})
			inARow++
		case "user":
			r.attach(inARow, readContent(message.Get("content")))
		default:
			inARow = 0
		}
	}
	return r
}

func openAIFunction(function gjson.Result, namespace string) offeredTool {
	return offeredTool{
		namespace: namespace, name: function.Get("name").Str,
		description: function.Get("description").Str, schema: function.Get("parameters"),
	}
}

// schemaOfFormat reads the format that an answer must have, as OpenAI and Anthropic spell it.
func schemaOfFormat(format gjson.Result) string {
	if format.Get("type").Str == "json_object" {
		return `{"type":"object"}`
	}
	return first(format, "json_schema.schema", "schema").Raw
}

func writeChat(w http.ResponseWriter, r *request, answer reply) {
	message, finish := object{"role": "assistant", "content": answer.text}, "stop"
	var calls []object
	for i, call := range answer.calls {
		function := object{"name": call.as.name, "arguments": call.Arguments}
		calls = append(calls, object{"index": i, "id": call.id, "type": "function", "function": function})
	}
	if calls != nil {
		message, finish = object{"role": "assistant", "content": nil, "tool_calls": calls}, "tool_calls"
	}
	completion := func(kind string, choice object) object {
		maps.Copy(choice, object{"index": 0, "logprobs": nil})
		return object{"id": "chatcmpl-" + answer.id, "object": kind, "created": 0, "model": r.model, "choices": []object{choice}}
	}
	usage := object{"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
	if !r.stream {
		whole := completion("chat.completion", object{"message": message, "finish_reason": finish})
		whole["usage"] = usage
		writeJSON(w, http.StatusOK, whole)
		return
	}
	last := completion("chat.completion.chunk", object{"delta": object{}, "finish_reason": finish})
	last["usage"] = usage
	writeEvents(w, []object{completion("chat.completion.chunk", object{"delta": message, "finish_reason": nil}), last})
	fmt.Fprint(w, "data: [DONE]\n\n")
}
