package toollist

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/toolpages"
	"github.com/mcpmitm/mcpmitm/internal/portability"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// maxResultCases bounds what is kept of a recording with many large results.
const maxResultCases = 100

// placed is a case with the message that has it.
type placed struct {
	portability.Case
	wire.Place
}

// watcher picks the latest list out of events, and what else hosts may cut.
type watcher struct {
	scope   portability.Scope
	history sessions.History

	cursors      map[*sessions.Call]string // of the open requests for a later page
	list         toolpages.List
	onStdio      map[string]bool // the open sessions with a peer on stdio
	instructions []placed        // of the latest handshake
	results      []placed        // one for each subject and rule
}

func newWatcher(scope portability.Scope) *watcher {
	w := &watcher{
		scope: scope, cursors: map[*sessions.Call]string{}, onStdio: map[string]bool{},
	}
	w.history.OnEnd = func(call *sessions.Call) {
		if call.Response == nil {
			delete(w.cursors, call)
		}
	}
	return w
}

func (w *watcher) observe(e *wire.Event) {
	switch {
	case e.Type == wire.EventSessionOpen && (e.Client == wire.Stdio || e.Server == wire.Stdio):
		w.onStdio[strings.Clone(e.Session)] = true
	case e.Type == wire.EventSessionClose:
		delete(w.onStdio, e.Session)
	}
	steps := w.history.Add(e)
	messages := e.Message.Items
	if e.Message.Kind != wire.Batch {
		messages = []wire.Message{e.Message}
	}
	if e.Type != wire.EventMessage || len(steps) != len(messages) {
		return
	}
	for i, step := range steps {
		switch m := &messages[i]; {
		case step.Call == nil:
		case step.Role == sessions.RoleRequest && m.Method == "tools/list":
			if cursor := gjson.Get(m.Params, "cursor").Str; cursor != "" {
				w.cursors[step.Call] = strings.Clone(cursor)
			}
		case step.Call.Response == step && step.From == wire.Server && m.Result != "":
			w.noteResult(step.Call, m.Result, wire.Place{Session: strings.Clone(e.Session), Seq: e.Seq})
		}
	}
}

func (w *watcher) noteResult(call *sessions.Call, result string, at wire.Place) {
	switch {
	case call.Method == "tools/list":
		w.list.Add(w.cursors[call], strings.Clone(result), at)
		delete(w.cursors, call)
	case wire.IsHandshake(call.Method):
		w.instructions = nil
		for _, c := range portability.About("the server", w.scope.Instructions(gjson.Get(result, "instructions").Str)) {
			w.instructions = append(w.instructions, placed{c, at})
		}
	}
	if len(result) <= portability.SafeResult {
		return
	}
	var called *portability.Tool
	if call.Method == "tools/call" {
		called = w.scope.Tool(w.list.Definition(call.Tool))
	}
	problems := w.scope.Result(called, result, w.onStdio[at.Session])
	for _, c := range portability.About(portability.ResultOf(call.Method, call.Tool), problems) {
		known := slices.ContainsFunc(w.results, func(p placed) bool { return p.Subject == c.Subject && p.Rule == c.Rule })
		if !known && len(w.results) < maxResultCases {
			w.results = append(w.results, placed{c, at})
		}
	}
}
