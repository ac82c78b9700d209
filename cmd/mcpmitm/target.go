package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/net/http/httpguts"

	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/loopback"
	"github.com/mcpmitm/mcpmitm/internal/procgroup"
	"github.com/mcpmitm/mcpmitm/proxy"
)

// targetFlags say which server to talk to: the command after "--", a URL with its credentials, or one that a file names.
type targetFlags struct {
	url                   string
	headers               []string
	bearer, basic, apiKey string
	ca                    string
	named                 namedTarget
	entry                 entryFlags
	insecure, pty         bool
}

func (f *targetFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.url, "url", "", "the server's `URL`, for Streamable HTTP or HTTP+SSE")
	flags.Var(&f.named, "target", "use the server with this `name` in the configuration file")
	f.entry.add(flags)
	flags.StringArrayVar(&f.headers, "header", nil, "send a header to the server, written `'Name: value'` (repeats)")
	flags.StringVar(&f.bearer, "bearer", "", "send a bearer `token` (or set MCPMITM_BEARER)")
	flags.StringVar(&f.basic, "basic", "", "send basic credentials, written `user:password` (or set MCPMITM_BASIC)")
	flags.StringVar(&f.apiKey, "api-key", "", "send a `key` as X-API-Key (or set MCPMITM_API_KEY)")
	f.addTrust(flags)
	flags.BoolVar(&f.pty, "pty", false, "make the server's stdout a terminal, for servers that buffer on a pipe")
}

func (f *targetFlags) addTrust(flags *pflag.FlagSet) {
	flags.StringVar(&f.ca, "ca", "", "also trust the certificates in this PEM `file`")
	flags.BoolVar(&f.insecure, "insecure", false, "do not verify the server's certificate")
}

// target reads the target from the flags and from the arguments after "--".
func (f *targetFlags) target(cmd *cobra.Command) (proxy.Target, error) {
	return f.resolve(afterDash(cmd))
}

// beforeDash returns the arguments that come before any "--".
func beforeDash(cmd *cobra.Command) []string {
	args := cmd.Flags().Args()
	return args[:len(args)-len(afterDash(cmd))]
}

// afterDash returns the arguments that follow "--".
func afterDash(cmd *cobra.Command) []string {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		return cmd.Flags().Args()[dash:]
	}
	return nil
}

// resolve makes the target of a command line, or of the flags if that is empty.
func (f *targetFlags) resolve(command []string) (proxy.Target, error) {
	switch {
	case f.entry.launch != nil && (len(command) > 0 || f.url != ""):
		return proxy.Target{}, errTwoServers
	case f.entry.launch != nil:
		return f.entryTarget()
	case len(command) > 0 && f.url != "":
		return proxy.Target{}, errors.New("there are two servers: give either --url or a command, not both")
	case len(command) > 0:
		return proxy.Target{Command: command, PTY: f.pty}, procgroup.CheckStart(command[0])
	case len(f.named.Command) > 0:
		return f.named.target(f.pty)
	case f.url == "":
		return proxy.Target{}, errors.New("there is no server: add -- COMMAND for one on stdio, or --url URL")
	}
	return f.remoteAt(f.url)
}

var errTwoServers = errors.New("there are two servers: give only one of --target, --from-config, --url and a command")

func (f *targetFlags) remoteAt(url string) (proxy.Target, error) {
	if f.pty {
		return proxy.Target{}, flagerr.Errorf("pty", "--pty is for a server that is a command; leave it out with --url")
	}
	t, err := f.remote()
	t.URL = url
	return t, err
}

// remote returns what all HTTP targets have: credentials and trust.
func (f *targetFlags) remote() (t proxy.Target, err error) {
	t.Header, err = parseHeaders("--header", f.headers)
	if err != nil {
		return t, err
	}
	if f.bearer != "" && f.basic != "" {
		return t, flagerr.Errorf("bearer", "--bearer and --basic both set Authorization; give one of them")
	}
	if f.basic != "" && !strings.Contains(f.basic, ":") {
		return t, flagerr.Errorf("basic", "--basic needs a colon: write user:password")
	}
	for _, c := range []struct{ flag, given, name, value string }{
		{"--bearer", f.bearer, "Authorization", "Bearer " + strings.TrimPrefix(strings.TrimSpace(f.bearer), "Bearer ")},
		{"--basic", f.basic, "Authorization", "Basic " + base64.StdEncoding.EncodeToString([]byte(f.basic))},
		{"--api-key", f.apiKey, "X-API-Key", strings.TrimSpace(f.apiKey)},
	} {
		if !httpguts.ValidHeaderFieldValue(c.value) {
			return t, flagerr.Errorf(strings.TrimPrefix(c.flag, "--"),
				"%s has a line break or a control character in it; remove that", c.flag)
		}
		if c.given != "" {
			t.Header.Set(c.name, c.value)
		}
	}
	t.TLS = &tls.Config{InsecureSkipVerify: f.insecure}
	if f.ca != "" {
		t.TLS.RootCAs, err = trusting(f.ca)
	}
	return t, err
}

// parseHeaders reads "Name: value" lines. Its errors never repeat a value, which is probably a secret.
func parseHeaders(flag string, given []string) (http.Header, error) {
	h := http.Header{}
	for line := range strings.Lines(strings.Join(given, "\n")) {
		name, value, found := strings.Cut(line, ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, flagerr.Errorf(strings.TrimPrefix(flag, "--"), "a %s is not a header; write it as 'Name: value'", flag)
		}
		h.Add(name, value)
	}
	return h, nil
}

func trusting(file string) (*x509.CertPool, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, flagerr.Errorf("ca", "--ca: %w", err)
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	if !pool.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(text), "\ufeff"))) {
		return nil, flagerr.Errorf("ca", "--ca %s holds no certificate; it must be PEM, with a BEGIN CERTIFICATE line", file)
	}
	return pool, nil
}

// recordFailedStart tries a command that was found to be unusable, so that a recording has the failure: a desktop client
// shows nobody the error. It returns the finished run, or nil for any other target.
func (f runFlags) recordFailedStart(a *app, cmd *cobra.Command, target proxy.Target) *proxyRun {
	if len(target.Command) == 0 {
		return nil
	}
	f.faults, f.scenario = nil, "" // there will be no traffic for them
	r, err := f.start(a, cmd, target, proxy.New)
	if err != nil {
		return nil // the command is the first thing to mend
	}
	_, _ = r.ServeStdio(cmd.Context(), strings.NewReader(""), io.Discard) // the caller has the error already
	r.finish()
	return r
}

// requireLoopback stops a command that makes traffic of its own from aiming it at another machine by mistake.
func requireLoopback(target string, allowHosts []string) error {
	u, err := url.Parse(target)
	if target == "" || err != nil || u.Host == "" {
		return nil // whoever uses the URL says what is wrong with it
	}
	named := func(h string) bool { return strings.EqualFold(h, u.Hostname()) || strings.EqualFold(h, u.Host) }
	if loopback.IsHost(u.Hostname()) || slices.ContainsFunc(allowHosts, named) {
		return nil
	}
	return fmt.Errorf("%s is not this machine; if it is yours to test, add --allow-host %[1]s", u.Hostname())
}
