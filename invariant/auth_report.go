package invariant

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/internal/oauth"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// protected is what is known of the MCP servers on one host, and of the sign-in that is under way there.
type protected struct {
	origin     address
	paths      []string  // at which it has refused a request, the latest last
	named      []address // the metadata URLs that its challenges gave
	resources  []string  // that its metadata gave
	issuers    []string
	usesOAuth  bool
	saidBearer bool   // it has given a Bearer challenge, which is a weaker sign of OAuth
	via        string // see authExchange.via
	ownToken   *token // the latest that mcpmitm got for itself; a session's events do not show it
	ownSignIn  bool
	gaveUp     string // what mcpmitm said when its own sign-in failed

	// Of the latest refusal.
	refusedSeq   int64 // zero once a request has succeeded
	revision     wire.Revision
	agent        uint64
	scope        string
	credentialed bool

	cause       *authFinding // why the sign-in has not worked so far
	skipped     *authFinding // the client has not tried skippedKey, which comes first
	skippedKey  string
	scopeGap    *authFinding // the latest authorization lacked the challenge's scope
	lacksPlaces *authFinding // no well-known URL has resource metadata, which only some revisions need

	refusedInARow int // new tokens
	lastNewSeq    int64
	lastNewAt     time.Duration
}

// remember adds a value to a short list, or moves it to the end.
func remember[T comparable](list []T, value T) []T {
	list = slices.DeleteFunc(list, func(other T) bool { return other == value })
	return append(list[max(len(list)+1-maxAlternates, 0):], value)
}

// url returns the server's address, as of its latest refusal.
func (p *protected) url() address {
	if len(p.paths) == 0 {
		return p.origin
	}
	return p.origin.at(p.paths[len(p.paths)-1])
}

// isNamedBy reports whether a resource or an audience stands for the server.
func (p *protected) isNamedBy(resource string) bool {
	a := parseAddress(resource)
	covers := func(path string) bool { return a.covers(p.origin.at(path)) }
	onHost := a.host == p.origin.host && (len(p.paths) == 0 || slices.ContainsFunc(p.paths, covers))
	return a.isWeb() && (onHost || a.host == p.via)
}

// authFinding is a violation in a sign-in, which may wait to be reported.
type authFinding struct {
	violation
	side     wire.Side
	text     string
	stage    int
	reported bool
}

// stageOf orders the steps. The use of a token comes last.
func stageOf(step oauth.Step) int {
	switch {
	case step == "":
		return len(oauth.Steps)
	case step.GivesToken():
		step = oauth.CodeExchange
	}
	return slices.Index(oauth.Steps, step)
}

// finding words a violation at the exchange's step. It points at the response, if there is one yet.
func (x *authExchange) finding(check *Check, side wire.Side, format string, args ...any) *authFinding {
	step := cmp.Or(x.step.Words(), oauth.TokenUse)
	if x.step == "" && x.token == nil && x.status != 0 {
		step = oauth.Challenge.Words()
	}
	f := &authFinding{side: side, text: step + ": " + fmt.Sprintf(format, args...), stage: stageOf(x.step)}
	f.violation = violation{check: check, place: place{seq: cmp.Or(x.responseSeq, x.checker.seq)}, cause: step + format}
	f.revision = check.latestRevision()
	if p := x.server; p != nil {
		f.cause += p.origin.host
		if p.revision.Known() && check.applies(p.revision) {
			f.revision = p.revision
		}
	}
	return f
}

func (f *authFinding) quoting(said string) *authFinding {
	f.said = said
	return f
}

func (f *authFinding) under(spec headings) *authFinding {
	f.spec = spec
	return f
}

func (f *authFinding) asAdvice() *authFinding {
	f.severity, f.basis = wire.Advice, wire.Practice
	return f
}

// clientHas reports whether the client that is signing in is known to speak a revision with a feature, and is not mcpmitm.
func (x *authExchange) clientHas(feature wire.Feature) bool {
	return !x.ours && x.server.revision.KnownToHave(feature)
}

// report reports what is wrong whether or not the client gets in.
func (x *authExchange) report(f *authFinding) {
	switch {
	case f.side == wire.Client && x.ours:
		return
	case x.session != nil && x.step == "":
		x.session.peer(f.side).reportViolation(f.violation, "%s", f.text)
	default:
		x.checker.findings.count(f.violation, f.side, "", "%s", f.text)
	}
	f.reported = true
}

