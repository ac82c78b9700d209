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
	patience := b.Timeout
	if c := b.connect(ctx, usual); c != nil {
		patience = min(patience, 2*time.Since(began)+time.Second)
		listAndClose(ctx, c) // before the next starts, since a server may not be able to run twice at once
	}
	for _, h := range b.handshakes {
		var c *driver.Client
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case h.revision.Has(wire.Stateless): // an older server may leave the question unanswered
			limited, stop := context.WithTimeout(ctx, patience)
			c = b.connect(limited, h)
			stop()
		case usual.err != nil && !declined(usual.err):
			return nil, usual.err
		case h.err == nil:
			c = b.connect(ctx, h)
		}
		if c != nil {
			return c, nil
		}
	}
	return nil, usual.err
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
	b.notTested = append(b.notTested, wire.NotTested{What: "the other revisions", Why: "one was chosen", Enable: "no --revision"})
	return c, h.err
}

// declined reports whether a handshake's error may mean only that the server does not have the revision.
func declined(err error) bool {
	return errors.Is(err, driver.ErrRefused) && driver.StatusOf(err) != http.StatusUnauthorized
}

func (b *Basics) tryOtherRevisions(ctx context.Context) {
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
		if !b.Overlaps {
			all.Wait()
		}
	}
	all.Wait()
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
		case h.err != nil:
			row.Note = human.Clip(cmp.Or(errors.Unwrap(h.err), h.err).Error(), 120)
		default:
			row.Note = "it answered with " + human.Clip(string(h.agreed), 40)
		}
		rows = append(rows, row)
	}
	return rows
}
