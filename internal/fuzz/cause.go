package fuzz

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/corpus"
	"github.com/mcpmitm/mcpmitm/internal/generate"
	"github.com/mcpmitm/mcpmitm/internal/report"
	"github.com/mcpmitm/mcpmitm/internal/wire"
	"github.com/mcpmitm/mcpmitm/invariant"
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
	case in.subject.Method && id == internalError:
		return id
	case in.breakage != "":
		return id + " envelope"
	case id == acceptedInvalid && in.Rule == "additionalProperties":
		return id + " " + in.Rule
	case id == acceptedInvalid, id == internalError && in.invalid != nil:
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
	case in.subject.Method && id == internalError, in.Rule == "additionalProperties":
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
		case c.key == key && in.breakage != "" && (id == crash || id == hang):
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
			case strings.Contains(part, generate.Marker):
				return !strings.Contains(text, generate.Marker)
			case part != "" && !m.fixed:
				return !strings.Contains(text, part)
			}
			return generate.Encode(value) != generate.Encode(m.value)
		})
	})
}

// knownToStall reports whether an input would only cost a timeout or a restart to show what is known, and counts it.
func (f *Fuzzer) knownToStall(in input) bool {
	c := f.known(in, hang)
	if c != nil && in.breakage == "" && c.finding.Count < 6 && !c.covers(in, false) {
		c = nil
	}
	if c == nil && (in.breakage != "" || in.subject.Crashed >= 10) {
		if c = f.known(in, crash); c != nil && in.breakage == "" && !c.covers(in, false) {
			c = nil
		}
	}
	if c != nil {
		in.subject.withheld++
	}
	return c != nil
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

func (f *Fuzzer) isSilenced(id string) bool { return invariant.Allowed(f.Allow, id) }

// keep saves and reports a new cause.
func (f *Fuzzer) keep(c *cause, inputs []input, v verdict) {
	var marks []mark
	if len(c.marks) > 0 {
		marks = c.marks[0]
	}
	c.finding, c.seen = f.finding(inputs, marks, v, ""), []string{variety(inputs[0], v.finding)}
	if c.doubt != "" {
		c.finding.Message += "; " + c.doubt
	}
	if !f.isSilenced(v.finding) {
		c.finding.Command = f.save(c.finding, inputs)
	}
	f.open(c)
}

func (f *Fuzzer) open(c *cause) {
	f.causes = append(f.causes, c)
	if isOwn(c.finding.ID) {
		f.pipeline.Report(c.finding)
	}
	if f.isSilenced(c.finding.ID) {
		c.finding.Severity = ""
	}
	c.blemish(c.subject)
}

func (f *Fuzzer) finding(inputs []input, marks []mark, v verdict, command string) wire.Finding {
	in := inputs[len(inputs)-1]
	what := in.subject.Name + " with " + abridged(in.Value)
	if len(inputs) > 1 {
		what = fmt.Sprintf("%d calls of %s, the last with %s", len(inputs), in.subject.Name, abridged(in.Value))
	} else if in.breakage != "" {
		what = in.subject.Name + " " + in.breakage
	}
	if fields := fieldsOf(marks); fields != "" && v.finding != acceptedInvalid {
		what += " (what matters: " + fields + ")"
	}
	check, _ := invariant.Lookup(v.finding)
	return wire.Finding{
		ID: check.ID, Severity: check.Severity, Side: wire.Server, Session: v.place.Session, Seq: v.place.Seq, Count: 1,
		Hint: check.Hint, Rule: check.Rule, Link: check.Link(), Excerpt: wire.Clip(in.call, 300), Command: command,
		Message: what + map[string]string{
			crash:           ": " + v.detail,
			hang:            fmt.Sprintf(": %s within %v", v.detail, f.Timeout),
			commandRan:      " made the server run the command in it",
			acceptedInvalid: " succeeded, though the schema refuses it: " + v.detail,
			internalError:   " was answered with " + v.detail,
		}[v.finding],
	}
}

// abridged writes a value with its long strings cut, so that the rest of it can be seen.
func abridged(value any) string {
	generate.Walk(value, func(path generate.Path, part any) {
		if text, _ := part.(string); len(text) > 100 {
			value = path.Set(value, fmt.Sprintf("%s (%d characters)", wire.Clip(text, 12), len([]rune(text))))
		}
	})
	return wire.Clip(generate.Encode(value), 300)
}

// save writes a finding to the corpus, and returns the command that shows it again.
func (f *Fuzzer) save(found wire.Finding, inputs []input) string {
	saved := corpus.Case{
		Command: "fuzz", Time: time.Now().UTC(), Finding: found, Target: f.Target, Transport: wire.Stdio, Revision: f.Revision,
		Seed: f.Seed, Tool: inputs[0].subject.Name,
	}
	if f.Target.URL != "" {
		saved.Transport = wire.HTTP
	}
	for _, in := range inputs {
		saved.Calls, saved.Probe = append(saved.Calls, corpus.Call(in.call)), cmp.Or(saved.Probe, in.breakage)
	}
	saved.Finding.Command = f.Again(saved.Path(f.Corpus))
	if _, err := corpus.Save(f.Corpus, saved); err != nil {
		f.note("%v", err)
		return f.Again("")
	}
	return saved.Finding.Command
}

func sortedKeys(object map[string]any) []string { return slices.Sorted(maps.Keys(object)) }
