package model

import (
	"context"
	"crypto/sha256"
	"strings"
	"time"
)

const (
	// Two conversations may begin with the same request. If the agent acts on the answer to the first within this time,
	// the second is no retry.
	retryPatience = 2 * time.Second
	retryPoll     = 10 * time.Millisecond
)

type fingerprint [sha256.Size]byte

// opening is the latest answer to a first request, and the client's traffic when it was given.
type opening struct {
	turn     *turn
	messages int
	calls    int // of the turn's first tool
}

// open answers a first request: with a new conversation, or as before if it is a retry. It may release mu for a while.
func (m *Model) open(ctx context.Context, r *request) *turn {
	key := fingerprint(sha256.Sum256([]byte(r.api + r.history + namesOf(r.tools))))
	var earlier *opening
	var deadline time.Time
	for m.openings[key] != nil && !m.wasActedOn(m.openings[key]) {
		if m.openings[key] != earlier {
			earlier, deadline = m.openings[key], time.Now().Add(retryPatience)
		}
		if len(earlier.turn.calls) == 0 || time.Now().After(deadline) {
			return earlier.turn
		}
		m.mu.Unlock()
		stillWanted := sleep(ctx, retryPoll)
		m.mu.Lock()
		if !stillWanted {
			return earlier.turn
		}
	}
	o := &opening{turn: m.nextTurn(r, m.matchOffer(r), m.begin()), messages: m.traffic.messageCount()}
	if len(o.turn.calls) > 0 {
		o.calls = m.traffic.callCount(o.turn.calls[0].Tool)
	}
	m.openings[key] = o
	return o.turn
}

func (m *Model) wasActedOn(o *opening) bool {
	if len(o.turn.calls) == 0 {
		return m.traffic.messageCount() > o.messages
	}
	return o.turn.next != nil || m.traffic.callCount(o.turn.calls[0].Tool) > o.calls
}

func namesOf(tools []offeredTool) string {
	var names strings.Builder
	for _, tool := range tools {
		names.WriteString(tool.fullName() + "\n")
	}
	return names.String()
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
