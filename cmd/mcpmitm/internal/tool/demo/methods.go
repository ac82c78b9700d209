package demo

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	serverInfo   = `{"name":"mcpmitm-demo","version":"1.0.0"}`
	capabilities = `"capabilities":{"tools":{},"resources":{},"prompts":{}}`
	resourceURI  = "demo://about"
	resourceText = "This is the practice server of mcpmitm."
	resource     = `{"uri":"` + resourceURI + `","name":"about","description":"What this server is.","mimeType":"text/plain"}`
	prompt       = `{"name":"greet","description":"Asks for a greeting.",` +
		`"arguments":[{"name":"name","description":"Whom to greet.","required":true}]}`
)

// supportedVersions lists every known revision as a JSON array, newest first.
func supportedVersions() string {
	var quoted []string
	for _, revision := range slices.Backward(wire.Revisions()) {
		quoted = append(quoted, wire.Quote(string(revision)))
	}
	return "[" + strings.Join(quoted, ",") + "]"
}

func (c *call) dispatch() {
	method := c.method
	if m, known := wire.LookupMethod(method); known && !m.In(cmp.Or(c.revision, wire.LatestWith(wire.Handshake))) {
		method = ""
	}
	switch method {
	case "initialize":
		c.answer(c.initialize())
	case "server/discover":
		meta := `"_meta":{` + wire.MetaServerInfo.Member(serverInfo) + `}`
		c.answer(c.cacheable(`"supportedVersions":`+supportedVersions()+`,`+capabilities+`,`+meta), nil)
	case "ping":
		c.answer("", nil)
	case "tools/list":
		c.answer(c.list("tools", listTools(c.tools(), c.revision)))
	case "tools/call":
		c.callTool()
	case "resources/list":
		c.answer(c.list("resources", resource))
	case "resources/templates/list":
		c.answer(c.list("resourceTemplates", ""))
	case "resources/read":
		c.answer(c.readResource())
	case "prompts/list":
		c.answer(c.list("prompts", prompt))
	case "prompts/get":
		c.answer(c.getPrompt())
	case "subscriptions/listen":
		c.listen()
	default:
		c.answer("", &rpcError{code: wire.CodeMethodNotFound, message: "no method " + wire.Quote(human.Clip(c.method, 100))})
	}
}

func (c *call) initialize() (string, *rpcError) {
	s, offer := c.session, c.params["protocolVersion"]
	switch {
	case !isString(offer) || !isObject(c.params["capabilities"]) || !isObject(c.params["clientInfo"]):
		return "", invalidParams("initialize needs protocolVersion, capabilities and clientInfo")
	case s.revision != "":
		return "", invalidRequest("the session is initialized already")
	}
	s.revision = wire.LatestWith(wire.Handshake)
	if r := wire.Revision(strings.Clone(text(offer))); r.Known() && r.Has(wire.Handshake) {
		s.revision = r
	}
	return `"protocolVersion":"` + string(s.revision) + `",` + capabilities + `,"serverInfo":` + serverInfo, nil
}

func (c *call) list(name, items string) (string, *rpcError) {
	if cursor := c.params["cursor"]; cursor != "" && cursor != "null" && cursor != `""` {
		return "", invalidParams("there is only one page, so no cursor is valid")
	}
	return c.cacheable(`"` + name + `":[` + items + `]`), nil
}

func (c *call) readResource() (string, *rpcError) {
	if text(c.params["uri"]) == resourceURI {
		return c.cacheable(`"contents":[{"uri":"` + resourceURI + `","mimeType":"text/plain","text":"` + resourceText + `"}]`), nil
	}
	err := invalidParams("no such resource; the only one is " + resourceURI)
	if c.revision.Has(wire.Handshake) && isString(c.params["uri"]) {
		err.code = wire.CodeResourceNotFound
	}
	return "", err
}

func (c *call) getPrompt() (string, *rpcError) {
	name := members(c.params["arguments"])["name"]
	if text(c.params["name"]) != "greet" || !isString(name) {
		return "", invalidParams(`the only prompt is "greet", which needs the argument "name"`)
	}
	greeting := wire.Quote("Say hello to " + text(name) + ".")
	return `"messages":[{"role":"user","content":{"type":"text","text":` + greeting + `}}]`, nil
}

// listen accepts none of the kinds of notification, since nothing here changes, and stays open like any subscription.
func (c *call) listen() {
	if !isObject(c.params["notifications"]) {
		c.answer("", invalidParams("subscriptions/listen needs notifications"))
		return
	}
	meta := `"_meta":{` + wire.MetaSubscriptionID.Member(string(c.id)) + `}`
	c.notify("notifications/subscriptions/acknowledged", meta+`,"notifications":{}`)
	c.session.answerLater(c, func(ctx context.Context) (string, *rpcError) {
		<-ctx.Done()
		return meta, nil
	})
}
