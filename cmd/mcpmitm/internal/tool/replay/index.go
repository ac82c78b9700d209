package replay

import (
	"errors"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// key is all that counts of a request or a notification.
type key struct {
	method       string
	notification bool
	revision     wire.Revision
	params       string // canonical
}

// entry holds the cues that share a key, in their recorded order.
type entry struct {
	key
	cues    []*cue
	answers []*answers // the same, by conversation
}

// index finds the recorded messages that equal a live one. It does not change once made.
type index struct {
	ignore   jsondiff.Paths // from the top of params
	entries  map[key]*entry
	byMethod map[string][]*entry // requests only
	redacted redactedIndex
	modern   bool // the recorded server served a modern request
}

func newIndex(cues []*cue, ignore jsondiff.Paths) (*index, error) {
	ignore, all := ignore.Under("params")
	if all {
		return nil, errors.New("ignoring all of params would make every call equal; name a part, such as params.arguments.time")
	}
	ignore = slices.Clip(append(ignore, []string{"_meta"}))
	x := &index{ignore: ignore, entries: make(map[key]*entry, len(cues)), byMethod: map[string][]*entry{}}
	for _, c := range cues {
		k := x.keyOf(c.Message)
		if call := c.call(); k.revision != "" && call != nil && call.Response != nil && call.Response.Message.Result != "" {
			x.modern = true
		}
		e := x.entries[k]
		if e == nil {
			e = &entry{key: k}
			x.entries[k] = e
			x.redacted.add(e)
			if !k.notification {
				x.byMethod[k.method] = append(x.byMethod[k.method], e)
			}
		}
		if len(e.cues) > 0 && e.cues[len(e.cues)-1].isReplaceable() {
			e.cues = e.cues[:len(e.cues)-1]
		}
		if len(e.cues) == 0 || !c.isReplaceable() {
			e.cues = append(e.cues, c)
		}
	}
	for _, e := range x.entries {
		e.answers = byConversation(e.cues)
	}
	return x, nil
}

func (c *cue) refused() bool { return c.call() != nil && transcript.TurnedAway(c.Call) }

// isReplaceable reports whether an equal request should be played in this one's place: HTTP refused it, or the recording stops
// before anything came of it.
func (c *cue) isReplaceable() bool {
	call := c.call()
	if call == nil {
		return false
	}
	nothingCame := call.Response == nil && len(c.steps) == 0 && c.exit == nil
	return c.refused() || nothingCame && !transcript.GaveUp(call) && len(call.Faults) == 0
}

func (x *index) keyOf(m *wire.Message) key {
	ignore := x.ignore
	if m.Method == "initialize" {
		ignore = append(ignore, []string{"clientInfo"})
	}
	params := jsondiff.Canonical(m.Params, ignore)
	// SDKs differ in whether they send what is empty.
	if rest, ok := strings.CutPrefix(params, `{"arguments":{},`); ok {
		params = "{" + rest
	} else if params == "" || params == "null" {
		params = "{}"
	}
	return key{m.Method, m.Kind == wire.Notification, m.Revision(), params}
}
