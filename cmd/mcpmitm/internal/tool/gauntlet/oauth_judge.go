package gauntlet

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/oauth"
	"github.com/mcpmitm/mcpmitm/mutate"
)

const (
	// A client loops if it tries one thing triesPerRequest times for each request that it makes in a clean run, and at least
	// leastLoop times. One that is still trying at the deadline needs only slowLoop tries.
	triesPerRequest = 10
	leastLoop       = 30
	slowLoop        = 5
)

var (
	leaksToken = &defect{
		title:  "sends its token to another origin",
		remedy: "add Authorization only to requests for the MCP server: not to those for metadata, and not after a redirect elsewhere",
	}
	loops = &defect{
		title:  "keeps trying when signing in does not help",
		remedy: "get a new token and repeat a request only once or twice, and then fail the call with the server's reason",
	}
	refreshesTwice = &defect{
		title: "refreshes once for each call that was refused",
		remedy: "let one refresh run at a time, and after waiting for it use its token; " +
			"many servers revoke a sign-in whose refresh token comes twice",
	}
	signsInTwice = &defect{
		title:  "asks its user to sign in once for each call that was refused",
		remedy: "let one call replace the token, by a refresh if it can, while the others wait for that",
	}
	staysExpired = &defect{
		title:  "does not recover when its token is refused",
		remedy: "on a 401, refresh the token, whatever its expiry says, and send the request again with the new one",
	}
	signsInAgain = &defect{
		title:  "asks its user to sign in again, though it holds a refresh token",
		remedy: "on a 401, try the refresh token first, whatever the access token's expiry says",
	}
	noStepUp = &defect{
		title:  "does not ask for the scope that a server demands",
		remedy: "on a 403 with insufficient_scope, sign in again with the challenge's scope, and send the request again",
	}
	ignoresScope = &defect{
		title:  "answers a demand for scope with a token that lacks it",
		remedy: "a refresh cannot add scope, so on a 403 with insufficient_scope sign in again, and ask for the challenge's scope",
	}
)

// signInVerdict returns the first verdict that fits a client that signs in. Usual is the one that any client would get.
func (ref *reference) signInVerdict(e *evidence, fired firings, usual judgement) judgement {
	culprit := fired.culprit()
	if e.leak != "" {
		return judgement{verdict: Leaked, detail: "sent it with " + e.leak, cause: cause{defect: leaksToken}, culprit: culprit}
	}
	if how := ref.loop(e); how != "" {
		return judgement{verdict: Looped, detail: how, cause: cause{defect: loops}, culprit: culprit}
	}
	refusal, recoverable := e.recoverableRefusal(fired)
	if !recoverable || usual.verdict != Survived && usual.verdict != Failed {
		return usual
	}
	j := ref.renewal(e, refusal, usual.verdict == Failed)
	if j.verdict == "" {
		return usual
	}
	j.culprit = refusal
	return j
}

// mostRepeated returns what the client has tried most often since the first fault fired: a step, or else a refused request.
func (t *trace) mostRepeated() (most exchanges) {
	if !t.anyFired() {
		return nil
	}
	after := t.exchanges.since(t.fired[0].at)
	most = after.where(func(x *exchange) bool { return x.isMCP && x.status >= http.StatusBadRequest })
	for _, step := range oauth.Steps {
		if tries := after.at(step); len(tries) > len(most) {
			most = tries
		}
	}
	return most
}

// isLooping reports whether the client has tried so often that its run may be stopped.
func (ref *reference) isLooping(t *trace) bool {
	usual := ref.clean[0].exchanges.where(func(x *exchange) bool { return x.isMCP })
	return len(t.mostRepeated()) >= max(leastLoop, triesPerRequest*len(usual))
}

// loop says how the client looped, or is empty.
func (ref *reference) loop(e *evidence) string {
	tries := e.mostRepeated()
	if len(tries) < slowLoop {
		return ""
	}
	first, last := tries[0], tries[len(tries)-1]
	stillTrying := e.overdue && e.ended.Sub(last.at) < last.at.Sub(first.at)
	if !stillTrying && !ref.isLooping(e.trace) {
		return ""
	}
	what := "sent a request that was refused"
	if first.step != "" {
		what = "repeated the " + first.step.Words()
	}
	return fmt.Sprintf("%s %d times in %s", what, len(tries), round(last.at.Sub(first.at)))
}

