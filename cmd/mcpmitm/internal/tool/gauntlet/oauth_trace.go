package gauntlet

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/oauth"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// exchange is an HTTP request of the client's, with what came of it.
type exchange struct {
	at        time.Time
	step      oauth.Step
	isMCP     bool
	inSession bool     // it names one
	caller    string   // the fingerprint of its credentials
	status    int      // as the client got it; zero if it got none
	byFault   bool     // a fault gave that status
	scopes    []string // that a refusal demanded, or that a token was granted
}

func (x *exchange) accepted() bool { return x.isMCP && x.status/100 == 2 }

func (x *exchange) gaveToken() bool { return x.step.GivesToken() && x.status == http.StatusOK }

// exchanges are those of one run, oldest first.
type exchanges []*exchange

func (list exchanges) where(keep func(*exchange) bool) exchanges {
	return slices.DeleteFunc(slices.Clone(list), func(x *exchange) bool { return !keep(x) })
}

func (list exchanges) at(step oauth.Step) exchanges {
	return list.where(func(x *exchange) bool { return x.step == step })
}

func (list exchanges) since(t time.Time) exchanges {
	return list.where(func(x *exchange) bool { return !x.at.Before(t) })
}

// observeHTTP keeps the client's exchanges.
func (t *trace) observeHTTP(e *wire.Event) {
	if e.Type == wire.EventHTTPRequest && e.From == wire.Client {
		x := &exchange{at: e.Time, step: oauth.StepOf(e.Method, e.URL, ""), isMCP: e.Session != "", caller: e.Caller}
		x.inSession = e.Header.Get(wire.SessionHeader) != ""
		t.exchanges = append(t.exchanges, x)
		t.byStream[e.Stream] = x
		t.bySeq[e.Seq] = &message{Event: *e, step: &sessions.Step{}} // what a fault at a step hits
	}
	switch x := t.byStream[e.Stream]; {
	case x == nil:
	case e.Type == wire.EventHTTPResponse:
		x.status, x.byFault = e.Status, len(e.Faults) > 0
		x.scopes = strings.Fields(oauth.BearerChallenge(e.Header)["scope"])
	case e.Type == wire.EventHTTPBody && e.From == wire.Client && !x.isMCP:
		x.step = oauth.StepOf(http.MethodPost, "", e.Text)
	case e.Type == wire.EventHTTPBody && x.gaveToken():
		x.scopes = strings.Fields(gjson.Get(e.Text, "scope").Str)
	}
}

// wasTurnedAway reports whether a call was refused for its token, and so did not run.
func (t *trace) wasTurnedAway(c *sessions.Call) bool {
	x := t.byStream[c.Stream]
	return x != nil && !x.byFault && (x.status == http.StatusUnauthorized || x.status == http.StatusForbidden)
}

const needsNoPerson = "it must need no person, so let it open the authorization URL with $BROWSER, or fetch that URL itself"

// signInProblem says how far a client got that never had a request accepted, or is "" if it had one.
func (e *evidence) signInProblem() string {
	steps := e.exchanges.where(func(x *exchange) bool { return x.step != "" })
	switch {
	case e.client == wire.Stdio:
		return "only a client on HTTP signs in; with --oauth, give it {url} in place of {server}"
	case len(e.exchanges) == 0 || slices.ContainsFunc(e.exchanges, (*exchange).accepted):
		return ""
	case e.overdue:
		return "the client had not signed in after " + round(e.ended.Sub(e.started)) + "; " + needsNoPerson +
			"; if it is only slow, raise --deadline"
	case len(steps) == 0:
		return "the client cannot sign in: it got 401 with a challenge, and began no sign-in; give it OAuth, or leave --oauth out"
	}
	const cannot = "the client cannot sign in: its last step was the "
	switch last := steps[len(steps)-1]; {
	case last.status >= http.StatusBadRequest:
		return cannot + last.step.Words() + ", which was refused (" + http.StatusText(last.status) + "); the recording has the reason"
	case last.gaveToken():
		return cannot + last.step.Words() + ", and the server then accepted no request from it; it must send the token that it got"
	default:
		return cannot + last.step.Words() + "; " + needsNoPerson
	}
}
