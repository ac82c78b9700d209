package main

import (
	"context"
	"os"
	"slices"

	"github.com/rs/zerolog"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/host"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/stage"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/audit"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/run"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/proxy"
)

// hostPart is the name by which --only chooses the parts of all hosts.
const hostPart = "host"

// auditHost is one --host of an audit.
type auditHost struct {
	given   string // its name, or the path of its file
	host    *host.Host
	version *report.Host
}

// findHosts makes sure that each host is installed and starts.
func (f *auditFlags) findHosts(ctx context.Context) error {
	if len(f.hostNames) == 0 && slices.Contains(f.only, hostPart) {
		return flagerr.Errorf("only", "--only host needs a host to run; add --host NAME")
	}
	for i, name := range f.hostNames {
		if slices.Contains(f.hostNames[:i], name) {
			continue
		}
		found, version, err := findHost(ctx, name)
		if err != nil {
			return err
		}
		f.hosts = append(f.hosts, auditHost{name, found, version})
	}
	return nil
}

// run has the host make the calls that succeeded in the basics, over the server's own transport.
func (h auditHost) run(r *auditRun, ctx context.Context) (*report.Report, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	script, duration := r.basics.Script()
	agent := stage.Agent{Script: script, Host: h.host, OverHTTP: r.given.URL != "", CallTimeout: r.fuzz.Timeout}
	config := run.Config{Name: h.version.String(), Limit: hostTimeLimit + duration, Stage: stage.Config{Self: self, Agent: agent}}
	var played *run.Run
	started, err := r.run.start(r.a, r.cmd, r.given, func(o proxy.Options) (_ *proxy.Proxy, err error) {
		o.Target, o.Command = r.launched, "run"
		o.Log = r.logFrom(zerolog.Disabled) // some of its findings are only the host's
		played, err = run.Open(config, o)
		if err != nil {
			return nil, err
		}
		return played.Proxy, nil
	})
	if err != nil {
		return nil, err
	}
	result, err := played.Play(ctx)
	if err != nil {
		started.discard()
		return nil, err
	}
	out := started.report(r.cmd, r.given, started.finish())
	out.Command, out.Host, out.Clients = "run", h.version, report.Clients{result.Client}
	again := r.commandForPart(hostPart).With("host", h.given)
	return out, r.basics.JudgeHost(out, audit.HostRun{Accounts: result.Summary.Accounts, Again: again.String(), Scope: r.scope})
}
