package fuzz

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
	"github.com/mcpmitm/mcpmitm/internal/schema"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// noSuchTool is called where only the envelope matters.
const noSuchTool = "mcpmitm-no-such-tool"

// object is a piece of a JSON Schema.
type object = map[string]any

var anyText = object{"type": "string"}

// chooseMethods adds every message that a client can send in the revision, whether or not the server offers it.
func (f *Fuzzer) chooseMethods(ctx context.Context, c *driver.Client) {
	revision := f.Revision
	if !revision.Known() {
		revision = wire.LatestWith(wire.Handshake) // only a handshake can have named it
	}
	listed := f.readListings(ctx, c)
	// Initialize heads the list, but a second one may change the session, so it comes last.
	for i, m := range slices.Concat(wire.Methods[1:], wire.Methods[:1]) {
		if m.From == wire.Server || !m.In(revision) {
			continue
		}
		s := f.newSubject(m.Name, paramsSchema(revision, m.Name, listed.overrides(m.Name, f.Revision)), true)
		// Each method starts at another breakage, so that a short run still tries most.
		all := breakages(m, revision)
		first := i * 3 % len(all)
		s.breakages = slices.Concat(all[first:], all[:first])
		f.subjects = append(f.subjects, s)
	}
}

// override replaces a part of a method's schema, if the revision has that part.
type override struct {
	path   generate.Path
	schema object
}

// paramsSchema returns the JSON Schema of a method's params. It leaves out _meta, which the driver writes, and the members
// that would start a task or continue another request.
func paramsSchema(revision wire.Revision, method string, overrides []override) string {
	leftOut := []string{"_meta", "task", "requestState"}
	if method != "tasks/update" {
		leftOut = append(leftOut, "inputResponses")
	}
	whole := generate.Decode(cmp.Or(schema.Assumed(revision, method).Params.Without(leftOut...).JSONSchema(), "{}"))
	generate.Walk(whole, func(at generate.Path, _ any) {
		// Which branch of a choice a part is in makes no difference.
		steps := slices.DeleteFunc(slices.Clone(at), func(step any) bool {
			_, isIndex := step.(int)
			return isIndex || step == "anyOf" || step == "properties"
		})
		for _, o := range overrides {
			if slices.Equal(steps, o.path) && at[len(at)-1] == steps[len(steps)-1] {
				whole = at.Set(whole, o.schema)
			}
		}
	})
	return generate.Encode(whole)
}

// listings are schemas for the things that the server lists.
type listings struct{ prompt, promptArguments, uri object }

func (f *Fuzzer) readListings(ctx context.Context, c *driver.Client) listings {
	var prompts, uris []any
	arguments := object{}
	for _, prompt := range c.Call(ctx, "prompts/list", "").Result("prompts").Array() {
		prompts = append(prompts, prompt.Get("name").Str)
		for _, name := range prompt.Get("arguments.#.name").Array() {
			arguments[name.Str] = anyText
		}
	}
	for _, uri := range c.Call(ctx, "resources/list", "").Result("resources.#.uri").Array() {
		uris = append(uris, uri.Str)
	}
	for _, template := range c.Call(ctx, "resources/templates/list", "").Result("resourceTemplates.#.uriTemplate").Array() {
		start, _, _ := strings.Cut(template.Str, "{")
		uris = append(uris, start+"1")
	}
	harmful := func(v any) bool { return generate.Harm(v, f.Scratch) != "" }
	// Examples, unlike an enum, leave awkward text to be tried as well.
	return listings{
		prompt:          object{"type": "string", "examples": slices.DeleteFunc(prompts, harmful)},
		promptArguments: object{"type": "object", "properties": arguments, "additionalProperties": anyText},
		uri:             object{"type": "string", "format": "uri", "examples": slices.DeleteFunc(uris, harmful)},
	}
}

// overrides narrows a method's schema to what is safe to send, and to names that the server knows.
func (l listings) overrides(method string, spoken wire.Revision) []override {
	switch method {
	case "initialize":
		return []override{{generate.Path{"protocolVersion"}, object{"const": string(spoken)}}}
	case "tools/call":
		return []override{{generate.Path{"name"}, object{"const": noSuchTool}}}
	case "prompts/get":
		return []override{{generate.Path{"name"}, l.prompt}, {generate.Path{"arguments"}, l.promptArguments}}
	case "completion/complete":
		return []override{{generate.Path{"ref", "name"}, l.prompt}, {generate.Path{"ref", "uri"}, l.uri}}
	}
	return []override{
		{generate.Path{"uri"}, l.uri},
		{generate.Path{"notifications", "resourceSubscriptions", "items"}, l.uri},
		// The driver's own ids are numbers, so text never names one of its requests.
		{generate.Path{"requestId"}, anyText},
		{generate.Path{"progressToken"}, anyText},
	}
}
