package wire

import (
	"cmp"
	"strings"
)

// Method describes one method of the core protocol or its tasks extension.
type Method struct {
	Name  string
	From  Side     // empty if either side may send it
	Since Revision // the first revision that has it
	Until Revision // the last, or empty if the latest revision still has it
}

// IsNotification reports whether the method is sent without an id.
func (m Method) IsNotification() bool { return strings.HasPrefix(m.Name, "notifications/") }

// In reports whether the method exists, as a message of its own, in revision r.
func (m Method) In(r Revision) bool {
	return m.Name != "" && m.Since <= r && r <= cmp.Or(m.Until, Latest())
}

// Methods lists every method that some revision defines. Modern revisions differ in ways that it does not show: a server
// asks for roots, sampling and elicitation inside an input_required result, only servers report progress, and only clients
// ask about tasks.
var Methods = []Method{
	{"initialize", Client, Nov24, Nov25},
	{"notifications/initialized", Client, Nov24, Nov25},
	{"ping", "", Nov24, Nov25},
	{"server/discover", Client, Jul26, ""},
	{"subscriptions/listen", Client, Jul26, ""},
	{"notifications/subscriptions/acknowledged", Server, Jul26, ""},
	{"tools/list", Client, Nov24, ""},
	{"tools/call", Client, Nov24, ""},
	{"prompts/list", Client, Nov24, ""},
	{"prompts/get", Client, Nov24, ""},
	{"resources/list", Client, Nov24, ""},
	{"resources/templates/list", Client, Nov24, ""},
	{"resources/read", Client, Nov24, ""},
	{"resources/subscribe", Client, Nov24, Nov25},
	{"resources/unsubscribe", Client, Nov24, Nov25},
	{"notifications/resources/updated", Server, Nov24, ""},
	{"notifications/tools/list_changed", Server, Nov24, ""},
	{"notifications/prompts/list_changed", Server, Nov24, ""},
	{"notifications/resources/list_changed", Server, Nov24, ""},
	{"completion/complete", Client, Nov24, ""},
	{"logging/setLevel", Client, Nov24, Nov25},
	{"notifications/message", Server, Nov24, ""},
	{"notifications/progress", "", Nov24, ""},
	{"notifications/cancelled", "", Nov24, ""},
	{"roots/list", Server, Nov24, Nov25},
	{"sampling/createMessage", Server, Nov24, Nov25},
	{"elicitation/create", Server, Jun25, Nov25},
	{"notifications/roots/list_changed", Client, Nov24, Nov25},
	{"notifications/elicitation/complete", Server, Nov25, Nov25},
	{"tasks/get", "", Nov25, ""},
	{"tasks/cancel", "", Nov25, ""},
	{"tasks/result", "", Nov25, Nov25},
	{"tasks/list", "", Nov25, Nov25},
	{"notifications/tasks/status", "", Nov25, Nov25},
	{"tasks/update", Client, Jul26, ""},
	{"notifications/tasks", Server, Jul26, ""},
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

// IsHandshake reports whether a method belongs to the opening of a conversation, legacy or modern.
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
