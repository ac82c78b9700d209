package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/change"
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
	Recording   string `json:"recording,omitempty"` // that Seq refers to, if there are several
	Seq         int64  `json:"seq"`
	Method      string `json:"method"`
	Name        string `json:"name,omitempty"` // of the tool, prompt or resource
	Differences int    `json:"differences"`
	Skipped     bool   `json:"skipped,omitempty"`
	Note        string `json:"note,omitempty"`
	Mode        Mode   `json:"mode,omitempty"`
}

// Mode says which of a request's differences fail it.
type Mode string

// The modes. In the last two, only a difference that is marked as breaking fails.
const (
	Exactly       Mode = ""
	ForBreaking   Mode = "breaking"
	AcrossGateway Mode = "gateway"
)

// Difference is one place in one message. Seq is that of the recorded message.
type Difference struct {
	Recording string          `json:"recording,omitempty"` // if there are several
	Seq       int64           `json:"seq"`
	Method    string          `json:"method"`
	Name      string          `json:"name,omitempty"`
	Path      string          `json:"path"`
	Change    Change          `json:"change"`
	Recorded  json.RawMessage `json:"recorded"`
	Got       json.RawMessage `json:"got"`
	Breaking  bool            `json:"breaking"`
	Kind      change.Kind     `json:"kind,omitempty"`
	Message   string          `json:"message,omitempty"`
	Ignore    []string        `json:"ignore,omitempty"` // values of --ignore, for what seems to vary from run to run
}

// Add records the outcome for a request, which seq places in the recording.
func (v *Verification) Add(mode Mode, request *wire.Message, seq int64, note string, changes []change.Change) {
	c := Comparison{Seq: seq, Method: request.Method, Name: change.Name(request), Differences: len(changes), Note: note, Mode: mode}
	v.Requests = append(v.Requests, c)
	for _, d := range changes {
		how := Changed
		if d.New == "" {
			how = Removed
		} else if d.Old == "" {
			how = Added
		}
		v.Differences = append(v.Differences, Difference{
			Seq: seq, Method: c.Method, Name: cmp.Or(d.Name, c.Name), Path: d.Path, Change: how,
			Recorded: json.RawMessage(cmp.Or(d.Old, "null")), Got: json.RawMessage(cmp.Or(d.New, "null")),
			Breaking: d.Breaking, Kind: d.Kind, Message: d.Message, Ignore: d.Ignore,
		})
	}
}

// Skip records that a request was not compared.
func (v *Verification) Skip(mode Mode, request *wire.Message, seq int64, why string) {
	v.Add(mode, request, seq, why, nil)
	v.Requests[len(v.Requests)-1].Skipped = true
}

// Locate turns each Seq, which counted through several recordings, into a file and a place in it.
func (v *Verification) Locate(locate func(seq int64) (string, int64)) {
	for i, c := range v.Requests {
		v.Requests[i].Recording, v.Requests[i].Seq = locate(c.Seq)
	}
	for i, d := range v.Differences {
		v.Differences[i].Recording, v.Differences[i].Seq = locate(d.Seq)
	}
}

// Breaks reports whether any difference is breaking.
func (v *Verification) Breaks() bool {
	return slices.ContainsFunc(v.Differences, func(d Difference) bool { return d.Breaking })
}

// IsEmpty reports whether too little was compared to pass: only handshakes and pings. An exact comparison is content with
// any request, unless the recording has nothing but handshakes.
func (v *Verification) IsEmpty() bool {
	hasMore := slices.ContainsFunc(v.Requests, func(c Comparison) bool { return !wire.IsHandshake(c.Method) })
	return !hasMore || !slices.ContainsFunc(v.Requests, func(c Comparison) bool {
		return !c.Skipped && (c.Mode == Exactly || !wire.IsHandshake(c.Method) && c.Method != "ping")
	})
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
	Hint: "mend the server, or if the change is meant, record again",
	Link: "https://github.com/mcpmitm/mcpmitm/blob/main/docs/replay.md#verify",
}

// comparisonSections returns what breaks, what else changed, and then the requests.
func (v *Verification) comparisonSections() []Section {
	return append(v.classified().sections(), v.requestsSection())
}

// each visits every request with its differences.
func (v *Verification) each(visit func(Comparison, []Difference)) {
	rest := v.Differences
	for _, r := range v.Requests {
		n := min(max(r.Differences, 0), len(rest))
		visit(r, rest[:n])
		rest = rest[n:]
	}
}

