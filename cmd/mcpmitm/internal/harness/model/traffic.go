package model

import (
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const practiceServerName = "mcpmitm-demo"

// traffic is what the model knows of the MCP side. It has a lock of its own, because the proxy's observer must never wait for a
// request that is waiting for the observer.
type traffic struct {
	mu            sync.Mutex
	tools         []definition // in the order of listing; one that has changed is here in each of its forms
	listed        map[string]bool
	namedPractice bool
	messages      int            // from the client
	calls         map[string]int // from the client, by tool
}

func newTraffic() *traffic { return &traffic{listed: map[string]bool{}, calls: map[string]int{}} }

// definition is what tells one tool from another.
type definition struct {
	name, description string
	properties        []string // of its input, sorted
}

func define(name, description string, schema gjson.Result) definition {
	d := definition{name: strings.Clone(name), description: strings.Clone(strings.Join(strings.Fields(description), " "))}
	for property := range schema.Get("properties").Map() {
		d.properties = append(d.properties, strings.Clone(property))
	}
	slices.Sort(d.properties)
	return d
}

func (t *traffic) observe(e *wire.Event) {
	if e.Type != wire.EventMessage && e.Type != wire.EventDelivery {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range e.Message.Parts() {
		switch {
		case e.From == wire.Client && e.Type == wire.EventMessage:
			t.messages++
			t.calls[strings.Clone(m.Tool())]++
		case m.Result != "" && (e.From == wire.Server || e.To == wire.Client):
			t.learn(gjson.Parse(m.Result))
		}
	}
}

// learn goes by a result's shape and not by its request, so that a list counts even if a fault gave it another id.
func (t *traffic) learn(result gjson.Result) {
	inMeta := result.Get("_meta." + gjson.Escape(string(wire.MetaServerInfo)) + ".name")
	if result.Get("serverInfo.name").Str == practiceServerName || inMeta.Str == practiceServerName {
		t.namedPractice = true
	}
	for _, tool := range result.Get("tools").Array() {
		name := tool.Get("name").Str
		if name != "" && !t.listed[tool.Raw] {
			t.listed[strings.Clone(tool.Raw)] = true
			t.tools = append(t.tools, define(name, tool.Get("description").Str, tool.Get("inputSchema")))
		}
	}
}

func (t *traffic) definitions() []definition {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.tools)
}

func (t *traffic) toolNames() []string {
	var names []string
	for _, tool := range t.definitions() {
		if !slices.Contains(names, tool.name) {
			names = append(names, tool.name)
		}
	}
	return names
}

// isPractice also goes by the tools, since a client without a handshake need not ask for the server's name.
func (t *traffic) isPractice() bool {
	names := t.toolNames()
	lacks := func(tool string) bool { return !slices.Contains(names, tool) }
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.namedPractice || !slices.ContainsFunc([]string{"add_numbers", "sleep_ms", "echo", "counter_inc", "session_set"}, lacks)
}

func (t *traffic) callCount(tool string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.calls[tool]
}

func (t *traffic) messageCount() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.messages
}
