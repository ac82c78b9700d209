package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Connect opens a session and makes the handshake. To restart a server, Close its client and Connect again; giving the
// first client's Revision then saves the question of which era the server is of.
// It keeps trying, for up to the timeout, to reach an HTTP server.
func Connect(ctx context.Context, dial func() (Conn, error), options Options) (*Client, error) {
	for retry := NewBackoff(options.Timeout); ; {
		c, err := connect(ctx, dial, options)
		if !errors.Is(err, ErrUnreachable) || options.Once || strings.Contains(err.Error(), "certificate") || !retry.Wait(ctx, "") {
			return c, err
		}
	}
}

func connect(ctx context.Context, dial func() (Conn, error), options Options) (*Client, error) {
	conn, err := dial()
	if err != nil {
		return nil, err
	}
	c := New(conn, options)
	if options.Revision == "" || options.Revision == wire.Jul26 {
		if err = c.discover(ctx); err == nil {
			return c, nil
		}
		// Some servers do not survive a first request that they do not know, so the older handshake gets a fresh one.
		if options.Revision == "" && ctx.Err() == nil && !errors.Is(err, ErrBusy) {
			c.Close()
			options.Revision = wire.Nov25
			return connect(ctx, dial, options)
		}
	} else if err = c.Initialize(ctx); err == nil {
		return c, nil
	}
	if errors.Is(err, ErrClosed) && c.process() != nil {
		err = fmt.Errorf("%w: %s", err, c.Obituary())
	}
	c.Close()
	return nil, fmt.Errorf("the handshake in revision %s failed: %w", cmp.Or(options.Revision, wire.Jul26), err)
}

func (c *Client) discover(ctx context.Context) error {
	c.Revision = wire.Jul26
	reply := c.Call(ctx, "server/discover", "")
	if err := reply.failure(); err != nil {
		return err
	}
	if versions := reply.Result("supportedVersions").Raw; !strings.Contains(versions, string(wire.Jul26)) {
		return fmt.Errorf("%w: it supports %s", ErrRefused, human.Clip(cmp.Or(versions, "other revisions"), 200))
	}
	c.Capabilities = reply.Result("capabilities").Raw
	return nil
}

// Initialize makes the legacy handshake, offering the client's revision and taking the server's.
func (c *Client) Initialize(ctx context.Context) error {
	reply := c.Call(ctx, "initialize", InitializeParams(c.Revision))
	if err := reply.failure(); err != nil {
		return err
	}
	if agreed := wire.Revision(reply.Result("protocolVersion").Str); agreed != "" && agreed < wire.Jul26 {
		c.Revision = agreed
	}
	c.Capabilities = reply.Result("capabilities").Raw
	c.Send(Initialized)
	return nil
}
