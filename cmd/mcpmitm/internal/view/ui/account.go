package ui

import (
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/display"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/playback"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// How many bytes are judged of recordings that do not end with their account: of each, and in one scan of the list.
const (
	judgedOfEach = 4 << 20
	judgedInScan = 8 << 20
)

// accountLine says how one session went, or several.
type accountLine struct {
	Text    string `json:"text"`
	Word    string `json:"word"`
	Tone    string `json:"tone"` // a class of tag
	Wrong   bool   `json:"wrong"`
	Session string `json:"session,omitempty"`
	Seq     int64  `json:"seq,omitempty"` // where it went wrong
}

func lineOf(line display.AccountLine) accountLine {
	l := accountLine{Text: human.Printable(line.Text), Word: string(line.Outcome), Tone: "plain", Session: line.Session, Seq: line.Seq}
	switch line.Outcome {
	case wire.OutcomeFailed:
		l.Tone, l.Wrong = "failed", true
	case wire.OutcomeFaulted:
		l.Tone, l.Wrong = "fault", true
	case wire.OutcomeUnfinished, wire.OutcomeFlawed:
		l.Tone, l.Wrong = "doubtful", true
	case wire.OutcomeWorked, wire.OutcomeOpen:
		l.Tone = "good"
	}
	return l
}

// A file without an end leaves open whether its proxy runs, and the account of a session that waits says so.
const stillWaiting = ", and the session is still open or mcpmitm was killed"

var withoutDoubt = strings.NewReplacer(
	stillWaiting, "",
	"; it is still open, or mcpmitm was killed", "",
	"went unused: ", "is unused: ",
	"had not ended: ", "is open: ",
	"had not ended", "still open", // where sessions are counted
)

// whileRunning rewords a line for a proxy that runs. A session that waits for an answer, as any does during a call, has not gone wrong.
func (l accountLine) whileRunning() accountLine {
	if l.Word == string(wire.OutcomeUnfinished) && strings.Contains(l.Text, stillWaiting) {
		l.Text = strings.Replace(l.Text, wire.OutcomeUnfinished.Phrase(), "is waiting", 1)
		l.Word, l.Tone, l.Wrong = "waiting", "plain", false
	}
	l.Text = withoutDoubt.Replace(l.Text)
	return l
}

// addAccounts tells the account of one session, or of all if that is "", and notes which sessions went wrong.
func (s *summary) addAccounts(accounts []wire.Account, session string, running bool) {
	s.Accounts, s.Told, s.Troubled = accounts, tell(accounts, session), map[string]string{}
	for _, a := range accounts {
		line := lineOf(display.AccountLine{Text: a.Message, Outcome: a.Outcome})
		if running {
			line = line.whileRunning()
		}
		if line.Wrong && a.Session != "" {
			s.Troubled[a.Session] = line.Word
		}
	}
	if running {
		for i, line := range s.Told {
			s.Told[i] = line.whileRunning()
		}
	}
}

// tell words the account of one session, or of all if that is "".
func tell(accounts []wire.Account, session string) []accountLine {
	if session != "" {
		accounts = slices.DeleteFunc(slices.Clone(accounts), func(a wire.Account) bool { return a.Session != session })
	}
	var lines []accountLine
	for _, line := range display.Accounts(accounts) {
		lines = append(lines, lineOf(line))
	}
	return lines
}

// glanceAt gives each past recording its worst account. Those that it has no time for are left to the next scan.
func glanceAt(sources []source) {
	var judgedSoFar int64
	for i := range sources {
		s := &sources[i]
		if s.Live || s.glanced || s.Size == 0 || judgedSoFar >= judgedInScan {
			continue
		}
		account, judged, err := playback.Glance(s.File, judgedOfEach)
		s.glanced = true
		judgedSoFar += judged
		if err == nil { // or else opening it says why
			s.Account = &tell([]wire.Account{account}, "")[0]
		}
	}
}
