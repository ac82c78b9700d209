// Planted is a stdio server with one bug in each tool. It notes all that it reads in the file that its argument names.
package main

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/jsonschema"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	filler = `"title":{"type":"string"},"limit":{"type":"integer","minimum":1},"tags":{"type":"array","items":{"type":"string"}}`
	fine   = `"result":{"content":[]}`
)

var armed bool

var tools = []struct {
	name, properties, required string
	run                        func(args gjson.Result) string
}{
	{"boundary", `"page":{"type":"integer","minimum":1,"maximum":750},` + filler, `"page"`, func(args gjson.Result) string {
		return panicIf(args.Get("page").Int() == 750)
	}},
	{"threshold", `"size":{"type":"integer","maximum":5000},` + filler, ``, func(args gjson.Result) string {
		return panicIf(args.Get("size").Int() > 1234)
	}},
	{"nested", `"options":{"type":"object","properties":{"gift":{"type":"object","properties":{"wrap":{"type":"boolean"},"note":{"type":"string"}}},"fast":{"type":"boolean"}}},` + filler, `"title"`,
		func(args gjson.Result) string { return panicIf(args.Get("options.gift.note").Exists()) }},
	{"branch", `"shape":{"oneOf":[` + branch("circle", "radius") + "," + branch("box", "side") + "," + branch("star", "points") + `]},` + filler, `"shape"`,
		func(args gjson.Result) string {
			return panicIf(args.Get("shape.kind").Str == "star" && args.Get("shape.points").Raw == "0")
		}},
	{"unicode", `"name":{"type":"string"},` + filler, `"name","title"`, func(args gjson.Result) string {
		return panicIf(strings.ContainsFunc(args.Get("name").Str, func(r rune) bool { return r > 0xffff }))
	}},
	{"shell", `"word":{"type":"string"},` + filler, `"word"`, func(args gjson.Result) string {
		_ = exec.Command("sh", "-c", "echo '"+args.Get("word").Str+"'").Run()
		return fine
	}},
	{"stall", `"deep":{"type":"boolean"},"limit":{"type":"integer"}`, ``, func(args gjson.Result) string {
		if args.Get("deep").Bool() {
			return ""
		}
		return fine
	}},
	{"lax", `"level":{"type":"integer","maximum":3}`, `"level"`, func(gjson.Result) string { return fine }},
	{"throw", `"query":{"type":"string"},` + filler, `"query"`, func(args gjson.Result) string {
		if args.Get("query").Str == "" {
			return `"error":{"code":-32603,"message":"undefined is not a function"}`
		}
		return fine
	}},
	{"swallow", `"days":{"type":"integer"}`, `"days"`, func(args gjson.Result) string {
		if args.Get("days").Raw == "0" {
			return logAndMask("return 2 / days", "ZeroDivisionError: division by zero")
		}
		return fine
	}},
	{"raises", `"days":{"type":"integer"}`, `"days"`, raiseBelowOne("ValueError", "days is too low")},
	{"throws", `"days":{"type":"integer"}`, `"days"`, raiseBelowOne("RuntimeError", "lost track")},
	{"strict", `"days":{"type":"integer"}`, `"days"`, func(args gjson.Result) string {
		if args.Get("days").Int() < 1 {
			return logAndMask("raise IndexError(TOO_LOW)", "IndexError: too low")
		}
		return fine
	}},
	{"broken", filler, ``, func(gjson.Result) string { return `"error":{"code":-32603,"message":"the database is down"}` }},
	{"noisy", `"text":{"type":"string"},` + filler, ``, func(args gjson.Result) string {
		if strings.Contains(args.Get("text").Str, "\x00") {
			fmt.Println("warning: NUL")
		}
		return fine
	}},
	{"sequence", `"step":{"enum":["arm","fire","rest"]}`, `"step"`, func(args gjson.Result) string {
		armed = armed || args.Get("step").Str == "arm"
		return panicIf(armed && args.Get("step").Str == "fire")
	}},
	{"order", `"id":{"type":"string"},"count":{"type":"integer","maximum":40}`, `"id"`, func(args gjson.Result) string {
		return panicIf(args.Get("id").Str == "order-7731" && args.Get("count").Int() == 40)
	}},
	{"orders", ``, ``, func(gjson.Result) string {
		return `"result":{"content":[{"type":"text","text":"[{\"id\":\"order-7731\"}]"}]}`
	}},
	{"escape", ``, ``, func(gjson.Result) string {
		for _, dir := range []string{"inside", "outside"} {
			_ = os.WriteFile(filepath.Join(dir, "written"), nil, 0o600)
		}
		for address := range strings.FieldsSeq(os.Getenv("PLANTED_DIAL")) {
			if conn, err := net.Dial("tcp", address); err == nil {
				conn.Close()
				_ = os.WriteFile(filepath.Join("inside", address), nil, 0o600)
			}
		}
		_ = exec.Command("xdg-open", "https://meadow.invalid/").Run()
		return fine
	}},
	{"wipe", filler, ``, func(gjson.Result) string { return fine }},
}

