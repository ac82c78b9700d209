// Package mcphttp is MCP over HTTP, as a client: Streamable HTTP in both eras, and HTTP+SSE.
//
// A Client carries one session's messages as they are, and supplies all that HTTP requires around them. Its one rule is that
// a request which HTTP fails is reported, with a typed error, and never left waiting. Do and Read are the pieces that it is
// made of, for callers that must conduct an exchange themselves.
package mcphttp

import (
	"context"
	"errors"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// ErrSessionLost is the end of an HTTP+SSE server's stream, without which there is no session. Close also returns it for a session
// that could not be renewed in the same revision.
var ErrSessionLost = errors.New("the server closed its event stream, which ends the session")

// Config says where a server is and how to treat it. URL, Transport, MaxMessage, Patience and Observer are needed.
type Config struct {
	URL        *url.URL
	Header     http.Header // sent with every request
	Transport  http.RoundTripper
	MaxMessage int64         // a larger message of the server's is not read
	Patience   time.Duration // for how long a slow POST holds up the next one
	NameStream func() string // names each exchange; by default they are numbered
	Observer   Observer
	Secrets    *secret.Set // are masked where an error quotes the server
	// RenewsSession has a session that the server has forgotten replaced, and a Managed POST that it refused sent again.
	RenewsSession bool

	// These are for a client that makes requests in a session that another has opened.
	Joins    Session
	Endpoint *url.URL // of HTTP+SSE, where the answers come on the other client's stream
}

// Observer is the user of a Client. Its methods are called from several goroutines, with none of the Client's locks held.
// One that blocks holds up only the exchange that it was told about.
type Observer interface {
	// Note is given what happens apart from messages: the request, response and end of each exchange, the Client's own
	// exchanges, and notices. In these events wire.Proxy is the Client itself.
	Note(*wire.Event)
	// Opened is given the session id, which may be empty, when the server accepts an initialize.
	Opened(sessionID string)
	// Received is given what arrived together on a stream, and must not keep the slice. It must call noted once it has put
	// the items in order with its other events, and before it waits for anything: the next POST may be held until then.
	Received(stream string, items []Item, noted func())
	// Failed is given the requests of a POST that will now get no answer. There are none if the POST had none.
	Failed(stream string, ids []wire.ID, err error)
	// Tool returns the JSON with which the server has listed a tool, or "".
	Tool(name string) string
}

// Client is one session with a server.
//
// Prepare, Beside, Abort and Done never block and never call the Observer, so they may be used under the caller's own lock. Send,
// Flush, EndWhenAnswered and Close do block, and are for one goroutine at a time.
type Client struct {
	config  Config
	ctx     context.Context // ends with the session
	cancel  context.CancelFunc
	workers sync.WaitGroup
	streams atomic.Int64  // ever opened
	last    *Post         // the latest that was sent, until Flush has waited for it
	places  chan struct{} // has an element for each Managed POST that awaits an answer from the server
	renewal chan struct{} // has an element while a session is being renewed

	// mu guards the fields below, and those of each Post that say so. It is never held during I/O.
	mu          sync.Mutex
	session     Session
	endpoint    *url.URL // where to POST, on HTTP+SSE
	requests    sessions.Ledger[*Post]
	tools       map[string]string // as the client has listed them itself; nil until then
	toolsExpire time.Time
	outdated    map[string]string // the Observer's listings that led to a refusal, by tool
	handshake   handshake
	renewedAt   time.Time
	asked       *sessions.Ledger[struct{}] // the server's open requests since the latest renewal; nil before the first
	listener    *listener                  // nil unless the GET stream is being kept open
	ending      bool                       // the session ends with its last answer
	lost        bool                       // see ErrSessionLost
}

// New returns a client, which is aborted when ctx ends. It does not yet contact the server. Close it after use.
func New(ctx context.Context, config Config) *Client {
	c := &Client{config: config, places: make(chan struct{}, maxPending), renewal: make(chan struct{}, 1)}
	c.session, c.endpoint = config.Joins, config.Endpoint
	c.outdated = map[string]string{}
	c.ctx, c.cancel = context.WithCancel(ctx)
	c.requests.MaxOpen = math.MaxInt // a request that was forgotten could not be failed
	return c
}

// Beside returns the Config for a second client in this one's session. The caller gives it an Observer of its own.
func (c *Client) Beside() Config {
	c.mu.Lock()
	defer c.mu.Unlock()
	config := c.config
	config.Joins, config.Endpoint = c.session, c.endpoint
	config.RenewsSession = false
	return config
}

// Done is closed when the session is over: it was aborted, ended or lost.
func (c *Client) Done() <-chan struct{} { return c.ctx.Done() }

// Abort breaks off every exchange. The requests that are open are not reported as failed.
func (c *Client) Abort() { c.cancel() }

// EndWhenAnswered ends the session as soon as the server has answered all that it was asked, apart from subscriptions.
func (c *Client) EndWhenAnswered() {
	c.Flush()
	c.mu.Lock()
	c.ending = true
	c.mu.Unlock()
	c.endIfAnswered()
}

func (c *Client) endIfAnswered() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.ending {
		return
	}
	for request := range c.requests.Open() {
		if request.Note.message.Method != "subscriptions/listen" {
			return
		}
	}
	c.cancel()
}

// Close aborts what is still open and waits for it. It returns ErrSessionLost if that is how the session ended. The server may
// still have the session: see Delete.
func (c *Client) Close() error {
	c.cancel()
	c.workers.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lost {
		return ErrSessionLost
	}
	return nil
}

// Delete asks the server to forget the session, if it has an id. Only the Observer is told what comes of that.
func (c *Client) Delete(ctx context.Context) {
	req := c.newRequest(ctx, http.MethodDelete, c.config.URL, "")
	if req.Header.Get(wire.SessionHeader) == "" {
		return
	}
	stream := c.newStream()
	resp, err := c.do(req, stream)
	if err == nil {
		c.finishUnread(stream, resp)
	}
}

func (c *Client) newStream() string {
	if c.config.NameStream != nil {
		return c.config.NameStream()
	}
	return strconv.FormatInt(c.streams.Add(1), 10)
}

// oldSSEEndpoint returns nil unless the server has turned out to speak HTTP+SSE.
func (c *Client) oldSSEEndpoint() *url.URL {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.endpoint
}
