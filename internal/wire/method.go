package wire

import (
	"slices"
	"strings"
)

// Revision is a version of the protocol. Revisions are dates, so they compare as strings.
type Revision string

// The published revisions. All but Modern begin with the initialize handshake, and are together called legacy.
const (
	Nov24  Revision = "2024-11-05"
	Mar25  Revision = "2025-03-26"
	Jun25  Revision = "2025-06-18"
	Nov25  Revision = "2025-11-25"
	Modern Revision = "2026-07-28"
)

// Revisions lists the known revisions, oldest first.
var Revisions = []Revision{Nov24, Mar25, Jun25, Nov25, Modern}

// Known reports whether r is one of Revisions.
func (r Revision) Known() bool { return slices.Contains(Revisions, r) }

// Method describes one method of the core protocol or its tasks extension.
type Method struct {
	Name         string
	From         Side // empty if either side may send it
	Since, Until Revision
}

// IsNotification reports whether the method is sent without an id.
func (m Method) IsNotification() bool { return strings.HasPrefix(m.Name, "notifications/") }

// In reports whether the method exists, as a message of its own, in revision r.
func (m Method) In(r Revision) bool { return m.Since <= r && r <= m.Until }

// Methods lists every method that some revision defines. In Modern, a server's needs travel inside input_required
// results, only servers report progress, and only clients ask about tasks.
var Methods = []Method{
	{"initialize", Client, Nov24, Nov25},
	{"notifications/initialized", Client, Nov24, Nov25},
	{"ping", "", Nov24, Nov25},
	{"server/discover", Client, Modern, Modern},
	{"subscriptions/listen", Client, Modern, Modern},
	{"notifications/subscriptions/acknowledged", Server, Modern, Modern},
	{"tools/list", Client, Nov24, Modern},
	{"tools/call", Client, Nov24, Modern},
	{"prompts/list", Client, Nov24, Modern},
	{"prompts/get", Client, Nov24, Modern},
	{"resources/list", Client, Nov24, Modern},
	{"resources/templates/list", Client, Nov24, Modern},
	{"resources/read", Client, Nov24, Modern},
	{"resources/subscribe", Client, Nov24, Nov25},
	{"resources/unsubscribe", Client, Nov24, Nov25},
	{"notifications/resources/updated", Server, Nov24, Modern},
	{"notifications/tools/list_changed", Server, Nov24, Modern},
	{"notifications/prompts/list_changed", Server, Nov24, Modern},
	{"notifications/resources/list_changed", Server, Nov24, Modern},
	{"completion/complete", Client, Nov24, Modern},
	{"logging/setLevel", Client, Nov24, Nov25},
	{"notifications/message", Server, Nov24, Modern},
	{"notifications/progress", "", Nov24, Modern},
	{"notifications/cancelled", "", Nov24, Modern},
	{"roots/list", Server, Nov24, Nov25},
	{"sampling/createMessage", Server, Nov24, Nov25},
	{"elicitation/create", Server, Jun25, Nov25},
	{"notifications/roots/list_changed", Client, Nov24, Nov25},
	{"notifications/elicitation/complete", Server, Nov25, Nov25},
	{"tasks/get", "", Nov25, Modern},
	{"tasks/cancel", "", Nov25, Modern},
	{"tasks/result", "", Nov25, Nov25},
	{"tasks/list", "", Nov25, Nov25},
	{"notifications/tasks/status", "", Nov25, Nov25},
	{"tasks/update", Client, Modern, Modern},
	{"notifications/tasks", Server, Modern, Modern},
}

var methodsByName = func() map[string]Method {
	byName := make(map[string]Method, len(Methods))
	for _, m := range Methods {
		byName[m.Name] = m
	}
	return byName
}()

// LookupMethod finds a method in Methods.
func LookupMethod(name string) (Method, bool) {
	m, ok := methodsByName[name]
	return m, ok
}

// IsHandshake reports whether a method belongs to the opening of a conversation, in either era.
func IsHandshake(method string) bool {
	return method == "initialize" || method == "notifications/initialized" || method == "server/discover"
}

// intern returns name in memory of its own, without allocating for the known methods.
func intern(name string) string {
	if m, ok := methodsByName[name]; ok {
		return m.Name
	}
	return strings.Clone(name)
}
