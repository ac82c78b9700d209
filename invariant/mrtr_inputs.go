package invariant

import (
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/schema"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	duplicateInput = &Check{
		ID: "mrtr.duplicate-key", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: specRoundServer, needs: wire.RoundTrips,
		Rule:   "The keys of a result's `inputRequests` are unique. A task never reuses a key for another request.",
		Except: "A key from an earlier result; the same request in each poll of a task.",
		Hint:   "number the requests, with one counter for a whole task",
	}
	missingInput = &Check{
		ID: "mrtr.missing-input", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		spec: specRoundClient, needs: wire.RoundTrips,
		Rule:   "A retry after `input_required` answers each of its `inputRequests`.",
		Except: "A declined elicitation; a malformed or undeclared input; a retry that fits several results.",
		Hint:   "put an answer into inputResponses under each key of inputRequests, or do not retry",
	}
)

const maxInputs = 32 // kept of one round or task

// input is one of the inputRequests that a client was given.
type input struct {
	key        string
	needs      capabilities
	toolChoice toolChoice
}

// inputsOf returns what a result asks for, or nil if it is too malformed to be obeyed.
func inputsOf(m *message, revision wire.Revision) (inputs []input) {
	shape := schema.OutcomesOf(revision).InputRequired
	if shape == nil || shape.Check(m.Result) != nil {
		return nil
	}
	for _, asked := range members(nil).read(m.result.get("inputRequests")) {
		if len(inputs) == maxInputs || len(asked.key) > maxName || strings.Contains(asked.key, redacted) {
			continue
		}
		method, params := text(dig(asked.value, "method")), dig(asked.value, "params")
		in := input{key: strings.Clone(asked.key), toolChoice: toolChoiceOf(params)}
		in.needs = capability(capabilityFor(method, revision)) | capability(modeCapability(method, params))
		inputs = append(inputs, in)
	}
	return inputs
}

// judgeInputResponses judges a retry by the inputs of its round.
func (p *peer) judgeInputResponses(m *message, inputs []input) {
	declared := capabilitiesOf(m.metaValue(wire.MetaClientCapabilities))
	responses := members(nil).read(m.params.get("inputResponses"))
	for _, in := range inputs {
		response := responses.get(in.key)
		switch {
		case m.reported || declared&in.needs != in.needs:
		case response == "":
			m.report(missingInput, "the retry of %s %s has no response for the input %q", m.Method, m.name, in.key)
		case declared.has("sampling.tools"):
			m.judgeToolChoice(in.toolChoice, response)
		}
	}
}

// judgeInputRequests judges the inputRequests of a server's result, apart from their shape.
func (p *peer) judgeInputRequests(m *message, r *request) {
	keys := map[string]bool{}
	for _, asked := range members(nil).read(m.result.get("inputRequests")) {
		if keys[asked.key] {
			m.report(duplicateInput, "the result of %s has two inputRequests with the key %q", r.Note.method, short(asked.key))
		}
		keys[asked.key] = true
		method, params := text(dig(asked.value, "method")), dig(asked.value, "params")
		switch need := capabilityFor(method, m.revision); {
		case need != "roots" && need != "sampling" && need != "elicitation":
		case r.Note.method == "tasks/get": // the capabilities that count are those of the request that made the task
		case r.Note.capabilities.has(need):
			m.judgeMode(method, params, r.Note.capabilities)
		default:
			m.reportCause(undeclaredInput, need,
				"%s was answered by asking for %s, though it did not declare %s", describe(r), method, need)
		}
		if method == "sampling/createMessage" {
			m.judgeSampling(params)
		}
	}
}

// judgeTaskInputs compares the inputRequests of a task with its earlier ones. A request is known by its method and its words,
// since the server may encode it afresh for each poll.
func (m *message) judgeTaskInputs(t *task, inputs string) {
	for _, asked := range members(nil).read(inputs) {
		params := dig(asked.value, "params")
		key := digest(asked.key)
		content := digest(text(dig(asked.value, "method")), text(dig(params, "message")), text(dig(params, "systemPrompt")))
		before, known := t.inputs.lookup(key)
		if known && before != content && !m.reported {
			v := violation{check: duplicateInput, cause: "task", spec: specTaskExtension("task-update-requests")}
			m.reportViolation(v, "a task uses the key %q for a second, different input request", short(asked.key))
		}
		t.inputs.put(key, content, maxInputs)
	}
}
