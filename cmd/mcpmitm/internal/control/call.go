package control

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Call is a request for a proxy to make in a client's session.
type Call struct {
	Session string          `json:"session,omitempty"` // may be empty if only one is open
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params,omitempty"`
}

// Called is a call with its answer.
type Called struct {
	Session  string          `json:"session"`
	Request  json.RawMessage `json:"request"`
	Response json.RawMessage `json:"response,omitempty"`
	Text     string          `json:"text,omitempty"` // in place of Response, if that is not JSON
	TookMS   float64         `json:"took_ms"`
}

// Answer returns the response, whether or not it is JSON.
func (c Called) Answer() wire.Message { return wire.Parse(cmp.Or(c.Text, string(c.Response))) }

// ToolCall returns a call of a tool with no arguments yet.
func ToolCall(tool string) Call {
	return Call{Method: "tools/call", Params: json.RawMessage(`{"name":` + wire.Quote(tool) + `}`)}
}

// Tool returns the tool that the call names, or "".
func (c Call) Tool() string {
	return (&wire.Message{Method: c.Method, Params: string(c.Params)}).Tool()
}

// Input returns the part of a call that a user edits: a tool's arguments, or else the params without their _meta.
func (c Call) Input() string {
	if c.Tool() != "" {
		return cmp.Or(gjson.GetBytes(c.Params, "arguments").Raw, "{}")
	}
	params, _ := sjson.Delete(string(c.Params), "_meta") // fails only for an empty path
	return cmp.Or(params, "{}")
}

// WithInput returns the call with another Input.
func (c Call) WithInput(input string) (Call, error) {
	if err := json.Unmarshal([]byte(input), new(json.RawMessage)); err != nil {
		return c, fmt.Errorf("that is not JSON (%w)", err)
	}
	meta := gjson.GetBytes(c.Params, "_meta")
	var err error
	switch {
	case c.Tool() != "":
		c.Params, err = sjson.SetRawBytes(c.Params, "arguments", []byte(input))
	case !gjson.Parse(input).IsObject():
		err = errors.New("the params must be a JSON object")
	case meta.Exists() && !gjson.Get(input, "_meta").Exists():
		c.Params, err = sjson.SetRawBytes([]byte(input), "_meta", []byte(meta.Raw))
	default:
		c.Params = json.RawMessage(input)
	}
	return c, err
}

func (a api) call(r *http.Request) (any, error) {
	var call Call
	if err := decode(r, &call, `{"method":"tools/call","params":{"name":"echo","arguments":{}}}`); err != nil {
		return nil, err
	}
	resent, err := a.proxy.Resend(r.Context(), call.Session, call.Method, string(call.Params))
	if err != nil {
		return nil, err
	}
	called := Called{Session: resent.Session, Request: json.RawMessage(resent.Request), TookMS: resent.Took.Seconds() * 1000}
	if answer := wire.Parse(resent.Response); answer.IsJSON() {
		called.Response = json.RawMessage(answer.Raw)
	} else {
		called.Text = answer.Raw
	}
	return called, nil
}

// Call has the proxy make a request, and waits for the answer. If ctx ends first, the proxy cancels the request.
func (c *Client) Call(ctx context.Context, call Call) (Called, error) {
	body := `{"session":` + wire.Quote(call.Session) + `,"method":` + wire.Quote(call.Method)
	if len(call.Params) > 0 {
		body += `,"params":` + string(call.Params) // json.Marshal would respell its strings
	}
	var called Called
	err := c.call(ctx, http.MethodPost, "/calls", body+"}", &called)
	return called, err
}
