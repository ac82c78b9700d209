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
	MethodHeader      = "Mcp-Method"
	NameHeader        = "Mcp-Name"
	ParamHeaderPrefix = "Mcp-Param-" // the tool's schema gives the rest of the name
)

// Mirrored is a header that must repeat a value of the body. If the value does not exist, neither may the header.
type Mirrored struct {
	Header string
	Value  gjson.Result
}

// HeaderSource says which member of a request's params a header repeats.
type HeaderSource struct {
	Header string   // spelt as the protocol or the tool does
	Path   []string // the keys that lead from params to the member
}

var (
	namePath   = []string{"name"}
	uriPath    = []string{"uri"}
	taskIDPath = []string{"taskId"}
)

// NameSource returns the source of a method's Mcp-Name header, or false if it has none.
func NameSource(method string) (HeaderSource, bool) {
	switch method {
	case "tools/call", "prompts/get":
		return HeaderSource{NameHeader, namePath}, true
	case "resources/read":
		return HeaderSource{NameHeader, uriPath}, true
	case "tasks/get", "tasks/update", "tasks/cancel":
		return HeaderSource{NameHeader, taskIDPath}, true
	}
	return HeaderSource{}, false
}

// ParamSources returns the sources of the Mcp-Param headers that a tool asks for. Tool is its entry in tools/list, as raw JSON.
func ParamSources(tool string) []HeaderSource {
	if !strings.Contains(tool, "x-mcp-header") {
		return nil
	}
	return appendSources(nil, gjson.Get(tool, "inputSchema"), []string{"arguments"})
}

// maxSourceDepth bounds the work that a server's schema can cause.
const maxSourceDepth = 64

func appendSources(sources []HeaderSource, schema gjson.Result, parent []string) []HeaderSource {
	if len(parent) > maxSourceDepth {
		return sources
	}
	for key, property := range schema.Get("properties").ForEach {
		if !strings.Contains(property.Raw, "x-mcp-header") {
			continue
		}
		path := append(slices.Clip(parent), key.Str)
		if name := property.Get("x-mcp-header").Str; httpguts.ValidHeaderFieldName(name) {
			sources = append(sources, HeaderSource{ParamHeaderPrefix + name, path})
		}
		sources = appendSources(sources, property, path)
	}
	return sources
}

// Mirrors lists the headers that a modern message calls for. Tool is the called tool's entry in tools/list, as raw JSON,
// or empty if that is not known.
func Mirrors(m *Message, tool string) []Mirrored {
	list := []Mirrored{{MethodHeader, gjson.Result{Type: gjson.String, Str: m.Method}}}
	if source, named := NameSource(m.Method); named {
		list = append(list, source.in(m))
	}
	for _, source := range ParamSources(tool) {
		list = append(list, source.in(m))
	}
	return list
}

func (s HeaderSource) in(m *Message) Mirrored {
	mirrored := Mirrored{http.CanonicalHeaderKey(s.Header), gjson.Parse(m.Params)}
	for _, key := range s.Path {
		if !mirrored.Value.IsObject() {
			return Mirrored{Header: mirrored.Header}
		}
		mirrored.Value = lastMember(mirrored.Value, key)
	}
	return mirrored
}

// lastMember takes the last of a repeated key, as most servers do. Otherwise a header could name one tool while another runs.
func lastMember(object gjson.Result, key string) (member gjson.Result) {
	for name, value := range object.ForEach {
		if name.Str == key {
			member = value
		}
	}
	return member
}

// Text returns the value as the header must state it, before any encoding. It returns false if the header must be absent.
func (m Mirrored) Text() (string, bool) {
	switch m.Value.Type {
	case gjson.String:
		return m.Value.Str, true
	case gjson.Number, gjson.True, gjson.False:
		return string(ID(m.Value.Raw).Key()), true
	}
	return "", false
}

// Agrees reports whether h has the header with the right value, or rightly lacks it.
func (m Mirrored) Agrees(h http.Header) bool {
	_, due := m.Text()
	stated := h[m.Header]
	if !due || len(stated) != 1 {
		return !due && len(stated) == 0
	}
	value := stated[0]
	if !IsPlainHeaderValue(value) {
		return false
	}
	if m.Header != MethodHeader {
		decoded, err := DecodeHeaderValue(value)
		if err != nil {
			return false
		}
		value = decoded
	}
	return m.Is(value)
}

// Is reports whether a header's value, once decoded, says what the body does.
func (m Mirrored) Is(value string) bool {
	text, _ := m.Text()
	if value == text {
		return true
	}
	// A number may be spelt differently in the header: 7.0 for 7.
	return m.Value.Type == gjson.Number && Scan(value, nil) == nil && string(ID(value).Key()) == text
}

// Mirror sets the headers that Mirrors lists, and removes any that are left from an earlier message. For a call of an unknown
// tool it keeps the Mcp-Param headers, since it cannot work them out.
func Mirror(h http.Header, m *Message, tool string) {
	h.Del(NameHeader)
	if tool != "" || m.Method != "tools/call" {
		for name := range h {
			if strings.HasPrefix(name, ParamHeaderPrefix) {
				delete(h, name)
			}
		}
	}
	for _, mirrored := range Mirrors(m, tool) {
		if text, due := mirrored.Text(); due {
			h.Set(mirrored.Header, encodeIfNeeded(text))
		}
	}
}

// IsPlainHeaderValue reports whether a header may carry text as it is, which is so for printable ASCII and tabs.
func IsPlainHeaderValue(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > '~' || r < ' ' && r != '\t' })
}

// EncodeHeaderValue writes text as =?base64?…?=, the form for a mirrored value that a header cannot carry as it is.
func EncodeHeaderValue(text string) string {
	return "=?base64?" + base64.StdEncoding.EncodeToString([]byte(text)) + "?="
}

// DecodeHeaderValue undoes EncodeHeaderValue. It returns a value of any other form as it is.
func DecodeHeaderValue(value string) (string, error) {
	encoded, isEncoded := cutEncoding(value)
	if !isEncoded {
		return value, nil
	}
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	return string(decoded), err
}

func encodeIfNeeded(text string) string {
	_, looksEncoded := cutEncoding(text)
	unprintable := strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if looksEncoded || unprintable || strings.TrimSpace(text) != text {
		return EncodeHeaderValue(text)
	}
	return text
}

func cutEncoding(value string) (encoded string, found bool) {
	rest, opens := strings.CutPrefix(value, "=?base64?")
	encoded, closes := strings.CutSuffix(rest, "?=")
	return encoded, opens && closes
}
