// Package run plays a real client once, from its start to its end, and says what came of it. The client is not hurried or
// changed: what it would have done without mcpmitm, it does here.
package run

import (
	"cmp"
	"context"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/stage"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/crash"
	"github.com/mcpmitm/mcpmitm/internal/procgroup"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Config says what to run.
type Config struct {
	Stage  stage.Config
	Client stage.Client
	Name   string        // of the client, for the report
	Limit  time.Duration // after which the client is stopped; zero for none

	// Signals are passed on to the client. It is stopped at the second one that asks it to end. The channel may be nil.
	Signals <-chan os.Signal
}

// Run is a stage that waits for its client.
type Run struct {
	*stage.Stage
	config Config
	calls  modelCalls
}

// Result is what came of a run.
type Result struct {
	Summary     proxy.Summary
	Client      report.Client
	Interrupted bool
	NoServer    bool   // the server's command ran, but could not run the program that it names
	Untested    string // why the run tested next to nothing, or ""
	Hint        string // for a client that failed, or ""
}

// Open makes the stage. The caller must Play or Close the result.
func Open(c Config, options proxy.Options) (_ *Run, err error) {
	r := &Run{config: c}
	if c.Stage.Agent.Script != nil {
		r.calls.watch(&options)
	}
	c.Stage.Patient = true
	r.Stage, err = stage.Open(c.Stage, options)
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Play runs the client until it ends or ctx does, and closes the stage. It fails only if the client cannot be started.
func (r *Run) Play(ctx context.Context) (*Result, error) {
	defer r.Close()
	client, err := r.Start(r.config.Client)
	if err != nil {
		return nil, err
	}
	overdue := r.await(ctx, client)
	client.Finish()
	result := &Result{Interrupted: client.Reason != "" && !overdue, Client: r.describe(client, overdue)}
	// What a program of the user's has detached may be meant to stay, unless the program had no chance to tidy up.
	if r.config.Stage.Agent.Host != nil || client.Reason != "" {
		var escaped stage.Escaped
		escaped.Watch(r.Stage)
		escaped.Kill()
	}
	result.Summary = r.Close()
	whyNoServer := r.WhyNoServer(result.Summary.Accounts)
	result.NoServer = whyNoServer != ""
	result.Client.ModelCalls = r.calls.list()
	result.Untested = cmp.Or(whyNoServer, whyUntested(&result.Summary, client.Untested()))
	if accounts := result.Summary.Accounts; len(accounts) == 1 && accounts[0].Session == "" && result.Untested != "" {
		accounts[0].Hint = "" // it is for a client that was set up by hand, and Untested has the remedy
	}
	result.Hint = client.ModelHint()
	result.Client.Untested = result.Untested
	return result, nil
}

// await returns when the client and its servers have ended, or are to be stopped.
func (r *Run) await(ctx context.Context, client *stage.Process) (overdue bool) {
	alive, cancel := client.While(ctx)
	defer cancel()
	var limit <-chan time.Time
	if r.config.Limit > 0 {
		limit = time.After(r.config.Limit)
	}
	pass := client.Signal
	if r.config.Client.AtTerminal {
		witness := procgroup.StartWitness()
		defer witness.Close()
		pass = func(sig os.Signal) {
			if !witness.GroupWasSignalled() { // or else the client, in the same group, has it already
				client.Signal(sig)
			}
		}
	}
	askedToEnd := false
	for {
		select {
		case <-alive.Done():
			r.AwaitServers(ctx)
			return false
		case <-limit:
			return true
		case sig := <-r.config.Signals:
			if isEnding(sig) && askedToEnd {
				return false
			}
			if isEnding(sig) {
				askedToEnd = true
				client.NoteInterrupted()
			}
			pass(sig)
		}
	}
}

func isEnding(sig os.Signal) bool {
	return sig == os.Interrupt || sig == syscall.SIGTERM || sig == syscall.SIGHUP || sig == syscall.SIGQUIT
}

func (r *Run) describe(p *stage.Process, overdue bool) report.Client {
	c := report.Client{
		Name: r.config.Name, Status: p.Exit.Code, Signal: p.Exit.Signal, Said: p.LastWords,
		Seconds: p.Ended.Sub(p.Started).Round(time.Millisecond).Seconds(),
	}
	switch {
	case p.Reason == "":
		c.Cause = crash.TellingLine(p.LastWords)
	case overdue:
		c.Stopped = "was stopped at the time limit"
	default:
		c.Stopped = "was interrupted"
	}
	return c
}

func whyUntested(s *proxy.Summary, untested stage.Untested) string {
	used := slices.ContainsFunc(s.Accounts, func(a wire.Account) bool { return a.Outcome != wire.OutcomeUnused })
	switch {
	case s.Fired > 0 && !untested.BadScript:
		return "" // whatever did not happen after a fault is the result
	case s.Messages == 0:
		return "the client sent no message; " + untested.Silence
	case untested.Script != "":
		return untested.Script
	case !used && s.Accounts != nil:
		return "the client asked the server for nothing beyond the handshake"
	}
	return ""
}
