package signin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/httpbody"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const maxReply = 1 << 20

// attempt is one sign-in or refresh. It is the transport of its own requests, which it guards and records.
type attempt struct {
	*Client
	asked challenge
	guard guard
	note  func(*wire.Event)

	tokenIsNew  bool        // the refused token was issued while its request waited
	endsSession bool        // that request is a DELETE, which is not worth a sign-in
	browsing    atomic.Bool // a person has been asked
}

func (c *Client) newAttempt(asked challenge, note func(*wire.Event)) *attempt {
	if note == nil {
		note = func(*wire.Event) {}
	}
	return &attempt{Client: c, asked: asked, guard: newGuard(c.server, asked.from, c.TLS), note: note}
}

// RoundTrip reads the whole response, up to maxReply.
func (a *attempt) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithTimeout(r.Context(), stepLimit)
	defer cancel()
	stream := a.noteRequest(r)
	if r.GetBody != nil {
		sent, _ := r.GetBody() // it is in memory
		a.noteBody(stream, wire.Proxy, r.Header, sent)
	}
	resp, err := a.guard.RoundTrip(r.WithContext(ctx))
	var body []byte
	if err == nil {
		a.noteResponse(stream, resp)
		body, err = io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxReply))
		resp.Body.Close()
	}
	if err != nil {
		a.note(&wire.Event{Type: wire.EventStreamClose, Stream: stream, From: wire.Proxy, Reason: wire.ReasonCut, Text: err.Error()})
		return nil, err
	}
	a.noteBody(stream, wire.Server, resp.Header, bytes.NewReader(body))
	a.noteEnd(stream)
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

func (a *attempt) noteRequest(r *http.Request) (stream string) {
	stream = "a" + strconv.FormatInt(a.streams.Add(1), 10)
	a.note(&wire.Event{
		Type: wire.EventHTTPRequest, Stream: stream, From: wire.Proxy, Method: r.Method, URL: r.URL.String(), Header: r.Header.Clone(),
	})
	return stream
}

func (a *attempt) noteResponse(stream string, resp *http.Response) {
	a.note(&wire.Event{Type: wire.EventHTTPResponse, Stream: stream, From: wire.Server, Status: resp.StatusCode, Header: resp.Header.Clone()})
}

func (a *attempt) noteBody(stream string, from wire.Side, h http.Header, body io.Reader) {
	sample := httpbody.NewSample(h)
	_, _ = io.Copy(sample, body) // neither side can fail
	if e := sample.Event(from, stream, true); e != nil {
		a.note(e)
	}
}

func (a *attempt) noteEnd(stream string) {
	a.note(&wire.Event{Type: wire.EventStreamClose, Stream: stream, From: wire.Server, Reason: wire.ReasonEnd})
}

// badReply is a response that is not the JSON that was asked for.
type badReply struct {
	url    string
	status int
	said   string
}

func (e *badReply) Error() string {
	text := fmt.Sprintf("%s answered %d", e.url, e.status)
	if e.status < 300 {
		text += ", but not with the JSON of this step"
	}
	if e.said != "" {
		text += ": " + e.said
	}
	return text
}

// quote returns what a refusal says: its OAuth error, or else its start.
func (a *attempt) quote(body []byte) string {
	text := string(body)
	if code := gjson.Get(text, "error"); code.Type == gjson.String {
		text = strings.TrimSuffix(code.Str+", "+gjson.Get(text, "error_description").Str, ", ")
	}
	return human.Printable(human.Clip(a.Secrets.Mask(strings.Join(strings.Fields(text), " ")), 200))
}

// fetchJSON decodes the reply to a GET or, if there is a body, to a POST of it.
func fetchJSON[T any](ctx context.Context, a *attempt, address string, body []byte) (*T, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, address, bytes.NewReader(body))
	if err != nil {
		return nil, withoutURL(err)
	}
	r.Header.Set("Accept", "application/json")
	if body != nil {
		r.Method = http.MethodPost
		r.Header.Set("Content-Type", "application/json")
	}
	resp, err := (&http.Client{Transport: a}).Do(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", address, withoutURL(err))
	}
	defer resp.Body.Close()
	reply, _ := io.ReadAll(resp.Body) // it is in memory
	value := new(T)
	isJSON := bytes.HasPrefix(bytes.TrimSpace(reply), []byte("{"))
	if resp.StatusCode >= 300 || !isJSON {
		return nil, &badReply{address, resp.StatusCode, a.quote(reply)}
	}
	if err := json.Unmarshal(reply, value); err != nil {
		return nil, &badReply{address, resp.StatusCode, err.Error()} // the reply may hold a client's secret
	}
	return value, nil
}

// withoutURL leaves out the URL that net/http puts before an error, whose query may be long.
func withoutURL(err error) error {
	if inner, ok := errors.AsType[*url.Error](err); ok {
		return inner.Err
	}
	return err
}
