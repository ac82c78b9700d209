package fuzz

import (
	"cmp"
	"fmt"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/corpus"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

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
	if fields := fieldsOf(marks); fields != "" && v.finding != idAcceptedInvalid {
		what += " (what matters: " + fields + ")"
	}
	check, _ := invariant.Lookup(v.finding)
	return wire.Finding{
		ID: check.ID, Severity: check.Severity, Side: wire.Server, Session: v.place.Session, Seq: v.place.Seq, Count: 1,
		Hint: check.Hint, Rule: check.Rule, Link: check.Link(), Excerpt: human.Clip(in.call, 300), Command: command,
		Message: what + map[string]string{
			idCrash:           ": " + v.detail,
			idHang:            fmt.Sprintf(": %s within %v", v.detail, f.Timeout),
			idCommandRan:      " made the server run the command in it",
			idAcceptedInvalid: " succeeded, though the schema refuses it: " + v.detail,
			idInternalError:   " was answered with " + v.detail,
		}[v.finding],
	}
}

// abridged writes a value with its long strings cut, so that the rest of it can be seen.
func abridged(value any) string {
	generate.Walk(value, func(path generate.Path, part any) {
		if text, _ := part.(string); len(text) > 100 {
			value = path.Set(value, fmt.Sprintf("%s (%d characters)", human.Clip(text, 12), len([]rune(text))))
		}
	})
	return human.Clip(generate.Encode(value), 300)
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
