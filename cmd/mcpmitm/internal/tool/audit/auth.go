package audit

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/finding"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/rig"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/httpbody"
	"github.com/mcpmitm/mcpmitm/internal/mcphttp"
	"github.com/mcpmitm/mcpmitm/internal/oauth"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	junkToken = "mcpmitm-junk-token"

	probeNoToken  = "no token"
	probeMetadata = "metadata"
	probeJunk     = "junk token"
)

// Auth is the part of an audit that comes to a protected server as a stranger would. It mostly makes traffic for the auth checks
// to judge, and sends nothing to another origin than the server's.
type Auth struct {
	Basics *Basics

	rig       *rig.Rig
	server    *url.URL
	usesOAuth bool
	probes    []report.Probe
	findings  []wire.Finding
	notTested []wire.NotTested
}

// MetProtection reports whether the server has asked the basics for credentials, or was given some.
func (b *Basics) MetProtection(signedIn bool) bool {
	wasRefused := func(h *handshake) bool { return driver.StatusOf(h.err) == http.StatusUnauthorized }
	return signedIn || secret.NewMasker().Caller(b.target.Header, nil) != "" || slices.ContainsFunc(b.handshakes, wasRefused)
}

// Configure takes the credentials away.
func (a *Auth) Configure(o *proxy.Options) {
	a.server, _ = url.Parse(o.Target.URL) // the basics have used it
	masker := secret.NewMasker(o.SecretHeaders...)
	o.Target.SignIn, o.Target.Header = nil, o.Target.Header.Clone()
	for name, values := range o.Target.Header {
		if masker.Caller(http.Header{name: values}, nil) != "" {
			delete(o.Target.Header, name)
		}
	}
	o.Allow = append(slices.Clone(o.Allow), "connect.*") // being refused is the point
}

// Run makes the probes.
func (a *Auth) Run(ctx context.Context, on *rig.Rig) error {
	a.rig = on
	a.begin(probeNoToken)
	stranger, err := a.knock(ctx, nil)
	if stranger == nil {
		why := "the server takes a handshake without credentials"
		if err != nil {
			why = "a handshake without credentials failed: " + err.Error()
		}
		a.skip(why)
		return nil
	}
	refusedAt := on.Latest()
	a.begin(probeMetadata)
	a.usesOAuth = a.fetchMetadata(ctx, oauth.BearerChallenge(stranger.Header)["resource_metadata"])
	crashed := stranger.Status == http.StatusInternalServerError && a.Basics.Newest != ""
	if crashed || a.usesOAuth && stranger.Status == http.StatusForbidden {
		a.reportStatus(refusedAt, oauth.Challenge.Words()+": a request without a token", stranger)
	}
	if !a.usesOAuth {
		a.skip("the server has no resource metadata, and may want an API key")
	}
	a.begin(probeJunk)
	a.sendJunk(ctx)
	return nil
}

// sendJunk reports what the checks cannot know to be wrong.
func (a *Auth) sendJunk(ctx context.Context) {
	refusal, err := a.knock(ctx, http.Header{"Authorization": {"Bearer " + junkToken}})
	switch {
	case refusal == nil && err != nil:
		a.skip("the handshake failed: " + err.Error())
	case refusal == nil && !a.usesOAuth:
		a.skip("the server takes a handshake with any key, and may check it later")
	case refusal != nil && a.usesOAuth && refusal.Status == http.StatusForbidden:
		if oauth.BearerChallenge(refusal.Header)["error"] != "invalid_token" {
			a.reportStatus(a.rig.Latest(), oauth.TokenUse+": a junk token", refusal)
		}
	case refusal != nil && !a.usesOAuth && refusal.Status == http.StatusInternalServerError && a.Basics.Newest != "":
		a.reportStatus(a.rig.Latest(), oauth.TokenUse+": a junk token", refusal)
	}
}

func (a *Auth) begin(name string) {
	a.probes = append(a.probes, report.Probe{Name: name, Status: report.Passed})
}

// skip ends the current probe without a verdict.
func (a *Auth) skip(why string) {
	probe := &a.probes[len(a.probes)-1]
	probe.Status, probe.Notes = report.Skipped, []string{why}
}

