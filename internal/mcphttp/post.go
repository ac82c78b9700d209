package mcphttp

import (
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/httpbody"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// maxRefusal is how much of the body of a refusal is read.
const maxRefusal = 1 << 20

// post carries one message to the server, and what comes of it to the Observer.
func (c *Client) post(p *Post) {
	m := &p.message
	if p.Managed && c.isLeftOver(p) {
		c.notice("an answer or a cancellation was not sent, because its request belongs to a session that the server has forgotten")
		return
	}
	if p.stateless && m.Method == "tools/call" {
		c.learnTools(p)
	}
	ctx := p.ctx
	if m.Kind == wire.Request && m.Method != "initialize" {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { p.release() }})
	}
	resp, err := c.submit(ctx, p)
	switch {
	case err != nil:
		c.fail(p, &UnreachableError{Cause: err})
	case resp.StatusCode >= http.StatusMultipleChoices:
		c.readRefusal(p, resp)
	default:
		c.readAccepted(p, resp)
	}
}

// submit makes a POST's request. If that shows the server to be one of HTTP+SSE, it connects that way and makes it again.
func (c *Client) submit(ctx context.Context, p *Post) (*http.Response, error) {
	req := c.requestFor(ctx, p)
	// The Observer is told only of the outcome that counts, so that the message has one exchange.
	if p.message.Method != "initialize" || c.oldSSEEndpoint() != nil {
		c.noteRequest(req, p.Stream)
		resp, err := c.roundTrip(req)
		if err == nil && p.Managed && c.mend(p, resp) {
			c.noteRepeated(resp)
			resp, err = c.roundTrip(c.requestFor(ctx, p))
		}
		c.noteOutcome(req, p.Stream, resp, err)
		return resp, err
	}
	resp, err := c.roundTrip(req)
	if err == nil && MayBeOldSSE(resp.StatusCode) && !c.hadHandshake() {
		connected := c.connectOldSSE()
		if connected {
			resp.Body.Close()
			return c.submit(ctx, p)
		}
	}
	c.noteRequest(req, p.Stream)
	c.noteOutcome(req, p.Stream, resp, err)
	return resp, err
}

// hadHandshake reports whether an initialize has succeeded, after which a refusal says nothing about the server's transport.
func (c *Client) hadHandshake() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.handshake.initialize != ""
}

func (c *Client) requestFor(ctx context.Context, p *Post) *http.Request {
	req := c.newPost(ctx, &p.message, p.stateless)
	c.mu.Lock()
	p.sessionID = req.Header.Get(wire.SessionHeader)
	c.mu.Unlock()
	if p.Alter != nil {
		p.Alter(req)
	}
	return req
}

// mend removes the cause of a refusal if it can, and reports whether the message should be sent once more.
func (c *Client) mend(p *Post, resp *http.Response) bool {
	m := &p.message
	mended := false
	switch {
	case c.isForgotten(p, resp):
		renewed := c.config.RenewsSession && c.renew(p.sessionID, resp.StatusCode)
		mended = renewed && m.Kind != wire.Response && !c.isLeftOver(p)
		p.lostSession = !renewed
		p.keepsSession = mended && p.Faulted // a second 404 is the fault's
	case resp.StatusCode == http.StatusNotFound:
		p.keepsSession = true
	case resp.StatusCode == http.StatusBadRequest && p.stateless && m.Method == "tools/call" && !p.Faulted:
		mended = isHeaderMismatch(resp) && c.relistTools(p.ctx, m, resp.Request.Header)
	}
	return mended && (m.Kind != wire.Request || c.awaitsAnswers(p))
}

func isHeaderMismatch(resp *http.Response) bool {
	return gjson.Get(peekRefusal(resp), "error.code").Int() == wire.CodeHeaderMismatch
}

// peekRefusal returns the decoded body of a refusal, and leaves it to be read again.
func peekRefusal(resp *http.Response) string {
	body, _, _ := httpbody.ReadUpTo(resp.Body, -1, maxRefusal) // what could be read is all that there is to go by
	resp.Body.Close()
	resp.Body = io.NopCloser(strings.NewReader(body))
	content, _ := httpbody.Content(body, false, -1, resp.Header, maxRefusal)
	return content
}

func (c *Client) readAccepted(p *Post, resp *http.Response) {
	switch p.message.Method {
	case "initialize":
		c.open(resp.Header.Get(wire.SessionHeader))
	case "notifications/initialized":
		c.mu.Lock()
		c.handshake.initialized = p.message.Raw
		c.mu.Unlock()
		c.listen()
	}
	var err error
	if IsStream(resp) {
		if p.message.Method != "initialize" {
			p.release()
		}
		err = c.follow(p, resp)
	} else {
		err = c.readReply(p, resp)
	}
	// On HTTP+SSE the answers come on the session's stream, after the POST has ended.
	if c.oldSSEEndpoint() == nil {
		c.failIfOpen(p, &DroppedError{Cause: err})
	}
}

func (c *Client) open(sessionID string) {
	c.mu.Lock()
	c.session.ID = sessionID
	c.mu.Unlock()
	c.config.Observer.Opened(sessionID)
}

// readReply reads a response that is not a stream. Its body counts as a message if it claims to be JSON-RPC, or if it is
// declared as JSON and an answer is due: some servers accept a notification with a word or two of their own.
func (c *Client) readReply(p *Post, resp *http.Response) error {
	item, err := readBody(resp, c.config.MaxMessage)
	declared := httpbody.MediaType(resp.Header) == httpbody.JSON && item.Message.Kind != wire.Blank
	if IsRPC(&item.Message) || declared && c.awaitsAnswers(p) {
		c.receive(p, p.Stream, []Item{item})
	} else {
		c.noteBody(p.Stream, item.Message.Raw, err == nil)
	}
	c.finish(p.Stream, resp, err)
	if item.Size > c.config.MaxMessage && c.oldSSEEndpoint() == nil {
		c.failIfOpen(p, ErrTooLarge)
	}
	return err
}

// readRefusal fails a POST's requests, unless the body of the refusal is the server's own answer to its one request.
func (c *Client) readRefusal(p *Post, resp *http.Response) {
	body, _, err := httpbody.ReadUpTo(resp.Body, -1, maxRefusal)
	content, _ := httpbody.Content(body, false, -1, resp.Header, maxRefusal) // the status says enough without it
	refusal := &RefusedError{
		Status: resp.StatusCode, StatusText: resp.Status, Header: resp.Header, Body: wire.Parse(content),
		InSession: resp.Request.Header.Get(wire.SessionHeader) != "" && !p.keepsSession,
		forgotten: p.lostSession, secrets: c.config.Secrets,
	}
	if refusal.RPCError().Exists() {
		refusal.Answered = c.awaitsOnly(p, refusal.Body.ID)
		c.receive(p, p.Stream, []Item{{Message: refusal.Body, Refusal: refusal}})
	} else {
		c.noteBody(p.Stream, content, err == nil)
	}
	if !refusal.Answered {
		c.fail(p, refusal)
	}
	c.finish(p.Stream, resp, err)
}
