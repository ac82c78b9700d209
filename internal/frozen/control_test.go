package frozen

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

func TestControlRoutes(t *testing.T) {
	t.Parallel()
	p := startProxy(t)
	found := facts{}
	ask := func(route, id, body string) string {
		method, path, _ := strings.Cut(route, " ")
		return found.addResponse(t, route, p.control(method, strings.Replace(path, "ID", id, 1), body))
	}
	requireValue(t, ask("GET /info", "", ""), "[name,command,target,seed]", `["frozen","proxy","mcpmitm demo server",7]`)
	faultID := gjson.Get(ask("POST /faults", "", `{"spec":"`+holdSpec+`"}`), "id").String()

	heldID, answer := p.holdCall(1)
	requireValue(t, ask("GET /held", "", ""), "0.[fault,session,from,kind,method,tool]", `["hold","s1","client","request","tools/call","echo"]`)
	requireValue(t, ask("GET /faults", "", ""), "0.[spec,fired]", `["`+holdSpec+`",1]`)
	requireValue(t, ask("GET /sessions", "", ""), "0.[name,revision]", `["s1","2025-11-25"]`)
	ask("POST /held/ID/release", heldID, `{"message":`+fmt.Sprintf(editedCall, 1)+`}`)
	requireText(t, (<-answer).body, "edited")

	heldID, answer = p.holdCall(2)
	ask("POST /held/ID/release", heldID, "")
	requireText(t, (<-answer).body, "original")

	heldID, _ = p.holdCall(3)
	ask("POST /held/ID/release", heldID, `{"drop":true}`)
	requireValue(t, ask("GET /held", "", ""), "@this", "[]")

	requireValue(t, ask("DELETE /faults/ID", faultID, ""), "fired", "3")
	ask("POST /faults", "", `{"spec":"drop"}`)
	requireValue(t, ask("DELETE /faults", "", ""), "#.spec", `["drop"]`)

	found.addResponse(t, "an unknown fault", p.control(http.MethodPost, "/faults", `{"spec":"?"}`))
	found.addResponse(t, "an unknown id", p.control(http.MethodDelete, "/faults/99", ""))
	found.addResponse(t, "no token", send(t, http.MethodGet, p.controlURL+"/info", "", http.Header{}))
	found.requireList(t, "routes-control.txt")
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	p := startProxy(t)
	p.control(http.MethodPost, "/faults", `{"spec":"delay method=tools/list by=1ms"}`)
	p.post(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	p.post(`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"add_numbers","arguments":{"a":"two","b":3}}}`)
	// Events are counted in order, and the finding comes after the fault.
	var page string
	testkit.Eventually(t, "GET /metrics to count a finding", func() bool {
		page = p.control(http.MethodGet, "/metrics", "").body
		return strings.Contains(page, "schema.tool-input")
	})
	found := facts{}
	for _, match := range regexp.MustCompile(`(?m)^# TYPE (\S+ \S+)$`).FindAllStringSubmatch(page, -1) {
		found.add("%s", match[1])
	}
	label := regexp.MustCompile(`(\w+)="`)
	for _, sample := range regexp.MustCompile(`(?m)^(\w+)\{(.*)\}`).FindAllStringSubmatch(page, -1) {
		for _, match := range label.FindAllStringSubmatch(sample[2], -1) {
			found.add("%s has the label %s", sample[1], match[1])
		}
	}
	found.requireList(t, "metrics.txt")
}

func TestJSONOfCtl(t *testing.T) {
	t.Parallel()
	p := startProxy(t)
	found := facts{}
	ctl := func(command string, args ...string) string {
		output := p.run(0, append([]string{"ctl", "--format", "json", command}, args...)...)
		found.addJSON(t, "ctl "+command, output)
		return output
	}
	faultID := gjson.Get(ctl("add", holdSpec), "id").String()
	heldID, answer := p.holdCall(1)
	ctl("ls")
	ctl("sessions", "--to", "frozen")
	ctl("faults")
	ctl("held")
	requireValue(t, p.run(0, "ctl", "held", heldID), "params.arguments.text", `"original"`)
	p.run(0, "ctl", "release", heldID)
	requireText(t, (<-answer).body, "original")
	ctl("rm", faultID)
	requireValue(t, p.run(0, "ctl", "add", "drop"), "@this", "2")
	ctl("clear")
	found.requireList(t, "json-ctl.txt")
}
