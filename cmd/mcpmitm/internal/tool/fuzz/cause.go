package fuzz

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// cause is one bug, however many inputs ran into it.
type cause struct {
	finding wire.Finding // without an ID if it is not to be reported
	key     string
	subject *subject
	marks   [][]mark // one list for each shrunk input that led here
	seen    []string // where a broad cause showed, in order
	doubt   string
}

// broadKey returns the key of a cause that is known without shrinking, or "". Broken envelopes are the business of one
// parser, whatever their method, and a tool that does not validate has one bug, not one for each property.
func broadKey(in input, id string) string {
	switch {
	case in.subject.Method && id == idInternalError:
		return id
	case in.breakage != "":
		return id + " envelope"
	case id == idAcceptedInvalid && in.Rule == "additionalProperties":
		return id + " " + in.Rule
	case id == idAcceptedInvalid, id == idInternalError && in.invalid != nil:
		return id + " invalid " + in.subject.Name
	}
	return ""
}

func causeKey(inputs []input, marks []mark, id string) string {
	if len(inputs) > 1 {
		return id + " sequence " + inputs[0].subject.Name
	}
	// The positions in an array make no difference.
	fields := strings.Map(func(r rune) rune {
		if '0' <= r && r <= '9' {
			return -1
		}
		return r
	}, fieldsOf(marks))
	return cmp.Or(broadKey(inputs[0], id), id+" "+inputs[0].subject.Name+" "+fields)
}

func fieldsOf(marks []mark) string {
	var fields []string
	for _, m := range marks {
		if !m.fixed {
			fields = append(fields, m.path.String())
		}
	}
	return strings.Join(fields, ", ")
}

// variety says in what an input differs from others of a broad cause.
func variety(in input, id string) string {
	switch {
	case in.subject.Method && id == idInternalError, in.Rule == "additionalProperties":
		return in.subject.Name
	case in.breakage != "":
		return in.breakage
	}
	return in.Path.String() + " " + in.Note
}

// known returns the cause that an input's finding evidently has, or nil.
func (f *Fuzzer) known(in input, id string) *cause {
	key := broadKey(in, id)
	// When shrinking keeps leading to known causes, it is enough that the same fields are there.
	lax := in.subject.repeats >= 4 && in.subject.pursued[id+in.Path.String()]
	for _, c := range f.causes {
		switch {
		case c.key == key && in.breakage != "" && (id == idCrash || id == idHang):
			if slices.Contains(c.seen, in.breakage) {
				return c
			}
		case key != "" && c.key == key:
			return c
		case key == "" && c.subject == in.subject && strings.HasPrefix(c.key, id+" ") && c.covers(in, lax):
			return c
		}
	}
	return nil
}

// covers reports whether an input has all the marks of one that was shrunk to this cause.
func (c *cause) covers(in input, lax bool) bool {
	if !strings.HasPrefix(c.key, c.finding.ID+" "+c.subject.Name+" ") {
		return false
	}
	return slices.ContainsFunc(c.marks, func(marks []mark) bool {
		return (len(marks) > 0 || in.invalid == nil) && !slices.ContainsFunc(marks, func(m mark) bool {
			value := m.path.Get(in.Value)
			text, _ := value.(string)
			part, _ := m.value.(string)
			switch absent := (generate.Removed{}); {
			case value == absent || m.value == absent:
				return (value == absent) != (m.value == absent)
			case m.open || lax && !m.fixed:
				return false
			case c.finding.ID == idHang && !m.fixed && isLarge(m.value):
				return !isLarge(value) || in.invalid != nil
			case strings.Contains(part, generate.Marker):
				return !strings.Contains(text, generate.Marker)
			case part != "" && !m.fixed:
				return !strings.Contains(text, strings.TrimPrefix(part, m.scratch))
			}
			return generate.Encode(value) != generate.Encode(m.value)
		})
	})
}

func isLarge(value any) bool {
	text, _ := value.(string)
	number, _ := value.(json.Number)
	n, _ := number.Float64()
	return len(text) > large || n > large
}

// knownToStall reports whether an input would only cost a timeout or a restart to show what is known, and counts it.
func (f *Fuzzer) knownToStall(in input) bool {
	stalls := func(id string) bool {
		c := f.known(in, id)
		return c != nil && (in.breakage != "" || c.covers(in, id == idHang && c.finding.Count > 5))
	}
	if stalls(idHang) || (in.breakage != "" || in.subject.Crashed >= 10) && stalls(idCrash) {
		f.withheld++
		return true
	}
	return false
}

func (c *cause) recur(in input) {
	c.finding.Count++
	if id := c.finding.ID; broadKey(in, id) != "" && !slices.Contains(c.seen, variety(in, id)) && len(c.seen) < 100 {
		c.seen = append(c.seen, variety(in, id))
	}
	c.blemish(in.subject)
}

func (c *cause) blemish(s *subject) {
	if c.finding.Severity == wire.Error {
		s.Status = report.Failed
	} else if c.finding.Severity == wire.Warning && s.Status == "" {
		s.Status = report.Warned
	}
}

func (c *cause) described() wire.Finding {
	found := c.finding
	if len(c.seen) > 1 {
		others := c.seen[1:]
		found.Message += "; also " + strings.Join(others[:min(len(others), 4)], ", ")
		if len(others) > 4 {
			found.Message += fmt.Sprintf(" and %d more", len(others)-4)
		}
	}
	return found
}
