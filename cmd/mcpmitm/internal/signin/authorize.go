package signin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"github.com/pkg/browser"
	"golang.org/x/oauth2"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/loopback"
	"github.com/mcpmitm/mcpmitm/internal/procgroup"
)

const stepAuthorization = "authorization request"

// callback is where the browser comes back to.
type callback struct {
	uri      string
	listener net.Listener
}

// listenForCallback listens at the URI that the user demands, or else at the earlier one if it is free, or else on any port.
func listenForCallback(demanded, earlier string) (*callback, error) {
	const anyPort = "http://127.0.0.1:0/callback"
	uri := cmp.Or(demanded, earlier, anyPort)
	u, err := url.Parse(uri)
	if err != nil || u.Scheme != "http" || !loopback.IsHost(u.Hostname()) || u.Port() == "" {
		return nil, fmt.Errorf("the redirect URI %q is not like http://127.0.0.1:8976/callback", uri)
	}
	listener, err := net.Listen("tcp", u.Host)
	switch {
	case err != nil && demanded == "" && earlier != "":
		return listenForCallback("", "")
	case err != nil:
		return nil, err
	case u.Port() == "0":
		u.Host = listener.Addr().String()
	}
	return &callback{u.String(), listener}, nil
}

func (c *callback) close() { c.listener.Close() }

// authorize has the user approve, and returns the code.
func (a *attempt) authorize(ctx context.Context, server *oauthex.AuthServerMeta, g *grant, back *callback, verifier string) (string, error) {
	endpoint, err := url.Parse(server.AuthorizationEndpoint)
	if err == nil {
		err = a.guard.allowURL(ctx, endpoint)
	}
	if err != nil {
		return "", fmt.Errorf("the authorization_endpoint %q is refused: %w", human.Clip(server.AuthorizationEndpoint, 200), withoutURL(err))
	}
	state := rand.Text()
	config := oauth2.Config{ClientID: g.Client.ID, RedirectURL: back.uri, Scopes: g.Asked, Endpoint: oauth2.Endpoint{AuthURL: endpoint.String()}}
	address := config.AuthCodeURL(state, oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam("resource", g.Resource))
	var answer url.Values
	if g.Headless {
		answer, err = a.follow(ctx, address, back)
	} else {
		answer, err = a.browse(ctx, address, back, state)
	}
	switch {
	case err != nil:
		return "", err
	case answer.Get("state") != state:
		return "", errors.New("the answer has another state than the request")
	case (answer.Has("iss") || server.AuthorizationResponseIssParameterSupported) && answer.Get("iss") != server.Issuer:
		return "", fmt.Errorf("the answer's iss is %q, but the issuer is %q", answer.Get("iss"), server.Issuer)
	case answer.Has("error"):
		return "", fmt.Errorf("%s refused: %s", server.Issuer, a.quote([]byte(answer.Get("error")+" "+answer.Get("error_description"))))
	case answer.Get("code") == "":
		return "", errors.New("the answer has no code")
	}
	return answer.Get("code"), nil
}

// follow plays a browser that only follows redirects.
func (a *attempt) follow(ctx context.Context, address string, back *callback) (answer url.Values, err error) {
	jar, _ := cookiejar.New(nil) // it has no way to fail
	client := &http.Client{Transport: a, Jar: jar, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if uri, _, _ := strings.Cut(next.URL.String(), "?"); uri == back.uri {
			answer = next.URL.Query()
		}
		if answer != nil || len(via) > 20 {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	resp, err := client.Do(r)
	if err != nil {
		return nil, withoutURL(err)
	}
	defer resp.Body.Close()
	if answer != nil {
		return answer, nil
	}
	page, _, _ := strings.Cut(resp.Request.URL.String(), "?")
	if resp.StatusCode == http.StatusOK {
		return nil, fmt.Errorf("%s is a page for a person; use --sign-in browser", page)
	}
	reply, _ := io.ReadAll(resp.Body) // it is in memory
	return nil, &badReply{page, resp.StatusCode, a.quote(reply)}
}

// browse sends a person to the address, and waits for the browser to come back with this sign-in's state.
func (a *attempt) browse(ctx context.Context, address string, back *callback, state string) (url.Values, error) {
	answers := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: stepLimit, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("state") != state {
			http.Error(w, "This is not the sign-in that mcpmitm is waiting for.", http.StatusBadRequest)
			return
		}
		fmt.Fprintln(w, "mcpmitm has the answer. You can close this page.")
		select {
		case answers <- r.URL.Query():
		default:
		}
	})}
	go server.Serve(back.listener) //nolint:errcheck // it ends with the listener
	defer server.SetKeepAlivesEnabled(false)
	a.browsing.Store(true)
	a.say("sign in with your browser, at\n  " + human.Printable(address))
	go a.open(address)
	ctx, cancel := context.WithTimeoutCause(ctx, browserLimit, fmt.Errorf("the browser did not come back in %v", browserLimit))
	defer cancel()
	select {
	case answer := <-answers:
		return answer, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// open starts a browser. What that prints goes to Stderr, since standard output may be the protocol's.
func (c *Client) open(address string) {
	var err error
	if words := strings.Fields(c.Opener); len(words) > 0 {
		cmd := procgroup.Command(context.Background(), "", append(words, address)...)
		cmd.Stdout, cmd.Stderr = c.Stderr, c.Stderr
		err = cmd.Run()
	} else {
		browser.Stdout, browser.Stderr = c.Stderr, c.Stderr
		err = browser.OpenURL(address)
	}
	if err != nil {
		c.say(fmt.Sprintf("no browser could be started (%v); open that address yourself", err))
	}
}
