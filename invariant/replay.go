package invariant

import (
	"strconv"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var replayMiss = &Check{
	ID: "replay.miss", Severity: wire.Error, Basis: wire.Practice, Fatal: true, Side: wire.Client,
	Rule:   "A client of `mcpmitm replay` asks only what the recording can answer.",
	Except: "A probe; `ping`; a handshake that differs; a request that a fault changed; an error that was itself recorded.",
	Hint:   "record again, or use --ignore PATH for a value that may vary",
}

// judgeReplayed reports a request that replay, playing the server, has marked as one that it has no answer for.
func (p *peer) judgeReplayed(m *message, r *request) {
	if !p.ours || r.Note.faulted || dig(m.Error, "data", "miss") != "true" {
		return
	}
	explanation, _ := strings.CutPrefix(text(dig(m.Error, "message")), "mcpmitm replay: ")
	explanation, _, _ = strings.Cut(explanation, ". Record again") // the hint says that
	v := violation{check: replayMiss, revision: r.Note.revision, place: requestPlace(r), cause: strconv.FormatUint(digest(explanation), 16)}
	p.other().reportViolation(v, "replay had no answer for %s: %s", describe(r), explanation)
}
