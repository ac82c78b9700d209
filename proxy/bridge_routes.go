package proxy

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	subscriptionPath = `_meta.io\.modelcontextprotocol/subscriptionId`
	maxCancelled     = 4096
)

// route is a request that the server has been given, and the lane for what comes of it.
type route struct {
	order           int
	lane            *lane   // nil once nobody waits
	id, token       wire.ID // as the server knows them
	ownID, ownToken wire.ID // the caller's id and token, where they differ
	wantsLogs       bool
}

// routes pairs what a server sends with the requests that it was given. Callers who share the server may use the same
// id or progress token at once; only then does the later one travel under another.
type routes struct {
	byID, byToken map[wire.ID]*route
	cancelled     []*route // kept, so that a late answer cannot reach the next caller with that id
	count         int
}

func (rs *routes) init() { rs.byID, rs.byToken = map[wire.ID]*route{}, map[wire.ID]*route{} }

func (rs *routes) forget(r *route) {
	if rs.byID[r.id.Key()] == r {
		delete(rs.byID, r.id.Key())
	}
	if rs.byToken[r.token.Key()] == r {
		delete(rs.byToken, r.token.Key())
	}
}

// pending returns the requests for which somebody waits, oldest first.
func (rs *routes) pending() []*route {
	list := slices.DeleteFunc(slices.Collect(maps.Values(rs.byID)), func(r *route) bool { return r.lane == nil })
	slices.SortFunc(list, func(a, b *route) int { return a.order - b.order })
	return list
}

// outbound notes the requests in a packet, and returns the packet as the server should get it, or nil if it
// must not.
func (b *bridge) outbound(pk *mutate.Packet, ln *lane) *mutate.Packet {
	if b.session.oldSSE {
		return pk
	}
	if b.shared && pk.Message.Cancels() != "" {
		return b.aimCancellation(pk)
	}
	if r := b.byID[pk.Message.Cancels().Key()]; r != nil {
		b.release(r)
	}
	raw := pk.Message.Raw
	for i, m := range pk.Message.Parts() {
		if m.Kind != wire.Request {
			continue
		}
		at := ""
		if pk.Message.Kind == wire.Batch {
			at = fmt.Sprint(i, ".")
		}
		b.count++
		meta, fresh := m.Param("_meta"), wire.ID(fmt.Sprintf(`"mcpmitm-%d"`, b.count))
		r := &route{order: b.count, lane: ln, id: m.ID, token: wire.ID(strings.Clone(meta.Get("progressToken").Raw))}
		r.wantsLogs = meta.Get(`io\.modelcontextprotocol/logLevel`).Exists()
		if b.byID[r.id.Key()] != nil || b.shared && b.byID[r.id.Retyped()] != nil {
			r.id, r.ownID, raw = fresh, r.id, setRaw(raw, at+"id", fresh)
		}
		if b.shared && b.byToken[r.token.Key()] != nil {
			r.token, r.ownToken, raw = fresh, r.token, setRaw(raw, at+"params._meta.progressToken", fresh)
		}
		b.byID[r.id.Key()] = r
		if r.token != "" {
			b.byToken[r.token.Key()] = r
		}
		if ln != nil {
			ln.open++
			ln.routes = append(ln.routes, r)
		}
	}
	if raw == pk.Message.Raw {
		return pk
	}
	renamed := *pk
	renamed.Message.Raw = raw
	return &renamed
}

// aimCancellation keeps one caller from cancelling another's request. Only a fault can say whose request it means;
// callers cancel by closing the response.
func (b *bridge) aimCancellation(pk *mutate.Packet) *mutate.Packet {
	if pk.Origin != nil || pk.Call == nil {
		return nil
	}
	x := b.session.exchanges[pk.Call.Stream]
	if x == nil || x.lane == nil || len(x.lane.routes) != 1 {
		return nil
	}
	aimed := *pk
	aimed.Message.Raw = setRaw(pk.Message.Raw, "params.requestId", x.lane.routes[0].id)
	return &aimed
}

// inbound returns the lane for a message of the server's, or nil if it is nobody's, and restores its caller's names in it.
func (b *bridge) inbound(o *mutate.Origin) *lane {
	m := &o.Event.Message
	if m.Kind == wire.Other || m.Kind == wire.Invalid && !strings.HasPrefix(m.Raw, "{") {
		return nil // noise, for which HTTP has no place
	}
	if b.session.oldSSE {
		return &b.standalone
	}
	var ln *lane
	raw, claimed := m.Raw, false
	for i, part := range m.Parts() {
		r, edits := b.claim(&part)
		if r == nil {
			continue
		}
		ln, claimed = cmp.Or(ln, r.lane), true
		for path, id := range edits {
			if m.Kind == wire.Batch {
				path = fmt.Sprint(i, ".", path)
			}
			if id != "" && gjson.Get(raw, path).Exists() {
				raw = setRaw(raw, path, id)
			}
		}
	}
	if raw != m.Raw {
		*m = wire.Parse(raw)
	}
	if ln != nil || claimed && (b.shared || m.Kind != wire.Notification) {
		return ln
	}
	return b.unclaimed(m)
}