func (v *Verification) requestsSection() Section {
	s := Section{Title: "Requests", Brief: true}
	skipped, against := 0, " with the recording"
	v.each(func(r Comparison, differences []Difference) {
		name := fmt.Sprintf("%s (%s)", strings.TrimSpace(r.Method+" "+r.Name), human.Place(r.Recording, r.Seq))
		c := Case{Name: name, Status: Passed, Message: r.Note, Recording: r.Recording, Seq: r.Seq}
		breaking := slices.IndexFunc(differences, func(d Difference) bool { return d.Breaking })
		if r.Mode != Exactly {
			against = ""
		}
		switch {
		case r.Skipped:
			c.Status = Skipped
			skipped++
		case r.Mode != Exactly && breaking >= 0:
			return // the section of breaking changes has its failure
		case r.Mode == Exactly && len(differences) > 0:
			c.Status, c.Rule = Failed, differenceRule
			c.Detail = describeDifferences(differences)
			c.Message = cmp.Or(r.Note, human.Count(len(differences), "difference"))
			if breaking >= 0 && r.Note == "" {
				c.Message += "; breaking: " + differences[breaking].Message
			}
		}
		s.Cases = append(s.Cases, c)
	})
	summary := fmt.Sprintf("%d compared%s, %s", len(v.Requests)-skipped, against, human.Count(len(v.Differences), "difference"))
	if skipped > 0 {
		summary += fmt.Sprintf("; %d not compared", skipped)
	}
	s.Text = append([]string{summary}, v.advice()...)
	return s
}

// advice names the flags that would accept what looks like a time or a random id, and nothing else.
func (v *Verification) advice() []string {
	type place struct{ name, path string }
	var exact []Difference
	v.each(func(r Comparison, differences []Difference) {
		if r.Mode == Exactly {
			exact = append(exact, differences...)
		}
	})
	meant := map[place]bool{}
	for _, d := range exact {
		if d.Ignore == nil {
			meant[place{d.Name, d.Path}] = true
		}
	}
	var flags []string
	for _, d := range exact {
		for _, value := range d.Ignore {
			if len(flags) < 2*8 && !meant[place{d.Name, d.Path}] && !slices.Contains(flags, value) {
				flags = append(flags, "--ignore", value)
			}
		}
	}
	if flags == nil {
		return nil
	}
	return []string{"For the values that look like times, versions or random ids, add " + human.ShellPaste(flags...)}
}

func describeDifferences(differences []Difference) string {
	const shown = 20
	var b strings.Builder
	for _, d := range differences[:min(len(differences), shown)] {
		b.WriteString(human.Printable(d.Path) + "\n" + d.values("recorded", "got"))
	}
	if len(differences) > shown {
		fmt.Fprintf(&b, "and %d more, which --format json lists\n", len(differences)-shown)
	}
	return b.String()
}

// values shows the two sides of a difference under their labels.
func (d *Difference) values(oldLabel, newLabel string) string {
	recorded, got := string(d.Recorded), string(d.Got)
	switch d.Change {
	case Added:
		recorded = ""
	case Removed:
		got = ""
	}
	if strings.HasPrefix(recorded, `"`) && strings.HasPrefix(got, `"`) {
		return describeTexts(oldLabel, newLabel, wire.Unquote(recorded), wire.Unquote(got))
	}
	return labelled(oldLabel, newLabel, jsondiff.Brief(recorded), jsondiff.Brief(got))
}

func labelled(oldLabel, newLabel, recorded, got string) string {
	width := max(len(oldLabel), len(newLabel)) + 1
	return fmt.Sprintf("  %-*s %s\n  %-*s %s\n", width, oldLabel+":", recorded, width, newLabel+":", got)
}

// describeTexts shows two texts as a diff of their lines, or if they are single lines, from just before they part.
func describeTexts(oldLabel, newLabel, recorded, got string) string {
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
		return labelled(oldLabel, newLabel, strconv.Quote(human.Clip(recorded, width)), strconv.Quote(human.Clip(got, width)))
	}
	lines := strings.Split(string(diff.Diff(oldLabel, []byte(recorded+"\n"), newLabel, []byte(got+"\n"))), "\n")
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
