package sessions

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/order"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// What a History remembers of a model's calls.
const (
	maxToolUses    = 512 // the latest, unless it is told to keep everything; and always, of those that have no result
	maxCallsForUse = 64  // the first request and the latest ones, unless it is told to keep everything
)

// ToolUse is a call that a model asked an agent for, with the requests that the agent made for it. No id links the two, so a
// History pairs them by tool, arguments and order.
type ToolUse struct {
	ID   string // as in wire.Model's Call
	Tool string // the server's name for it

	AskedSeq, ToldSeq int64 // of its model.call and its model.result; ToldSeq is zero until the model has been told
	AskedAt, ToldAt   time.Time
	Asked, Told       *wire.Model // nil unless History.Keep is set

	// Calls are the agent's requests, in order: the tools/call, any retry or further round of it, and any request about the
	// task that it became. There are none if the agent never asked the server.
	Calls []*Call
	// Alike are the other uses that one of its requests fitted as well, such as equal calls that were asked for at once.
	// Only their order says which request was for which, so the agent may have paired them otherwise.
	Alike []*ToolUse

	arguments   argumentSet // as the model gave them
	sent        argumentSet // as the agent last sent them
	awaitsInput bool        // the latest answer was input_required
	task        uint64      // the hash of the id of the task that it became, or zero
}

// Last returns the latest of Calls, or nil.
func (u *ToolUse) Last() *Call {
	if len(u.Calls) == 0 {
		return nil
	}
	return u.Calls[len(u.Calls)-1]
}

// ToolUse returns the use that a model.call or a model.result is about, once Add has had the event. It returns nil for any
// other event, and for a result whose call is not known.
func (h *History) ToolUse(e *wire.Event) *ToolUse {
	if e.Model == nil || e.Type != wire.EventModelCall && e.Type != wire.EventModelResult {
		return nil
	}
	return h.uses.byID[e.Model.Call]
}

// toolUses holds a model's calls, oldest first.
type toolUses struct {
	byID   map[string]*ToolUse
	recent []*ToolUse
	open   []*ToolUse // those that have no result yet
}

func (h *History) addModelCall(e *wire.Event) {
	if e.Model == nil {
		return
	}
	use := &ToolUse{
		ID: strings.Clone(e.Model.Call), Tool: strings.Clone(e.Model.Tool), AskedSeq: e.Seq, AskedAt: e.Time,
		arguments: readArguments(e.Model.Arguments),
	}
	if h.Keep {
		use.Asked = e.Model
	}
	uses := &h.uses
	if uses.byID == nil {
		uses.byID = map[string]*ToolUse{}
	}
	uses.byID[use.ID] = use
	uses.recent = append(uses.recent, use)
	uses.open = append(uses.open, use)
	if len(uses.open) > maxToolUses {
		uses.open = slices.Delete(uses.open, 0, 1)
	}
	if len(uses.recent) > h.limit(maxToolUses) {
		uses.forgetOldest()
	}
}

func (uses *toolUses) forgetOldest() {
	oldest := uses.recent[0]
	uses.recent = slices.Delete(uses.recent, 0, 1)
	uses.close(oldest)
	oldest.Alike = nil // or a chain of them would keep every use in memory
	if uses.byID[oldest.ID] == oldest {
		delete(uses.byID, oldest.ID)
	}
}

func (uses *toolUses) close(use *ToolUse) {
	uses.open = slices.DeleteFunc(uses.open, func(other *ToolUse) bool { return other == use })
}

func (h *History) addModelResult(e *wire.Event) {
	use := h.ToolUse(e)
	if use == nil || use.ToldSeq != 0 {
		return
	}
	use.ToldSeq, use.ToldAt = max(e.Seq, 1), e.Time
	if h.Keep {
		use.Told = e.Model
	}
	h.uses.close(use)
}

// joinToolUse gives a client's request to the use for which it was made, if there is one.
func (h *History) joinToolUse(call *Call, m *wire.Message) {
	var use *ToolUse
	switch {
	case len(h.uses.open) == 0:
	case call.Method == "tools/call":
		use = h.uses.choose(call.Tool, m)
	case strings.HasPrefix(call.Method, "tasks/"):
		use = h.uses.withTask(m.Param("taskId").Str)
	}
	if use == nil {
		return
	}
	if len(use.Calls) >= h.limit(maxCallsForUse) {
		use.Calls = slices.Delete(use.Calls, 1, 2)
	}
	use.Calls = append(use.Calls, call)
	call.Use = use
}

func (uses *toolUses) withTask(id string) *ToolUse {
	task := hash(id)
	for _, use := range uses.open {
		if use.task == task {
			return use
		}
	}
	return nil
}

// candidate is a use for which a tools/call may have been made.
type candidate struct {
	use            *ToolUse
	missing, extra int  // the model's arguments that the request lacks, and the other way round
	expected       bool // the agent has a reason to make this request for it
}

func compareCandidates(a, b candidate) int {
	return cmp.Or(
		cmp.Compare(a.missing, b.missing),
		order.TrueFirst(a.expected, b.expected),
		cmp.Compare(a.extra, b.extra),
		order.TrueFirst(len(a.use.Calls) == 0, len(b.use.Calls) == 0),
	)
}

// choose returns the open use that a tools/call fits best, the oldest among equals, or nil.
func (uses *toolUses) choose(tool string, m *wire.Message) *ToolUse {
	sent := readArguments(m.Param("arguments").Raw)
	nextRound := m.Param("requestState").Exists() || m.Param("inputResponses").Exists()
	var candidates []candidate
	for _, use := range uses.open {
		// An agent may change the model's arguments, but it repeats a request as it first made it.
		if use.Tool != tool || len(use.Calls) > 0 && !slices.Equal(use.sent, sent) {
			continue
		}
		candidates = append(candidates, candidate{
			use: use, missing: use.arguments.notIn(sent), extra: sent.notIn(use.arguments), expected: use.expects(nextRound),
		})
	}
	if len(candidates) == 0 {
		return nil
	}
	best := slices.MinFunc(candidates, compareCandidates)
	for _, other := range candidates {
		fitsAsWell := other.use != best.use && other.missing == best.missing && other.extra <= best.extra
		if fitsAsWell && !slices.Contains(best.use.Alike, other.use) {
			best.use.Alike = append(best.use.Alike, other.use)
			other.use.Alike = append(other.use.Alike, best.use)
		}
	}
	best.use.sent, best.use.awaitsInput = sent, false
	return best.use
}

// expects reports whether a tools/call is due for the use: its first, its next round, or a retry of one that did not succeed.
func (u *ToolUse) expects(nextRound bool) bool {
	last := u.Last()
	switch {
	case last == nil:
		return !nextRound
	case last.Outcome == Succeeded:
		return u.awaitsInput
	}
	return last.Outcome != Waiting
}

// noteResult notes what a result that the agent got leaves it to do.
func (u *ToolUse) noteResult(result string) {
	resultType := gjson.Get(result, "resultType").Str
	u.awaitsInput = resultType == "input_required"
	id := gjson.Get(result, "task.taskId")
	if resultType == "task" {
		id = gjson.Get(result, "taskId")
	}
	if id.Exists() {
		u.task = hash(id.Str)
	}
}
