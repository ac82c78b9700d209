package fuzz

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/arguments"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/corpus"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Saved is a finding that an earlier run put in the corpus.
type Saved struct {
	corpus.Case
	path string
}

// LoadSaved reads a finding that fuzz saved.
func LoadSaved(path string) (*Saved, error) {
	c, err := corpus.Load(path)
	if err != nil {
		return nil, err
	}
	if c.Command != "fuzz" {
		return nil, fmt.Errorf("%s was saved by %s; run the command that is in it", path, c.Command)
	}
	return &Saved{c, path}, nil
}

func (s *Saved) lacksASecret() bool {
	return slices.ContainsFunc(s.Calls, func(call corpus.Call) bool { return secret.IsMasked(string(call)) })
}

// save writes a finding to the corpus, and returns the command that shows it again.
func (f *Fuzzer) save(found wire.Finding, inputs []input) string {
	saved := f.rig.Invocation.Case(found)
	saved.Revision, saved.Tool = f.Revision, inputs[0].subject.Name
	for _, in := range inputs {
		saved.Calls = append(saved.Calls, corpus.Call(in.call))
		saved.Probe = cmp.Or(saved.Probe, in.breakage)
	}
	secrets := f.rig.Invocation.Secrets
	saved = secret.Masked(secrets, saved)
	saved.Finding.Command = secrets.Mask(f.commandForCase(saved.Path(f.Corpus)))
	if _, err := corpus.Save(f.Corpus, saved); err != nil {
		f.note("%v", err)
		return f.commandForRun()
	}
	return saved.Finding.Command
}

func (f *Fuzzer) commandForRun() string {
	return f.rig.Invocation.Command.With("seed", fmt.Sprint(f.rig.Invocation.Seed)).String()
}

func (f *Fuzzer) commandForCase(path string) string {
	if whole, err := filepath.Abs(path); err == nil {
		path = whole
	}
	return f.rig.Invocation.Command.Without("mode", "phase", "runs", "for", "quick", "from", "revision").With("case", path).String()
}

// runSaved sends a saved finding's calls again.
func (f *Fuzzer) runSaved(ctx context.Context) error {
	f.Revision = f.Saved.Revision
	f.Tools, f.Protocol = true, true
	if err := f.chooseSubjects(ctx); err != nil {
		return err
	}
	inputs, err := f.savedInputs()
	if err != nil {
		return fmt.Errorf("%s: %w", f.Saved.path, err)
	}
	if err := f.choosePing(ctx); err != nil {
		return err
	}
	s, id := inputs[0].subject, f.Saved.Finding.ID
	f.subjects = []*subject{s}
	start := time.Now()
	r := &reproducer{Fuzzer: f, want: id, settle: true}
	v, err := r.confirm(ctx, inputs)
	s.count(v)
	s.Seconds = time.Since(start).Seconds()
	switch {
	case isOwn(v.finding):
		found := f.newFinding(inputs, nil, v)
		found.Command = f.commandForCase(f.Saved.path)
		f.addBug(&bug{subject: s, finding: found})
	case !isOwn(id) && f.isSilenced(id): // the checks do not say whether it happened
	case err == nil && v.finding == "" && f.Saved.lacksASecret():
		return fmt.Errorf("%s did not happen, but the calls in %s have REDACTED where a secret was; "+
			"put the secret back in that file, and run it again", id, f.Saved.path)
	case err == nil && v.finding == "":
		f.note("%s no longer happens with the calls in %s", id, f.Saved.path)
	}
	if errors.Is(err, errGone) && v.finding != "" {
		return nil
	}
	return err
}

// savedInputs turns the saved calls into inputs, under the same rules of safety as fresh ones.
func (f *Fuzzer) savedInputs() ([]input, error) {
	saved := f.Saved
	if err := f.mayCall(saved.Tool); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(f.subjects, func(s *subject) bool { return s.Name == saved.Tool })
	if i < 0 || len(saved.Calls) == 0 {
		return nil, fmt.Errorf("it has no call of a tool or method that the server has (it names %q)", saved.Tool)
	}
	s := f.subjects[i]
	var inputs []input
	for _, call := range saved.Calls {
		m := wire.Parse(string(call))
		in := input{subject: s, call: string(call), breakage: saved.Probe, optional: saved.Probe != "" || m.Kind != wire.Request}
		for _, part := range m.Parts() {
			in.Value = arguments.Of(&part)
			if why := generate.Harm(in.Value, f.Scratch); why != "" {
				return nil, fmt.Errorf("blocked and not sent, for %s", why)
			}
			if err := f.mayCall(part.Tool()); err != nil {
				return nil, err
			}
		}
		if in.breakage == "" {
			fresh := s.input(generate.Case{Value: in.Value})
			in.invalid = fresh.invalid
			in.optional = in.optional || fresh.optional || strings.Contains(in.call, halfSurrogate)
			in.Rule = "saved" // any rule makes accepting an invalid value count
		}
		inputs = append(inputs, in)
	}
	return inputs, nil
}

func (f *Fuzzer) mayCall(tool string) error {
	if slices.Contains(f.forbidden, tool) {
		return fmt.Errorf("it calls %s, which is not marked read-only; allow it with --tool", tool)
	}
	return nil
}
