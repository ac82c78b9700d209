package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/host"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/model"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/stage"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/replay"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/procgroup"
	"github.com/mcpmitm/mcpmitm/proxy"
)

// stageFlags belong to the commands that run a real client: its server, its scripted model, and a host in its place.
type stageFlags struct {
	target          targetFlags
	server          string
	replays, ignore []string

	host, via        string
	callTimeout      time.Duration
	calls, callFiles []string
	scripted, atOnce bool
	shapes           bool

	client      []string       // the words after --
	replayed    *replay.Server // nil without --replay
	hostVersion *report.Host   // nil without --host
}

func (f *stageFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.server, "server", "", "the stdio server's `command`, as one shell line")
	flags.StringArrayVar(&f.replays, "replay", nil, "use this `recording` as the server, so that nothing real is touched (repeats)")
	flags.StringArrayVar(&f.ignore, "ignore", nil, "with --replay, a `path` in a request that need not match (repeats)")
	f.target.add(flags)
	flags.StringArrayVar(&f.calls, "call", nil, "start the scripted model, and have it ask for this call, written `'TOOL JSON'` (repeats)")
	flags.StringArrayVar(&f.callFiles, "calls-from", nil, "have the scripted model ask for the tool calls of this `recording` (repeats)")
	flags.BoolVar(&f.scripted, "scripted", false, "start the scripted model, to ask for the calls in --replay or to call the practice server")
	flags.BoolVar(&f.shapes, "shapes", false, "have the scripted model ask the practice server for each legal shape of result")
	flags.BoolVar(&f.atOnce, "at-once", false, "have the scripted model ask for all its calls in one turn")
	flags.StringVar(&f.host, "host", "",
		"use this installed `host` as the client: "+strings.Join(host.Names(), ", ")+", or the path of a host's file")
	flags.StringVar(&f.via, "via", "", "the `transport` by which the host connects: stdio or http (default: the server's)")
	flags.Var(durationFlag(&f.callTimeout, host.DefaultCallTimeout), "call-timeout", "how long the host waits for a call")
}

// readClient takes the client's command. Words before -- are more recordings, as a shell makes them of --replay run*.jsonl.
func (f *stageFlags) readClient(cmd *cobra.Command) error {
	f.client = afterDash(cmd)
	stray := beforeDash(cmd)
	recordingsFlag := "replay"
	if len(f.replays) == 0 {
		recordingsFlag = "calls-from"
	}
	if len(f.replays)+len(f.callFiles) > 0 && (len(f.client) > 0 || f.host != "") {
		for _, path := range stray {
			if err := cmd.Flags().Set(recordingsFlag, path); err != nil {
				return err
			}
		}
		stray = nil
	}
	switch {
	case len(stray) > 0:
		return fmt.Errorf("%q comes before --; quote the whole of --server 'CMD' or --call 'TOOL JSON', "+
			"and put the client's command after --", stray[0])
	case f.host != "" && len(f.client) > 0:
		return flagerr.Errorf("host", "there are two clients: give either --host or a command after --, not both")
	case f.host != "":
		return nil
	case len(f.client) == 0:
		return errors.New("there is no client: end the line with -- and its command, such as -- python client.py {server}, or give --host")
	}
	if _, err := procgroup.LookPath(f.client[0]); err != nil {
		return fmt.Errorf("the client's command %q cannot be run; "+
			"check its spelling and PATH, and give its words as separate arguments", f.client[0])
	}
	return nil
}

func (f *stageFlags) clientHas(placeholder string) bool {
	return strings.Contains(strings.Join(f.client, " "), placeholder)
}

func (f *stageFlags) startsModel() bool {
	return f.host != "" || f.scripted || f.shapes || len(f.calls)+len(f.callFiles) > 0 || f.clientHas("{model}")
}

