package invariant

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	invalidJSON = &Check{
		ID: "rpc.invalid-json", Severity: wire.Error, Basis: wire.Must,
		spec:   specMessages,
		Rule:   "A message is exactly one JSON value, in UTF-8. On stdio it takes exactly one line.",
		Except: "An SSE event with no data; an HTTP error page; bytes cut off by a disconnect.",
		Hint:   "encode each message with a JSON library, without indentation, and write it whole under one lock",
	}
	badEnvelope = &Check{
		ID: "rpc.bad-envelope", Severity: wire.Error, Basis: wire.Must,
		spec: specMessages,
		Rule: "A message has `\"jsonrpc\":\"2.0\"`, and either a string `method`, a `result` or an `error`. Any `params` are an object " +
			"or an array.",
		Except: "Extra members; no `params`; the body of an HTTP error.",
		Hint:   `always send "jsonrpc":"2.0", leave out params when there are none, and send {} for an empty result`,
	}
	resultAndError = &Check{
		ID: "rpc.result-and-error", Severity: wire.Error, Basis: wire.Must,
		spec:   specResponses,
		Rule:   "A response has `result` or `error`, never both, even if one is null.",
		Except: "A result with `isError`.",
		Hint:   "leave the unused member out instead of writing null",
	}
	badError = &Check{
		ID: "rpc.bad-error", Severity: wire.Error, Basis: wire.Must,
		spec:   specResponses,
		Rule:   "An `error` is an object with an integer `code` and a string `message`.",
		Except: "Any `data`; an OAuth error body.",
		Hint:   `send "error":{"code":-32603,"message":"…"}, with any details in data`,
	}
	badID = &Check{
		ID: "rpc.bad-id", Severity: wire.Error, Basis: wire.Must,
		spec:   specRequests,
		Rule:   "A request's id is a string or an integer, and its response repeats it. A notification has no id.",
		Except: "`0`, `\"\"` and 64-bit ids; an error without an id, if it answers unreadable input or has an HTTP error status.",
		Hint:   "give requests a string or integer id, copy it into the response, and give notifications no id",
	}
	batchNotAllowed = &Check{
		ID: "rpc.batch-not-allowed", Severity: wire.Error, Basis: wire.Must,
		needs: wire.Batches, orNeeds: wire.BatchesBanned,
		spec: headings{
			wire.Mar25: "basic/lifecycle#initialization",
			wire.Jun25: "basic/transports#sending-messages-to-the-server",
			wire.Jul26: "basic/transports/streamable-http#sending-messages",
		},
		Rule:   "Messages are sent one by one. Only 2025-03-26 allows batches, and they never hold `initialize`.",
		Except: "Other batches in 2025-03-26; a batch that answers a batch.",
		Hint:   "send each message by itself",
	}
	reservedCode = &Check{
		ID: "rpc.reserved-code", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: headings{wire.Jul26: "basic#error-codes"}, needs: wire.ReservedCodes,
		Rule:   "A server avoids the retired and reserved error codes: -32002, -32042, and -32023 to -32099.",
		Except: "Answers to legacy requests; -32000, -32001 and other codes.",
		Hint:   "use -32602 for a missing resource, and a code outside -32768 to -32000 for errors of your own",
	}
	noise = &Check{
		ID: "stdio.noise", Severity: wire.Error, Basis: wire.Must,
		spec:   specStdio,
		Rule:   "On stdio, a peer writes only protocol messages to the other side.",
		Except: "Standard error; CRLF line endings; blank lines; batches.",
		Hint:   "write logs and banners to stderr, and check that no library or launcher prints to stdout",
	}
)

