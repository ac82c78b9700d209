package invariant

import (
	"slices"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	noAck = &Check{
		ID: "subscription.no-ack", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: headings{wire.Jul26: "basic/patterns/subscriptions#acknowledgment"}, needs: wire.Listening,
		Rule:   "A subscription's first notification is its acknowledgement.",
		Except: "Other subscriptions' messages; an error response.",
		Hint:   "write notifications/subscriptions/acknowledged before attaching the subscription to any source of changes",
	}
	badSubscriptionID = &Check{
		ID: "subscription.bad-id", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: headings{wire.Jul26: "basic/patterns/subscriptions#receiving-notifications"}, needs: wire.Listening,
		Rule:   "A subscription's notifications carry the listen's id as `subscriptionId` in `_meta`.",
		Except: "A notification sent just as the listen was cancelled; a closing `notifications/cancelled`.",
		Hint:   "set _meta[\"io.modelcontextprotocol/subscriptionId\"] to the listen request's id, with the same type",
	}
	unrequested = &Check{
		ID: "subscription.unrequested", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: headings{wire.Jul26: "basic/patterns/subscriptions#opening-a-stream"}, needs: wire.Listening,
		Rule:   "A listen gets only the kinds of change that it asked for, and no progress or logs.",
		Except: "A URI that was not listed, which may be a sub-resource; the kinds that extensions add.",
		Hint:   "send each change only to the subscriptions whose filter has it",
	}
)

const acknowledgement = "notifications/subscriptions/acknowledged"

// changeKind is a notification that a listen can ask for, with its name in the listen's filter.
type changeKind struct{ method, filter string }

var changeKinds = []changeKind{
	{"notifications/tools/list_changed", "toolsListChanged"},
	{"notifications/prompts/list_changed", "promptsListChanged"},
	{"notifications/resources/list_changed", "resourcesListChanged"},
	{"notifications/resources/updated", "resourceSubscriptions"},
}

// changesOf returns the kinds that a filter asks for, as bits in the order of changeKinds.
func changesOf(filter string) (kinds uint8) {
	for i, kind := range changeKinds {
		if value := dig(filter, kind.filter); isSet(value) && value != "false" && !isEmpty(value) {
			kinds |= 1 << i
		}
	}
	return kinds
}

func isListen(r *request) bool { return r != nil && r.Note.method == "subscriptions/listen" }

func (p *peer) judgeSubscription(m *message) {
	id := keyOf(wire.ID(m.metaValue(wire.MetaSubscriptionID)))
	listen, onItsPost := p.listenOf(m, id)
	if listen != nil && listen.Note.revision.KnownToHave(wire.Listening) && (id != "" || m.Method == acknowledgement) {
		// Only a modern server serves a listen.
		m.revision = listen.Note.revision
		p.Modern, p.ModernRevision = true, m.revision
		p.Mixed = p.Mixed || p.Offered != ""
	}
	if !m.revision.KnownToHave(wire.Listening) || m.reported || m.Method == "notifications/cancelled" {
		return
	}
	kind := slices.IndexFunc(changeKinds, func(k changeKind) bool { return k.method == m.Method })
	switch {
	case listen == nil:
		p.judgeUnsubscribed(m, id, kind >= 0)
		return
	case listen.Note.cancelledSeq != 0 || listen.Note.doubtful:
		p.judgeAfterCancellation(m, listen)
	case m.Method == "notifications/progress" || m.Method == "notifications/message":
		m.reportCause(unrequested, m.Method, "%s was sent on a listen", m.Method)
	case id == "":
		m.report(badSubscriptionID, "%s on a listen has no subscriptionId", m.Method)
	case onItsPost && id != listen.ID:
		m.report(badSubscriptionID, "%s has the subscriptionId %s on the stream of listen %s", m.Method, id, listen.ID)
	case !listen.Note.acknowledged && m.Method != acknowledgement && p.session.seenSince(listen.Note.seq) && !p.ackedWithoutID:
		m.report(noAck, "%s came before the acknowledgement of listen %s", m.Method, listen.ID)
	case kind >= 0 && listen.Note.changes&(1<<kind) == 0:
		m.reportCause(unrequested, m.Method, "%s was sent to listen %s, which did not ask for it", m.Method, listen.ID)
	}
	if m.Method == acknowledgement {
		m.judgeTaskListen(listen)
	}
	listen.Note.acknowledged = true
}

// listenOf returns the listen to which a notification belongs, or nil, and whether it came on that listen's POST.
func (p *peer) listenOf(m *message, id wire.ID) (listen *request, onItsPost bool) {
	if m.ownStream() != "" && len(m.exchange.given) > 0 && isListen(m.exchange.given[0]) {
		return m.exchange.given[0], true
	}
	if id != "" {
		if r := p.Given.Find(id, m.scope, m.stream()); isListen(r) {
			return r, false
		}
	}
	return nil, false
}

// judgeUnsubscribed judges a notification that belongs to no listen.
func (p *peer) judgeUnsubscribed(m *message, id wire.ID, isChange bool) {
	needsListen := id != "" || isChange || m.Method == acknowledgement
	if !needsListen || !m.sawAllRequests() || p.pairing.gotMalformed || p.Given.Lost && m.scope == "" {
		return
	}
	p.ackedWithoutID = p.ackedWithoutID || m.Method == acknowledgement
	listening := false
	for r := range p.Given.Open() {
		listening = listening || isListen(r) && m.ownStream() == ""
	}
	switch {
	case id != "":
		m.report(badSubscriptionID, "%s has the subscriptionId %s, which names no listen", m.Method, id)
	case listening || !isChange:
		m.report(badSubscriptionID, "%s has no subscriptionId", m.Method)
	default:
		m.reportCause(unrequested, m.Method, "%s was sent outside any listen", m.Method)
	}
}
