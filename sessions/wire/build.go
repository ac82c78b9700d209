package wire

import "fmt"

// BuildRequest writes a request. Params is raw JSON, or empty for none.
func BuildRequest(id ID, method, params string) string {
	return `{"jsonrpc":"2.0","id":` + string(id) + `,"method":` + Quote(method) + optional("params", params) + `}`
}

// BuildNotification writes a notification. Params is raw JSON, or empty for none.
func BuildNotification(method, params string) string {
	return `{"jsonrpc":"2.0","method":` + Quote(method) + optional("params", params) + `}`
}

// BuildResult writes a successful response. Result is raw JSON.
func BuildResult(id ID, result string) string {
	return `{"jsonrpc":"2.0","id":` + string(id) + `,"result":` + result + `}`
}

// BuildError writes an error response. Data is raw JSON, or empty for none.
func BuildError(id ID, code int, message, data string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%s%s}}`, id, code, Quote(message), optional("data", data))
}

// BuildCancellation writes the notification that cancels a request. An empty reason is left out.
func BuildCancellation(id ID, reason string) string {
	if reason != "" {
		reason = Quote(reason)
	}
	return BuildNotification("notifications/cancelled", `{"requestId":`+string(id)+optional("reason", reason)+`}`)
}

// optional writes a member that follows another, or nothing if it has no value.
func optional(key, value string) string {
	if value == "" {
		return ""
	}
	return `,"` + key + `":` + value
}

// MessageEvent returns the event for a message that one side sent in a session. The caller sets Seq and Time.
func MessageEvent(session string, from Side, raw string) *Event {
	return &Event{Type: EventMessage, Session: session, From: from, Message: Parse(raw)}
}
