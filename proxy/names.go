package proxy

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	maxNames      = 10_000 // of each kind
	maxNameLength = 200
)

// Names returns the methods that have been sent and the tools that have been listed or called, in any session so far.
//
// Deprecated: Only mcpmitm's own packages need this.
func (p *Proxy) Names() (methods, tools []string) {
	p.lock()
	defer p.unlock()
	return slices.Collect(maps.Keys(p.methodNames)), slices.Collect(maps.Keys(p.toolNames))
}

func (p *Proxy) noteNames(pk *mutate.Packet) {
	m := &pk.Message
	p.methodNames.add(m.Method)
	for i := range m.Items {
		p.methodNames.add(m.Items[i].Method)
		p.toolNames.add(m.Items[i].Tool())
	}
	if pk.Call == nil {
		return
	}
	if m.Kind == wire.Request {
		p.toolNames.add(pk.Call.Tool)
	}
	if pk.Call.Method == "tools/list" && m.Kind == wire.Response {
		for _, name := range gjson.Get(m.Result, "tools.#.name").Array() {
			p.toolNames.add(name.Str)
		}
	}
}

type nameSet map[string]bool

func (s *nameSet) add(name string) {
	if name == "" || (*s)[name] || len(name) > maxNameLength || len(*s) >= maxNames {
		return
	}
	if *s == nil {
		*s = nameSet{}
	}
	(*s)[strings.Clone(name)] = true
}
