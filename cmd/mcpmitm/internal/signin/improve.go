package signin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// These keep a failure from becoming a loop.
const (
	retryPause   = time.Minute
	outagePause  = 3 * time.Second        // when the authorization server is down
	refreshGap   = 300 * time.Millisecond // between the tries of one refresh
	refreshTries = 3
)

// setbacks are the failures to replace the grant that is in use.
type setbacks struct {
	refresh      error
	refreshAgain time.Time
	tryAgain     map[string]time.Time // by what the server wanted
}

// outage is a refresh that failed for a reason that may pass.
type outage struct{ error }

func isOutage(err error) bool { return errors.As(err, new(outage)) }

func pauseAfter(err error) time.Duration {
	if isOutage(err) {
		return outagePause
	}
	return retryPause
}

// improve tries, in turn, a grant that another process has stored, a refresh, and a sign-in.
func (a *attempt) improve(ctx context.Context, old *grant) {
	if time.Now().Before(a.setbacks.tryAgain[a.asked.wants()]) {
		_ = a.reload() // the user has heard of the failure, and may have run login since
		return
	}
	var err error
	if a.refreshMayHelp(old) {
		err = a.refresh(ctx, old)
	} else {
		err = a.reload()
	}
	if a.current() != old {
		a.tell(err)
		return
	}
	if !a.asked.refused() {
		return // the token may still work, and if not, its refusal leads here again
	}
	err = a.signInAgain(ctx, old, err)
	a.tell(err)
	if a.current() == old && !a.endsSession {
		a.setbacks.tryAgain[a.asked.wants()] = time.Now().Add(pauseAfter(err))
	}
}

func (a *attempt) refreshMayHelp(old *grant) bool {
	return old != nil && old.renews() && !a.asked.wantsScope() && !a.tokenIsNew
}

// refresh renews old, unless another process has replaced it. Several may share one refresh token that works only once, so it
// holds their lock from reading the file to writing it.
func (a *attempt) refresh(ctx context.Context, old *grant) error {
	isShared := a.onDisk != nil
	if isShared {
		unlock, err := a.store.lockForWriting()
		if err != nil {
			return &Error{stepStoring, err}
		}
		defer unlock()
		if err := a.reload(); err != nil {
			return err
		}
	}
	latest := a.current()
	switch {
	case latest == nil || !latest.renews():
		return nil
	case latest != old && !latest.isStale():
		return nil
	case time.Now().Before(a.setbacks.refreshAgain):
		return a.setbacks.refresh
	}
	g, err := a.renewPersistently(ctx, latest)
	if err != nil {
		a.setbacks.refresh, a.setbacks.refreshAgain = err, time.Now().Add(pauseAfter(err))
		return err
	}
	a.use(g)
	if isShared {
		return a.save(g)
	}
	return nil
}

// renewPersistently tries again at once, since a server that rotates refresh tokens may honour the old one for some seconds.
func (a *attempt) renewPersistently(ctx context.Context, old *grant) (*grant, error) {
	started := time.Now()
	for try := 1; ; try++ {
		g, err := a.renew(ctx, old)
		reply, answered := errors.AsType[*badReply](err)
		isFinal := answered && reply.status < http.StatusInternalServerError && reply.status != http.StatusTooManyRequests
		if err == nil || isFinal {
			return g, err
		}
		if try == refreshTries || time.Since(started) > stepLimit {
			return nil, outage{err}
		}
		time.Sleep(refreshGap)
	}
}

// signInAgain is the last resort. It is given the failure of the steps before it, if there was one.
func (a *attempt) signInAgain(ctx context.Context, old *grant, earlier error) error {
	switch {
	case a.signInIsFutile(old):
		return a.asked.refusal(old, a.Secrets)
	case isOutage(earlier) && a.mode(old) != Headless:
		return fmt.Errorf("%w; it will be tried again, but if this lasts, run: %s", earlier, a.loginCommand(old))
	case !a.canSignIn(old):
		return a.needsLogin(old, earlier)
	}
	g, err := a.signIn(ctx, old)
	if err != nil {
		return err
	}
	return a.adopt(g)
}

// signInIsFutile reports whether a sign-in would only bring another token like the one that was refused.
func (a *attempt) signInIsFutile(old *grant) bool {
	switch {
	case old == nil:
		return false
	case a.asked.wantsScope():
		return old.askedFor(a.asked.scopes)
	case old.Renewed && a.canSignIn(old):
		return false // the server may have moved to another issuer
	}
	return a.tokenIsNew
}

// mode says how to replace a grant, which may be nil.
func (a *attempt) mode(replaced *grant) Mode {
	usesOAuth := replaced != nil || a.asked.metadata != "" || a.ClientID != ""
	switch {
	case a.endsSession:
		return Never
	case a.Mode != "":
		return a.Mode
	case replaced != nil && replaced.Headless:
		return Headless
	case a.AtTerminal && usesOAuth:
		return Browser
	}
	return Never
}

func (a *attempt) canSignIn(replaced *grant) bool {
	return a.mode(replaced) != Never || a.ClientCredentials || replaced != nil && replaced.Client.ActsAlone
}

// needsLogin tells the user to sign in, unless nothing says that the server uses OAuth.
func (a *attempt) needsLogin(old *grant, cause error) error {
	_, unreadable := errors.AsType[*fs.PathError](cause)
	switch {
	case old == nil && a.asked.metadata == "" && (cause == nil || unreadable):
		return nil
	case unreadable:
		return cause // login would meet the same trouble
	case cause != nil:
		return fmt.Errorf("%w; run: %s", cause, a.loginCommand(old))
	case a.asked.wantsScope():
		return fmt.Errorf("the server wants more scope; run: %s", a.loginCommand(old))
	}
	return fmt.Errorf("the server wants a sign-in; run: %s", a.loginCommand(old))
}

// loginCommand signs in as the same client as before, whose secret is left to its variable.
func (a *attempt) loginCommand(old *grant) string {
	words := []string{"mcpmitm", "login", secret.MaskURL(a.server.String())}
	client, scopes := registration{ID: a.ClientID, RedirectURI: a.RedirectURI}, a.Scopes
	if old != nil && !old.Client.Dynamic {
		client = old.Client
	}
	if old != nil && a.asked.wantsScope() {
		scopes = union(old.Asked, a.asked.scopes)
	}
	if client.ID != "" {
		words = append(words, "--client-id", client.ID)
	}
	if client.ActsAlone {
		words = append(words, "--client-credentials")
	}
	if client.RedirectURI != "" {
		words = append(words, "--redirect-uri", client.RedirectURI)
	}
	if len(scopes) > 0 {
		words = append(words, "--scope", strings.Join(scopes, " "))
	}
	return human.ShellPaste(words...)
}

// tell records a failure, if there is one.
func (a *attempt) tell(err error) {
	if err != nil {
		a.note(&wire.Event{Type: wire.EventNotice, Text: human.Printable(a.Secrets.Mask(err.Error()))})
	}
}