// chooseTarget returns the server. For a scripted model that is given none, it is the practice server.
func (f *stageFlags) chooseTarget(a *app) (_ proxy.Target, err error) {
	servers := []string{strings.TrimSpace(f.server), f.target.url, f.target.entry.path, strings.Join(f.replays, "")}
	given := len(slices.DeleteFunc(servers, func(s string) bool { return s == "" }))
	if len(f.target.named.Command) > 0 && given == 0 {
		given = 1
	}
	switch {
	case given == 0 && f.startsModel():
		self, err := os.Executable()
		practice := []string{self, "demo", "server"}
		if f.shapes {
			practice = append(practice, "--shapes")
		}
		return proxy.Target{Command: practice}, err
	case f.shapes:
		return proxy.Target{}, flagerr.Errorf("shapes", "--shapes starts the practice server; give no other server with it")
	case given == 0:
		return proxy.Target{}, errors.New("give exactly one server: --server 'CMD', --url URL, --from-config FILE or --replay FILE; " +
			"or --scripted, to try an agent on the practice server")
	case given != 1:
		return proxy.Target{}, errors.New("give exactly one server: --server 'CMD', --url URL, --from-config FILE or --replay FILE")
	case len(f.replays) > 0:
		f.replayed, err = loadReplay(a, f.replays, replay.Options{Ignore: f.ignore})
		return proxy.Target{Own: true, Open: func() (proxy.Conn, error) { return f.replayed.Open(), nil }}, err
	}
	return f.target.resolve(shellCommand(f.server))
}

// chooseAgent returns the script and the host. Unless --via says otherwise, a host connects over HTTP if preferHTTP is set.
func (f *stageFlags) chooseAgent(ctx context.Context, a *app, preferHTTP bool) (agent stage.Agent, err error) {
	switch {
	case f.via != "" && f.via != "stdio" && f.via != "http":
		return agent, flagerr.Errorf("via", "unknown --via %q; use stdio or http", f.via)
	case f.via != "" && f.host == "":
		return agent, flagerr.Errorf("via", "--via is for a --host; give any other client {server} for stdio or {url} for HTTP")
	case f.atOnce && !f.startsModel():
		return agent, flagerr.Errorf("at-once", "--at-once is for the scripted model; add --call 'TOOL JSON'")
	case f.callTimeout <= 0:
		return agent, flagerr.Errorf("call-timeout", "--call-timeout must be above zero")
	case !f.startsModel():
		return agent, nil
	}
	agent.Script, err = f.readScript(a)
	if err != nil || f.host == "" {
		return agent, err
	}
	agent.OverHTTP = f.via == "http" || f.via == "" && preferHTTP
	agent.CallTimeout = f.callTimeout
	agent.Host, f.hostVersion, err = findHost(ctx, f.host)
	return agent, err
}

func (f *stageFlags) readScript(a *app) (script *model.Script, err error) {
	script = &model.Script{}
	switch {
	case len(f.callFiles) > 0:
		a.pointToSiblings(f.callFiles)
		script, err = loadRecordings(a, f.callFiles, model.ScriptOf)
		if err == nil && len(script.Calls) == 0 {
			err = fmt.Errorf("there are no tool calls to ask for in %s; record a client that calls a tool, or give --call",
				strings.Join(f.callFiles, ", "))
		}
		if err != nil {
			return nil, flagerr.Wrap("calls-from", f.callFiles[0], err)
		}
	case len(f.calls) == 0 && len(f.replays) > 0: // its own calls are the only ones that a replay can answer
		script, err = loadRecordings(a, f.replays, model.ScriptOf)
		if err != nil {
			return nil, err
		}
	}
	for _, text := range f.calls {
		call, err := model.ParseCall(text)
		if err != nil {
			return nil, err
		}
		script.Calls = append(script.Calls, call)
	}
	script.AtOnce = f.atOnce
	return script, nil
}

// shellCommand returns the command that a shell line stands for. A line of plain words needs no shell.
func shellCommand(line string) []string {
	words := strings.Fields(line)
	if len(words) == 0 {
		return words
	}
	needsQuoting := human.ShellJoin(words...) != strings.Join(words, " ")
	setsVariable := strings.Contains(words[0], "=")
	if !needsQuoting && !setsVariable && words[0] != "exec" {
		return words
	}
	return procgroup.Shell(line)
}

// findHost returns a host that is installed and starts, with its version.
func findHost(ctx context.Context, name string) (*host.Host, *report.Host, error) {
	machine := host.Machine{Environ: os.Environ()}
	if cache, err := os.UserCacheDir(); err == nil {
		machine.Cache = filepath.Join(cache, "mcpmitm", "node")
	}
	h, err := host.Find(name, machine)
	if err != nil {
		return nil, nil, flagerr.Wrap("host", name, err)
	}
	version, err := h.Version(ctx)
	if err != nil {
		return nil, nil, err
	}
	return h, &report.Host{Name: h.Name, Version: version}, nil
}
