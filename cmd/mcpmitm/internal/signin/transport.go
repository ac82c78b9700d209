package signin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/httpbody"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	maxTries   = 4           // of one request: as it is, with a refresh, with a sign-in, and with more scope
	retryPause = time.Minute // after a failure, so that nothing loops
)

// setback is the latest failure to replace a grant.
type setback struct {
	token string // the one that was to be replaced
	scope string // that the server wanted
	until time.Time
}

// RoundTrip sends a request through next with the server's token, and again if the server refuses it and a better one can be had.
// Otherwise the caller gets the refusal. Note is given the events of the steps in between, and a notice if one fails.
// A request that has credentials of its own, or is not for the server, passes as it is.
func (c *Client) RoundTrip(r *http.Request, next http.RoundTripper, note func(*wire.Event)) (*http.Response, error) {
	if r.Header.Get("Authorization") != "" || !c.isServer(r) {
		return next.RoundTrip(r)
	}
	g := c.current()
	if g != nil && g.isStale() && g.renews() {
		g = c.newAttempt(challenge{}, note).replace(r.Context(), g, false)
	}
	canRepeat := r.Body == nil || r.Body == http.NoBody || r.GetBody != nil
	started := time.Now()
	for try := 1; ; try++ {
		resp, asked, err := send(r, g.token(), next)
		if err != nil || !asked.refused() || !canRepeat || try == maxTries {
			return resp, err
		}
		a := c.newAttempt(asked, note)
		if g != nil || c.canSignIn(g) {
			a.noteChallenge(r, g.token(), resp)
		}
		better := a.replace(r.Context(), g, g != nil && g.Issued.After(started))
		if better.token() == g.token() {
			return resp, nil
		}
		resp.Body.Close()
		g = better
		if r.GetBody != nil {
			r = r.Clone(r.Context())
			r.Body, err = r.GetBody()
		}
		if err != nil {
			return nil, err
		}
	}
}

// isServer allows another path for a message, since HTTP+SSE posts to one.
func (c *Client) isServer(r *http.Request) bool {
	samePath := strings.TrimSuffix(r.URL.Path, "/") == strings.TrimSuffix(c.server.Path, "/")
	return sameOrigin(r.URL, c.server) && (samePath || r.Method == http.MethodPost && httpbody.MediaType(r.Header) == "application/json")
}

// noteChallenge records a refusal, which the caller may never see.
func (a *attempt) noteChallenge(r *http.Request, token string, resp *http.Response) {
	if token != "" {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+token)
	}
	stream := a.noteRequest(r)
	a.noteResponse(stream, resp)
	a.noteEnd(stream)
}

// current returns the grant in use, or nil.
func (c *Client) current() *grant {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.loaded {
		c.grant, _ = c.store.load() // the first refusal reads the files again, and then tells what is wrong with them
		c.loaded = true
		if c.grant != nil {
			c.learn(c.grant)
		}
	}
	return c.grant
}

func (c *Client) use(g *grant) {
	c.learn(g)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.grant, c.loaded = g, true
}

// keep uses a grant and stores it.
func (c *Client) keep(g *grant) error {
	c.use(g)
	unlock, err := c.store.lock()
	if err == nil {
		defer unlock()
		err = c.store.save(*g)
	}
	if err != nil {
		return &Error{"storing of the token", err}
	}
	return nil
}

func (c *Client) modeAfter(g *grant) Mode {
	if c.Mode == "" && g != nil && g.Headless {
		return Headless
	}
	return c.Mode
}

func (c *Client) canSignIn(replaced *grant) bool {
	mode := c.modeAfter(replaced)
	return mode == Browser || mode == Headless || c.ClientCredentials || replaced != nil && replaced.Client.ActsAlone
}

// replace returns a better grant than old, or else old. Requests take turns, so that many refusals cost one refresh. The work
// outlasts a request that stops waiting: a refresh that was broken off could lose the only refresh token.
func (a *attempt) replace(ctx context.Context, old *grant, oldIsNew bool) *grant {
	select {
	case a.turn <- struct{}{}:
	case <-ctx.Done():
		return old
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() { <-a.turn }()
		if a.current().token() != old.token() {
			return
		}
		err := a.improve(context.Background(), old, oldIsNew)
		if err != nil && !errors.Is(err, errTold) {
			a.setback = setback{a.current().token(), strings.Join(a.asked.scopes, " "), time.Now().Add(retryPause)}
			a.note(&wire.Event{Type: wire.EventNotice, Text: human.Printable(err.Error())})
		}
	}()
	select {
	case <-done:
		return a.current()
	case <-ctx.Done():
		return old
	}
}

// errTold is a failure of which the user has heard already, or need not.
var errTold = errors.New("no token can be had")

// improve tries, in turn, a grant that another process has stored, a refresh, and a sign-in.
func (a *attempt) improve(ctx context.Context, old *grant, oldIsNew bool) error {
	s := a.setback
	pausing := s.token == old.token() && time.Now().Before(s.until) && (!a.asked.wantsScope() || s.scope == strings.Join(a.asked.scopes, " "))
	mayRenew := old != nil && old.renews() && !a.asked.wantsScope() && !oldIsNew && !pausing
	changed, err := a.reloadOrRenew(ctx, old, mayRenew)
	hasAsked := old != nil && !slices.ContainsFunc(a.asked.scopes, func(scope string) bool { return !slices.Contains(old.Asked, scope) })
	switch {
	case changed:
		return err
	case pausing:
		return errTold
	case !a.asked.refused():
		return errTold // the token may still work, and if not, its refusal leads here again
	case a.asked.wantsScope() && hasAsked, !a.asked.wantsScope() && oldIsNew && (!old.Renewed || !a.canSignIn(old)):
		return a.asked.refusedNew(old)
	case a.canSignIn(old):
		g, err := a.signIn(ctx, old)
		if err != nil {
			return err
		}
		return a.keep(g)
	}
	return a.needsLogin(old, err)
}

// needsLogin tells the user to sign in, unless nothing says that the server uses OAuth.
func (a *attempt) needsLogin(old *grant, cause error) error {
	command := human.ShellJoin("mcpmitm", "login", a.server.String())
	switch {
	case cause != nil:
		return fmt.Errorf("%w; run: %s", cause, command)
	case a.asked.wantsScope() && old != nil:
		scopes := strings.Join(union(old.Asked, a.asked.scopes), " ")
		return fmt.Errorf("the server wants more scope; run: %s %s", command, human.ShellJoin("--scope", scopes))
	case old != nil || a.asked.metadata != "":
		return fmt.Errorf("the server wants a sign-in; run: %s", command)
	}
	return errTold
}

// reloadOrRenew reports whether it has put another grant to use. Several processes may share one refresh token that works only
// once, so it holds their lock from reading the file to writing it.
func (a *attempt) reloadOrRenew(ctx context.Context, old *grant, mayRenew bool) (changed bool, err error) {
	if mayRenew {
		unlock, err := a.store.lock()
		if err != nil {
			return false, err
		}
		defer unlock()
	}
	stored, err := a.store.load()
	if stored != nil && (old == nil || stored.Issued.After(old.Issued)) {
		a.use(stored)
		if !stored.isStale() || !mayRenew {
			return true, nil
		}
		old = stored
	}
	if stored == nil || !mayRenew {
		return false, err // a user who has logged out stays so
	}
	g, err := a.renew(ctx, old)
	if err != nil {
		return false, err
	}
	a.use(g)
	return true, a.store.save(*g)
}
