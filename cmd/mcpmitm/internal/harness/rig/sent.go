package rig

import (
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// When the log of sent messages passes either limit, it forgets its older half.
const (
	maxSent      = 4096
	maxSentBytes = 16 << 20
)

// sentLog holds the latest messages of the clients, oldest first.
type sentLog struct {
	messages []sentMessage
	bytes    int
}

type sentMessage struct {
	wire.Place
	raw string
}

func (l *sentLog) add(at wire.Place, raw string) {
	if len(l.messages) == maxSent || l.bytes > maxSentBytes {
		half := len(l.messages) / 2
		for _, m := range l.messages[:half] {
			l.bytes -= len(m.raw)
		}
		l.messages = slices.Delete(l.messages, 0, half)
	}
	l.messages = append(l.messages, sentMessage{at, strings.Clone(raw)})
	l.bytes += len(raw)
}

// Sent returns at most n of the messages that clients sent after a mark: the last that have been seen, oldest first.
func (r *Rig) Sent(since Mark, n int) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var sent []string
	for _, m := range r.sent.messages[max(len(r.sent.messages)-n, 0):] {
		if m.Seq > since.seq {
			sent = append(sent, m.raw)
		}
	}
	return sent
}

// Locate returns where a client last sent a message after a mark, in any session if none is named. If it finds none, it
// returns the latest event of any session, and false.
func (r *Rig) Locate(since Mark, session, raw string) (wire.Place, bool) {
	r.Sync()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range slices.Backward(r.sent.messages) {
		if m.Seq > since.seq && m.raw == raw && (session == "" || session == m.Session) {
			return m.Place, true
		}
	}
	return r.latest, false
}