// flawOf says what is wrong with a message taken by itself. Whether a response may lack an id depends on the view.
func flawOf(m *message) (*Check, string) {
	switch {
	case m.Kind == wire.Blank:
		return nil, ""
	case m.Kind == wire.Invalid:
		if start := strings.TrimLeft(m.Raw, " \t\r"); isObject(start) || strings.HasPrefix(start, "[{") {
			return invalidJSON, ""
		}
		return noise, ""
	case m.JSONRPC == "" && m.ID == "":
		return noise, "jsonrpc is missing"
	case m.JSONRPC == "":
		return badEnvelope, "jsonrpc is missing"
	case m.JSONRPC != `"2.0"` && text(m.JSONRPC) != "2.0":
		return badEnvelope, "jsonrpc is " + short(m.JSONRPC) + `, not "2.0"`
	case m.Kind == wire.Other:
		return badEnvelope, "there is no method, result or error"
	case m.Kind == wire.Response:
		return flawOfResponse(m)
	case m.Method == "":
		return badEnvelope, "method is not a name"
	case m.Params != "" && !isObject(m.Params) && !isArray(m.Params):
		return badEnvelope, "params is " + short(m.Params) + ", not an object"
	}
	switch {
	case m.isCore() && m.ID == "" && !m.coreMethod.IsNotification():
		return badID, m.Method + " is a request, but has no id"
	case m.isCore() && m.ID != "" && m.coreMethod.IsNotification():
		return badID, m.Method + " is a notification, but has the id " + string(m.id)
	case m.ID != "" && !isID(m.ID):
		return badID, fmt.Sprintf("%s has the id %s, which is neither a string nor an integer", short(m.Method), m.id)
	}
	return nil, ""
}

func flawOfResponse(m *message) (*Check, string) {
	switch {
	case m.Error == "":
		return nil, ""
	case m.Result != "":
		return resultAndError, "a response has both result and error"
	case !isObject(m.Error):
		return badError, "error is " + short(m.Error) + ", not an object"
	case !wire.ID(dig(m.Error, "code")).IsInteger():
		return badError, "an error has no integer code"
	case !isString(dig(m.Error, "message")):
		return badError, "an error has no string message"
	}
	return nil, ""
}

func (p *peer) judgeEnvelope(m *message) {
	switch {
	case m.flaw == nil:
	case m.flaw != noise:
		m.report(m.flaw, "%s", m.flawText)
	case p.transport == wire.Stdio:
		p.reportNoise(m)
	default:
		m.report(badEnvelope, "%s", m.flawText)
	}
}

func (p *peer) reportNoise(m *message) {
	s, v := p.session, violation{check: noise}
	if strings.HasPrefix(m.Raw, "Content-Length: ") {
		v.hint = "write each message as one line of JSON, with no header before it"
	}
	if p.side == wire.Server {
		s.stderr.add(m.Raw, s.seq, s.now)
	}
	m.reportViolation(v, "a line is not a protocol message: %s", human.Clip(strings.TrimSpace(m.Raw), 120))
}

// sendsGarbage judges a frame that is no request, notification or response.
func (p *peer) sendsGarbage(m *message) {
	onStdio := p.transport == wire.Stdio
	// JSON that is spread over several lines is one mistake, whatever each line looks like.
	continued := p.pairing.inMultilineJSON && onStdio && continuesJSON(m.Raw)
	p.pairing.inMultilineJSON = continued || m.flaw == invalidJSON
	switch {
	case p.transport == wire.HTTP && p.side == wire.Server && m.exchange != nil && !m.exchange.carriesMessages():
		return
	case m.Kind == wire.Invalid && m.event.Unterminated && (m.flaw == invalidJSON || !onStdio):
		p.enterDoubtful(m)
		return // a disconnect, after which the request is truly unanswered
	case continued, m.flaw == invalidJSON, m.Kind == wire.Invalid && !onStdio:
		m.report(invalidJSON, "a message is not one JSON value in UTF-8: %s", human.Clip(strings.TrimSpace(m.Raw), 120))
	default:
		p.judgeEnvelope(m)
	}
	meantAsMessage := m.flaw != noise || strings.Contains(m.Raw, `"jsonrpc"`)
	if m.Method == "" && (meantAsMessage || continued || !onStdio) {
		p.noteBrokenResponses(m)
	}
	p.enterDoubtful(m)
	if meantAsMessage && (strings.Contains(m.Raw, "initialize") || strings.Contains(m.Raw, `"protocolVersion"`)) {
		p.session.lastUnread = p.session.seq // a lenient peer may have taken it for a step of the handshake
	}
}

