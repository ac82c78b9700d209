package invariant

import (
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	serverRequest = &Check{
		ID: "mrtr.server-request", Severity: wire.Error, Side: wire.Server,
		page: pageRounds, needs: wire.RoundTrips,
		Rule:   "A server sends no requests.",
		Except: "A legacy session in the same process.",
		Hint:   "answer with an input_required result that holds the request in inputRequests",
	}
	badResultType = &Check{
		ID: "mrtr.bad-result-type", Severity: wire.Error, Side: wire.Server,
		page: pageBase, needs: wire.ResultType,
		Rule:   "Every result has a `resultType` that the protocol or a declared extension defines.",
		Except: "A legacy server.",
		Hint:   `add "resultType":"complete" to every finished result, empty ones included`,
	}
	inputForWrongMethod = &Check{
		ID: "mrtr.wrong-method", Severity: wire.Error, Side: wire.Server,
		page: pageRounds, needs: wire.RoundTrips,
		Rule:   "Only `tools/call`, `prompts/get` and `resources/read` are answered with `input_required`.",
		Except: "A task whose `status` is `input_required`.",
		Hint:   "answer other methods with a complete result or an error",
	}
	emptyRound = &Check{
		ID: "mrtr.empty", Severity: wire.Error, Side: wire.Server,
		page: pageRounds, needs: wire.RoundTrips,
		Rule:   "An `input_required` result has `inputRequests`, `requestState` or both.",
		Except: "Either alone.",
		Hint:   "say what is needed in inputRequests, or give a requestState to come back with",
	}
	undeclaredInput = &Check{
		ID: "mrtr.undeclared-input", Severity: wire.Error, Side: wire.Server,
		page: pageRounds, needs: wire.RoundTrips,
		Rule:   "A server asks only for the kinds of input that the request's client capabilities declare.",
		Except: "Error -32021 instead.",
		Hint:   "read the capabilities in each request's _meta, and answer -32021 if one is missing",
	}
	stateChanged = &Check{
		ID: "mrtr.state-changed", Severity: wire.Error, Side: wire.Client,
		page: pageRounds, needs: wire.RoundTrips,
		Rule:   "A retry carries exactly the `requestState` that it was given, and none if it was given none.",
		Except: "A match with any round for that method and name; no round seen.",
		Hint:   "treat requestState as opaque, and copy it into the retry",
	}
	sameID = &Check{
		ID: "mrtr.same-id", Severity: wire.Error, Side: wire.Client,
		page: pageRounds, needs: wire.RoundTrips,
		Rule:   "A retry has another id than the request that it retries.",
		Except: "A round that may be another client's.",
		Hint:   "send the retry as a new request, with a new id",
	}
)

const maxRounds = 16384

// round stands for the input_required results that clients were given for one method, name and state.
type round struct {
	id      wire.ID // of the latest request so answered
	session string
	waiting int  // for their retries
	mixed   bool // those that wait do not all have that id and session
	given   int
}

func isRetry(m *message) bool {
	return m.params.get("inputResponses") != "" || m.params.get("requestState") != ""
}

// roundKey tells an absent state from an empty one.
func roundKey(method, name, state string) uint64 {
	if !isSet(state) {
		return digest(method, name)
	}
	return digest(method, name, text(state))
}

func (p *peer) noteRound(m *message, r *request) {
	s, state := p.session, m.result.get("requestState")
	s.hadRounds.put(digest(r.Note.method, r.Note.name), true, maxCursors)
	key := roundKey(r.Note.method, r.Note.name, state)
	this := s.rounds.get(key)
	if this == nil {
		this = &round{}
	}
	this.mixed = this.waiting > 0 && (this.mixed || this.id != r.ID || this.session != s.name)
	this.id, this.session, this.waiting, this.given = r.ID, s.name, this.waiting+1, this.given+1
	s.rounds.put(key, this, maxRounds)
}

func (p *peer) judgeRetry(m *message) {
	s := p.session
	if !m.own.KnownToHave(wire.RoundTrips) || m.blamed || !isRetry(m) || !s.hadRounds.get(digest(m.Method, m.name)) {
		return
	}
	state := m.params.get("requestState")
	this := s.rounds.get(roundKey(m.Method, m.name, state))
	switch {
	case this != nil:
		sure := !this.mixed && this.waiting > 0 && this.session == s.name && (m.scope == "" || isSet(state) && this.given == 1)
		this.waiting = max(0, this.waiting-1)
		if sure && this.id == m.id {
			m.blame(sameID, "the retry of %s %s has the id %s of the request that it retries", m.Method, m.name, m.id)
		}
	case s.rounds.forgot || !s.seenSince(s.first) || p.confused != 0 || p.strayed:
	case isSet(state):
		m.blame(stateChanged, "the retry of %s %s has a requestState that the server did not give", m.Method, m.name)
	default:
		m.blame(stateChanged, "the retry of %s %s leaves out the requestState that the server gave", m.Method, m.name)
	}
}

// judgeResultType reports whether a result is to be read as the method's own.
func (p *peer) judgeResultType(m *message, r *request) bool {
	kind := m.result.get("resultType")
	if !m.revision.KnownToHave(wire.ResultType) || p.side != wire.Server {
		return true
	}
	switch text(kind) {
	case "complete":
		return true
	case "input_required":
		p.judgeRound(m, r)
	case "task":
		if !r.Note.offers.has(tasksExtension) {
			m.blame(taskNotNegotiated, "%s was answered with a task, though it did not declare the tasks extension", describe(r))
		}
	default:
		if kind == "" {
			m.blame(badResultType, "the result of %s has no resultType", r.Note.method)
		} else if !isString(kind) || !r.Note.offers.has("extensions.*") && !p.discovered.has("extensions.*") {
			m.blame(badResultType, "the result of %s has the unknown resultType %s", r.Note.method, short(kind))
		}
	}
	return false
}

func (p *peer) judgeRound(m *message, r *request) {
	method, inputs := r.Note.method, m.result.get("inputRequests")
	if _, core := wire.LookupMethod(method); core && method != "tools/call" && method != "prompts/get" && method != "resources/read" {
		m.blameFor(inputForWrongMethod, method, "%s was answered with input_required", method)
		return
	}
	if !isSet(inputs) && !isSet(m.result.get("requestState")) {
		m.blame(emptyRound, "the input_required result of %s has neither inputRequests nor requestState", method)
	}
	for _, input := range members(nil).read(inputs) {
		asked := text(dig(input.value, "method"))
		if need := needs(asked, m.revision); need == "" || !strings.Contains("roots sampling elicitation", need) {
			continue
		} else if !r.Note.offers.has(need) {
			m.blameFor(undeclaredInput, need, "%s was answered by asking for %s, though it did not declare %s", describe(r), asked, need)
		} else {
			m.judgeMode(asked, dig(input.value, "params"), r.Note.offers)
		}
	}
}
