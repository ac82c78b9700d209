package demo

import (
	"context"
	"fmt"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// call is a request being served.
type call struct {
	session  *session
	id       wire.ID
	method   string
	params   map[string]string
	revision wire.Revision
	token    wire.ID // for progress
	reply    func(response string)

	// The session's lock guards these.
	stop      context.CancelFunc
	cancelled bool
	muted     bool // it gets no more progress
}

type rpcError struct {
	code          int
	message, data string
}

func invalidRequest(message string) *rpcError {
	return &rpcError{code: wire.CodeInvalidRequest, message: message}
}

func invalidParams(message string) *rpcError {
	return &rpcError{code: wire.CodeInvalidParams, message: message}
}

func errorResponse(id wire.ID, err *rpcError) string {
	return wire.BuildError(id, err.code, err.message, err.data)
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
	version := meta[string(wire.MetaVersion)]
	capabilities := meta[string(wire.MetaClientCapabilities)]
	c.revision = wire.Revision(text(version))
	switch {
	case text(m.JSONRPC) != "2.0" || m.Method == "":
		return invalidRequest(`a request has "jsonrpc":"2.0" and a method`)
	case m.Params != "" && !isObject(m.Params), meta == nil && c.params["_meta"] != "":
		return invalidParams("params and its _meta are objects")
	case c.revision != "" && !c.revision.Known():
		data := `{"supported":` + supportedVersions() + `,"requested":` + version + `}`
		return &rpcError{code: wire.CodeUnsupportedVersion, message: "unsupported protocol version", data: data}
	case c.revision.Has(wire.Stateless) && isObject(capabilities):
		s.sawStateless = true
		return nil
	}
	hasPartOfMeta := c.revision.Has(wire.Stateless) || c.revision == "" && version+capabilities != ""
	clientIsStateless := s.sawStateless && s.revision == "" && m.Method != "initialize"
	if hasPartOfMeta || clientIsStateless || m.Method == "server/discover" {
		return invalidParams(fmt.Sprintf("_meta needs %s and %s", wire.MetaVersion, wire.MetaClientCapabilities))
	}
	if c.revision == "" {
		c.revision = s.revision
	}
	return nil
}

// answer sends the error, or else a result with the given members.
func (c *call) answer(fields string, err *rpcError) {
	if err != nil {
		c.reply(errorResponse(c.id, err))
		return
	}
	if c.revision.Has(wire.ResultType) {
		fields = `"resultType":"complete",` + fields
	}
	c.reply(wire.BuildResult(c.id, "{"+fields+"}"))
}

// cacheable says that a result may be kept, in the revisions that ask for such a hint.
func (c *call) cacheable(fields string) string {
	if c.revision.Has(wire.CacheHints) {
		fields += `,"ttlMs":60000,"cacheScope":"public"`
	}
	return fields
}

// notify sends a notification whose params have the given members.
func (c *call) notify(method, fields string) {
	c.session.send(wire.BuildNotification(method, "{"+fields+"}"))
}

func (c *call) progress(done, total int) {
	c.session.mu.Lock()
	wanted := c.token != "" && !c.muted
	c.session.mu.Unlock()
	if wanted {
		c.notify("notifications/progress", fmt.Sprintf(`"progressToken":%s,"progress":%d,"total":%d`, c.token, done, total))
	}
}
