package invariant

import (
	"slices"

	"github.com/mcpmitm/mcpmitm/internal/schema"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	serverRequest = &Check{
		ID: "mrtr.server-request", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: headings{wire.Jul26: "basic/transports#messages"}, needs: wire.RoundTrips,
		Rule:   "A server sends no requests.",
		Except: "A legacy session in the same process.",
		Hint:   "answer with an input_required result that holds the request in inputRequests",
	}
	badResultType = &Check{
		ID: "mrtr.bad-result-type", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: headings{wire.Jul26: "basic#result-responses"}, needs: wire.ResultType,
		Rule:   "Every result has a `resultType` that the protocol or a declared extension defines.",
		Except: "A legacy server.",
		Hint:   `add "resultType":"complete" to every finished result, empty ones included`,
	}
	inputForWrongMethod = &Check{
		ID: "mrtr.wrong-method", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: headings{wire.Jul26: "basic/patterns/mrtr#supported-requests"}, needs: wire.RoundTrips,
		Rule:   "Only `tools/call`, `prompts/get` and `resources/read` are answered with `input_required`.",
		Except: "A task whose `status` is `input_required`.",
		Hint:   "answer other methods with a complete result or an error",
	}
	emptyRound = &Check{
		ID: "mrtr.empty", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: specRoundServer, needs: wire.RoundTrips,
		Rule:   "An `input_required` result has `inputRequests`, `requestState` or both.",
		Except: "A result with only one of them.",
		Hint:   "say what is needed in inputRequests, or give a requestState to come back with",
	}
	undeclaredInput = &Check{
		ID: "mrtr.undeclared-input", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: specRoundServer, needs: wire.RoundTrips,
		Rule:   "A server asks only for kinds of input that the client declared in that request.",
		Except: "Answering with error -32021 instead.",
		Hint:   "read the capabilities in each request's _meta, and answer -32021 if one is missing",
	}
	stateChanged = &Check{
		ID: "mrtr.state-changed", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		spec: specRoundClient, needs: wire.RoundTrips,
		Rule: "A retry after `input_required` carries exactly that result's `requestState`, or none if it had none. No other " +
			"request carries it.",
		Except: "The state of any earlier result for that method and name; no such result seen.",
		Hint:   "treat requestState as opaque, and copy it into the retry",
	}
	sameID = &Check{
		ID: "mrtr.same-id", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		spec: specRoundClient, needs: wire.RoundTrips,
		Rule:   "A retry after `input_required` has a new id.",
		Except: "A result that may have been another client's.",
		Hint:   "send the retry as a new request, with a new id",
	}
)

const (
	maxRounds     = 16384
	maxRoundNames = 1024 // in one session
)

// round stands for the input_required results that clients were given for one method, name and state.
type round struct {
	id      wire.ID // of the latest request so answered
	session string  // of that request
	given   int     // how many such results there were
	waiting int     // how many of them have had no retry
	mixed   bool    // those do not all have that id and session
	inputs  []input // what they ask for; nil if they differ in that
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
	s := p.session
	s.hadRounds.put(digest(r.Note.method, r.Note.name), true, maxRoundNames)
	key := roundKey(r.Note.method, r.Note.name, m.result.get("requestState"))
	known := s.checker.rounds.get(key)
	inputs := inputsOf(m, r.Note.revision)
	if known == nil {
		known = &round{inputs: inputs}
	} else if !slices.Equal(known.inputs, inputs) {
		known.inputs = nil
	}
	if state := m.result.get("requestState"); isSet(state) {
		s.roundStates.put(digest(text(state)), true, maxRoundNames)
	}
	known.mixed = known.waiting > 0 && (known.mixed || known.id != r.ID || known.session != s.name)
	known.id, known.session = r.ID, s.name
	known.given++
	known.waiting++
	s.checker.rounds.put(key, known, maxRounds)
}

func (p *peer) judgeRetry(m *message) {
	s := p.session
	if !m.named.KnownToHave(wire.RoundTrips) || m.reported || !isRetry(m) {
		return
	}
	state := m.params.get("requestState")
	sawAllRounds := !s.checker.rounds.forgot && s.seenSince(s.firstSeq) && p.pairing.lastUnclear == 0 && !p.pairing.gotStray
	if !s.hadRounds.get(digest(m.Method, m.name)) {
		if isSet(state) && sawAllRounds && s.seenWhole() && !s.hadRounds.forgot && s.roundStates.get(digest(text(state))) {
			m.reportCause(stateChanged, "other", "%s %s has the requestState that another request was given", m.Method, m.name)
		}
		return
	}
	known := s.checker.rounds.get(roundKey(m.Method, m.name, state))
	switch {
	case known != nil:
		// Where several clients share a session, only a state that was given once shows whose round this is.
		isThisClients := known.session == s.name && (m.scope == "" || isSet(state) && known.given == 1)
		if isThisClients && !known.mixed && known.waiting > 0 && known.id == m.id {
			m.report(sameID, "the retry of %s %s has the id %s of the request that it retries", m.Method, m.name, m.id)
		}
		known.waiting = max(0, known.waiting-1)
		if sawAllRounds && (isSet(state) || s.seenWhole()) {
			p.judgeInputResponses(m, known.inputs)
		}
	case !sawAllRounds:
	case isSet(state):
		m.report(stateChanged, "the retry of %s %s has a requestState that the server did not give", m.Method, m.name)
	default:
		m.report(stateChanged, "the retry of %s %s leaves out the requestState that the server gave", m.Method, m.name)
	}
}

// judgeResultType reports whether a result is complete, and so is to be read as the method's own.
func (p *peer) judgeResultType(m *message, r *request) (complete bool) {
	if p.side != wire.Server || !m.revision.KnownToHave(wire.ResultType) {
		return true
	}
	raw := m.result.get("resultType")
	switch kind := text(raw); {
	case kind == "complete":
		return true
	case kind == "input_required":
		p.judgeRound(m, r)
	case kind == "task":
		if !r.Note.capabilities.has(tasksExtension) {
			m.report(taskNotNegotiated, "%s was answered with a task, though it did not declare the tasks extension", describe(r))
			return false
		}
		p.judgeNewTask(m, r, m.result, m.result.get("ttlMs"))
	case raw == "":
		m.report(badResultType, "the result of %s has no resultType", r.Note.method)
	case !isString(raw) || !r.Note.capabilities.has(otherExtension) && !p.handshake.discovered.has(otherExtension):
		m.report(badResultType, "the result of %s has the unknown resultType %s", r.Note.method, short(raw))
	}
	return false
}

func (p *peer) judgeRound(m *message, r *request) {
	method, inputs := r.Note.method, m.result.get("inputRequests")
	_, isCore := wire.LookupMethod(method)
	if isCore && method != "tools/call" && method != "prompts/get" && method != "resources/read" {
		m.reportCause(inputForWrongMethod, method, "%s was answered with input_required", method)
		return
	}
	if !isSet(inputs) && !isSet(m.result.get("requestState")) {
		m.report(emptyRound, "the input_required result of %s has neither inputRequests nor requestState", method)
	}
	p.judgeInputRequests(m, r)
	p.judgeResultAs(schema.OutcomesOf(m.revision).InputRequired, m, r)
}
