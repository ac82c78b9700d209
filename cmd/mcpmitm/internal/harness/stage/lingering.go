package stage

import (
	"context"
	"time"
)

const (
	// clientPatience is longer than any SDK takes to kill a server that does not end with its input.
	clientPatience = 12 * time.Second
	// lastSignalTime lets a signal arrive that the client sent just before its own end.
	lastSignalTime = 500 * time.Millisecond
)

// clientMayYetStop reports whether a server that has lingered for some time is still the client's to stop.
func (s *Stage) clientMayYetStop(lingered time.Duration) bool {
	if ended := s.clientEnded.Load(); ended != nil {
		return time.Since(*ended) < lastSignalTime
	}
	return lingered < clientPatience
}

// AwaitServers waits until every start of {server} has ended, which shows what a client that has ended left behind. The wait is
// limited, since a process that the client left may hold a server's input open.
func (s *Stage) AwaitServers(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lastSignalTime+3*s.grace)
	defer cancel()
	for s.openSessions.Load() > 0 && ctx.Err() == nil {
		time.Sleep(5 * time.Millisecond)
	}
}
