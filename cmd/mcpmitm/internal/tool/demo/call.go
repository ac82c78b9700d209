package demo

import (
	"context"
	"fmt"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	metaPrefix = "io.modelcontextprotocol/"
	serverInfo = `{"name":"mcpmitm-demo","version":"1.0.0"}`
	supported  = `["2026-07-28","2025-11-25","2025-06-18","2025-03-26","2024-11-05"]`
)

// call is a request being served.
type call struct {
	session  *session
	id       wire.ID
	method   string
	params   map[string]string
	revision wire.Revision
	token    wire.ID
	reply    func(string)

	// The session's lock guards these.
	stop             context.CancelFunc
	cancelled, muted bool
}

type rpcError struct {
	code          int
	message, data string
}

func invalidRequest(message string) *rpcError { return &rpcError{code: -32600, message: message} }
func invalidParams(message string) *rpcError  { return &rpcError{code: -32602, message: message} }

func failure(id wire.ID, err *rpcError) string {
	data := ""
	if err.data != "" {
		data = `,"data":` + err.data
	}
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%s%s}}`, id, err.code, wire.Quote(err.message), data)
}

// members returns the raw members of a JSON object, and none for anything else. Of duplicates the last counts.
func members(raw string) map[string]string {
	if !isObject(raw) {
		return nil
	}
	all := map[string]string{}
	_ = wire.Scan(raw, func(key, value string) { all[key] = value }) // it is part of a message that was scanned
	return all
}

func isObject(raw string) bool { return strings.HasPrefix(raw, "{") }
func isString(raw string) bool { return strings.HasPrefix(raw, `"`) }

// text returns the value of a raw JSON string, and "" for anything else.
func text(raw string) string {
	if !isString(raw) {
		return ""
	}
	return wire.Unquote(raw)
}

// admit checks the envelope and settles the call's revision.
func (c *call) admit(m *wire.Message) *rpcError {
	s, meta := c.session, members(c.params["_meta"])
	version, capabilities := meta[metaPrefix+"protocolVersion"], meta[metaPrefix+"clientCapabilities"]
	c.revision = wire.Revision(text(version))
	switch {
	case text(m.JSONRPC) != "2.0" || m.Method == "":
		return invalidRequest(`a request has "jsonrpc":"2.0" and a method`)
	case m.Params != "" && !isObject(m.Params), meta == nil && c.params["_meta"] != "":
		return invalidParams("params and its _meta are objects")
	case c.revision != "" && !c.revision.Known():
		return &rpcError{-32022, "unsupported protocol version", `{"supported":` + supported + `,"requested":` + version + `}`}
	case c.revision == wire.Jul26 && isObject(capabilities):
		s.sawModern = true
	case c.revision == wire.Jul26, c.revision == "" && version+capabilities != "", m.Method == "server/discover",
		s.sawModern && s.revision == "" && m.Method != "initialize":
		return invalidParams("_meta needs " + metaPrefix + "protocolVersion and " + metaPrefix + "clientCapabilities")
	case c.revision == "":
		c.revision = s.revision
	}
	return nil
}

// answer sends the error, or else a result with the given members.
func (c *call) answer(fields string, err *rpcError) {
	if err != nil {
		c.reply(failure(c.id, err))
		return
	}
	if c.revision == wire.Jul26 {
		fields = `"resultType":"complete",` + fields
	}
	c.reply(`{"jsonrpc":"2.0","id":` + string(c.id) + `,"result":{` + fields + `}}`)
}

// cacheable adds the hints that the modern revision asks of results which never change.
func (c *call) cacheable(fields string) string {
	if c.revision == wire.Jul26 {
		fields += `,"ttlMs":60000,"cacheScope":"public"`
	}
	return fields
}

func (c *call) notify(method, params string) {
	c.session.send(`{"jsonrpc":"2.0","method":"notifications/` + method + `","params":{` + params + `}}`)
}

func (c *call) progress(done, total int) {
	c.session.mu.Lock()
	wanted := c.token != "" && !c.muted
	c.session.mu.Unlock()
	if wanted {
		c.notify("progress", fmt.Sprintf(`"progressToken":%s,"progress":%d,"total":%d`, c.token, done, total))
	}
}
