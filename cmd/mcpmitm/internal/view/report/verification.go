package report

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Verification is how a server's answers compare with recorded ones. Differences are in the order of their requests.
type Verification struct {
	Differences []Difference `json:"differences"`
	Requests    []Comparison `json:"requests"`
}

// Comparison is the outcome for one request.
type Comparison struct {
	Seq         int64  `json:"seq"`
	Method      string `json:"method"`
	Name        string `json:"name,omitempty"` // of the tool, prompt or resource
	Differences int    `json:"differences"`
	Skipped     bool   `json:"skipped,omitempty"`
	Note        string `json:"note,omitempty"`
}

// Difference is one place in one message. Seq is that of the recorded message.
type Difference struct {
	Seq      int64           `json:"seq"`
	Method   string          `json:"method"`
	Name     string          `json:"name,omitempty"`
	Path     string          `json:"path"`
	Change   Change          `json:"change"`
	Recorded json.RawMessage `json:"recorded"`
	Got      json.RawMessage `json:"got"`
}

// Change tells a value that is absent, and so given as null, from one that is null.
type Change string

// The changes.
const (
	Changed Change = "changed"
	Added   Change = "added"
	Removed Change = "removed"
)

// differenceRule is not among the checks: the recording sets it, not the protocol, and --allow does not silence it.
var differenceRule = Rule{
	ID:   "verify.difference",
	Text: "A server answers each recorded request as it did in the recording.",
	Hint: "if the change is meant, record again; if the value varies from run to run, add --ignore or --shape",
	Link: "https://github.com/mcpmitm/mcpmitm/blob/main/docs/replay.md#verify",
}

func verificationSection(v *Verification) Section {
	s := Section{Title: "Requests", Brief: true}
	rest, skipped := v.Differences, 0
	for _, r := range v.Requests {
		name := fmt.Sprintf("%s (seq %d)", strings.TrimSpace(r.Method+" "+r.Name), r.Seq)
		c := Case{Name: name, Status: Passed, Message: r.Note, Seq: r.Seq}
		n := min(max(r.Differences, 0), len(rest))
		if r.Skipped {
			c.Status = Skipped
			skipped++
		} else if n > 0 {
			c.Status, c.Rule = Failed, differenceRule
			c.Detail = describeDifferences(rest[:n])
			if c.Message == "" {
				c.Message = human.Count(n, "difference")
			}
		}
		s.Cases = append(s.Cases, c)
		rest = rest[n:]
	}
	summary := fmt.Sprintf("%d compared with the recording, %s", len(v.Requests)-skipped, human.Count(len(v.Differences), "difference"))
	if skipped > 0 {
		summary += fmt.Sprintf("; %d not compared", skipped)
	}
	s.Text = []string{summary}
	if v.advice() != "" {
		s.Text = append(s.Text, v.advice())
	}
	return s
}

// advice names the flags that would accept the values which changed and kept their type.
func (v *Verification) advice() string {
	var flags []string
	shape := true
	for _, d := range v.Differences {
		if !d.keepsShape() {
			shape = false
		} else if len(flags) < 2*8 && !slices.Contains(flags, d.Path) {
			flags = append(flags, "--ignore", d.Path)
		}
	}
	if flags == nil {
		return ""
	}
	advice := "If these values change from run to run, add " + human.ShellJoin(flags...)
	if shape {
		advice += ", or --shape to compare only types"
	}
	return advice
}

func (d *Difference) keepsShape() bool {
	if d.Change != Changed || !json.Valid(d.Recorded) || !json.Valid(d.Got) {
		return false
	}
	return jsondiff.Diff(string(d.Recorded), string(d.Got), jsondiff.Options{Shape: true}) == nil
}

func describeDifferences(differences []Difference) string {
	const shown = 20
	var b strings.Builder
	for _, d := range differences[:min(len(differences), shown)] {
		recorded, got := string(d.Recorded), string(d.Got)
		switch d.Change {
		case Added:
			recorded = ""
		case Removed:
			got = ""
		}
		b.WriteString(human.Printable(d.Path) + "\n")
		if strings.HasPrefix(recorded, `"`) && strings.HasPrefix(got, `"`) {
			b.WriteString(describeTexts(wire.Unquote(recorded), wire.Unquote(got)))
		} else {
			fmt.Fprintf(&b, "  recorded: %s\n  got:      %s\n", jsondiff.Brief(recorded), jsondiff.Brief(got))
		}
	}
	if len(differences) > shown {
		fmt.Fprintf(&b, "and %d more, which --format json lists\n", len(differences)-shown)
	}
	return b.String()
}

// describeTexts shows two texts as a diff of their lines, or if they are single lines, from just before they part.
func describeTexts(recorded, got string) string {
	const width, height = 200, 40
	if !strings.Contains(recorded, "\n") && !strings.Contains(got, "\n") {
		a, b := []rune(recorded), []rune(got)
		same := 0
		for same < min(len(a), len(b)) && a[same] == b[same] {
			same++
		}
		if same > width/2 {
			recorded, got = "…"+string(a[same-width/5:]), "…"+string(b[same-width/5:])
		}
		return fmt.Sprintf("  recorded: %q\n  got:      %q\n", human.Clip(recorded, width), human.Clip(got, width))
	}
	lines := strings.Split(string(diff.Diff("recorded", []byte(recorded+"\n"), "got", []byte(got+"\n"))), "\n")
	lines = lines[min(1, len(lines)-1) : len(lines)-1] // without the command that the library puts first
	var b strings.Builder
	for _, line := range lines[:min(len(lines), height)] {
		b.WriteString("  " + human.Clip(line, width) + "\n")
	}
	if len(lines) > height {
		fmt.Fprintf(&b, "  and %s more\n", human.Count(len(lines)-height, "line"))
	}
	return b.String()
}
