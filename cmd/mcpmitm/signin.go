package main

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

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
	case o.ClientSecret != "" && o.ClientID == "":
		return flagerr.Errorf("client-secret", "--client-secret needs a --client-id")
	case o.ClientCredentials && o.ClientSecret == "":
		return flagerr.Errorf("client-credentials", "--client-credentials needs a --client-id and a --client-secret")
	}
	return nil
}

// client returns the OAuth client for a target at a URL. It signs in by the given mode, unless the flags name one.
func (f *signInFlags) client(a *app, target proxy.Target, otherwise signin.Mode) (*signin.Client, error) {
	dir, err := stateDir()
	if err != nil {
		return nil, err
	}
	o := f.options
	o.Server, o.TLS, o.Dir = target.URL, target.TLS, filepath.Join(dir, "tokens")
	o.Mode, o.Scopes = cmp.Or(o.Mode, otherwise), strings.Fields(f.scope)
	o.Secrets, o.Stderr = a.secrets, os.Stderr
	return signin.New(o)
}

// attach has a target's requests carry the stored token. Clients on HTTP sign in by themselves, so for them it takes the flag.
func (f *signInFlags) attach(ctx context.Context, a *app, target *proxy.Target, clients wire.Transport) error {
	if err := f.validate(); err != nil {
		return err
	}
	asked := f.options.Mode != "" || f.options.ClientCredentials
	if target.URL == "" || target.Header.Get("Authorization") != "" || clients == wire.HTTP && !asked {
		return nil
	}
	var mode signin.Mode
	if isTerminal(os.Stdin) && isTerminal(os.Stderr) {
		mode = signin.Browser
	}
	a.signInOnce.Do(func() {
		a.signIn, a.signInErr = f.client(a, *target, mode)
		if a.signInErr != nil && !asked {
			a.signInErr = nil // with no folder there is no token, and the proxy says what is wrong with a URL
		} else if a.signInErr == nil && a.signIn.Mode == signin.Browser && clients == "" {
			a.signInErr = a.signIn.Prepare(ctx) // a tool's timeouts leave a person no time
		}
	})
	if a.signIn != nil {
		target.SignIn = a.signIn.RoundTrip
	}
	return a.signInErr
}

// isSignedIn reports whether a token is stored for a server.
func (a *app) isSignedIn(url string) bool {
	client, err := new(signInFlags).client(a, proxy.Target{URL: url}, signin.Never)
	return err == nil && client.HasToken()
}
