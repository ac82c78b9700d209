package demo

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const maxKeys = 1000 // stored by one session

// tool is one of the server's tools. Its run gets arguments that fit params, and returns the members of the result.
type tool struct {
	name, description string
	params, output    []param
	hints             string
	slow              bool
	needs             wire.Feature // only revisions with this have the tool
	run               func(ctx context.Context, c *call, args map[string]string) string
}

// The annotations of tools.
const (
	pure     = `"readOnlyHint":true,"idempotentHint":true`
	reads    = `"readOnlyHint":true`
	adds     = `"readOnlyHint":false,"destructiveHint":false,"idempotentHint":false`
	replaces = `"readOnlyHint":false,"destructiveHint":true,"idempotentHint":true`
)

var tools = []tool{
	{
		name: "add_numbers", description: "Adds two numbers.", hints: pure, run: addNumbers,
		params: []param{{"a", "number", 0}, {"b", "number", 0}}, output: []param{{"sum", "number", 0}},
	},
	{
		name: "sleep_ms", description: "Waits for some milliseconds. It reports progress and can be cancelled.", hints: pure,
		run: sleep, slow: true, params: []param{{"ms", "integer", 60_000}},
	},
	{name: "echo", description: "Returns its text.", hints: pure, run: echo, params: []param{{"text", "string", 0}}},
	{name: "counter_inc", description: "Adds one to a counter that all sessions share, and returns it.", hints: adds, run: counterInc},
	{name: "counter_get", description: "Returns the counter.", hints: reads, run: counterGet},
	{
		name: "session_set", description: "Stores a value that only this session can read.", hints: replaces, run: sessionSet,
		params: []param{{"key", "string", 256}, {"value", "string", 4096}},
	},
	{
		name: "session_get", description: "Returns a value that this session stored, or no text.", hints: reads, run: sessionGet,
		params: []param{{"key", "string", 256}},
	},
}

func listTools(tools []tool, revision wire.Revision) string {
	listed := make([]string, len(tools))
	for i, t := range tools {
		output := ""
		if t.output != nil && hasStructuredContent(revision) {
			output = `,"outputSchema":` + objectSchema(t.output)
		}
		listed[i] = fmt.Sprintf(`{"name":%q,"description":%q,"inputSchema":%s%s,"annotations":{%s,"openWorldHint":false}}`,
			t.name, t.description, objectSchema(t.params), output, t.hints)
	}
	return strings.Join(listed, ",")
}

// hasStructuredContent gives a client that has named no revision the benefit of the doubt.
func hasStructuredContent(revision wire.Revision) bool {
	return revision == "" || revision.Has(wire.StructuredContent)
}

func (c *call) callTool() {
	name, given := text(c.params["name"]), c.params["arguments"]
	tools := c.tools()
	i := slices.IndexFunc(tools, func(t tool) bool { return t.name == name })
	if i < 0 {
		c.answer("", invalidParams("no tool "+wire.Quote(human.Clip(name, 100))))
		return
	}
	if given != "" && !isObject(given) {
		c.answer("", invalidParams("arguments is an object"))
		return
	}
	t, args := &tools[i], members(given)
	for _, p := range t.params {
		if p.accepts(args[p.name]) {
			continue
		}
		problem := name + " needs " + p.schema()
		if c.revision.Has(wire.ToolInputErrors) {
			c.answer(toolError(problem), nil)
		} else {
			c.answer("", invalidParams(problem))
		}
		return
	}
	switch s := c.session; {
	case len(s.server.bugs) > 0:
		s.answerLater(c, func(ctx context.Context) (string, *rpcError) { return c.runBuggy(ctx, t, args), nil })
	case t.slow:
		s.answerLater(c, func(ctx context.Context) (string, *rpcError) { return t.run(ctx, c, args), nil })
	default:
		c.answer(t.run(s.ctx, c, args), nil)
	}
}

func content(text string) string {
	return `"content":[{"type":"text","text":` + wire.Quote(text) + `}]`
}

func toolError(text string) string { return content(text) + `,"isError":true` }

func addNumbers(_ context.Context, c *call, args map[string]string) string {
	sum := number(args["a"]) + number(args["b"])
	if math.IsInf(sum, 0) || math.IsNaN(sum) {
		return toolError("the sum is too large")
	}
	written := strconv.FormatFloat(sum, 'f', -1, 64)
	if len(written) > 24 {
		written = strconv.FormatFloat(sum, 'g', -1, 64)
	}
	if !hasStructuredContent(c.revision) {
		return content(written)
	}
	return content(written) + `,"structuredContent":{"sum":` + written + `}`
}

func sleep(ctx context.Context, c *call, args map[string]string) string {
	const steps = 4
	ms, start := int64(number(args["ms"])), time.Now()
	for step := 1; step <= steps; step++ {
		due := start.Add(time.Duration(ms*int64(step)) * time.Millisecond / steps)
		select {
		case <-time.After(time.Until(due)):
			c.progress(step, steps)
		case <-ctx.Done():
			return toolError("the session is ending")
		}
	}
	return content(fmt.Sprintf("slept %d ms", ms))
}

func echo(_ context.Context, _ *call, args map[string]string) string {
	return content(text(args["text"]))
}

func counterInc(_ context.Context, c *call, _ map[string]string) string {
	return content(strconv.FormatInt(c.session.server.counter.Add(1), 10))
}

func counterGet(_ context.Context, c *call, _ map[string]string) string {
	return content(strconv.FormatInt(c.session.server.counter.Load(), 10))
}

func sessionSet(_ context.Context, c *call, args map[string]string) string {
	s, key := c.session, strings.Clone(text(args["key"]))
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.values[key]; !known && len(s.values) >= maxKeys {
		return toolError("the session has no room for another key")
	}
	s.values[key] = strings.Clone(text(args["value"]))
	return content("stored")
}

func sessionGet(_ context.Context, c *call, args map[string]string) string {
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	return content(c.session.values[text(args["key"])])
}
