package torture

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// namedTool is a tool that a flag names, with the arguments given for it.
type namedTool struct{ flag, name, args string }

func parseTool(flag, value string) namedTool {
	name, args, _ := strings.Cut(strings.TrimSpace(value), " ")
	return namedTool{flag, name, strings.TrimSpace(args)}
}

func (o *Options) named() []namedTool {
	all := []namedTool{parseTool("--inc", o.Inc), parseTool("--read", o.Read), parseTool("--set", o.Set), parseTool("--get", o.Get)}
	all = slices.DeleteFunc(all, func(n namedTool) bool { return n.name == "" })
	for _, name := range o.Tools {
		all = append(all, namedTool{"--tool", name, strings.TrimSpace(o.Args)})
	}
	return all
}

// toolParams returns the params that call the tool of a flag, or else the default tool; or "" if the server lacks it.
func (r *Runner) toolParams(value, defaultName, defaultArgs string) string {
	n := parseTool("", value)
	if n.name == "" {
		n.name = defaultName
	}
	if n.args == "" {
		n.args = defaultArgs
	}
	if !slices.ContainsFunc(r.tools, func(t driver.Tool) bool { return t.Name == n.name }) {
		return ""
	}
	return driver.ToolParams(n.name, wire.OneLine(n.args))
}

// BelongsToProbe reports whether a tool is the counter's or the store's way to write.
func (o *Options) BelongsToProbe(name string) bool {
	return name == cmp.Or(parseTool("", o.Inc).name, "counter_inc") || name == cmp.Or(parseTool("", o.Set).name, "session_set")
}

// toolOf returns the name in the params of a tools/call.
func toolOf(params string) string { return gjson.Get(params, "name").Str }

// properties are those of a tool's arguments that probes set themselves.
type properties struct {
	scratch string // the folder in which paths are harmless
	tool    driver.Tool
	text    string // the one that takes any text, and so carries the marker
	wait    string // the one that seems to say how long the call takes
	unit    time.Duration
}

func propertiesOf(tool driver.Tool, scratch string) properties {
	a := properties{tool: tool, scratch: scratch}
	gjson.Get(tool.InputSchema, "properties").ForEach(func(key, schema gjson.Result) bool {
		name, kind := key.Str, schema.Get("type").Str
		free := !slices.ContainsFunc([]string{"enum", "const", "pattern", "format", "maxLength", "minLength"},
			func(keyword string) bool { return schema.Get(keyword).Exists() })
		if a.text == "" && kind == "string" && free && a.required(name) {
			a.text = name
		}
		if unit := waitUnit(name, schema); a.wait == "" && unit > 0 {
			a.wait, a.unit = name, unit
		}
		return true
	})
	return a
}

// waitUnit returns the unit of a property that seems to say how long the call takes, or 0 for any other property.
func waitUnit(name string, schema gjson.Result) time.Duration {
	kind := schema.Get("type").Str
	words := strings.ToLower(name + " " + schema.Get("description").Str)
	switch {
	case kind != "number" && kind != "integer", !generate.IsWait(name), strings.Contains(words, "timeout"):
		return 0
	case strings.HasSuffix(strings.ToLower(name), "ms") || strings.Contains(words, "milli"):
		return time.Millisecond
	case kind == "number" && !strings.Contains(words, "minute"):
		return time.Second
	}
	return 0
}

func (a properties) required(name string) bool {
	names := gjson.Get(a.tool.InputSchema, "required").Array()
	return slices.ContainsFunc(names, func(r gjson.Result) bool { return r.Str == name })
}

// fill returns arguments with a marker and a wait, each if one is given, or "" if they might then do harm.
func (a properties) fill(base map[string]any, marker string, wait time.Duration) string {
	values := maps.Clone(base)
	if a.text != "" && marker != "" {
		values[a.text] = marker
	}
	if wait > 0 {
		units := float64(wait.Truncate(time.Millisecond)) / float64(a.unit)
		values[a.wait] = json.Number(strconv.FormatFloat(units, 'f', -1, 64))
	}
	if generate.Harm(values, a.scratch) != "" {
		return ""
	}
	return generate.Encode(values)
}
