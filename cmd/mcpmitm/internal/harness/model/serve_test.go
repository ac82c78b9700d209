package model

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestARefusalNamesItsCause(t *testing.T) {
	for _, c := range []struct {
		method, path, coding, body string
		status                     int
		want                       string
	}{
		{"POST", "/v1/embeddings?key=private", "", "{}", 404, "no route POST /v1/embeddings; it has POST /v1/chat/completions"},
		{"GET", "/v1/responses", "", "", 404, "no route GET /v1/responses"},
		{"POST", "/v1/messages", "", "", 400, "not a JSON object"},
		{"POST", "/v1/messages", "", `{"messages":[`, 400, "not a JSON object"},
		{"POST", "/v1/responses", "", `[]`, 400, "not a JSON object"},
		{"POST", "/v1/responses", "gzip", `{"not":"compressed"}`, 400, "gzip"},
		{"POST", "/v1/responses", "rot13", `{}`, 415, `"rot13" is unknown`},
	} {
		f := start(t, Script{})
		r := f.request(c.method, c.path, strings.NewReader(c.body))
		r.Header.Set("Content-Encoding", c.coding)
		response, body := f.send(r)
		message := gjson.Get(body, "error.message").Str
		if response.StatusCode != c.status || !strings.Contains(message, c.want) {
			t.Errorf("%+v got %s %s", c, response.Status, body)
		}
		if notices := f.noted(wire.EventNotice); len(notices) != 1 || notices[0].Text != message {
			t.Errorf("%+v was noted as %+v", c, notices)
		}
	}
}

func TestNoticesAreFewAndPrintable(t *testing.T) {
	f := start(t, Script{})
	for i := range 2 * (maxNotices + 5) {
		f.send(f.request(http.MethodGet, fmt.Sprint("/%1b", i/2), nil))
	}
	notices := f.noted(wire.EventNotice)
	if len(notices) != maxNotices || notices[0].Text == notices[1].Text || strings.Contains(notices[0].Text, "\x1b") {
		t.Errorf("%d notices, beginning %q and %q", len(notices), notices[0].Text, notices[1].Text)
	}
}

func TestAnOversizedRequestIsRefused(t *testing.T) {
	f := start(t, Script{})
	neverSent, _ := io.Pipe()
	announced := f.request(http.MethodPost, chat.path, neverSent)
	announced.ContentLength = maxBody + 1
	defer neverSent.Close()

	var megabyte bytes.Buffer
	compressor := gzip.NewWriter(&megabyte)
	fmt.Fprint(compressor, strings.Repeat(" ", 1<<20))
	compressor.Close()
	compressed := f.request(http.MethodPost, chat.path, bytes.NewReader(bytes.Repeat(megabyte.Bytes(), maxBody>>20+1)))
	compressed.Header.Set("Content-Encoding", "gzip")

	for _, r := range []*http.Request{announced, compressed} {
		if response, body := f.send(r); response.StatusCode != http.StatusRequestEntityTooLarge || !strings.Contains(body, "over 64 MiB") {
			t.Errorf("got %s %s", response.Status, body)
		}
	}
}

func TestAWebPageCannotAskTheModel(t *testing.T) {
	f := start(t, Script{})
	r := f.request(http.MethodPost, chat.path, strings.NewReader("{}"))
	r.Header.Set("Origin", "https://example.com")
	if response, _ := f.send(r); response.StatusCode != http.StatusForbidden {
		t.Errorf("got %s", response.Status)
	}
}

func TestMembersOfTheWrongTypeGetAnAnswer(t *testing.T) {
	f := start(t, Script{Calls: twoCalls}, search)
	for _, d := range dialects {
		for _, value := range []string{`null`, `7`, `"x"`, `{}`, `[null,7,[],{"role":"user","type":"function","function":7,"content":7,"parts":7}]`} {
			body := fmt.Sprintf(`{"model":%[1]s,"tools":%[1]s,"response_format":{"schema":%[1]s},%q:%[1]s}`, value, d.history)
			if text := f.post(d.path, body).Get(d.text); text.Str == "" {
				t.Errorf("%s got no text for %s", d.api, body)
			}
		}
	}
}

