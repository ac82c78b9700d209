package model

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

var geminiPath = lazy.Regexp(`/models/(.+):(generateContent|streamGenerateContent)$`)

var geminiAPI = api{
	name: "gemini", path: geminiPath, read: readGemini, write: writeGemini,
	countPath: lazy.Regexp(`/models/.+:countTokens$`), countMember: "totalTokens",
}

var capital = lazy.Regexp(`[A-Z]`)

// field returns the first of some members that is there. The API takes each name in camel case and in snake case.
func field(value gjson.Result, names ...string) gjson.Result {
	var spellings []string
	for _, name := range names {
		spellings = append(spellings, name, strings.ToLower(capital().ReplaceAllString(name, "_$0")))
	}
	return first(value, spellings...)
}

func readGemini(h *http.Request, body gjson.Result) *request {
	route := geminiPath().FindStringSubmatch(strings.TrimSuffix(h.URL.Path, "/"))
	contents, config := body.Get("contents"), field(body, "generationConfig")
	streams, asEvents := route[2] == "streamGenerateContent", h.URL.Query().Get("alt") == "sse"
	r := &request{
		model: route[1], stream: streams && asEvents, streamAsList: streams && !asEvents, history: contents.Raw,
		schema: field(config, "responseJsonSchema", "responseSchema").Raw,
	}
	if field(config, "responseMimeType").Str == "application/json" {
		r.schema = cmp.Or(r.schema, `{"type":"object"}`)
	}
	for _, tool := range body.Get("tools").Array() {
		for _, function := range field(tool, "functionDeclarations").Array() {
			r.tools = append(r.tools, offeredTool{
				name: function.Get("name").Str, description: function.Get("description").Str,
				schema: field(function, "parametersJsonSchema", "parameters"),
			})
		}
	}
	if field(body, "toolConfig.functionCallingConfig.mode").Str == "NONE" {
		r.tools = nil
	}
	inARow := 0 // results
	for _, message := range contents.Array() {
		if message.Get("role").Str == "model" {
			inARow = 0
			continue
		}
		var rest content
		for _, part := range message.Get("parts").Array() {
			response := field(part, "functionResponse")
			if !response.Exists() {
				rest.addGeminiPart(part)
				continue
			}
			r.attach(min(inARow, 1), rest) // what stands between two results belongs to the first
			rest = content{}
			r.results = append(r.results, geminiResult(response))
			inARow++
		}
		r.attach(inARow, rest)
	}
	return r
}

// geminiResult reads a functionResponse, whose response may be any object. By convention it has output, or else error.
func geminiResult(function gjson.Result) result {
	response := function.Get("response")
	r := result{id: function.Get("id").Str, name: function.Get("name").Str, failed: response.Get("error").Type != gjson.Null}
	text := response.Raw
	if only := first(response, "error", "output"); only.Type == gjson.String && len(response.Map()) == 1 {
		text = only.Str
	}
	r.texts = []string{text}
	for _, part := range function.Get("parts").Array() {
		r.addGeminiPart(part)
	}
	return r
}

func (c *content) addGeminiPart(part gjson.Result) {
	if text := first(part, "text", "fileData.fileUri", "file_data.file_uri"); text.Exists() {
		c.texts = append(c.texts, text.Str)
	}
	if data := field(part, "inlineData", "fileData"); data.Exists() {
		c.media = append(c.media, cmp.Or(field(data, "mimeType").Str, "file"))
	}
}

func writeGemini(w http.ResponseWriter, r *request, answer reply) {
	var parts []object
	for _, call := range answer.calls {
		parts = append(parts, object{"functionCall": object{"id": call.id, "name": call.as.name, "args": json.RawMessage(call.Arguments)}})
	}
	if parts == nil {
		parts = []object{{"text": answer.text}}
	}
	response := object{
		"responseId": answer.id, "modelVersion": r.model,
		"candidates":    []object{{"index": 0, "content": object{"role": "model", "parts": parts}, "finishReason": "STOP"}},
		"usageMetadata": object{"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2},
	}
	switch {
	case r.stream:
		writeEvents(w, []object{response})
	case r.streamAsList:
		writeJSON(w, http.StatusOK, []object{response})
	default:
		writeJSON(w, http.StatusOK, response)
	}
}