// claim finds the request that a message belongs to, and says where the message names it. An answer closes the request.
func (b *bridge) claim(m *wire.Message) (*route, map[string]wire.ID) {
	if m.Method == "" {
		r := cmp.Or(b.byID[m.ID.Key()], b.byID[m.ID.Retyped()])
		if r == nil {
			return nil, nil
		}
		b.forget(r)
		if r.lane != nil {
			r.lane.open--
		}
		if r.ownID == "" {
			return r, nil
		}
		return r, map[string]wire.ID{"id": r.ownID, "result." + subscriptionPath: r.ownID}
	}
	if r := b.byToken[wire.ID(m.Param("progressToken").Raw).Key()]; r != nil {
		return r, map[string]wire.ID{"params.progressToken": r.ownToken}
	}
	if !b.shared {
		return nil, nil
	}
	if r := b.byID[cmp.Or(wire.ID(m.Param(subscriptionPath).Raw), m.Cancels()).Key()]; r != nil {
		if m.Cancels() != "" && r.lane != nil {
			r.lane.open = 0 // the server ends a subscription
		}
		return r, map[string]wire.ID{"params." + subscriptionPath: r.ownID, "params.requestId": r.ownID}
	}
	return nil, nil
}

// unclaimed finds a lane for a message that names no request. Among callers who share the server, it must be beyond
// doubt whose it is.
func (b *bridge) unclaimed(m *wire.Message) *lane {
	pending := b.pending()
	if b.shared {
		if known, ok := wire.LookupMethod(m.Method); m.Method == "notifications/message" {
			pending = slices.DeleteFunc(pending, func(r *route) bool { return !r.wantsLogs })
		} else if ok && known.IsNotification() {
			return nil // it would have named its request or its subscription, had it one that is open
		}
		if len(pending) == 1 && m.Method != "" && !slices.ContainsFunc(b.cancelled, b.unanswered) {
			return pending[0].lane
		}
		return nil
	}
	unrelated := strings.HasSuffix(m.Method, "/list_changed") || m.Method == "notifications/resources/updated"
	if !unrelated {
		for _, r := range slices.Backward(pending) {
			if x := r.lane.x; x != nil && accepts(x.r, sseType) {
				return r.lane
			}
		}
	}
	return &b.standalone
}

func (b *bridge) unanswered(r *route) bool { return b.byID[r.id.Key()] == r && r.wantsLogs }

// release stops waiting for the answer to a request.
func (b *bridge) release(r *route) {
	ln := r.lane
	if ln == nil || b.byID[r.id.Key()] != r {
		return
	}
	b.retire(r)
	ln.open--
	b.finishIfAnswered(ln)
}

// retire takes an unanswered request off its lane, and keeps its id from other callers for a while.
func (rs *routes) retire(r *route) {
	if r.lane == nil || rs.byID[r.id.Key()] != r {
		return
	}
	r.lane = nil
	rs.cancelled = append(rs.cancelled, r)
	if len(rs.cancelled) > maxCancelled {
		rs.forget(rs.cancelled[0])
		rs.cancelled = rs.cancelled[1:]
	}
}

// cancel tells the server that nobody waits for a request any longer.
func (b *bridge) cancel(r *route, why string) {
	if r.lane == nil || b.byID[r.id.Key()] != r {
		return
	}
	o := newOrigin(wire.Proxy, fmt.Sprintf(
		`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%s,"reason":%s}}`, r.id, wire.Quote(why)), "")
	o.Event.To, o.Event.Stream = wire.Server, r.lane.name
	_, ok := b.sup.server.send(&mutate.Packet{Message: o.Event.Message, From: wire.Client, Link: &b.session.Link, Origin: o})
	o.Event.Undeliverable = !ok
	b.p.emit(b.session, &o.Event)
	b.session.owed = max(b.session.owed-1, 0)
	b.release(r)
}

// failOpen answers every pending request with an error, when it cannot be known which of them has lost its answer.
func (b *bridge) failOpen(why string) {
	for _, r := range b.pending() {
		if x := r.lane.x; x != nil {
			if x.head == nil {
				b.setHead(x, http.StatusOK, sseType)
			}
			b.p.sendOwn(b.session, wire.Client, x.stream, wire.BuildError(cmp.Or(r.ownID, r.id), -32603, "mcpmitm: "+why, ""))
		}
		b.release(r)
	}
}

func setRaw(raw, path string, id wire.ID) string {
	edited, err := sjson.SetRaw(raw, path, string(id))
	if err != nil {
		return raw
	}
	return edited
}

func errorCode(m *wire.Message) int64 { return gjson.Get(m.Error, "code").Int() }

func hasCapabilities(m *wire.Message) bool {
	return m.Param(`_meta.io\.modelcontextprotocol/clientCapabilities`).Exists()
}

func showsModern(m *wire.Message) bool {
	code := errorCode(m)
	return code <= -32020 && code >= -32022 || gjson.Get(m.Result, "resultType").Exists()
}