func TestAnswersBesideTheScript(t *testing.T) {
	const schema = `{"type":"object","properties":{"pick":{"type":"string","enum":["flash"]}},"required":["pick"]}`
	const fits = `{"pick":"flash"}`
	capitals := strings.NewReplacer(`"object"`, `"OBJECT"`, `"string"`, `"STRING"`).Replace(schema)
	tool := `[{"type":"function","name":"search","function":{"name":"search"},"functionDeclarations":[{"name":"search"}]}]`
	for _, c := range []struct{ path, body, at, want string }{
		{chat.path, `{"response_format":{"type":"json_schema","json_schema":{"schema":` + schema + `}}}`, chat.text, fits},
		{chat.path, `{"response_format":{"type":"json_object"}}`, chat.text, `{}`},
		{responses.path, `{"text":{"format":{"type":"json_schema","schema":` + schema + `}}}`, responses.text, fits},
		{anthropic.path, `{"output_config":{"format":{"schema":` + schema + `}}}`, anthropic.text, fits},
		{gemini.path, `{"generation_config":{"response_schema":` + capitals + `}}`, gemini.text, fits},
		{"/v1/models/m:streamGenerateContent", `{}`, "0." + gemini.text, auxiliaryAnswer},
		{"/chat/completions/", `{"tool_choice":"none","tools":` + tool + `}`, chat.text, auxiliaryAnswer},
		{responses.path, `{"tool_choice":"none","tools":` + tool + `}`, responses.text, auxiliaryAnswer},
		{anthropic.path, `{"tool_choice":{"type":"none"},"tools":` + tool + `}`, anthropic.text, auxiliaryAnswer},
		{gemini.path, `{"toolConfig":{"functionCallingConfig":{"mode":"NONE"}},"tools":` + tool + `}`, gemini.text, auxiliaryAnswer},
		{"/v1/messages/count_tokens", `{"a":"1234"}`, "input_tokens", "3"},
		{"/v1/responses/input_tokens", `{"a":"1234"}`, "input_tokens", "3"},
		{"/v1beta/models/m:countTokens", `{"a":"1234"}`, "totalTokens", "3"},
	} {
		f := start(t, Script{Calls: twoCalls}, search)
		if got := f.post(c.path, c.body).Get(c.at).String(); got != c.want {
			t.Errorf("%s %s got %q, want %q", c.path, c.body, got, c.want)
		}
		f.wantEvents("")
	}
}

func TestWhatTheModelIsTold(t *testing.T) {
	const png = `"data:image/png;base64,AAAA"`
	for _, c := range []struct {
		dialect
		messages, told, media string
		failed                bool
	}{
		{chat, `{"role":"tool","tool_call_id":"ID","content":[{"type":"text","text":"a"},{"type":"text","text":"b"}]}`, "a\nb", "", false},
		{chat, `{"role":"tool","tool_call_id":"ID","content":[{"type":"resource_link","uri":"x:y"}]}`, `{"type":"resource_link","uri":"x:y"}`, "", false},
		{chat, `{"role":"tool","tool_call_id":"ID","content":"a"},{"role":"user","content":"go on"}`, "a", "", false},
		{chat, `{"role":"tool","tool_call_id":"ID","content":"a"},
			{"role":"user","content":[{"type":"image_url","image_url":{"url":` + png + `}}]}`, "a", "image/png", false},
		{responses, `{"type":"function_call_output","call_id":"ID|fc_1","output":[{"type":"input_text","text":"a"},
			{"type":"input_image","image_url":` + png + `}]}`, "a", "image/png", false},
		{responses, `{"type":"function_call_output","call_id":"ID","output":[{"type":"input_file","file_url":"x://y"}]}`, "x://y", "file", false},
		{anthropic, `{"role":"user","content":[{"type":"tool_result","tool_use_id":"ID","is_error":true,"content":"a"}]}`, "a", "", true},
		{anthropic, `{"role":"user","content":[{"type":"tool_result","tool_use_id":"ID",
			"content":[{"type":"image","source":{"type":"base64","media_type":"image/png"}}]}]}`, "", "image/png", false},
		{gemini, `{"parts":[{"functionResponse":{"id":"ID","response":{"error":"a"}}}]}`, "a", "", true},
		{gemini, `{"parts":[{"function_response":{"id":"ID","response":{"sum":1}}}]}`, `{"sum":1}`, "", false},
		{gemini, `{"parts":[{"functionResponse":{"id":"ID","response":{"output":"a"}}},
			{"inlineData":{"mimeType":"audio/wav"}}]}`, "a", "audio/wav", false},
	} {
		f := start(t, Script{Calls: twoCalls}, search)
		calls, _ := f.agent(c.dialect, search).ask()
		f.post(c.path, fmt.Sprintf(`{%q:[%s]}`, c.history, strings.ReplaceAll(c.messages, "ID", calls[0].id)))
		results := f.noted(wire.EventModelResult)
		if len(results) != 1 {
			t.Fatalf("%s gave %d results", c.messages, len(results))
		}
		if got := results[0].Model; got.Told != c.told || !slices.Equal(got.Media, strings.Fields(c.media)) || got.Failed != c.failed {
			t.Errorf("%s was read as %+v", c.messages, got)
		}
	}
}
