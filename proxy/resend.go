package proxy

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file makes a call of the user's inside a client's session. resend_receive.go keeps what comes of it from the client,
// and resend_ways.go carries it to the server.

// changesSession lists the requests after which the client would be sent other messages than it has asked for.
var changesSession = []string{"initialize", "logging/setLevel", "resources/subscribe", "resources/unsubscribe", "subscriptions/listen"}

// Resent is a call that the proxy made, with both messages as they travelled.
type Resent struct {
	Session           string
	Request, Response string
	Took              time.Duration
}

// resend is a call of the user's that is under way. It is guarded by the proxy's lock.
type resend struct {
	*resends
	id     wire.ID // also its progress token, if it has one
	way    resendWay
	answer string
	err    error
}

// Resend sends a request to the server of an open session, and returns the answer. The session's name may be empty if only
// one is open. Params is a JSON object, or empty. The client sees nothing of the call, faults do not touch it, and no check
// judges it. If ctx ends first, the call is cancelled.
func (p *Proxy) Resend(ctx context.Context, session, method, params string) (Resent, error) {
	params, err := vetResend(method, params)
	if err != nil {
		return Resent{}, err
	}
	if err := p.enter(); err != nil {
		return Resent{}, err
	}
	defer p.workers.Done()
	p.lock()
	defer p.unlock()
	s, err := p.sessionToResendIn(session)
	if err != nil {
		return Resent{}, err
	}
	call := p.resendsOf(s).newCall()
	call.way, err = call.openWay()
	if err != nil {
		return Resent{}, err
	}
	defer call.way.waitClosed()
	request := wire.BuildRequest(call.id, method, call.fitToSession(params))
	sent := call.send(request)
	if !sent {
		return Resent{}, fmt.Errorf("the server of session %s takes no more requests", s.Name)
	}
	call.unanswered[call.id] = call
	s.LastActive = time.Now()
	resent, began := Resent{Session: s.Name, Request: request}, s.LastActive
	call.waitAnswered(ctx)
	resent.Response, resent.Took = call.answer, time.Since(began)
	return resent, call.err
}

// vetResend returns the params in one line.
func vetResend(method, params string) (string, error) {
	switch {
	case method == "" || strings.HasPrefix(method, "notifications/"):
		return "", fmt.Errorf("%q is not the method of a request; name one such as tools/call", human.Clip(method, 80))
	case slices.Contains(changesSession, method):
		return "", fmt.Errorf("%s would change the client's session; mcpmitm call makes it in a session of its own", method)
	case params == "":
		return "", nil
	}
	var line bytes.Buffer
	if err := json.Compact(&line, []byte(params)); err != nil {
		return "", fmt.Errorf("the params are not JSON (%w)", err)
	}
	params = line.String()
	if params[0] != '{' || wire.Scan(params, nil) != nil {
		return "", errors.New("the params must be a JSON object, in UTF-8")
	}
	if meta := gjson.Get(params, "_meta"); meta.Exists() && !meta.IsObject() {
		return "", errors.New("_meta must be a JSON object")
	}
	if paths := secret.RedactedPaths(params); len(paths) > 0 {
		where := human.Clip(cmp.Or(paths[0], "a key"), 100)
		return "", fmt.Errorf("%s has a placeholder where a secret was, so nothing was sent; put the real value there", where)
	}
	return params, nil
}

func (p *Proxy) sessionToResendIn(name string) (*session, error) {
	open := slices.Sorted(maps.Keys(p.sessions))
	if name == "" && len(open) == 1 {
		name = open[0]
	}
	s, choices := p.sessions[name], human.Clip(strings.Join(open, ", "), 200)
	switch {
	case p.opts.Target.Own:
		return nil, errors.New("this proxy's server is a stand-in, which answers only its client")
	case len(open) == 0:
		return nil, errors.New("no session is open; the call needs a client's session to go in")
	case name == "":
		return nil, fmt.Errorf("%d sessions are open; name one of %s", len(open), choices)
	case s == nil || s.closing != "":
		return nil, fmt.Errorf("session %q is not open; the proxy has %s", human.Clip(name, 40), choices)
	case s.FromClient == 0 || s.State == "initializing":
		return nil, fmt.Errorf("session %s has not finished its handshake", name)
	}
	return s, nil
}

// fitToSession makes params follow the session's revision, and leaves out what would have the server go on writing to the
// client under no name of the call's: a task, and a request for logs.
func (c *resend) fitToSession(params string) string {
	set := func(key wire.MetaKey, value string) {
		params, _ = sjson.SetRaw(cmp.Or(params, "{}"), key.Path(), value) // fails only for an empty path
	}
	remove := func(paths ...string) {
		for _, path := range paths {
			params, _ = sjson.Delete(params, path) // as above
		}
	}
	remove("task", wire.MetaLogLevel.Path())
	if wire.MetaProgressToken.In(params).Exists() {
		set(wire.MetaProgressToken, string(c.id))
	}
	if !c.session.Revision.KnownToHave(wire.Stateless) {
		remove(wire.MetaVersion.Path(), wire.MetaClientCapabilities.Path(), wire.MetaClientInfo.Path())
		return params
	}
	set(wire.MetaVersion, wire.Quote(string(c.session.Revision)))
	if !wire.MetaClientCapabilities.In(params).Exists() {
		set(wire.MetaClientCapabilities, "{}")
	}
	if !wire.MetaClientInfo.In(params).Exists() {
		set(wire.MetaClientInfo, `{"name":"mcpmitm","version":`+wire.Quote(cmp.Or(c.p.opts.Version, "devel"))+`}`)
	}
	return params
}

// newCall gives a call an id that no client can have chosen.
func (r *resends) newCall() *resend {
	r.made++
	return &resend{resends: r, id: wire.ID(fmt.Sprint(r.prefix, r.made, `"`))}
}

// send records a message and gives it to the server. It reports whether there was a way.
func (c *resend) send(raw string) bool {
	m := wire.Parse(raw)
	ok := c.way.send(m)
	c.record(&wire.Event{Type: wire.EventResend, From: wire.Proxy, To: wire.Server, Message: m, Undeliverable: !ok})
	return ok
}

func (c *resend) settled() bool { return c.answer != "" || c.err != nil }

func (c *resend) fail(err error) {
	if !c.settled() {
		c.err = err
		c.record(&wire.Event{Type: wire.EventNotice, Text: fmt.Sprintf("the resent call %s failed: %v", c.id, err)})
		c.session.changed.Broadcast()
	}
}

// waitAnswered returns once the call has an answer or an error.
func (c *resend) waitAnswered(ctx context.Context) {
	p, s := c.p, c.session
	wake := func() {
		p.lock()
		defer p.unlock()
		s.changed.Broadcast()
	}
	defer context.AfterFunc(ctx, wake)()
	defer context.AfterFunc(p.ctx, wake)()
	p.startWrites()
	for !c.settled() {
		switch {
		case s.ended || p.closed:
			c.fail(errors.New("the session ended before the server answered"))
		case ctx.Err() != nil:
			c.send(wire.BuildCancellation(c.id, "the user gave up"))
			c.err = fmt.Errorf("the call was cancelled: %w", context.Cause(ctx))
		default:
			s.changed.Wait()
		}
	}
}
