package verify

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// lateness is how long a request waits for a prompt that came before it in the recording, and may have been its cause.
const lateness = time.Second

// prompts deals with what the server says of its own accord: its requests, and its news that something has changed.
type prompts struct {
	mu       sync.Mutex
	recorded []*transcript.Call // the server's requests
	asked    map[*transcript.Call]wire.Message
	extra    []wire.Message // live requests beyond the recorded ones
	owed     map[string]int // by method, how many more the recorded server had sent by now
	arrived  chan struct{}
}

func newPrompts(steps []*transcript.Step) *prompts {
	p := &prompts{asked: map[*transcript.Call]wire.Message{}, owed: map[string]int{}, arrived: make(chan struct{}, 1)}
	for _, s := range steps {
		if s.From == wire.Server && s.Message.Kind == wire.Request && s.Message.Method != "ping" {
			p.recorded = append(p.recorded, s.About)
		}
	}
	return p
}

func isPrompt(m *wire.Message) bool {
	return m.Kind == wire.Request && m.Method != "ping" || strings.HasSuffix(m.Method, "/list_changed") ||
		m.Method == "notifications/subscriptions/acknowledged"
}

// expect is given the recorded server's messages in turn, and hear the live server's.
func (p *prompts) expect(step *transcript.Step) { p.count(&step.Message, 1) }

func (p *prompts) hear(m *wire.Message) { p.count(m, -1) }

func (p *prompts) count(m *wire.Message, n int) {
	if !isPrompt(m) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.owed[m.Method] += n
	if p.owed[m.Method] == 0 {
		delete(p.owed, m.Method)
	}
	select {
	case p.arrived <- struct{}{}:
	default:
	}
}

// catchUp waits a little for the prompts that are owed, and then writes them off.
func (p *prompts) catchUp(ctx context.Context, ended <-chan struct{}) {
	ctx, cancel := context.WithTimeout(ctx, lateness)
	defer cancel()
	for p.behind(ctx.Err() != nil) {
		select {
		case <-p.arrived:
		case <-ctx.Done():
		case <-ended:
			return
		}
	}
}

func (p *prompts) behind(writeOff bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for method, n := range p.owed {
		if n > 0 && !writeOff {
			return true
		} else if n > 0 {
			delete(p.owed, method)
		}
	}
	return false
}

var meta = jsondiff.Paths{{"_meta"}}

// answer replies to a request of the server as the recorded client did: to an equal request if there is one left, or else
// to the next of the same method.
func (p *prompts) answer(m *wire.Message) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	params := jsondiff.Canonical(m.Params, meta)
	var match, last *transcript.Call
	for _, call := range p.recorded {
		if _, used := p.asked[call]; call.Request.Message.Method != m.Method {
			continue
		} else if last = call; used {
			continue
		}
		if jsondiff.Canonical(call.Request.Message.Params, meta) == params {
			match = call
			break
		}
		if match == nil {
			match = call
		}
	}
	if match != nil {
		p.asked[match] = *m
	} else if match = last; !isRoutine(m.Method) {
		p.extra, match = append(p.extra, *m), nil
	}
	if match == nil || match.Answer == nil {
		return driver.Answer(m)
	}
	return wire.OneLine(transcript.Replace(match.Answer.Message.Raw, "id", string(m.ID)))
}

// isRoutine reports whether a server may make a request any number of times, or never, and still be the same server.
func isRoutine(method string) bool {
	return slices.Contains([]string{"ping", "roots/list", "tasks/get"}, method)
}
