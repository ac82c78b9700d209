package fuzz

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/jsonschema"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// subject is a tool, or a method of the protocol, with the counts of what it was sent.
type subject struct {
	report.Tool
	schema     string // of the arguments or the params
	validators []*jsonschema.Schema
	generator  *generate.Generator
	revision   wire.Revision
	header     http.Header
	recorded   []any
	breakages  []breakage // still to be tried

	drawn   int
	waits   map[string]bool // those that have been asked for
	slowest time.Duration   // of the answers
	repeats int             // how often shrinking led to a known cause
	pursued map[string]bool // by finding and field
}

func (f *Fuzzer) newSubject(name, schema string, method bool) *subject {
	s := &subject{Tool: report.Tool{Name: name, Method: method}, schema: schema, revision: f.Revision, waits: map[string]bool{}, pursued: map[string]bool{}}
	dialects := []jsonschema.Dialect{jsonschema.Draft2020}
	if f.Revision < wire.Nov25 && !method {
		dialects = append(dialects, jsonschema.Draft7) // no default dialect is named before then
	}
	for _, dialect := range dialects {
		if v, err := jsonschema.Compile(schema, dialect); err == nil {
			s.validators = append(s.validators, v)
		}
	}
	if len(s.validators) == 0 {
		f.note("the input schema of %s cannot be used for validation, so accepting invalid arguments was not judged", name)
	}
	s.generator = f.generator(s)
	for _, value := range f.Recorded[recordedKey{name, method}] {
		if f.passes(s, value) {
			s.recorded = append(s.recorded, value)
		}
	}
	return s
}

func (f *Fuzzer) generator(s *subject) *generate.Generator {
	accepts := func(value string) bool { return s.fault(value) == nil }
	return generate.New(s.schema, generate.Options{Seed: f.Seed, Name: s.Name, Scratch: f.Scratch, Accepts: accepts})
}

// fault returns how a value breaks the schema, or nil unless it certainly does.
func (s *subject) fault(value string) (err error) {
	for _, v := range s.validators {
		if err = v.Validate(value); err == nil || errors.Is(err, jsonschema.ErrUndecided) {
			return nil
		}
	}
	return err
}

func (s *subject) count(v verdict) {
	s.Calls++
	*[...]*int{answered: &s.OK, refused: &s.Refused, unanswered: &s.NoAnswer, crashed: &s.Crashed, hung: &s.Hung}[v.outcome]++
}

// survey asks the server what it has, and chooses what to send it.
func (f *Fuzzer) survey(ctx context.Context) error {
	c, err := f.session(ctx, nil)
	if err != nil {
		return err
	}
	tools, err := c.Tools(ctx)
	if err != nil && (f.Tools || ctx.Err() != nil) {
		return fmt.Errorf("%w; --mode protocol does without them", err)
	}
	// A tool may be listed only to those who can call it.
	for _, credential := range f.Credentials {
		other, err := f.session(ctx, credential.Header)
		var more []driver.Tool
		if err == nil {
			more, err = other.Tools(ctx)
		}
		if err != nil {
			return fmt.Errorf("with the credentials for %s: %w", credential.Tools, err)
		}
		tools = append(tools, slices.DeleteFunc(more, func(t driver.Tool) bool {
			return !matchesAny([]string{credential.Tools}, t.Name) || slices.ContainsFunc(tools, func(known driver.Tool) bool { return known.Name == t.Name })
		})...)
	}
	if err := f.chooseTools(tools); err != nil {
		return err
	}
	if f.Protocol {
		f.chooseMethods(ctx, c)
	}
	if len(f.subjects) == 0 && len(tools) == 0 {
		return errors.New("the server has no tools; try --mode protocol")
	}
	if len(f.subjects) == 0 {
		f.note("no tool was called")
		f.Runs = 1
	}
	return nil
}

func (f *Fuzzer) chooseTools(tools []driver.Tool) error {
	var names []string
	for _, t := range tools {
		names = append(names, t.Name)
		named := matchesAny(f.Only, t.Name)
		switch {
		case !f.Tools, matchesAny(f.Skip, t.Name), len(f.Only) > 0 && !named:
		case t.ReadOnly || named || f.AllTools:
			s := f.newSubject(t.Name, cmp.Or(t.InputSchema, "{}"), false)
			for _, c := range slices.Backward(f.Credentials) {
				if matchesAny([]string{c.Tools}, t.Name) {
					s.header = c.Header
				}
			}
			f.subjects = append(f.subjects, s)
			continue
		default:
			f.safety.Skipped = append(f.safety.Skipped, t.Name)
		}
		f.barred = append(f.barred, t.Name)
	}
	// A mistyped --skip-tool would let the tool be called.
	for _, glob := range slices.Concat(f.Only, f.Skip) {
		if !slices.ContainsFunc(names, func(name string) bool { return matchesAny([]string{glob}, name) }) {
			return fmt.Errorf("the server has no tool %q%s", glob, cmp.Or(human.DidYouMean(glob, names), fmt.Sprintf("; it has %.300q", names[:min(len(names), 20)])))
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(f.Recorded), func(a, b recordedKey) int { return cmp.Compare(a.name, b.name) }) {
		if !key.method && !slices.Contains(names, key.name) {
			f.note("the recording calls %s, which the server does not list", key.name)
		}
	}
	return nil
}

// matchesAny lets * cross a slash, as in a fault's selector: a tool's name is no path.
func matchesAny(globs []string, name string) bool {
	flat := func(text string) string { return strings.ReplaceAll(text, "/", "\x00") }
	return slices.ContainsFunc(globs, func(glob string) bool {
		matched, _ := path.Match(flat(glob), flat(name)) // a malformed glob can still be a name
		return matched || glob == name
	})
}

// harm returns why a value must not be sent, or "".
func (f *Fuzzer) harm(s *subject, value any) string {
	if name, _ := (generate.Path{"name"}).Get(value).(string); s.Method && s.Name == "tools/call" && slices.Contains(f.barred, name) {
		return "a tool that is not to be called"
	}
	return generate.Harm(value, f.Scratch)
}

// passes applies the safety filter, and counts what it blocks.
func (f *Fuzzer) passes(s *subject, value any) bool {
	why := f.harm(s, value)
	if why == "" {
		return true
	}
	s.Blocked++
	listed := 0
	for i := range f.safety.Blocked {
		if b := &f.safety.Blocked[i]; b.Tool == s.Name {
			listed++
			if b.Reason == why {
				b.Count++
				return false
			}
		}
	}
	if listed < 10 {
		f.safety.Blocked = append(f.safety.Blocked, report.Blocked{Tool: s.Name, Reason: why, Count: 1})
	}
	return false
}
