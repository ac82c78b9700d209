package mutate

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/oauth"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file aims faults at the steps of a sign-in. A fault with step= sees only those, and one without it sees none.

func stepNames() (names []string) {
	for _, step := range oauth.Steps {
		names = append(names, string(step))
	}
	return names
}

// readStep refuses what cannot be done to a step, whose request and response are no messages.
func (s *Spec) readStep() error {
	s.step = s.text("step")
	if s.step == "" {
		return nil
	}
	if !s.fault.atSteps {
		var able []string
		for _, f := range catalogue {
			if f.atSteps {
				able = append(able, f.Name)
			}
		}
		return &KeyError{"step", errors.New("it acts on messages, and a step of a sign-in has none; use " + strings.Join(able, ", "))}
	}
	for _, key := range []string{"method", "tool", "where", "from"} {
		if slices.ContainsFunc(s.words, func(word string) bool { return strings.HasPrefix(word, key+"=") }) {
			return &KeyError{key, fmt.Errorf("%s chooses a message, and a step of a sign-in has none; leave it out", key)}
		}
	}
	switch {
	case s.on == wire.Notification:
		return &KeyError{"on", errors.New("a step of a sign-in has no notification; use on=request or on=response")}
	case s.form().needs == byteStream:
		return &KeyError{"as", fmt.Errorf("as=%s needs a message, and a step of a sign-in has none; leave it out", s.text("as"))}
	}
	return nil
}

// AimsAtSteps reports whether a fault might touch a step of a sign-in.
//
// Deprecated: Only mcpmitm's own packages need this.
func (e *Engine) AimsAtSteps() bool {
	return slices.ContainsFunc(e.active, func(f *activeFault) bool { return f.step != "" && !f.finished() })
}

// Step steps the faults with the request of a sign-in's step, or with its response if that is from the server. The actions'
// packets have the Step and the Stream, and no message. A fault may delay the packet, or drop it.
//
// Deprecated: Only mcpmitm's own packages need this.
func (e *Engine) Step(step, stream string, from wire.Side, now time.Time) []Action {
	e.begin(now)
	e.chain(0, Packet{From: from, Link: e.linkOf(Exchange{}), Stream: stream, Step: step})
	return e.out
}

// sees reports whether a packet is of the sort that the fault is aimed at.
func (f *activeFault) sees(p *Packet) bool { return f.step == p.Step }
