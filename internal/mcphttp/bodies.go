package mcphttp

import (
	"io"
	"net/http"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/httpbody"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// sampleWait is how long a body that is wanted only for the recording may take.
const sampleWait = 250 * time.Millisecond

// noteBody tells the Observer of a body that carries no message, and that has been read and decoded.
func (c *Client) noteBody(stream, content string, whole bool) {
	sample := httpbody.NewSample(nil)
	_, _ = sample.WriteString(content) // it never fails
	if e := sample.Event(wire.Server, stream, whole); e != nil {
		c.config.Observer.Note(e)
	}
}

// sampleBody reads the start of a body that nobody else will. It returns nil if there is none.
func sampleBody(stream string, resp *http.Response) *wire.Event {
	timer := time.AfterFunc(sampleWait, func() { resp.Body.Close() })
	defer timer.Stop()
	sample := httpbody.NewSample(resp.Header)
	_, err := io.Copy(sample, io.LimitReader(resp.Body, httpbody.MaxSample+1))
	return sample.Event(wire.Server, stream, err == nil)
}

// finishUnread is finish for a response whose body is of no use but as a record.
func (c *Client) finishUnread(stream string, resp *http.Response) {
	if e := sampleBody(stream, resp); e != nil {
		c.config.Observer.Note(e)
	}
	c.finish(stream, resp, nil)
}

// noteRepeated closes a refusal after which the request is made again, and tells the Observer of it.
func (c *Client) noteRepeated(resp *http.Response) {
	defer resp.Body.Close()
	e := &wire.Event{
		Type: wire.EventHTTPFailure, From: wire.Server, Method: resp.Request.Method, URL: resp.Request.URL.RequestURI(),
		Status: resp.StatusCode, Header: resp.Header.Clone(),
	}
	if body := sampleBody("", resp); body != nil {
		e.Text = body.Text
	}
	c.config.Observer.Note(e)
}
