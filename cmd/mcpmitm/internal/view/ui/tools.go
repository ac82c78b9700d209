package ui

import (
	"maps"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/toolpages"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/diagram"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/portability"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// toolsView is the latest list of tools, followed by the tools that were called though it lacks them.
type toolsView struct {
	Tools    []toolView       `json:"tools"`
	Seq      int64            `json:"seq,omitempty"` // of the list's last page
	Partial  bool             `json:"partial"`       // its first or its last page was not seen
	Problems []report.Problem `json:"problems"`      // of the list as a whole
}

type toolView struct {
	report.ListedTool
	Definition string  `json:"definition"` // in a string, where a browser cannot round its numbers; empty if it is not listed
	Use        toolUse `json:"use"`
}

// toolUse is how a tool's calls went for the client.
type toolUse struct {
	Calls      int     `json:"calls"`
	Errors     int     `json:"errors"`
	Unanswered int     `json:"unanswered"` // given up or lost
	Answered   int     `json:"answered"`
	MedianMS   float64 `json:"median"`
	SlowestMS  float64 `json:"slowest"`
}

// tools describes those of one session, or of all if that is "".
func (r *recording) tools(session string) toolsView {
	view := toolsView{Tools: []toolView{}, Problems: []report.Problem{}}
	uses, pages := r.toolUses(session), r.toolList(session).Pages()
	var scope portability.Scope
	var examined []*portability.Tool
	for _, page := range pages {
		view.Seq, view.Partial = page.Seq, pages[0].Continues || page.HasNext
		for _, raw := range page.Tools {
			tool := scope.Tool(raw)
			listed := report.ListedToolOf(len(examined), raw, tool)
			examined = append(examined, tool)
			view.Tools = append(view.Tools, toolView{listed, raw, uses[tool.Name]})
		}
	}
	for _, tool := range examined {
		delete(uses, tool.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(uses)) {
		view.Tools = append(view.Tools, toolView{ListedTool: report.ListedTool{Name: name}, Use: uses[name]})
	}
	for _, problem := range scope.List(examined) {
		view.Problems = append(view.Problems, report.ProblemOf(problem))
	}
	return view
}

func isFromClient(c diagram.Call, session string) bool {
	return c.From == wire.Client && (session == "" || c.Session == session)
}

func (r *recording) toolUses(session string) map[string]toolUse {
	uses, waits := map[string]toolUse{}, map[string][]time.Duration{}
	for c := range r.AllCalls() {
		if c.Tool == "" || !isFromClient(c, session) {
			continue
		}
		use := uses[c.Tool]
		use.Calls++
		switch c.Outcome {
		case sessions.Succeeded:
			waits[c.Tool] = append(waits[c.Tool], c.Waited)
		case sessions.Failed, sessions.Refused:
			use.Errors++
			waits[c.Tool] = append(waits[c.Tool], c.Waited)
		case sessions.Cancelled, sessions.Lost:
			use.Unanswered++
		}
		uses[c.Tool] = use
	}
	for tool, all := range waits {
		slices.Sort(all)
		use := uses[tool]
		use.Answered = len(all)
		use.MedianMS = (all[(len(all)-1)/2] + all[len(all)/2]).Seconds() * 1000 / 2
		use.SlowestMS = all[len(all)-1].Seconds() * 1000
		uses[tool] = use
	}
	return uses
}

// toolList reads only the pages since the latest first one, since a client may list the tools thousands of times.
func (r *recording) toolList(session string) *toolpages.List {
	var calls []diagram.Call
	for c := range r.AllCalls() {
		if c.Method == "tools/list" && c.Response != 0 && isFromClient(c, session) {
			calls = append(calls, c)
		}
	}
	type page struct {
		cursor, result string
		at             wire.Place
	}
	var pages []page
	for _, c := range slices.Backward(calls) {
		request, response := r.messagesOf(c)
		if !gjson.Get(response.Result, "tools").IsArray() {
			continue
		}
		cursor := request.Param("cursor").Str
		pages = append(pages, page{cursor, response.Result, wire.Place{Session: c.Session, Seq: c.Response}})
		if cursor == "" {
			break
		}
	}
	list := &toolpages.List{}
	for _, p := range slices.Backward(pages) {
		list.Add(p.cursor, p.result, p.at)
	}
	return list
}

// messagesOf reads a call's request and response, also out of batches. One that is missing is blank.
func (r *recording) messagesOf(c diagram.Call) (request, response wire.Message) {
	find := func(seq int64, fits func(wire.Message) bool) wire.Message {
		if e := r.Event(seq); e != nil {
			parts := e.Message.Parts()
			if i := slices.IndexFunc(parts, fits); i >= 0 {
				return parts[i]
			}
		}
		return wire.Message{}
	}
	request = find(c.Request, func(m wire.Message) bool { return m.Kind == wire.Request && m.Method == c.Method })
	response = find(c.Response, func(m wire.Message) bool { return m.Kind == wire.Response && m.ID.Key() == request.ID.Key() })
	return request, response
}
