// Package audit has what is the audit's own: the basics, which learn what a server offers, the client for the gauntlet, and the
// joining of all parts into one verdict. It passes a server only if something was tested and nothing was cut short.
package audit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/arguments"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/rig"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Options say what the basics may do.
type Options struct {
	Revision wire.Revision // empty for each in turn
	Timeout  time.Duration
	Serial   bool // never run two of the server's processes at once

	Only, Skip []string // globs of tools
	AllTools   bool
	Args       string // for the one tool in Only
	Arguments  *arguments.Source
	Scratch    string
	// BelongsToProbe reports whether torture calls a tool, whatever its hints.
	BelongsToProbe func(tool string) bool
}

// Basics is the first part of an audit: a handshake in each revision, the definitions, and a call of each safe tool.
// The other parts build on what it learns.
type Basics struct {
	Options
	Newest wire.Revision // that the server speaks; empty if no handshake succeeded
	Tools  []driver.Tool // as listed in that revision
	// Overlaps says that several of the server's processes can be tested at once, without one spoiling another's result.
	Overlaps bool

	rig        *rig.Rig
	target     proxy.Target
	twice      bool // two of its processes can run at once
	handshakes []*handshake
	calls      []*call // of the tools that may be called
	notTested  []wire.NotTested
}

// Configure makes the proxy fit for the run.
func (b *Basics) Configure(o *proxy.Options) { b.target = o.Target }

// Run returns an error if the server cannot be tested any further.
func (b *Basics) Run(ctx context.Context, on *rig.Rig) error {
	b.rig = on
	c, err := b.connectNewest(ctx)
	if err != nil {
		return err
	}
	b.Newest = c.Revision
	b.Tools, err = listDefinitions(ctx, c)
	if err == nil {
		err = b.chooseTools()
	}
	if err != nil {
		c.Close()
		return err
	}
	writes := slices.ContainsFunc(b.calls, func(c *call) bool { return !c.tool.ReadOnly })
	b.Overlaps = b.twice && !writes
	if err := b.callTools(ctx, c); err != nil {
		return err
	}
	on.Detach() // whoever watches the definitions is to judge those of the newest revision
	return b.tryOtherRevisions(ctx)
}

// listDefinitions asks for all that the server declares, so that the checks see it, and returns the tools.
func listDefinitions(ctx context.Context, c *driver.Client) ([]driver.Tool, error) {
	tools, err := c.Tools(ctx)
	if err != nil && c.Offers("tools") {
		return nil, err
	}
	if c.Offers("prompts") {
		c.Call(ctx, "prompts/list", "")
	}
	if c.Offers("resources") {
		c.Call(ctx, "resources/list", "")
		c.Call(ctx, "resources/templates/list", "")
	}
	return tools, nil
}

// Complete adds the outcome to a report that has the findings of the closed rig.
func (b *Basics) Complete(out *report.Report) {
	out.Findings = slices.DeleteFunc(out.Findings, b.onlyDeclinesRevision)
	out.Advice = slices.DeleteFunc(out.Advice, b.onlyDeclinesRevision)
	for i := range out.Findings {
		out.Findings[i].Command = b.rig.Invocation.Command.String()
	}
	out.NotTested = append(out.NotTested, b.notTested...)
	for _, c := range b.calls {
		if !c.succeeded {
			out.NotTested = append(out.NotTested, wire.NotTested{What: "tool " + c.tool.Name, Why: c.why, Enable: c.enable})
		}
	}
}

func (b *Basics) summary() string {
	if b.Newest == "" {
		return "no handshake succeeded"
	}
	succeeded := 0
	for _, c := range b.calls {
		if c.succeeded {
			succeeded++
		}
	}
	return fmt.Sprintf("%d of %d revisions offered; %d of %d tools called with success",
		len(b.offered()), len(b.handshakes), succeeded, len(b.Tools))
}
