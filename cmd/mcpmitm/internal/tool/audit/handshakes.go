package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// handshake is the offer of one revision to a fresh session.
type handshake struct {
	revision wire.Revision
	session  string
	agreed   wire.Revision // empty if it failed, or has not been made
	err      error
}

func (h *handshake) made() bool { return h.agreed != "" || h.err != nil }

// connect returns nil if the handshake fails.
func (b *Basics) connect(ctx context.Context, h *handshake) *driver.Client {
	dial := func() (driver.Conn, error) {
		conn, err := b.rig.Dial(nil)
		if err == nil {
			h.session = conn.Session()
		}
		return conn, err
	}
	c, err := driver.Connect(ctx, dial, driver.Options{Revision: h.revision, Timeout: b.Timeout, Secrets: b.rig.Invocation.Secrets})
	h.err = err
	if err == nil {
		h.agreed = c.Revision
	}
	return c
}

// connectNewest returns a session in the newest revision that the server speaks. The newest with a handshake is offered first,
// since most servers answer it, and so show how long they take to start.
func (b *Basics) connectNewest(ctx context.Context) (*driver.Client, error) {
	if b.Revision != "" {
		return b.connectChosen(ctx)
	}
	for _, revision := range slices.Backward(wire.Revisions()) {
		b.handshakes = append(b.handshakes, &handshake{revision: revision})
	}
	usual := b.handshakes[slices.IndexFunc(b.handshakes, func(h *handshake) bool { return h.revision.Has(wire.Handshake) })]
	began := time.Now()
	first := b.connect(ctx, usual)
	patience := b.Timeout
	if first != nil {
		patience = min(patience, 2*time.Since(began)+time.Second)
		b.twice = b.runsTwice(ctx, first.Revision)
	}
	if first != nil && !b.twice {
		listAndClose(ctx, first)
		first = nil
	}
	c := b.connectStateless(ctx, patience)
	if c != nil && first != nil {
		listAndClose(ctx, first)
	}
	if c == nil && first == nil && (usual.err == nil || declined(usual.err)) {
		c = b.connectLegacy(ctx)
	}
	c = cmp.Or(c, first)
	if c == nil {
		return nil, cmp.Or(ctx.Err(), usual.err)
	}
	return c, nil
}

// connectStateless has its own limit, since an older server may leave the question unanswered.
func (b *Basics) connectStateless(ctx context.Context, patience time.Duration) *driver.Client {
	for _, h := range b.handshakes {
		if !h.revision.Has(wire.Stateless) {
			continue
		}
		limited, stop := context.WithTimeout(ctx, patience)
		c := b.connect(limited, h)
		stop()
		if c != nil {
			return c
		}
	}
	return nil
}

// connectLegacy offers the revisions that have not failed yet, the newest first.
func (b *Basics) connectLegacy(ctx context.Context) *driver.Client {
	for _, h := range b.handshakes {
		if h.err != nil || ctx.Err() != nil {
			continue
		}
		if c := b.connect(ctx, h); c != nil {
			return c
		}
	}
	return nil
}

// runsTwice reports whether a second process works while the first runs. It has a proxy of its own, because a server that
// holds a port or a lock is not at fault for failing then.
func (b *Basics) runsTwice(ctx context.Context, revision wire.Revision) bool {
	if b.Serial || b.target.URL != "" {
		return false
	}
	apart, err := proxy.New(proxy.Options{Target: b.target, Secrets: b.rig.Invocation.Secrets})
	if err != nil {
		return false
	}
	defer apart.Close()
	dial := func() (driver.Conn, error) { return apart.Dial(nil) }
	c, _, err := driver.ConnectAndList(ctx, dial, driver.Options{Revision: revision, Timeout: b.Timeout})
	if err == nil {
		c.Close()
	}
	return err == nil
}

func listAndClose(ctx context.Context, c *driver.Client) {
	_, _ = listDefinitions(ctx, c) // the checks say what is wrong with them
	c.Close()
}

func (b *Basics) connectChosen(ctx context.Context) (*driver.Client, error) {
	h := &handshake{revision: b.Revision}
	b.handshakes = []*handshake{h}
	c := b.connect(ctx, h)
	if c != nil && h.agreed != h.revision {
		c.Close()
		return nil, fmt.Errorf("the server answered revision %s with %s; choose that, or leave out --revision", h.revision, h.agreed)
	}
	b.twice = c != nil && b.runsTwice(ctx, h.revision)
	b.notTested = append(b.notTested, wire.NotTested{What: "the other revisions", Why: "one was chosen", Enable: "no --revision"})
	return c, h.err
}

// declined reports whether a handshake's error may mean only that the server does not have the revision.
func declined(err error) bool {
	return errors.Is(err, driver.ErrRefused) && driver.StatusOf(err) != http.StatusUnauthorized
}

// tryOtherRevisions fails if the server has stopped letting us in.
func (b *Basics) tryOtherRevisions(ctx context.Context) error {
	var all sync.WaitGroup
	for _, h := range b.handshakes {
		if h.made() || ctx.Err() != nil {
			continue
		}
		all.Go(func() {
			if c := b.connect(ctx, h); c != nil {
				listAndClose(ctx, c)
			}
		})
		if !b.twice {
			all.Wait()
		}
	}
	all.Wait()
	for _, h := range b.handshakes {
		lockedOut := driver.StatusOf(h.err) == http.StatusUnauthorized || errors.Is(h.err, driver.ErrUnreachable)
		if lockedOut && h.revision.Has(wire.Handshake) {
			return h.err
		}
	}
	return nil
}

// offered returns the revisions that the server agreed to, when they were offered or in the place of another.
func (b *Basics) offered() []wire.Revision {
	var offered []wire.Revision
	for _, revision := range wire.Revisions() {
		if slices.ContainsFunc(b.handshakes, func(h *handshake) bool { return h.agreed == revision }) {
			offered = append(offered, revision)
		}
	}
	return offered
}

// onlyDeclinesRevision reports whether a finding is about no more than a revision that a working server does not offer.
// Clients expect the question about a stateless one to be refused in any way, and the others to be answered.
func (b *Basics) onlyDeclinesRevision(f wire.Finding) bool {
	i := slices.IndexFunc(b.handshakes, func(h *handshake) bool { return h.session == f.Session && h.err != nil })
	if i < 0 || b.Newest == "" {
		return false
	}
	h := b.handshakes[i]
	if strings.HasPrefix(f.ID, "connect.") {
		return h.revision.Has(wire.Stateless) || declined(h.err)
	}
	return h.revision.Has(wire.Stateless) && slices.Contains([]string{"server.unresponsive", "rpc.unanswered"}, f.ID)
}

// revisions returns the handshakes that were made, oldest revision first.
func (b *Basics) revisions() []report.Handshake {
	rows := []report.Handshake{}
	for _, h := range slices.Backward(b.handshakes) {
		row := report.Handshake{Revision: h.revision, Offered: slices.Contains(b.offered(), h.revision)}
		switch {
		case row.Offered:
		case !h.made(), errors.Is(h.err, context.Canceled):
			continue
		case errors.Is(h.err, context.DeadlineExceeded):
			row.Note = "no answer"
		case driver.StatusOf(h.err) != 0:
			row.Note = fmt.Sprint("the server refused with status ", driver.StatusOf(h.err))
		case h.err != nil:
			row.Note = human.Clip(cmp.Or(errors.Unwrap(h.err), h.err).Error(), 120)
		default:
			row.Note = "it answered with " + human.Clip(string(h.agreed), 40)
		}
		rows = append(rows, row)
	}
	return rows
}
