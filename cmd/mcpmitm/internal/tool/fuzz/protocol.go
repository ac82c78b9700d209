package fuzz

import (
	"context"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// noSuchTool is called where only the envelope matters.
const noSuchTool = "mcpmitm-no-such-tool"

// params gives each method's params as the properties of a schema; a * marks those that are required. PROMPTS, URIS and
// ARGUMENTS stand for what the server lists.
var params = map[string]string{
	"initialize": `*"protocolVersion":{"const":"REVISION"},*"capabilities":{"type":"object","properties":{"roots":{"type":"object","properties":{"listChanged":BOOLEAN}},"experimental":{"type":"object","additionalProperties":{"type":"object"}}}},
		*"clientInfo":{"type":"object","properties":{"name":STRING,"version":STRING},"required":["name","version"]}`,
	"subscriptions/listen": `*"notifications":{"type":"object","properties":{"toolsListChanged":BOOLEAN,"promptsListChanged":BOOLEAN,
		"resourcesListChanged":BOOLEAN,"resourceSubscriptions":{"type":"array","items":URIS}}}`,
	"tools/list":               `"cursor":STRING`,
	"prompts/list":             `"cursor":STRING`,
	"resources/list":           `"cursor":STRING`,
	"resources/templates/list": `"cursor":STRING`,
	"tasks/list":               `"cursor":STRING`,
	"tools/call":               `*"name":{"const":"` + noSuchTool + `"},"arguments":{"type":"object"}`,
	"prompts/get":              `*"name":PROMPTS,"arguments":ARGUMENTS`,
	"resources/read":           `*"uri":URIS`,
	"resources/subscribe":      `*"uri":URIS`,
	"resources/unsubscribe":    `*"uri":URIS`,
	"completion/complete": `*"ref":{"oneOf":[{"type":"object","properties":{"type":{"const":"ref/prompt"},"name":PROMPTS},"required":["type","name"]},
		{"type":"object","properties":{"type":{"const":"ref/resource"},"uri":URIS},"required":["type","uri"]}]},
		*"argument":{"type":"object","properties":{"name":STRING,"value":STRING},"required":["name","value"]}`,
	"logging/setLevel":           `*"level":{"enum":["debug","info","notice","warning","error","critical","alert","emergency"]}`,
	"notifications/progress":     `*"progressToken":STRING,*"progress":{"type":"number"},"total":{"type":"number"},"message":STRING`,
	"notifications/cancelled":    `*"requestId":STRING,"reason":STRING`,
	"tasks/get":                  `*"taskId":STRING`,
	"tasks/cancel":               `*"taskId":STRING`,
	"tasks/result":               `*"taskId":STRING`,
	"tasks/update":               `*"taskId":STRING,*"inputResponses":{"type":"object"}`,
	"notifications/tasks/status": `*"taskId":STRING,*"status":{"enum":["working","input_required","completed","failed","cancelled"]}`,
}

// chooseMethods adds every message that a client can send in the revision, whether or not the server offers it.
func (f *Fuzzer) chooseMethods(ctx context.Context, c *driver.Client) {
	var prompts, uris []any
	arguments := map[string]any{}
	text := map[string]any{"type": "string"}
	for _, prompt := range c.Call(ctx, "prompts/list", "").Result("prompts").Array() {
		prompts = append(prompts, prompt.Get("name").Str)
		for _, name := range prompt.Get("arguments.#.name").Array() {
			arguments[name.Str] = text
		}
	}
	for _, uri := range c.Call(ctx, "resources/list", "").Result("resources.#.uri").Array() {
		uris = append(uris, uri.Str)
	}
	for _, template := range c.Call(ctx, "resources/templates/list", "").Result("resourceTemplates.#.uriTemplate").Array() {
		start, _, _ := strings.Cut(template.Str, "{")
		uris = append(uris, start+"1")
	}
	// Examples, unlike an enum, leave awkward text to be tried as well.
	among := func(format string, listed []any) string {
		listed = slices.DeleteFunc(listed, func(v any) bool { return generate.Harm(v, f.Scratch) != "" })
		schema := map[string]any{"type": "string", "examples": listed}
		if format != "" {
			schema["format"] = format
		}
		return generate.Encode(schema)
	}
	fill := strings.NewReplacer(
		"STRING", `{"type":"string"}`, "BOOLEAN", `{"type":"boolean"}`, "REVISION", string(f.Revision), `*"`, `"`,
		"PROMPTS", among("", prompts), "URIS", among("uri", uris),
		"ARGUMENTS", generate.Encode(map[string]any{"type": "object", "properties": arguments, "additionalProperties": text}),
	)
	// A second initialize may change the session, so it comes last.
	for i, m := range slices.Concat(wire.Methods[1:], wire.Methods[:1]) {
		if m.From == wire.Server || !m.In(f.Revision) && (f.Revision.Known() || !m.In(wire.Nov25)) {
			continue
		}
		required := []any{}
		for _, marked := range strings.Split(params[m.Name], `*"`)[1:] {
			name, _, _ := strings.Cut(marked, `"`)
			required = append(required, name)
		}
		s := f.newSubject(m.Name, `{"type":"object","required":`+generate.Encode(required)+`,"properties":{`+fill.Replace(params[m.Name])+`}}`, true)
		// Each method starts at another breakage, so that a short run still tries most.
		all := breakages(m, f.Revision)
		s.breakages = slices.Concat(all[i*3%len(all):], all[:i*3%len(all)])
		f.subjects = append(f.subjects, s)
	}
}