// continuesJSON reports whether a line looks like the middle or the end of indented JSON.
func continuesJSON(line string) bool {
	trimmed := strings.TrimSpace(line)
	return trimmed != "" && (line[0] <= ' ' || strings.ContainsAny(trimmed[:1], `"{}]`))
}

// noteBrokenResponses keeps the requests that garbage may have been meant to answer from being reported as unanswered too.
func (p *peer) noteBrokenResponses(m *message) {
	responses := strings.Count(m.Raw, `"jsonrpc"`)
	if r := p.Given.Find(m.id, m.scope, m.stream()); r != nil && r.IsOpen() && responses < 2 {
		r.Note.doubtful = true
		return
	}
	for range max(1, min(responses, maxUndecided)) {
		p.noteUnmatched()
	}
}

// enterDoubtful enters what a lenient peer may have read as a request.
func (p *peer) enterDoubtful(m *message) {
	if m.ID != "" && m.Method != "" {
		r := p.enter(&p.Asked, m)
		r.Note.doubtful = true
	}
}

// getsGarbage allows the peer to answer every id in a frame that it may have read more leniently than the checker.
func (p *peer) getsGarbage(m *message) {
	if m.flaw == noise && !strings.Contains(m.Raw, `"id"`) && !strings.Contains(m.Raw, `"jsonrpc"`) {
		return
	}
	p.pairing.lastUnclear = p.session.seq
	rest := m.Raw
	for range maxUndecided {
		var found bool
		_, rest, found = strings.Cut(rest, `"id"`)
		if !found {
			break
		}
		value := strings.TrimLeft(rest[:min(len(rest), 2*maxName)], ": \t")
		m.id = copyKey(gjson.Parse(value).Raw)
		if m.id != "" {
			r := p.enter(&p.Given, m)
			r.Note.doubtful = true
			p.Given.Close(r)
		}
	}
}

func holdsMessages(batch *wire.Message) bool {
	return slices.ContainsFunc(batch.Items, func(item wire.Message) bool { return item.JSONRPC != "" || item.ID != "" })
}

// onBatch runs after the batch's parts. The message is then the last of them, which tells the batch's revision.
func (s *session) onBatch(m *message, sender, receiver *peer) {
	if receiver != nil {
		receiver.pairing.gotBatch = true
		receiver.pairing.unreadable++
	}
	if sender == nil || sender.pairing.gotBatch && m.Kind == wire.Response {
		return
	}
	m.useViewOf(sender)
	at := place{s.seq, m.event.Message.Raw}
	if slices.ContainsFunc(m.event.Message.Items, func(item wire.Message) bool { return item.Method == "initialize" }) {
		sender.reportAt(batchNotAllowed, sender.Offered, at, "initialize was sent in a batch")
	} else if m.revision.Has(wire.BatchesBanned) {
		v := violation{check: batchNotAllowed, revision: m.revision, place: at}
		if sender.transport == wire.Stdio {
			v.spec = headings{wire.Jun25: "basic/transports#stdio", wire.Jul26: "basic/transports/stdio#sending-messages"}
		}
		sender.reportViolation(v, "a batch was sent in %s, which has none", m.revision)
	}
}

// The codes that the specification keeps for itself, and has given no meaning.
const (
	lowestReservedCode  = wire.CodeLastReserved
	highestReservedCode = wire.CodeUnsupportedVersion - 1
)

func (p *peer) judgeCode(m *message, code int) {
	if code == wire.CodeResourceNotFound || lowestReservedCode <= code && code <= highestReservedCode {
		m.reportCause(reservedCode, fmt.Sprint(code), "the error code %d is not allowed in %s", code, m.revision)
	}
}
