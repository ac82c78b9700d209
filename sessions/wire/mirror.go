package wire

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"
)

// The headers that name a session and a revision, spelt as http.Header keeps them.
const (
	SessionHeader = "Mcp-Session-Id"
	VersionHeader = "Mcp-Protocol-Version"
)

// The headers in which a modern request repeats parts of its body.
const (
	MethodHeader = "Mcp-Method"
	NameHeader   = "Mcp-Name"
	paramPrefix  = "Mcp-Param-"
)

// Mirrored is a header that must repeat a value of the body. If the value does not exist, neither may the header.
type Mirrored struct {
	Header string
	Value  gjson.Result
}

// Mirrors lists the headers that a modern message calls for. Tool is the listing of the tool that it calls, if known.
func Mirrors(m *Message, tool string) []Mirrored {
	list := []Mirrored{{MethodHeader, gjson.Result{Type: gjson.String, Str: m.Method}}}
	switch m.Method {
	case "tools/call", "prompts/get":
		list = append(list, Mirrored{NameHeader, m.Param("name")})
	case "resources/read":
		list = append(list, Mirrored{NameHeader, m.Param("uri")})
	case "tasks/get", "tasks/update", "tasks/cancel":
		list = append(list, Mirrored{NameHeader, m.Param("taskId")})
	}
	if strings.Contains(tool, "x-mcp-header") {
		list = appendParams(list, gjson.Get(tool, "inputSchema"), m.Param("arguments"))
	}
	return list
}

func appendParams(list []Mirrored, schema, value gjson.Result) []Mirrored {
	schema.Get("properties").ForEach(func(key, property gjson.Result) bool {
		var member gjson.Result
		if value.IsObject() {
			member = value.Get(gjson.Escape(key.Str))
		}
		if name := property.Get("x-mcp-header").Str; httpguts.ValidHeaderFieldName(name) {
			list = append(list, Mirrored{http.CanonicalHeaderKey(paramPrefix + name), member})
		}
		list = appendParams(list, property, member)
		return true
	})
	return list
}

// Text returns the value as a header states it, before any encoding, and whether the header is due at all.
func (m Mirrored) Text() (string, bool) {
	switch m.Value.Type {
	case gjson.String:
		return m.Value.Str, true
	case gjson.Number, gjson.True, gjson.False:
		return string(ID(m.Value.Raw).Key()), true
	}
	return "", false
}

// Agrees reports whether h says what the body does.
func (m Mirrored) Agrees(h http.Header) bool {
	text, due := m.Text()
	stated := h[m.Header]
	if !due || len(stated) != 1 {
		return !due && len(stated) == 0
	}
	value := stated[0]
	if encoded, ok := cutSentinel(value); ok && m.Header != MethodHeader {
		decoded, err := base64.StdEncoding.DecodeString(encoded)
		value = string(decoded)
		if err != nil {
			return false
		}
	}
	return value == text || m.Value.Type == gjson.Number && Scan(value, nil) == nil && string(ID(value).Key()) == text
}

// Mirror sets the headers that a modern message calls for, and removes those of another message.
func Mirror(h http.Header, m *Message, tool string) {
	h.Del(NameHeader)
	if tool != "" || m.Method != "tools/call" {
		for name := range h {
			if strings.HasPrefix(name, paramPrefix) {
				delete(h, name)
			}
		}
	}
	for _, mirrored := range Mirrors(m, tool) {
		text, due := mirrored.Text()
		if _, ambiguous := cutSentinel(text); ambiguous || strings.TrimSpace(text) != text ||
			slices.ContainsFunc([]byte(text), func(b byte) bool { return b < ' ' || b > '~' }) {
			text = "=?base64?" + base64.StdEncoding.EncodeToString([]byte(text)) + "?="
		}
		if due {
			h.Set(mirrored.Header, text)
		}
	}
}

func cutSentinel(value string) (string, bool) {
	rest, opens := strings.CutPrefix(value, "=?base64?")
	encoded, closes := strings.CutSuffix(rest, "?=")
	return encoded, opens && closes
}
