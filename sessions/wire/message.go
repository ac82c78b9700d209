package wire

import (
	"strings"

	"github.com/tidwall/gjson"
)

// Side is a party to the conversation.
type Side string

// The parties. Proxy is the author of whatever mcpmitm makes up.
const (
	Client Side = "client"
	Server Side = "server"
	Proxy  Side = "proxy"
)

// Other returns the peer that s talks to.
func (s Side) Other() Side {
	if s == Client {
		return Server
	}
	return Client
}

// Kind says what a message's bytes turned out to be.
type Kind uint8

// The kinds of message.
const (
	Blank        Kind = iota // nothing, or only white space
	Request                  // an object with a method and an id
	Notification             // an object with a method and no id
	Response                 // an object with a result or an error, and no method
	Batch                    // an array; see Items
	Other                    // any other JSON value
	Invalid                  // not one UTF-8 JSON value
	Unread                   // over the size or nesting limit: passed on without being understood
)

// String returns the kind in lower case, as in "request".
func (k Kind) String() string {
	return [...]string{"blank", "request", "notification", "response", "batch", "other", "invalid", "unread"}[k]
}

// Message is what a peer sent in one line, HTTP body or server-sent event, whether or not that is valid. Make one with
// Parse: a Message with only Raw set is Blank, and checks pass it over.
//
// JSONRPC, Params, Result and Error are raw JSON, and empty when absent. They are parts of Raw, so keeping one keeps all of
// Raw in memory; ID and Method are copies. If a member appears twice, the last one counts, as it does for most peers.
type Message struct {
	Raw     string // the exact bytes
	Kind    Kind
	JSONRPC string
	ID      ID
	Method  string // empty when absent or not a string
	Params  string
	Result  string
	Error   string
	Items   []Message // the elements of a Batch
}

// Parse validates raw and reads its envelope in one pass. For an Invalid message it still guesses ID and Method,
// because lenient peers answer such messages.
func Parse(raw string) Message {
	m := Message{Raw: raw}
	start := skipSpace(raw, 0)
	if start == len(raw) {
		return m
	}
	var method string
	var items []string
	err := Scan(raw, func(key, value string) {
		switch key {
		case "jsonrpc":
			m.JSONRPC = value
		case "id":
			m.ID = ID(strings.Clone(value))
		case "method":
			method = value
		case "params":
			m.Params = value
		case "result":
			m.Result = value
		case "error":
			m.Error = value
		case "":
			if raw[start] == '[' {
				items = append(items, value)
			}
		}
	})
	if err != nil {
		return parseInvalid(raw, start, err)
	}
	if strings.HasPrefix(method, `"`) {
		m.Method = intern(Unquote(method))
	}
	switch {
	case raw[start] == '[':
		m.Kind, m.Items = Batch, parseItems(items)
	case method != "" && m.ID != "":
		m.Kind = Request
	case method != "":
		m.Kind = Notification
	case m.Result != "" || m.Error != "":
		m.Kind = Response
	default:
		m.Kind = Other
	}
	return m
}

func parseItems(raws []string) []Message {
	items := make([]Message, len(raws))
	for i, raw := range raws {
		if raw[0] == '{' {
			items[i] = Parse(raw)
		} else {
			items[i] = Message{Raw: raw, Kind: Other}
		}
	}
	return items
}

// parseInvalid takes what it can from a message that Scan refused with err.
func parseInvalid(raw string, start int, err error) Message {
	m := Message{Raw: raw, Kind: Invalid}
	if err == ErrTooDeep { //nolint:errorlint // Scan returns its errors unwrapped
		m.Kind = Unread
	}
	if raw[start] == '{' {
		m.ID = ID(strings.Clone(gjson.Get(raw, "id").Raw))
		m.Method = intern(gjson.Get(raw, "method").Str)
	}
	return m
}

// IsJSON reports whether Raw was read, and is one JSON value.
func (m *Message) IsJSON() bool { return m.Kind != Blank && m.Kind != Invalid && m.Kind != Unread }

// Parts returns the elements of a batch, or else the message itself.
func (m *Message) Parts() []Message {
	if m.Kind == Batch {
		return m.Items
	}
	return []Message{*m}
}

// Param looks up a gjson path in the message's params.
func (m *Message) Param(path string) gjson.Result { return gjson.Get(m.Params, path) }

// Tool returns the tool that a tools/call names, or "".
func (m *Message) Tool() string {
	if m.Method != "tools/call" {
		return ""
	}
	return strings.Clone(m.Param("name").Str)
}

// Revision returns the protocol revision that a modern request names for itself, or "".
func (m *Message) Revision() Revision {
	if !strings.Contains(m.Params, "Version") && !strings.Contains(m.Params, `\u`) {
		return "" // the key cannot be there, and this search is many times quicker than walking large arguments
	}
	return Revision(strings.Clone(MetaVersion.In(m.Params).Str))
}

// Cancels returns the id of the request that a cancellation names, or "".
func (m *Message) Cancels() ID {
	if m.Method != "notifications/cancelled" {
		return ""
	}
	return ID(strings.Clone(m.Param("requestId").Raw))
}
