package tour

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// naive works perfectly as long as the connection does. It counts its ids up, keeps every response, takes any whose id
// it has issued for the answer that it is waiting for, and never gives a call up.
type naive struct {
	*connection
	patience time.Duration
	last     int
	kept     []wire.Message
}

func (n *naive) add(ctx context.Context, sums []Sum) error {
	if _, err := n.call(ctx, "initialize", initialize, nil); err != nil {
		return err
	}
	if err := n.initialized(); err != nil {
		return err
	}
	for i := range sums {
		sums[i].take(n.call(ctx, "tools/call", sums[i].params(), time.After(n.patience)))
	}
	// Slow calls were only put off: surely their answers are on the way.
	for i := range sums {
		if errors.Is(sums[i].Err, errSlow) {
			sums[i].take(n.await(ctx, nil))
		}
	}
	return nil
}

func (n *naive) call(ctx context.Context, method, params string, timeout <-chan time.Time) (string, error) {
	n.last++
	if err := n.request(wire.ID(strconv.Itoa(n.last)), method, params); err != nil {
		return "", err
	}
	return n.await(ctx, timeout)
}

func (n *naive) await(ctx context.Context, timeout <-chan time.Time) (string, error) {
	for {
		if i := slices.IndexFunc(n.kept, n.issued); i >= 0 {
			m := n.kept[i]
			n.kept = slices.Delete(n.kept, i, i+1)
			return resultOf(m)
		}
		m, err := n.response(ctx, timeout)
		if err != nil {
			return "", err
		}
		n.kept = append(n.kept, m)
	}
}

func (n *naive) issued(m wire.Message) bool {
	id, err := strconv.Atoi(string(m.ID))
	return err == nil && id <= n.last
}