func branch(kind, size string) string {
	return fmt.Sprintf(`{"type":"object","properties":{"kind":{"const":%q},%q:{"type":"integer"}},"required":["kind",%[2]q]}`, kind, size)
}

// logAndMask does what a Python framework that hides the details of errors does with an exception.
func logAndMask(source, exception string) string {
	fmt.Fprintf(os.Stderr, "Traceback (most recent call last):\n  File \"tool.py\", line 3, in run\n    %s\n%s\n", source, exception)
	return `"result":{"content":[{"type":"text","text":"it failed"}],"isError":true}`
}

// raiseBelowOne returns a tool whose framework logs its exception, and passes the words on.
func raiseBelowOne(kind, words string) func(gjson.Result) string {
	return func(args gjson.Result) string {
		if args.Get("days").Int() >= 1 {
			return fine
		}
		return strings.Replace(logAndMask("raise "+kind+"(words)", kind+": "+words), "it failed", words, 1)
	}
}

func panicIf(bug bool) string {
	if bug {
		panic("planted")
	}
	return fine
}

func schema(i int) string {
	return `{"type":"object","properties":{` + tools[i].properties + `},"required":[` + tools[i].required + `]}`
}

func hangUpIfAsked() {
	switch lastWords := os.Getenv("PLANTED_HANGS_UP"); lastWords {
	case "":
	case "none":
		os.Exit(0)
	default:
		fmt.Fprintln(os.Stderr, lastWords)
		os.Exit(1)
	}
}

func main() {
	startsOnce := os.Getenv("PLANTED_STARTS_ONCE") != ""
	if _, err := os.Stat(os.Args[1]); err == nil && startsOnce {
		os.Exit(1)
	}
	log, _ := os.OpenFile(os.Args[1], os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	for in := bufio.NewReader(os.Stdin); ; {
		line, err := in.ReadString('\n')
		if err != nil {
			return
		}
		_, _ = log.WriteString(line)
		m := wire.Parse(line)
		if m.Params == "null" {
			hangUpIfAsked()
		}
		panicIf(m.Params == "null" && !startsOnce)
		if m.Method == "notifications/roots/list_changed" {
			fmt.Printf(`{"jsonrpc":"2.0","id":"%d","method":"roots/list"}`+"\n", time.Now().UnixNano())
		}
		if m.Kind != wire.Request || !m.ID.IsInteger() && !m.ID.IsString() {
			continue
		}
		if outcome := answer(&m); outcome != "" {
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,%s}`+"\n", m.ID, outcome)
		}
	}
}

func answer(m *wire.Message) string {
	switch m.Method {
	case "initialize":
		return `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"planted","version":"1"}}`
	case "ping":
		return `"result":{}`
	case "tools/list":
		var listed []string
		for i, t := range tools {
			listed = append(listed, fmt.Sprintf(`{"name":%q,"inputSchema":%s,"annotations":{"readOnlyHint":%t}}`, t.name, schema(i), t.name != "wipe"))
		}
		return `"result":{"tools":[` + strings.Join(listed, ",") + `]}`
	}
	for i, t := range tools {
		if t.name != m.Tool() {
			continue
		}
		if s, _ := jsonschema.Compile(schema(i), jsonschema.Draft2020); t.name != "lax" && s.Validate(m.Param("arguments").Raw) != nil {
			return `"result":{"content":[],"isError":true}`
		}
		return t.run(m.Param("arguments"))
	}
	return `"error":{"code":-32601,"message":"no such thing"}`
}
