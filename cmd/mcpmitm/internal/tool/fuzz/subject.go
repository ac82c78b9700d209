package fuzz

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/glob"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/jsonschema"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// subject is a tool, or a method of the protocol, with the counts of what it was sent.
type subject struct {
	report.Tool
	access
	tool          driver.Tool // as listed; zero for a method
	schema        string      // of the arguments or the params
	validators    []*jsonschema.Schema
	generator     *generate.Generator
	revision      wire.Revision
	header        http.Header
	recorded      []any
	breakages     []breakage // still to be tried
	takesTime     bool       // it is a tool that is told how long to take
	realisticOnly bool

	made           int             // inputs
	waitsAsked     map[string]bool // by field and value
	slowest        time.Duration   // of the answers
	rediscoveries  int             // how often shrinking led to a known bug
	shrunkAgain    bool            // a hang was shrunk a second time, because the first result did not hang
	investigated   map[string]bool // by finding and field
	logsDefects    bool            // an uncaught exception has appeared on stderr during its calls
	logsExceptions bool            // so has one of any kind
	firstRefusal   string
}

func (f *Fuzzer) newSubject(name, schema string, method bool) *subject {
	s := &subject{
		Tool: report.Tool{Name: name, Method: method}, schema: schema, revision: f.Revision,
		waitsAsked: map[string]bool{}, investigated: map[string]bool{},
	}
	dialects := []jsonschema.Dialect{jsonschema.Draft2020}
	if !f.Revision.Has(wire.DefaultDialect) && !method {
		dialects = append(dialects, jsonschema.Draft7)
	}
	for _, dialect := range dialects {
		if v, err := jsonschema.Compile(schema, dialect); err == nil {
			s.validators = append(s.validators, v)
		}
	}
	if len(s.validators) == 0 {
		f.noteUntested(wire.NotTested{
			What: "the refusal of invalid arguments", Why: "the input schema of " + name + " cannot be used for validation",
		})
	}
	s.generator = f.newGenerator(s)
	recorded := f.Arguments.Calls(name)
	if method {
		recorded = f.Arguments.Params(name)
	}
	for _, value := range recorded {
		if f.passes(s, value) {
			s.recorded = append(s.recorded, value)
		}
	}
	return s
}

func (f *Fuzzer) newGenerator(s *subject) *generate.Generator {
	accepts := func(value string) bool { return s.validate(value) == nil }
	return generate.New(s.schema, generate.Options{
		Seed: f.rig.Invocation.Seed, Name: s.Name, Scratch: f.Scratch, Accepts: accepts,
		// Every server reads clientInfo, and few read the dozens of optional capabilities.
		FavourRequired: s.Method && s.Name == "initialize",
	})
}

// validate returns how a value breaks the schema, or nil unless it certainly does.
func (s *subject) validate(value string) (err error) {
	for _, v := range s.validators {
		err = v.Validate(value)
		if err == nil || errors.Is(err, jsonschema.ErrUndecided) {
			return nil
		}
	}
	return err
}

func (s *subject) count(v verdict) {
	s.Calls++
	switch v.outcome {
	case answered:
		s.OK++
	case refused:
		s.Refused++
		s.firstRefusal = cmp.Or(s.firstRefusal, human.Clip(v.refusal.text, 120))
	case unanswered:
		s.NoAnswer++
	case crashed:
		s.Crashed++
	case hung:
		s.Hung++
	}
}

// summary returns the subject's row in the report.
func (s *subject) summary(tested bool) report.Tool {
	row := s.Tool
	if row.Seconds > 0 {
		row.Rate = float64(row.Calls) / row.Seconds
	}
	switch {
	case row.Status != "": // a bug has set it
	case !tested:
		row.Status = report.Skipped
	default:
		row.Status = report.Passed
	}
	return row
}

// chooseSubjects asks the server what it has, and chooses what to send it.
func (f *Fuzzer) chooseSubjects(ctx context.Context) error {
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
		more, err := f.listTools(ctx, credential.Header)
		if err != nil {
			return fmt.Errorf("with the credentials for %s: %w", credential.Tools, err)
		}
		for _, t := range more {
			listed := slices.ContainsFunc(tools, func(known driver.Tool) bool { return known.Name == t.Name })
			if !listed && glob.Match(credential.Tools, t.Name) {
				tools = append(tools, t)
			}
		}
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
	if f.Quick {
		f.leaveOutSlowInputs()
	}
	return nil
}

func (f *Fuzzer) listTools(ctx context.Context, header http.Header) ([]driver.Tool, error) {
	c, err := f.session(ctx, header)
	if err != nil {
		return nil, err
	}
	return c.Tools(ctx)
}

func (f *Fuzzer) chooseTools(tools []driver.Tool) error {
	for _, t := range tools {
		named := glob.MatchAny(f.Only, t.Name)
		switch {
		case !f.Tools, glob.MatchAny(f.Skip, t.Name), len(f.Only) > 0 && !named:
			f.forbidden = append(f.forbidden, t.Name)
		case t.ReadOnly || named || f.AllTools:
			s := f.newSubject(t.Name, cmp.Or(t.InputSchema, "{}"), false)
			s.tool, s.takesTime = t, hasWait(t.InputSchema)
			s.header = f.credentialsFor(t.Name)
			f.subjects = append(f.subjects, s)
		default:
			f.forbidden = append(f.forbidden, t.Name)
			f.safety.Skipped = append(f.safety.Skipped, t.Name)
		}
	}
	if err := cmp.Or(driver.RequireTools("tool", f.Only, tools), driver.RequireTools("skip-tool", f.Skip, tools)); err != nil {
		return err
	}
	names := driver.Names(tools)
	for _, name := range f.Arguments.Tools() {
		if !slices.Contains(names, name) {
			f.noteUntested(wire.NotTested{What: "tool " + name, Why: "the recording calls " + name + ", which the server does not list"})
		}
	}
	return nil
}

// credentialsFor returns the headers of the first credential that is for a tool, or nil.
func (f *Fuzzer) credentialsFor(tool string) http.Header {
	for _, c := range f.Credentials {
		if glob.Match(c.Tools, tool) {
			return c.Header
		}
	}
	return nil
}