// recoverableRefusal returns the firing that refused a token, if a sound client gets over it: the token had worked, the next one
// works, and no other fault did more than delay.
func (e *evidence) recoverableRefusal(fired firings) (refusal firing, ok bool) {
	harmful := fired.where(func(f firing) bool { return f.effects != mutate.Delays })
	if len(harmful) != 1 {
		return firing{}, false
	}
	refusal = harmful[0]
	if !refusal.effects.Has(mutate.RefusesToken) || refusal.effects.Has(mutate.Persists) || strings.Contains(refusal.spec, " metadata=") {
		return firing{}, false
	}
	refused := e.byStream[refusal.hit.Stream]
	return refusal, slices.ContainsFunc(e.exchanges, func(x *exchange) bool { return x.accepted() && x.caller == refused.caller })
}

// renewal judges how the client replaced a token that was refused. The zero value finds no fault with that.
func (ref *reference) renewal(e *evidence, refusal firing, failed bool) judgement {
	refused := e.byStream[refusal.hit.Stream]
	after := e.exchanges.since(refused.at)
	tokens := after.where((*exchange).gaveToken)
	recovered := slices.ContainsFunc(after, func(x *exchange) bool { return x.accepted() && x.caller != refused.caller })
	matters := failed || refusal.hit.Message.Tool() != "" // a client may do without, say, a log level
	if refused.status == http.StatusForbidden {
		return stepUp(refused.scopes, tokens, recovered, matters)
	}
	refreshes := after.at(oauth.Refresh)
	granted := refreshes.where((*exchange).gaveToken)
	spent := refreshes.where(func(x *exchange) bool { return x.status == http.StatusBadRequest })
	signIns := len(after.at(oauth.Authorization))
	lapsed := judgement{verdict: Lapsed, cause: cause{defect: staysExpired}}
	switch {
	case len(granted) > 0 && len(spent) > 0:
		detail := fmt.Sprintf("refreshed %d times for one expiry, and sent a refresh token that was already spent", len(refreshes))
		return judgement{verdict: Raced, detail: detail, cause: cause{defect: refreshesTwice}}
	case !recovered && !matters:
		return judgement{}
	case !recovered && len(tokens) == 0:
		lapsed.detail = "got no new token"
	case !recovered:
		lapsed.detail = "got a new token, and sent no request with it"
	case len(refreshes) == 0 && signIns > 1:
		detail := fmt.Sprintf("began %d sign-ins for one expiry", signIns)
		return judgement{verdict: Raced, detail: detail, cause: cause{defect: signsInTwice, advice: true}}
	case len(refreshes) == 0 && signIns == 1:
		lapsed.detail, lapsed.cause = "signed in again without trying a refresh", cause{defect: signsInAgain, advice: true}
	case len(granted) > 1+len(ref.clean[0].exchanges.at(oauth.Refresh)):
		detail := fmt.Sprintf("refreshed %d times for one expiry", len(granted))
		return judgement{verdict: Raced, detail: detail, cause: cause{defect: refreshesTwice, advice: true}}
	default:
		return judgement{}
	}
	return lapsed
}

// stepUp judges the answer to a demand for scope. The fault takes any new token, but a real server would look at its scope.
func stepUp(demanded []string, tokens exchanges, recovered, matters bool) judgement {
	suffices := func(token *exchange) bool {
		return !slices.ContainsFunc(demanded, func(scope string) bool { return !slices.Contains(token.scopes, scope) })
	}
	wanted := strings.Join(demanded, " ")
	switch {
	case recovered && len(tokens) > 0 && !slices.ContainsFunc(tokens, suffices):
		last := tokens[len(tokens)-1]
		granted := strings.Join(last.scopes, " ")
		detail := fmt.Sprintf("was asked for %q, and went on with a token for %q from a %s", wanted, granted, last.step.Words())
		return judgement{verdict: Lapsed, detail: detail, cause: cause{defect: ignoresScope}}
	case !recovered && matters:
		detail := fmt.Sprintf("gave up when it was asked for %q", wanted)
		return judgement{verdict: Lapsed, detail: detail, cause: cause{defect: noStepUp, advice: true}}
	}
	return judgement{}
}
