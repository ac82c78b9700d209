package ui

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/control"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/diagram"
)

// draft is a call that the user is working on. The page holds it and sends it back, so it outlasts the run that it came from.
// Its JSON is in strings, where a browser cannot round the numbers.
type draft struct {
	Seq        int64         `json:"seq,omitempty"` // of the recorded request, if there is one
	Session    string        `json:"session"`
	Method     string        `json:"method"`
	Tool       string        `json:"tool,omitempty"`
	Params     string        `json:"params"`
	Input      string        `json:"input"` // the part of Params that is edited
	Definition string        `json:"definition,omitempty"`
	Recorded   *answeredCall `json:"recorded,omitempty"`
}

// answeredCall is the server's response to a call.
type answeredCall struct {
	Body   diagram.Body `json:"body"`
	TookMS float64      `json:"took,omitempty"`
}

// openSession is a session in which a call can be made. Its id stays with the proxy.
type openSession struct {
	Name   string `json:"name"`
	Client string `json:"client,omitempty"`
}

func (v *Viewer) addCallAPI(mux *http.ServeMux) {
	mux.Handle("GET /api/sources/{source}/tools", v.reading(false, func(rec *recording, r *http.Request) any {
		return rec.tools(r.URL.Query().Get("session"))
	}))
	mux.Handle("GET /api/sources/{source}/draft", v.reading(false, func(rec *recording, r *http.Request) any {
		query := r.URL.Query()
		if query.Has("tool") {
			return rec.draftOf(control.ToolCall(query.Get("tool")), query.Get("session"))
		}
		return rec.draftAt(int64(number(query.Get("seq"))))
	}))
	mux.Handle("POST /api/sources/{source}/command", endpoint(v.command))
	mux.Handle("GET /api/sources/{source}/sessions", v.steering(openSessions))
	mux.Handle("POST /api/sources/{source}/resend", v.steering(resend))
}

// draftAt returns nil unless the event at seq is a request to the server.
func (r *recording) draftAt(seq int64) *draft {
	c, found := r.CallAt(seq)
	if !found {
		return nil
	}
	request, response := r.messagesOf(c)
	d := r.draftOf(control.Call{Method: c.Method, Params: json.RawMessage(request.Params)}, c.Session)
	d.Seq = seq
	if response.Raw != "" {
		took := r.Event(c.Response).Time.Sub(r.Event(seq).Time)
		d.Recorded = &answeredCall{diagram.BodyOf(&response), took.Seconds() * 1000}
	}
	return d
}

func (r *recording) draftOf(call control.Call, session string) *draft {
	d := &draft{Session: session, Method: call.Method, Tool: call.Tool(), Params: string(call.Params)}
	var input bytes.Buffer
	_ = json.Indent(&input, []byte(call.Input()), "", "  ") // it is a part of a message that was read
	d.Input = input.String()
	if d.Tool != "" {
		d.Definition = r.toolList(session).Definition(d.Tool)
	}
	if d.Tool != "" && d.Definition == "" {
		d.Definition = r.toolList("").Definition(d.Tool)
	}
	return d
}

// readDraft reads the body to its end, without which the server would not notice that the page has given up.
func readDraft(r *http.Request) (draft, control.Call, error) {
	var d draft
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = json.Unmarshal(body, &d)
	}
	if err != nil {
		return d, control.Call{}, err
	}
	if d.Params != "" && !json.Valid([]byte(d.Params)) {
		return d, control.Call{}, errors.New("the params are not JSON")
	}
	call, err := control.Call{Session: d.Session, Method: d.Method, Params: json.RawMessage(d.Params)}.WithInput(d.Input)
	return d, call, err
}

func openSessions(p *control.Client, r *http.Request) (any, error) {
	all, err := p.Sessions(r.Context())
	open := []openSession{}
	for _, s := range all {
		if s.State != "closing" && s.FromClient > 0 {
			open = append(open, openSession{s.Name, s.ClientName})
		}
	}
	return open, err
}

func resend(p *control.Client, r *http.Request) (any, error) {
	_, call, err := readDraft(r)
	if err != nil {
		return nil, err
	}
	called, err := p.Call(r.Context(), call)
	return answeredCall{diagram.BodyOf(new(called.Answer())), called.TookMS}, err
}
