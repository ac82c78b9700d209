package model

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
	"github.com/mcpmitm/mcpmitm/internal/httpbody"
	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	maxBody       = 64 << 20
	bytesPerToken = 4
)

// object is a JSON object in an answer.
type object = map[string]any

// api is one way to talk to a model. Its path is matched at the end of a request's, since clients differ in what they put first.
type api struct {
	name  string
	path  func() *regexp.Regexp
	read  func(r *http.Request, body gjson.Result) *request
	write func(w http.ResponseWriter, r *request, answer reply)

	countPath   func() *regexp.Regexp // of its way to count tokens, if it has one
	countMember string
}

var apis = []api{chatAPI, responsesAPI, geminiAPI, anthropicAPI}

const knownRoutes = "POST /v1/chat/completions, /v1/responses, /v1/messages and /v1beta/models/MODEL:generateContent"

func (m *Model) serve(w http.ResponseWriter, r *http.Request) {
	path := strings.TrimSuffix(r.URL.Path, "/")
	for _, a := range apis {
		counts := a.countPath != nil && a.countPath().MatchString(path)
		if r.Method != http.MethodPost || !counts && !a.path().MatchString(path) {
			continue
		}
		body, status, problem := readBody(r)
		switch {
		case problem != "":
			m.refuse(w, status, fmt.Sprintf("the scripted model cannot read a request to %.200s: %s", r.URL.Path, problem))
		case counts:
			writeJSON(w, http.StatusOK, object{a.countMember: len(body) / bytesPerToken})
		default:
			request := a.read(r, gjson.Parse(body))
			request.api = a.name
			a.write(w, request, m.answer(r.Context(), request))
		}
		return
	}
	m.refuse(w, http.StatusNotFound, fmt.Sprintf("the scripted model has no route %.20s %.200s; it has %s", r.Method, r.URL.Path, knownRoutes))
}

// readBody returns a JSON object, or else a status and what is wrong.
func readBody(r *http.Request) (body string, status int, problem string) {
	coding := httpbody.Coding(r.Header)
	if !httpbody.CanDecode(coding) {
		return "", http.StatusUnsupportedMediaType, fmt.Sprintf("its content coding %.40q is unknown", coding)
	}
	decoded, err := httpbody.Decode(r.Body, coding)
	if err != nil {
		return "", http.StatusBadRequest, err.Error()
	}
	defer decoded.Close()
	body, rest, err := httpbody.ReadUpTo(decoded, r.ContentLength, maxBody)
	switch {
	case rest != nil:
		return "", http.StatusRequestEntityTooLarge, fmt.Sprintf("its body is over %d MiB", maxBody>>20)
	case err != nil:
		return "", http.StatusBadRequest, err.Error()
	case wire.Scan(body, nil) != nil || !gjson.Parse(body).IsObject():
		return "", http.StatusBadRequest, "its body is not a JSON object"
	}
	return body, 0, ""
}

// refuse answers with an error that the clients of all four APIs can read, and that none of them retries.
func (m *Model) refuse(w http.ResponseWriter, status int, text string) {
	m.mu.Lock()
	m.notice("%s", text)
	m.mu.Unlock()
	writeJSON(w, status, object{"type": "error", "error": object{"type": "invalid_request_error", "code": status, "message": text}})
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, "%s\n", encode(value))
}

// writeEvents writes a whole stream. An event is named for its type, if it has one.
func writeEvents(w http.ResponseWriter, events []object) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		if name, named := event["type"]; named {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", encode(event))
	}
}

func encode(value any) []byte {
	encoded, _ := json.Marshal(value) // its only raw parts are arguments, which have been checked
	return encoded
}

var capitalType = lazy.Regexp(`"type"\s*:\s*"[A-Z]+"`)

// fitting returns the text, or JSON if the agent wants that. An agent whose router cannot read the answer asks again and again.
func fitting(schema, text string) string {
	if schema == "" {
		return text
	}
	schema = capitalType().ReplaceAllStringFunc(schema, strings.ToLower) // as Gemini spells types
	return generate.Encode(generate.New(schema, generate.Options{}).Minimal())
}