// suspect keeps what would explain the client's failure to get in. What follows from an earlier step's failure explains less.
func (x *authExchange) suspect(f *authFinding) {
	if p := x.server; p.cause == nil || f.stage <= p.cause.stage {
		p.cause = f
	}
}

// convict is for what is wrong in any case, and would also explain a failure.
func (x *authExchange) convict(f *authFinding) {
	x.report(f)
	x.suspect(f)
}

// pass notes that a step has worked, so that neither it nor an earlier one is what keeps the client out.
func (x *authExchange) pass() {
	if p := x.server; p.cause != nil && p.cause.stage <= stageOf(x.step) {
		p.cause = nil
	}
}

func (c *Checker) serverOf(s *session) *protected {
	if s == nil || c.signIns.servers.len() == 0 {
		return nil
	}
	return c.signIns.servers.get(cmp.Or(c.targetAddress.host, plainHost(s.http.host)))
}

// signInSucceeded notes a server's result. Only now is the server's revision known.
func (c *Checker) signInSucceeded(s *session, r *request) {
	p := c.serverOf(s)
	if p == nil {
		return
	}
	p.cause, p.skipped, p.scopeGap = nil, nil, nil
	p.refusedSeq, p.gaveUp = 0, ""
	revision := s.server.Agreed
	if isModern(r.Note.revision) {
		revision = r.Note.revision
	}
	if f := p.lacksPlaces; f != nil && p.usesOAuth && noMetadata.applies(revision) {
		f.revision, f.hint = revision, ""
		c.findings.count(f.violation, f.side, "", "%s", f.text)
		p.lacksPlaces = nil
	}
}

// noteSignInNotice keeps the reason for which mcpmitm's own sign-in gave up, since the traffic may not show it.
func (c *Checker) noteSignInNotice(e *wire.Event) {
	if p := c.signIns.servers.get(c.targetAddress.host); p != nil && strings.HasPrefix(e.Text, oauth.FailedAt) {
		p.gaveUp = oneLine(e.Text)
	}
}

var namesAPIKey = lazy.Regexp(`(?i)api.?key|^(basic|digest|negotiate)\b`)

// explainedBySignIn returns a failure in the words of what went wrong in the sign-in, or as it is if that is not known.
func (c *Checker) explainedBySignIn(f *failure) *failure {
	p := c.serverOf(f.session)
	if p == nil {
		return f
	}
	cause := cmp.Or(p.skipped, p.cause)
	if f.check != credentialsWanted && (cause == nil || cause.seq != f.seq) {
		return f
	}
	mayWantKey := !p.usesOAuth && (!p.saidBearer || p.credentialed || namesAPIKey().MatchString(f.said))
	if cause != nil && cause == p.lacksPlaces && mayWantKey {
		return f
	}
	explained := *f
	// The proxy's URL in place of the server's can make any step fail, and any new token useless.
	mayBeOurs := cause == nil && !p.credentialed || cause != nil && (cause.check == stepFailed || cause.check == tokenRefused)
	switch {
	case mayBeOurs && p.via != "" && p.usesOAuth && !p.ownSignIn:
		explained.violation = violation{check: reverseProxied, place: f.place}
		explained.side = wire.Proxy
		explained.text = fmt.Sprintf("the server wants an OAuth sign-in for %s, but through mcpmitm the client knows it as %s, "+
			"and did not get in", p.url(), p.via)
		explained.hint = "give the client the server's own URL and use the forward proxy, with --intercept " + c.target +
			"; or have mcpmitm sign in, with --sign-in browser"
	case cause != nil:
		explained.violation, explained.fatal = cause.violation, true
		explained.side, explained.text = cause.side, cause.text
		explained.foundAlready = cause.reported
		if cause.stage == stageOf("") {
			explained.said = cmp.Or(cause.said, f.said)
		}
	case p.gaveUp != "":
		explained.text = p.gaveUp
	case p.ownSignIn && p.credentialed:
		explained.text = "the server refused the token that mcpmitm had for it, and no later request succeeded"
	}
	return &explained
}