func (a *Auth) reportStatus(at wire.Place, what string, refusal *mcphttp.RefusedError) {
	a.findings = append(a.findings, finding.Make(wire.Finding{
		ID: "auth.wrong-status", Session: at.Session, Seq: at.Seq, Message: fmt.Sprintf("%s got %d, not 401", what, refusal.Status),
	}))
}

// knock makes a handshake, and returns the HTTP refusal if it gets one.
func (a *Auth) knock(ctx context.Context, header http.Header) (*mcphttp.RefusedError, error) {
	b := a.Basics
	options := driver.Options{
		Revision: cmp.Or(b.Newest, b.Revision, wire.LatestWith(wire.Handshake)), Timeout: b.Timeout, Secrets: a.rig.Invocation.Secrets,
		Once: true,
	}
	c, err := driver.Connect(ctx, func() (driver.Conn, error) { return a.rig.Dial(header) }, options)
	if err == nil {
		c.Close()
	}
	return driver.RefusalOf(err), err
}

// fetchMetadata does a client's discovery, and reports whether the server uses OAuth. Named is the URL in its challenge, if any.
func (a *Auth) fetchMetadata(ctx context.Context, named string) bool {
	paths := oauth.ResourcePaths(a.server.EscapedPath())
	if named != "" {
		u := a.onServer(named, "the resource metadata")
		if u == nil {
			return true
		}
		paths = []string{u.RequestURI()}
	}
	document := a.firstDocument(ctx, paths)
	issuer := document.Get("authorization_servers.0").Str
	if u := a.onServer(issuer, "the authorization server's metadata"); u != nil {
		a.firstDocument(ctx, oauth.IssuerPaths(u.EscapedPath()))
	}
	return named != "" || issuer != "" || document.Get("resource").Exists()
}

// onServer returns a URL if it is on the server's own origin.
func (a *Auth) onServer(address, what string) *url.URL {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Host == "":
		return nil
	case !mcphttp.SameOrigin(u, a.server):
		a.notTested = append(a.notTested, wire.NotTested{What: what, Why: "it is on another host, " + u.Host, Enable: "--sign-in browser"})
		return nil
	}
	return u
}

// firstDocument returns the first JSON object that the server has at one of some paths.
func (a *Auth) firstDocument(ctx context.Context, paths []string) gjson.Result {
	const maxRedirects = 5
	client := &http.Client{Transport: a.rig, Timeout: a.Basics.Timeout, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects || !mcphttp.SameOrigin(next.URL, a.server) {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	for _, path := range paths {
		document := gjson.Parse(get(ctx, client, a.server.Scheme+"://"+a.server.Host+path))
		if document.IsObject() {
			return document
		}
	}
	return gjson.Result{}
}

// get returns the body of a 200, or "". The recording has any failure.
func get(ctx context.Context, client *http.Client, address string) string {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return ""
	}
	r.Header.Set("Accept", httpbody.JSON)
	resp, err := client.Do(r)
	if err != nil {
		return ""
	}
	defer resp.Body.Close()
	body, _, err := httpbody.ReadUpTo(resp.Body, resp.ContentLength, httpbody.MaxSample)
	if err != nil || resp.StatusCode != http.StatusOK {
		return ""
	}
	return body
}

// Complete keeps the findings about signing in, and gives each to the probe that drew it.
func (a *Auth) Complete(out *report.Report) {
	isOther := func(f wire.Finding) bool { return !a.usesOAuth || !strings.HasPrefix(f.ID, "auth.") }
	out.Findings = append(slices.DeleteFunc(out.Findings, isOther), a.findings...)
	out.Advice, out.Silenced = nil, 0
	for i, f := range out.Findings {
		out.Findings[i].Command = a.rig.Invocation.Command.String()
		probe := a.probeOf(f)
		probe.Status, probe.Findings = probe.Status.After(f.Severity), append(probe.Findings, f.ID)
	}
	out.Probes, out.NotTested = a.probes, a.notTested
}

// probeOf goes by the step that a finding names.
func (a *Auth) probeOf(f wire.Finding) *report.Probe {
	name := probeMetadata
	switch step, _, _ := strings.Cut(f.Message, ":"); step {
	case oauth.Challenge.Words():
		name = probeNoToken
	case oauth.TokenUse:
		name = probeJunk
	}
	return &a.probes[max(0, slices.IndexFunc(a.probes, func(p report.Probe) bool { return p.Name == name }))]
}
