package display

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fatih/color"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// maxAccountLines is how many of the sessions that went wrong are told of one by one.
const maxAccountLines = 5

// AccountLine tells of one session or sums up several. Outcome is the worst among them.
type AccountLine struct {
	Text    string
	Outcome wire.Outcome
	Session string // the first that it tells of; empty if it only counts them
	Seq     int64  // where that went wrong, or 0
}

// Paint returns the line in the colour of its outcome.
func (l AccountLine) Paint(colour bool) string {
	switch l.Outcome {
	case wire.OutcomeFailed:
		return Paint(colour, l.Text, color.FgRed)
	case wire.OutcomeWorked:
		return Paint(colour, l.Text, color.FgGreen)
	}
	return Paint(colour, l.Text, color.FgYellow)
}

// Accounts words accounts, given the worst first: a line for each way in which sessions went wrong, and one for the rest.
func Accounts(accounts []wire.Account) []AccountLine {
	var told, rest []wire.Account
	var alike []int // for each of told, how many more sessions went the same way
	for _, a := range accounts {
		i := slices.IndexFunc(told, func(b wire.Account) bool {
			return a.Outcome == b.Outcome && a.Side == b.Side && a.Message == b.Message && a.Said == b.Said
		})
		switch {
		case i >= 0:
			alike[i] += a.Count
		case wentWell(a) || len(told) == maxAccountLines:
			rest = append(rest, a)
		default:
			told, alike = append(told, a), append(alike, 0)
		}
	}
	var lines []AccountLine
	for i, a := range told {
		line := accountLine(a)
		if alike[i] > 0 {
			line.Text += " The same goes for " + human.Count(alike[i], "other session") + "."
		}
		lines = append(lines, line)
	}
	switch {
	case len(rest) == 1:
		lines = append(lines, accountLine(rest[0]))
	case len(rest) > 1 && len(told) > 0:
		lines = append(lines, AccountLine{Text: "Of the other sessions, " + countOutcomes(rest) + ".", Outcome: rest[0].Outcome})
	case len(rest) > 1 && rest[0].Outcome == wire.OutcomeUnused:
		first := accountLine(rest[0])
		first.Text += " No other session was used either."
		lines = append(lines, first)
	case len(rest) > 1:
		lines = append(lines, AccountLine{Text: "Nothing went wrong: of the sessions, " + countOutcomes(rest) + ".", Outcome: rest[0].Outcome})
	}
	return lines
}

func wentWell(a wire.Account) bool {
	return a.Outcome == wire.OutcomeWorked || a.Outcome == wire.OutcomeOpen || a.Outcome == wire.OutcomeUnused
}

func accountLine(a wire.Account) AccountLine {
	line := AccountLine{Text: a.String(), Outcome: a.Outcome, Session: a.Session, Seq: a.Seq}
	if a.Recording != "" {
		line.Text = a.Recording + ": " + line.Text
	}
	return line
}

// countOutcomes returns words such as "12 worked, 1 went unused".
func countOutcomes(accounts []wire.Account) string {
	var parts []string
	sessions := 0
	for i, a := range accounts {
		sessions += max(a.Count, 1)
		if i+1 == len(accounts) || accounts[i+1].Outcome != a.Outcome {
			parts = append(parts, fmt.Sprint(sessions, " ", a.Outcome.Phrase()))
			sessions = 0
		}
	}
	return strings.Join(parts, ", ")
}

// NoFindings is what WithoutFindings returns if all went well.
const NoFindings = "no findings"

// WithoutFindings returns what a summary says in place of the number of findings, if there are none. "No findings" is
// taken to mean that all went well, so it is not said if a session did not work. The accounts come the worst first.
func WithoutFindings(accounts []wire.Account) string {
	if len(accounts) == 0 {
		return NoFindings
	}
	worst, sessions := accounts[0], 0
	for _, a := range accounts {
		if a.Outcome == worst.Outcome {
			sessions += a.Count
		}
	}
	switch {
	case worst.Outcome == wire.OutcomeFailed:
		return human.Count(sessions, "failed session")
	case worst.Outcome == wire.OutcomeFaulted:
		return human.Count(sessions, "session") + " broken by a fault"
	case worst.Outcome == wire.OutcomeUnfinished:
		return human.Count(sessions, "unfinished session")
	case slices.ContainsFunc(accounts, func(a wire.Account) bool { return a.Outcome == wire.OutcomeUnknown }):
		return "incomplete check, with nothing found"
	case worst.Outcome == wire.OutcomeUnused:
		return "little to check"
	}
	return NoFindings
}
