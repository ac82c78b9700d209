// Package replay is the server of a recording. It answers a request only with what was recorded for an equal one, and any
// other request with an error: it never leaves a client waiting, and never guesses.
package replay

import (
	"fmt"
	"math"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Options says how to replay. The zero value replays, at once, what the server sent in every session.
type Options struct {
	Session     string   // use only this session of the recording
	Ignore      []string // paths in a request that need not match
	Speed       float64  // 1 keeps the recorded timing, 2 halves it, and 0 does not wait
	AsDelivered bool     // replay what the client got, faults included
	MissHint    string   // is added to the error for a request that was never recorded
	Log         zerolog.Logger
	Secrets     *secret.Set // are masked where an error quotes the start of a message
}

// Server serves any number of clients at once, each from the start of the recording.
type Server struct {
	options    Options
	recordings *transcript.Recordings
	index      *index
	greeting   *cue
	misses     atomic.Int64
	turnedAway atomic.Int64 // requests that were taken for probes of the revision, since the latest initialize
}

// Load reads whole recordings.
func Load(recordings *transcript.Recordings, o Options) (*Server, error) {
	if !(o.Speed >= 0) || math.IsInf(o.Speed, 0) {
		return nil, fmt.Errorf("%v is not a speed; use 1 for the recorded timing, 2 for twice as fast or 0 for no waiting", o.Speed)
	}
	ignore, err := jsondiff.ParsePaths(o.Ignore, "params")
	if err != nil {
		return nil, err
	}
	viewer := wire.Server
	if o.AsDelivered {
		viewer = wire.Client
	}
	conversations, err := transcript.Read(recordings, viewer, o.Session)
	if err != nil {
		return nil, err
	}
	if len(conversations) > 1 {
		o.Log.Debug().Msgf("answers come from %d conversations; --session picks one", len(conversations))
	}
	if conversations[0].HasGap {
		o.Log.Warn().Msg("the recording has a gap, so some requests or answers are missing from it")
	}
	s := &Server{options: o, recordings: recordings}
	var cues []*cue
	for i, c := range conversations {
		script := writeScript(c, o.AsDelivered)
		for _, cue := range script {
			cue.conversation = i
		}
		cues = append(cues, script[1:]...)
		if s.greeting == nil {
			s.greeting = script[0]
		}
	}
	s.index, err = newIndex(cues, ignore)
	return s, err
}

// Misses counts the requests, of all clients so far, for which the recording had no answer. A request of a later revision than
// the recording's may be a probe, and counts only while no initialize has followed it.
func (s *Server) Misses() int { return int(s.misses.Load() + s.turnedAway.Load()) }
