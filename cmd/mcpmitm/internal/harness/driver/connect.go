package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/mcphttp"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Connect opens a session and makes the handshake. To restart a server, Close its client and Connect again; giving the
// first client's Revision then saves the question of which era the server is of.
// It keeps trying, for up to the timeout, to reach an HTTP server.
func Connect(ctx context.Context, dial func() (Conn, error), options Options) (*Client, error) {
	retry := NewBackoff(options.Timeout)
	for {
		c, err := connect(ctx, dial, options)
		again := !options.Once && mayComeUp(err) && retry.Wait(ctx, "")
		if !again {
			return c, err
		}
	}
}

// ConnectAndList is Connect, and then Tools. If there is no error, the caller must close the client.
func ConnectAndList(ctx context.Context, dial func() (Conn, error), options Options) (*Client, []Tool, error) {
	c, err := Connect(ctx, dial, options)
	if err != nil {
		return nil, nil, err
	}
	tools, err := c.Tools(ctx)
	if err != nil {
		c.Close()
		return nil, tools, err
	}
	return c, tools, nil
}

// mayComeUp reports whether an error is that of an HTTP server that may only be slow to start.
func mayComeUp(err error) bool {
	unreachable, ok := errors.AsType[*mcphttp.UnreachableError](err)
	return ok && !unreachable.BadCertificate()
}

func connect(ctx context.Context, dial func() (Conn, error), options Options) (*Client, error) {
	conn, err := dial()
	if err != nil {
		return nil, err
	}
	c := New(conn, options)
	switch {
	case options.Revision == "":
		err = c.probe(ctx)
	case options.Revision.Has(wire.Stateless):
		err = c.discover(ctx, []wire.Revision{options.Revision})
	default:
		err = c.Initialize(ctx)
	}
	if err == nil {
		return c, nil
	}
	// Some servers do not survive a first request that they do not know, so the older handshake gets a fresh connection.
	if options.Revision == "" && ctx.Err() == nil && !errors.Is(err, ErrBusy) {
		c.Close()
		options.Revision = wire.LatestWith(wire.Handshake)
		return connect(ctx, dial, options)
	}
	if errors.Is(err, ErrClosed) && c.process() != nil {
		err = fmt.Errorf("%w: %s", err, c.ExitSummary())
	}
	c.Close()
	return nil, fmt.Errorf("the handshake in revision %s failed: %w", c.Revision, err)
}

// probe is discover for a server of either era. One of the older era may leave it unanswered.
func (c *Client) probe(ctx context.Context) error {
	if c.options.ProbeTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.options.ProbeTimeout)
		defer cancel()
	}
	return c.discover(ctx, wire.RevisionsWith(wire.Stateless))
}

// discover settles on the newest of some stateless revisions, given oldest first, that the server supports.
func (c *Client) discover(ctx context.Context, candidates []wire.Revision) error {
	c.Revision = candidates[len(candidates)-1]
	reply := c.Call(ctx, "server/discover", "")
	supported := reply.Result("supportedVersions")
	if reply.Code() == wire.CodeUnsupportedVersion {
		supported = gjson.Get(reply.Message.Error, "data.supported")
	}
	err := reply.failure()
	if err == nil && lists(supported, c.Revision) {
		c.Capabilities = reply.Result("capabilities").Raw
		return nil
	}
	older := slices.DeleteFunc(candidates[:len(candidates)-1], func(r wire.Revision) bool { return !lists(supported, r) })
	switch {
	case len(older) > 0:
		return c.discover(ctx, older)
	case err != nil:
		return err
	}
	return fmt.Errorf("%w: it supports %s", ErrRefused, c.options.Secrets.Clip(cmp.Or(supported.Raw, "other revisions"), 200))
}

func lists(revisions gjson.Result, r wire.Revision) bool {
	return slices.ContainsFunc(revisions.Array(), func(listed gjson.Result) bool { return listed.Str == string(r) })
}

// Initialize makes the legacy handshake, offering the client's revision and taking the server's.
func (c *Client) Initialize(ctx context.Context) error {
	reply := c.Call(ctx, "initialize", initializeParams(c.Revision, c.declared()))
	if err := reply.failure(); err != nil {
		return err
	}
	if agreed := wire.Revision(reply.Result("protocolVersion").Str); agreed != "" && !agreed.Has(wire.Stateless) {
		c.Revision = agreed
	}
	c.Capabilities = reply.Result("capabilities").Raw
	c.Send(Initialized)
	return nil
}
