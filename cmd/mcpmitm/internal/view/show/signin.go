package show

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/oauth"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// SignInExchange is what a request says about the events of its response.
type SignInExchange struct {
	step oauth.Step
	own  bool // mcpmitm signs in for itself
}

// IsOwn reports whether mcpmitm signs in for itself, so that no client is part of the exchange.
func (x SignInExchange) IsOwn() bool { return x.own }

// SignInExchanges has the open exchanges, by session and stream.
type SignInExchanges map[string]SignInExchange

// Follow is given every event, in order, and returns what is known of its exchange.
func (open SignInExchanges) Follow(e *wire.Event) SignInExchange {
	if e.Stream == "" {
		return SignInExchange{}
	}
	key := e.Session + " " + e.Stream
	x := open[key]
	x.step = cmp.Or(x.step, stepOfRequest(e))
	x.own = x.own || e.Type == wire.EventHTTPRequest && e.From == wire.Proxy && e.Session == "" && len(e.Faults) == 0
	if e.Type == wire.EventStreamClose {
		delete(open, key)
	} else if len(open) < maxRemembered {
		open[key] = x
	}
	return x
}

func stepOfRequest(e *wire.Event) oauth.Step {
	switch {
	case e.Type == wire.EventHTTPRequest:
		return oauth.StepOf(e.Method, e.URL, "")
	case e.Type == wire.EventHTTPBody && e.From != wire.Server:
		return oauth.StepOf(http.MethodPost, "", e.Text)
	}
	return ""
}

// SignInStep returns the step of a sign-in that a head or a body belongs to, or "".
func (e Entry) SignInStep() oauth.Step {
	switch {
	case e.Type == wire.EventHTTPResponse && e.SignIn.step == "" && oauth.IsChallenge(e.Status, e.Header):
		return oauth.Challenge
	case e.Type == wire.EventHTTPRequest, e.Type == wire.EventHTTPResponse, e.Type == wire.EventHTTPBody:
		return cmp.Or(e.SignIn.step, stepOfRequest(e.Event))
	}
	return ""
}

func (e Entry) signInTitle(step oauth.Step) string {
	switch {
	case e.Type == wire.EventHTTPRequest:
		path, _, _ := strings.Cut(e.URL, "?")
		return words(step.Words()+":", e.Method, human.Clip(path, 200))
	case e.Type == wire.EventHTTPResponse:
		return words(step.Words()+":", fmt.Sprint(e.Status), http.StatusText(e.Status))
	case e.From == wire.Server:
		return step.Words() + ": reply"
	}
	return step.Words() + ": request"
}

// tellingFields come first, since a line may have no room for all.
var tellingFields = []string{
	"error", "error_description", "resource_metadata", "resource", "authorization_servers", "issuer", "iss", "scope", "expires_in",
	"code_challenge_methods_supported", "token_endpoint", "redirect_uris", "client_id", "access_token", "refresh_token",
}

// signInFields returns the fields of a step as NAME=VALUE, or "" if the entry has none.
func (e Entry) signInFields() string {
	fields := url.Values{}
	switch step := e.SignInStep(); {
	case step == "":
		return ""
	case step == oauth.Challenge:
		for name, value := range oauth.BearerChallenge(e.Header) {
			fields.Set(name, value)
		}
	case e.Type != wire.EventHTTPBody:
		_, query, _ := strings.Cut(cmp.Or(e.URL, e.Header.Get("Location")), "?")
		fields = oauth.Form(query)
	case e.From != wire.Server || strings.HasPrefix(e.Text, "{"):
		fields = oauth.Fields(e.Text)
	}
	var parts []string
	for _, name := range slices.Concat(tellingFields, slices.Sorted(maps.Keys(fields))) {
		if values, has := fields[name]; has {
			parts = append(parts, field(name, strings.Join(values, ",")))
			delete(fields, name)
		}
	}
	if claimed := claims(e.Token); claimed != "" {
		parts = slices.Insert(parts, 0, "JWT("+claimed+")")
	}
	return strings.Join(parts, " ")
}

func field(name, value string) string {
	if strings.Contains(value, " ") {
		return fmt.Sprintf("%s=%q", name, value)
	}
	return name + "=" + value
}

// claims returns what a recording has kept of a JWT.
func claims(t *wire.Token) string {
	if t == nil {
		return ""
	}
	text := words(labelled("aud=", strings.Join(t.Audience, ",")), labelled("iss=", t.Issuer))
	if t.Scope != "" {
		text = words(text, field("scope", t.Scope))
	}
	if !t.Expires.IsZero() {
		text = words(text, field("exp", t.Expires.UTC().Format(time.RFC3339)))
	}
	return text
}
