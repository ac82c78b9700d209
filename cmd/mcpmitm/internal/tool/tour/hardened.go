package tour

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// hardened trusts nothing about the connection. Its ids cannot be guessed, every wait has a limit, a response counts only
// for the open call with exactly its id, and a call is repeated only if the server says that this is safe.
type hardened struct {
	*connection
	patience time.Duration
	strays   int
}

func (h *hardened) add(ctx context.Context, sums []Sum) error {
	// The first answer also waits for the server to start.
	if _, err := h.call(ctx, "initialize", initialize, 2*h.patience); err != nil {
		return err
	}
	if err := h.initialized(); err != nil {
		return err
	}
	// Without the list, nothing is known to be safe to repeat.
	list, _ := h.call(ctx, "tools/list", "{}", h.patience)
	hints := gjson.Get(list, `tools.#(name=="`+tool+`").annotations`)
	repeatable := hints.Get("readOnlyHint").Type == gjson.True || hints.Get("idempotentHint").Type == gjson.True
	for i := range sums {
		result, err := h.call(ctx, "tools/call", sums[i].params(), h.patience)
		if repeatable && errors.Is(err, errSlow) {
			result, err = h.call(ctx, "tools/call", sums[i].params(), h.patience)
		}
		sums[i].take(result, err)
	}
	return nil
}

func (h *hardened) call(ctx context.Context, method, params string, limit time.Duration) (string, error) {
	id := wire.ID(wire.Quote(rand.Text()))
	if err := h.request(id, method, params); err != nil {
		return "", err
	}
	timeout := time.After(limit)
	for {
		m, err := h.response(ctx, timeout)
		switch {
		case errors.Is(err, errSlow) && method != "initialize":
			return "", errors.Join(err, h.send(wire.BuildCancellation(id, "timed out")))
		case err != nil:
			return "", err
		case m.ID.Key() == id:
			return resultOf(m)
		}
		h.strays++
	}
}
