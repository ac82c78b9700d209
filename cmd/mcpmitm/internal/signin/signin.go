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
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Mode says who follows the authorization URL.
type Mode string

// The modes. With the empty one nobody does, unless the stored token came from a headless sign-in.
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

	turn    chan struct{} // has an element while a grant is being replaced
	setback setback       // belongs to whoever has the turn

	mu     sync.Mutex
	grant  *grant // nil if there is none
	loaded bool
}

// New returns a client. It reads no file and contacts nobody.
func New(o Options) (*Client, error) {
	server, err := url.Parse(o.Server)
	if err != nil || !isWeb(server) {
		return nil, fmt.Errorf("%q is not a server's URL; write it like https://example.com/mcp", secret.MaskURL(o.Server))
	}
	server.User, server.Fragment, server.Host = nil, "", strings.ToLower(server.Host)
	return &Client{Options: o, server: server, store: newStore(o.Dir, server), turn: make(chan struct{}, 1)}, nil
}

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

func (e *Error) Error() string { return fmt.Sprintf("signing in failed at the %s: %v", e.Step, e.Err) }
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
	asked, err := c.knock(ctx, "")
	if err != nil {
		return Status{}, err
	}
	g, err := c.newAttempt(asked, nil).signIn(ctx, nil)
	if _, absent := errors.AsType[noMetadata](err); absent && !asked.refused() {
		return Status{}, fmt.Errorf("%w: it answered %d to a request with no token", ErrNotProtected, asked.status)
	}
	if err != nil {
		return Status{}, err
	}
	again, err := c.knock(ctx, g.AccessToken)
	if err != nil {
		return Status{}, err
	}
	if again.status == http.StatusUnauthorized {
		return Status{}, again.refusedNew(g)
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
	if err == nil && asked.status == http.StatusUnauthorized && asked.bearer {
		_, err = c.Login(ctx)
		return err
	}
	return nil
}

// HasToken reports whether a token is stored, whether or not it still works.
func (c *Client) HasToken() bool { return c.current() != nil }

// Logout forgets the server's tokens, and returns the number of files that held some.
func (c *Client) Logout() (int, error) { return c.store.remove() }

// knock makes a request that changes nothing on a server, to see whether it is let in.
func (c *Client) knock(ctx context.Context, token string) (challenge, error) {
	ctx, cancel := context.WithTimeout(ctx, stepLimit)
	defer cancel()
	ping := strings.NewReader(wire.BuildRequest("0", "ping", ""))
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, c.server.String(), ping)
	if err != nil {
		return challenge{}, err
	}
	r.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: c.TLS, DisableKeepAlives: true}
	resp, asked, err := send(r, token, transport)
	if err != nil {
		return challenge{}, &Error{"first request", err}
	}
	return asked, resp.Body.Close()
}
