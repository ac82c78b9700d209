package proxy

import (
	"net/http"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// The paths of a bridge.
const (
	bridgePath     = "/mcp"
	bridgeSSEPath  = "/sse"
	bridgePostPath = "/message"
)

var noSuchSession = &refusal{status: http.StatusNotFound, code: wire.CodeSessionNotFound, text: "no such session; initialize again"}

// bridgeRefusal returns the reason for which an HTTP server must refuse a request, or nil. The session is nil if the request
// would open one.
func bridgeRefusal(x *exchange, s *session) *refusal {
	r, path := x.r, x.r.URL.Path
	id, version := r.Header.Get(wire.SessionHeader), wire.Revision(r.Header.Get(wire.VersionHeader))
	switch {
	case path == bridgeSSEPath && x.mayBeOldSSE():
		return nil
	case path == bridgeSSEPath:
		const text = "HTTP+SSE begins with a GET; Streamable HTTP is at " + bridgePath
		return &refusal{status: http.StatusMethodNotAllowed, text: text}
	case path != bridgePath && path != bridgePath+"/" && path != bridgePostPath:
		return &refusal{status: http.StatusNotFound, text: "the server is at " + bridgePath + " and " + bridgeSSEPath}
	case s == nil && id != "", path == bridgePostPath && (s == nil || !s.oldSSE):
		return noSuchSession
	case id != "" && version != "" && !version.Known() && version != s.Revision:
		return badRequest(wire.CodeServerError, "unknown "+wire.VersionHeader)
	case id != "" && (r.Method == http.MethodGet || r.Method == http.MethodDelete):
		return nil
	case r.Method != http.MethodPost:
		return &refusal{status: http.StatusMethodNotAllowed, text: "without a session, only POST is served"}
	case x.request == nil:
		return badRequest(wire.CodeParseError, "the body is empty")
	}
	switch m := &x.request.Event.Message; {
	case x.request.Event.Size > 0:
		return &refusal{status: http.StatusRequestEntityTooLarge, text: "the body is over --max-message, or in an unknown coding"}
	case !m.IsJSON():
		return badRequest(wire.CodeParseError, "the body is not JSON, or is nested too deeply")
	case m.Kind == wire.Other || m.Kind == wire.Batch && len(m.Items) == 0:
		return badRequest(wire.CodeInvalidRequest, "the body is not a JSON-RPC message")
	case id != "" || path == bridgePostPath || x.initializes():
		return nil
	case m.Revision() == "" && !version.Has(wire.Stateless):
		return badRequest(wire.CodeServerError, "no "+wire.SessionHeader+"; initialize first")
	case m.Kind != wire.Request:
		return nil
	case m.Revision() == "":
		return badRequest(wire.CodeInvalidParams, "params._meta lacks "+string(wire.MetaVersion))
	default:
		return mirrorRefusal(m, r.Header, s)
	}
}

// mirrorRefusal refuses a request whose headers do not repeat its body as they must.
func mirrorRefusal(m *wire.Message, h http.Header, s *session) *refusal {
	var wrong, tool string
	if s != nil && m.Method == "tools/call" {
		name, _ := wire.DecodeHeaderValue(h.Get(wire.NameHeader)) // if this is not the body's name, the request is refused below
		tool = s.Tool(name)
	}
	for _, mirrored := range wire.Mirrors(m, tool) {
		if !mirrored.Agrees(h) {
			wrong = mirrored.Header
		}
	}
	if h.Get(wire.VersionHeader) != string(m.Revision()) {
		wrong = wire.VersionHeader
	}
	if wrong == "" {
		return nil
	}
	return badRequest(wire.CodeHeaderMismatch, wrong+" is missing or differs from the body")
}

func badRequest(code int, text string) *refusal {
	return &refusal{status: http.StatusBadRequest, code: code, text: text}
}

// generalCode is the code of an error of the proxy's own that has no better one. The stateless revisions have retired -32000.
// A client in this process still gets that, since it would take -32603 for a fault in the server that it is testing.
func generalCode(revision wire.Revision, ownClient bool) int {
	if revision.Has(wire.Stateless) && !ownClient {
		return wire.CodeInternalError
	}
	return wire.CodeServerError
}
