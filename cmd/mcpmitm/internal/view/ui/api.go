package ui

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/diagram"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const maxRows = 1000 // in one answer

var errGone = errors.New("that proxy or recording is no longer there")

// summary is what the page shows of a recording beside its rows.
type summary struct {
	diagram.Summary
	Findings []diagram.Finding `json:"findings"`
	Advice   []wire.Finding    `json:"advice"`
	Accounts []wire.Account    `json:"accounts"`
	Told     []accountLine     `json:"told,omitempty"`
	Troubled map[string]string `json:"troubled,omitempty"` // how each session that went wrong did so
	Effects  []diagram.Effect  `json:"effects"`
	Events   int               `json:"events"` // changes whenever the rows may have
	Loading  bool              `json:"loading"`
	Ended    bool              `json:"ended"`
	Problem  string            `json:"problem,omitempty"`
}

func (v *Viewer) addAPI(mux *http.ServeMux) {
	mux.Handle("GET /api/faults", endpoint(catalogue))
	mux.Handle("POST /api/mistake", endpoint(findMistake))
	mux.Handle("GET /api/sources", endpoint(func(r *http.Request) (any, error) { return v.library.scan(r.Context()) }))

	mux.Handle("GET /api/sources/{source}", v.reading(true, func(rec *recording, r *http.Request) any {
		return rec.summary(r.URL.Query().Get("session"))
	}))
	mux.Handle("GET /api/sources/{source}/rows", v.reading(false, func(rec *recording, r *http.Request) any {
		return rec.Rows(selection(r.URL.Query()))
	}))
	mux.Handle("GET /api/sources/{source}/calls", v.reading(false, func(rec *recording, r *http.Request) any {
		return rec.Calls(selection(r.URL.Query()))
	}))
	mux.Handle("GET /api/sources/{source}/rows/overview", v.reading(false, func(rec *recording, r *http.Request) any {
		filter, _ := selection(r.URL.Query())
		return rec.RowsOverview(filter)
	}))
	mux.Handle("GET /api/sources/{source}/calls/overview", v.reading(false, func(rec *recording, r *http.Request) any {
		return rec.CallsOverview(selection(r.URL.Query()))
	}))
	mux.Handle("GET /api/sources/{source}/events/{seq}", v.reading(false, func(rec *recording, r *http.Request) any {
		return rec.Detail(int64(number(r.PathValue("seq"))))
	}))

	mux.Handle("POST /api/sources/{source}/faults", v.steering(addFault))
	mux.Handle("DELETE /api/sources/{source}/faults/{id}", v.steering(removeFault))
	mux.Handle("GET /api/sources/{source}/held/{id}", v.steering(heldMessage))
	mux.Handle("POST /api/sources/{source}/held/{id}", v.steering(release))
}

// summary tells the account of one session, or of all if that is "".
func (r *recording) summary(session string) summary {
	s := summary{
		Summary: r.Summary(), Findings: r.Findings(), Advice: []wire.Finding{}, Accounts: []wire.Account{}, Effects: r.Effects(),
		Events: r.events, Loading: r.loading, Ended: r.ended, Problem: human.Printable(r.problem),
	}
	if r.in != nil && !r.loading {
		s.Advice = r.in.Advice()
		s.addAccounts(r.in.Accounts(), session, !r.finished)
	}
	return s
}

// endpoint answers with JSON, or with an error as text.
type endpoint func(*http.Request) (any, error)

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer, err := e(r)
	switch {
	case errors.Is(err, errGone):
		http.Error(w, err.Error(), http.StatusNotFound)
	case err != nil:
		http.Error(w, human.Printable(err.Error()), http.StatusBadRequest)
	default:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer) // the page has gone
	}
}

// reading makes an endpoint about a recording. Only the summary reads new lines, so the rows match the last summary.
func (v *Viewer) reading(fresh bool, look func(*recording, *http.Request) any) endpoint {
	return func(r *http.Request) (answer any, err error) {
		s, err := v.library.find(r.Context(), r.PathValue("source"))
		if err == nil {
			v.cache.use(s.File, fresh, func(rec *recording) { answer = look(rec, r) })
		}
		return answer, err
	}
}

func selection(query url.Values) (diagram.Filter, diagram.Window) {
	filter := diagram.Filter{
		Session: query.Get("session"), Method: query.Get("method"), Tool: query.Get("tool"), Text: query.Get("q"),
		Faults: query.Has("faults"), Findings: query.Has("findings"), HTTP: query.Has("http"),
	}
	return filter, diagram.Window{
		Offset:  number(query.Get("offset")),
		Limit:   max(1, min(number(query.Get("limit")), maxRows)),
		Around:  int64(number(query.Get("around"))),
		Slowest: query.Has("slowest"),
	}
}

// number returns 0, which names nothing, for what is not a number.
func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}
