package driver

import (
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const clientInfo = `{"name":"mcpmitm","version":"1"}`

// Request writes a request. Params is a JSON object or ""; in a stateless revision it gains the _meta that is required.
func Request(revision wire.Revision, id wire.ID, method, params string) string {
	return request(revision, "{}", id, method, params)
}

func request(revision wire.Revision, capabilities string, id wire.ID, method, params string) string {
	if revision.Has(wire.Stateless) {
		params = withMeta(params, wire.MetaVersion.Member(wire.Quote(string(revision)))+","+
			wire.MetaClientCapabilities.Member(capabilities)+","+wire.MetaClientInfo.Member(clientInfo))
	}
	return wire.BuildRequest(id, method, params)
}

// WithToken adds a progress token to params.
func WithToken(params string, token wire.ID) string {
	return withMeta(params, wire.MetaProgressToken.Member(string(token)))
}

func withMeta(params, members string) string {
	meta := gjson.Get(params, "_meta")
	if !meta.Exists() {
		return extend(params, `"_meta":{`+members+`}`)
	}
	if meta.IsObject() {
		params, _ = sjson.SetRaw(params, "_meta", extend(meta.Raw, members)) // only a bad path fails
	}
	return params
}

// extend adds members at the end of an object, which may be absent.
func extend(object, members string) string {
	inner := strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(object), "{"), "}"))
	if inner != "" {
		inner += ","
	}
	return "{" + inner + members + "}"
}

// ToolParams returns the params of a tools/call.
func ToolParams(name, arguments string) string {
	return `{"name":` + wire.Quote(name) + `,"arguments":` + arguments + `}`
}

// InitializeParams returns the params of an initialize that offers a revision.
func InitializeParams(revision wire.Revision) string { return initializeParams(revision, "{}") }

func initializeParams(revision wire.Revision, capabilities string) string {
	return `{"protocolVersion":` + wire.Quote(string(revision)) + `,"capabilities":` + capabilities + `,"clientInfo":` + clientInfo + `}`
}

// Initialized is the notification that ends the handshake.
var Initialized = wire.BuildNotification("notifications/initialized", "")

// Cancellation writes the cancellation of a request. It gives no reason, so that a hang is reported once, by the caller.
func Cancellation(id wire.ID) string { return wire.BuildCancellation(id, "") }

// Ping returns the cheapest method that every server of a revision must answer.
func Ping(revision wire.Revision) string {
	if revision.Has(wire.Stateless) {
		return "server/discover"
	}
	return "ping"
}

// Reply is how a request ended: with a response, or with Err. A JSON-RPC error is a response.
type Reply struct {
	Request string // as sent, if by Call
	Message wire.Message
	Err     error
	Latency time.Duration

	httpErr error // how HTTP failed the request, if it did
	secrets *secret.Set
}

// Result looks up a gjson path in the result.
func (r Reply) Result(path string) gjson.Result { return gjson.Get(r.Message.Result, path) }

// Code returns the code of a JSON-RPC error, or 0.
func (r Reply) Code() int64 { return gjson.Get(r.Message.Error, "code").Int() }

// OK reports whether the reply is a final result, and not a tool's error.
func (r Reply) OK() bool {
	kind := r.Result("resultType").Str
	return r.Err == nil && r.Message.Result != "" && !r.Result("isError").Bool() && (kind == "" || kind == "complete")
}

// Text returns what a person would read: why there was no answer, the error's message, or the result's text content.
// It has no known secret, so it may be clipped.
func (r Reply) Text() string {
	if r.Err != nil {
		return r.Err.Error()
	}
	if r.Message.Result == "" {
		return r.secrets.Mask(gjson.Get(r.Message.Error, "message").String())
	}
	var texts []string
	for _, text := range r.Result("content.#.text").Array() {
		texts = append(texts, text.String())
	}
	return r.secrets.Mask(strings.Join(texts, "\n"))
}
