package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/glob"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// notReadOnly is the reason for which every part leaves a tool alone.
const notReadOnly = "not marked read-only"

// call is the attempts at a successful call of one tool.
type call struct {
	tool        driver.Tool
	tried       []string // arguments; the last are those of a success
	succeeded   bool
	latency     time.Duration
	unanswered  bool   // so it is not tried again
	why, enable string // it has not succeeded, and what would help
}

// chooseTools decides which tools may be called.
func (b *Basics) chooseTools() error {
	var unsafe, probed, leftOut []string
	for _, t := range b.Tools {
		named := glob.MatchAny(b.Only, t.Name)
		switch {
		case glob.MatchAny(b.Skip, t.Name), len(b.Only) > 0 && !named:
			leftOut = append(leftOut, t.Name)
		case t.ReadOnly || named || b.AllTools:
			b.calls = append(b.calls, &call{tool: t, why: "the audit ended before its turn"})
		case b.BelongsToProbe(t.Name):
			probed = append(probed, t.Name)
		default:
			unsafe = append(unsafe, t.Name)
		}
	}
	b.noteTools(unsafe, notReadOnly, "--tool or --all-tools, best with --sandbox")
	b.noteTools(probed, notReadOnly+", so only torture's probes may make calls", "--tool or --all-tools")
	b.noteTools(leftOut, "left out by a flag", "another --tool or --skip-tool")
	err := cmp.Or(driver.RequireTools("tool", b.Only, b.Tools), driver.RequireTools("skip-tool", b.Skip, b.Tools))
	if err == nil && b.Args != "" && len(b.calls) != 1 {
		return flagerr.Errorf("args", "--args needs exactly one --tool")
	}
	return err
}

func (b *Basics) noteTools(names []string, why, enable string) {
	if len(names) > 0 {
		what := human.Count(len(names), "tool") + " (" + human.Clip(strings.Join(names, ", "), 300) + ")"
		b.notTested = append(b.notTested, wire.NotTested{What: what, Why: why, Enable: enable})
	}
}

// Chosen returns the names of the tools that may be called.
func (b *Basics) Chosen() []string {
	var names []string
	for _, c := range b.calls {
		names = append(names, c.tool.Name)
	}
	return names
}

// callTools closes the client. A tool that refuses gets a second turn, with the values that the others have returned by then.
func (b *Basics) callTools(ctx context.Context, client *driver.Client) error {
	defer func() { client.Close() }()
	for _, c := range slices.Concat(b.calls, b.calls) {
		if c.succeeded || c.unanswered {
			continue
		}
		b.try(ctx, client, c)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if !c.unanswered {
			continue
		}
		client.Kill()
		again := &handshake{revision: b.Newest}
		restarted := b.connect(ctx, again)
		if restarted == nil {
			return fmt.Errorf("after a call of %s, the server opens no session: %w", c.tool.Name, again.err)
		}
		client = restarted
	}
	return nil
}

// try calls a tool with each of its likely arguments, until one succeeds.
func (b *Basics) try(ctx context.Context, client *driver.Client, c *call) {
	const realArguments = "--from a recording, or --tool with --args"
	if gjson.Get(c.tool.Raw, "execution.taskSupport").Str == "required" {
		c.why, c.enable = "it runs only as a task", "mcpmitm call "+human.ShellPaste(c.tool.Name)
		return
	}
	candidates := b.argumentsFor(c.tool)
	if len(candidates) == 0 {
		c.why, c.enable = "no harmless arguments were found", realArguments
	}
	for _, args := range candidates {
		if slices.Contains(c.tried, args) {
			continue
		}
		c.tried = append(c.tried, args)
		reply := client.CallTool(ctx, c.tool.Name, args)
		c.succeeded, c.latency, c.unanswered = reply.OK(), reply.Latency, reply.Err != nil
		switch {
		case c.succeeded:
			b.learn(c.tool, args, reply)
		case errors.Is(reply.Err, driver.ErrTimeout):
			c.why, c.enable = fmt.Sprintf("a call got no answer in %v", b.Timeout), "a longer --timeout"
		case c.unanswered:
			c.why, c.enable = "a call got no answer: "+reply.Text(), ""
		case reply.Status() == http.StatusUnauthorized:
			c.why, c.enable = "the server answers 401", "--bearer or --header"
		case len(c.tried) == 1: // the best arguments get the most telling refusal
			c.why, c.enable = fmt.Sprintf("no call succeeded; it said %q", human.Clip(reply.Text(), 120)), realArguments
		}
		if c.succeeded || c.unanswered {
			return
		}
	}
}

// learn keeps a result's values for the other tools. What a read-only tool only echoes of made-up arguments is no real value.
func (b *Basics) learn(tool driver.Tool, args string, reply driver.Reply) {
	if tool.ReadOnly {
		b.Arguments.LearnExcept(tool.Name, reply.Message.Result, args)
	} else {
		b.Arguments.Learn(tool.Name, reply.Message.Result)
	}
}

func (b *Basics) argumentsFor(tool driver.Tool) []string {
	if b.Args != "" {
		return []string{strings.ReplaceAll(wire.OneLine(b.Args), "{marker}", "audit")}
	}
	var all []string
	for _, candidate := range b.Arguments.Candidates(tool, b.rig.Invocation.Seed, b.Scratch) {
		all = append(all, candidate.JSON())
	}
	return all
}
