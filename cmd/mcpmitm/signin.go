package main

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/signin"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// signInFlags say how to sign in to a server that uses OAuth.
type signInFlags struct {
	options signin.Options
	scope   string
}

func (f *signInFlags) add(flags *pflag.FlagSet) {
	o := &f.options
	flags.StringVar((*string)(&o.Mode), "sign-in", "", "`how` to get a token that the server wants: browser, headless or never (default: browser at a terminal)")
	flags.StringVar(&o.ClientID, "client-id", "", "sign in as the registered client with this `id`, or with the URL of its metadata document")
	flags.StringVar(&o.ClientSecret, "client-secret", "", "that client's `secret` (or set MCPMITM_CLIENT_SECRET)")
	flags.BoolVar(&o.ClientCredentials, "client-credentials", false, "sign in as that client itself, with no user")
	flags.StringVar(&o.RedirectURI, "redirect-uri", "", "that client's redirect `URI`, on loopback (default: a free port)")
	flags.StringVar(&f.scope, "scope", "", "ask for these `scopes`, separated by spaces (default: those that the server names)")
}

func (f *signInFlags) validate() error {
	switch o := &f.options; {
	case !slices.Contains([]signin.Mode{"", signin.Browser, signin.Headless, signin.Never}, o.Mode):
		return flagerr.Errorf("sign-in", "unknown --sign-in %q; use browser, headless or never", o.Mode)
	case o.ClientSecret != "" && o.ClientID == "" && o.ClientSecret != os.Getenv(variableOf("client-secret")):
		return flagerr.Errorf("client-secret", "--client-secret needs a --client-id") // the variable may be left from a login
	case o.ClientCredentials && (o.ClientID == "" || o.ClientSecret == ""):
		return flagerr.Errorf("client-credentials", "--client-credentials needs a --client-id and a --client-secret")
	}
	return nil
}

// client returns the OAuth client for a target at a URL. It signs in by the given mode, unless the flags name one.
func (f *signInFlags) client(a *app, target proxy.Target, otherwise signin.Mode) (*signin.Client, error) {
	dir, err := a.stateDirOfRun()
	if err != nil {
		return nil, err
	}
	o := f.options
	o.Server, o.TLS, o.Dir = target.URL, target.TLS, filepath.Join(dir, "tokens")
	o.Mode, o.Scopes = cmp.Or(o.Mode, otherwise), strings.Fields(f.scope)
	o.Header, o.Secrets, o.Stderr = target.Header, a.secrets, os.Stderr
	o.Opener, o.AtTerminal = os.Getenv("BROWSER"), isTerminal(os.Stdin) && isTerminal(os.Stderr)
	return signin.New(o)
}

// attach has a target's requests carry the stored token. Clients on HTTP sign in by themselves, so for them it takes the flag.
func (f *signInFlags) attach(a *app, cmd *cobra.Command, target *proxy.Target, clients wire.Transport) error {
	if err := f.validate(); err != nil {
		return err
	}
	asked := f.options.Mode != "" || f.options.ClientCredentials
	if target.URL == "" || target.Header.Get("Authorization") != "" || clients == wire.HTTP && !asked {
		return nil
	}
	a.signIns.Lock()
	defer a.signIns.Unlock()
	if shared := a.signIns.byURL[target.URL]; shared != nil {
		target.SignIn = shared.RoundTrip
		return nil
	}
	client, err := f.client(a, *target, "")
	if err != nil && asked {
		return err
	}
	if err != nil {
		return nil //nolint:nilerr // with no folder there is no token, and the proxy says what is wrong with a URL
	}
	if a.signIns.byURL == nil {
		a.signIns.byURL = map[string]*signin.Client{}
	}
	a.signIns.byURL[target.URL] = client
	target.SignIn = client.RoundTrip
	if clients != "" {
		return nil
	}
	// A tool must see the server's refusal before its own timeout, or it would report a server that hangs.
	if timeout := cmd.Flags().Lookup("timeout"); timeout != nil {
		limit, _ := time.ParseDuration(timeout.Value.String()) // the flag has checked it
		client.Patience = limit * 4 / 5
	}
	if client.Mode == signin.Browser {
		return client.Prepare(cmd.Context())
	}
	return nil
}

type signInFunc = func(*http.Request, http.RoundTripper, func(*wire.Event)) (*http.Response, error)

// loggingFailures is for a proxy that logs no notices. SignIn may be nil.
func (a *app) loggingFailures(signIn signInFunc) signInFunc {
	if signIn == nil {
		return nil
	}
	return func(r *http.Request, next http.RoundTripper, note func(*wire.Event)) (*http.Response, error) {
		return signIn(r, next, func(e *wire.Event) {
			if e.Type == wire.EventNotice {
				a.log.Warn().Msg(e.Text)
			}
			note(e)
		})
	}
}

// signIns are the OAuth clients of a command. All its proxies for one server share one.
type signIns struct {
	sync.Mutex
	byURL map[string]*signin.Client
}

// finishSignIns keeps the end of the program from losing a token that is on its way.
func (a *app) finishSignIns() {
	a.signIns.Lock()
	defer a.signIns.Unlock()
	for _, client := range a.signIns.byURL {
		if client.Finish() {
			a.log.Warn().Msg("you are signed in now; run the command again")
		}
	}
}

// isSignedIn reports whether a token is stored for a server.
func (a *app) isSignedIn(url string) bool {
	client, err := new(signInFlags).client(a, proxy.Target{URL: url}, signin.Never)
	return err == nil && client.HasToken()
}

// asksForSignIn reports whether a server refuses a request that has no token, and whether it answered soon enough to tell.
func (a *app) asksForSignIn(url string) (asks, answered bool) {
	client, err := new(signInFlags).client(a, proxy.Target{URL: url}, signin.Never)
	if err != nil {
		return false, false
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	asks, err = client.WantsToken(ctx)
	return asks, err == nil
}
