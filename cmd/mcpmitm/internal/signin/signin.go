// Package signin is mcpmitm's OAuth client. It signs in to one MCP server, keeps the tokens on disk, and adds them to requests.
//
// The SDK's handler is not used, because it hides why discovery failed, and sends no resource with a refresh.
package signin

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/oauth"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Mode says who follows the authorization URL.
type Mode string

// The modes. The empty one is Headless for a token that was got that way, Browser at a terminal, and otherwise Never.
const (
	Browser  Mode = "browser"
	Headless Mode = "headless"
	Never    Mode = "never"
)

const (
	stepLimit    = 30 * time.Second // for one request of a sign-in
	browserLimit = 5 * time.Minute
)

// Options says how to sign in.
type Options struct {
	Server  string // the MCP server's URL
	Dir     string // where tokens are kept
	Mode    Mode
	TLS     *tls.Config
	Secrets *secret.Set // is told every token, code and secret
	Stderr  io.Writer   // gets the authorization URL, and what the browser prints

	Header     http.Header   // for the requests that it makes to the server by itself
	AtTerminal bool          // a person is there
	Opener     string        // the program that opens a URL; by default the system's
	Patience   time.Duration // after which requests stop waiting for a token, and get their refusal; 0 for no limit

	ClientID, ClientSecret string   // of a registered client; the id may be the URL of a metadata document
	ClientCredentials      bool     // sign in as that client, with no user
	Scopes                 []string // in place of those that the server asks for
	RedirectURI            string   // on loopback; by default it has a free port
}

// Client has the tokens for one server. It is safe for concurrent use.
type Client struct {
	Options
	server  *url.URL
	store   store
	streams atomic.Int64

	// These belong to the job, while there is one.
	setbacks setbacks
	onDisk   *grant // as it was last read or written

	firstLoad sync.Once
	mu        sync.Mutex
	grant     *grant // nil if there is none
	job       *job   // likewise
}

// New returns a client. It reads no file and contacts nobody.
func New(o Options) (*Client, error) {
	server, err := url.Parse(o.Server)
	if err != nil || !isWeb(server) {
		return nil, fmt.Errorf("%q is not a server's URL; write it like https://example.com/mcp", secret.MaskURL(o.Server))
	}
	server.User, server.Fragment, server.Host = nil, "", plainHost(server)
	c := &Client{Options: o, server: server, store: newStore(o.Dir, server)}
	c.use(nil)
	return c, nil
}

// hasDocument reports whether the client's id is the URL of its metadata document.
func (c *Client) hasDocument() bool { return strings.HasPrefix(c.ClientID, "https://") }

func (c *Client) say(text string) { fmt.Fprintln(c.Stderr, "mcpmitm:", text) }

func isWeb(u *url.URL) bool { return u.Host != "" && (u.Scheme == "http" || u.Scheme == "https") }

// resource is the server's canonical URI. A query often holds a key, and is left out.
func (c *Client) resource() string {
	return c.server.Scheme + "://" + c.server.Host + c.server.EscapedPath()
}

// Error is a sign-in that failed.
type Error struct {
	Step string // such as "resource metadata"
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("%s%s: %v", oauth.FailedAt, e.Step, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

func failure(step, format string, args ...any) error {
	return &Error{step, fmt.Errorf(format, args...)}
}

// ErrNotProtected is a server that asks for no token, and has no resource metadata either.
var ErrNotProtected = errors.New("the server does not ask for a sign-in")

// Status describes a sign-in, without its secrets.
type Status struct {
	Issuer, Scope, File string
	Expires             time.Time // zero if that is not known
	Renews              bool      // with no need to sign in again
}

// Login signs in afresh, and tries the token on the server before it keeps it.
func (c *Client) Login(ctx context.Context) (Status, error) {
	unlock, err := c.store.lockForWriting() // so that nobody signs in for nothing
	if err != nil {
		return Status{}, &Error{stepStoring, err}
	}
	unlock()
	asked, err := c.knock(ctx, "")
	if err != nil {
		return Status{}, err
	}
	g, err := c.newAttempt(asked, nil).signIn(ctx, nil)
	if _, absent := errors.AsType[noMetadata](err); absent && !asked.refused() {
		return Status{}, asked.noSignIn()
	}
	if err != nil {
		return Status{}, err
	}
	again, err := c.knock(ctx, g.AccessToken)
	if err != nil {
		return Status{}, err
	}
	if again.status == http.StatusUnauthorized {
		return Status{}, again.refusal(g, c.Secrets)
	}
	err = c.keep(g)
	return Status{Issuer: g.Issuer, Scope: g.Scope, File: c.store.path(g.Issuer), Expires: g.Expires, Renews: g.renews()}, err
}

// Prepare signs in if the server wants a token and none is stored. It is for a command that cannot wait for a person once it
// has begun. It leaves every other trouble with the server to that command.
func (c *Client) Prepare(ctx context.Context) error {
	if c.HasToken() {
		return nil
	}
	asked, err := c.knock(ctx, "")
	if wanted := err == nil && asked.status == http.StatusUnauthorized && asked.bearer; !wanted {
		return nil
	}
	g, err := c.newAttempt(asked, nil).signIn(ctx, nil)
	if err != nil {
		return err
	}
	return c.adopt(g)
}

// WantsToken reports whether the server refuses a ping that has none. It fails if the server is in no state to tell.
func (c *Client) WantsToken(ctx context.Context) (bool, error) {
	asked, err := c.knock(ctx, "")
	if asked.status >= http.StatusInternalServerError {
		err = asked.noSignIn()
	}
	return asked.status == http.StatusUnauthorized, err
}

// HasToken reports whether a token is stored, whether or not it still works.
func (c *Client) HasToken() bool { return c.current() != nil }

// Logout forgets the server's tokens, and returns the number of files that held some.
func (c *Client) Logout() (int, error) { return c.store.remove() }

// knock makes a request that changes nothing on a server, to see whether it is let in.
func (c *Client) knock(ctx context.Context, token string) (challenge, error) {
	asked, err := c.knockWith(ctx, http.MethodPost, wire.BuildRequest("0", "ping", ""), token)
	if asked.status == http.StatusNotFound || asked.status == http.StatusMethodNotAllowed {
		return c.knockWith(ctx, http.MethodGet, "", token) // the URL of an HTTP+SSE server takes no POST
	}
	return asked, err
}

// knockWith follows redirects within the server's origin.
func (c *Client) knockWith(ctx context.Context, method, body, token string) (challenge, error) {
	const step, maxRedirects = "first request", 5
	ctx, cancel := context.WithTimeout(ctx, stepLimit)
	defer cancel()
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: c.TLS, DisableKeepAlives: true}
	address := c.server
	for range maxRedirects {
		r, err := http.NewRequestWithContext(ctx, method, address.String(), strings.NewReader(body))
		if err != nil {
			return challenge{}, err
		}
		r.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		maps.Copy(r.Header, c.Header)
		r.Host = c.Header.Get("Host")
		resp, asked, err := send(r, token, transport)
		if err != nil {
			return challenge{}, &Error{step, err}
		}
		resp.Body.Close()
		address, err = resp.Location()
		if isRedirect := err == nil && resp.StatusCode/100 == 3; !isRedirect {
			return asked, nil
		}
		if !sameOrigin(address, c.server) {
			address.User, address.RawQuery = nil, ""
			return challenge{}, failure(step, "the server redirects to %s, where its token may not go; if that is the server, use its URL", address)
		}
	}
	return challenge{}, failure(step, "the server redirects %d times or more", maxRedirects)
}
