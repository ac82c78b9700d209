package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/scenario"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/gauntlet"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/procgroup"
	"github.com/mcpmitm/mcpmitm/internal/textfile"
	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

type gauntletFlags struct {
	stageFlags
	judge              judgeFlags
	allowHosts, faults []string
	side, compare      string
	scenario, shard    string
	baseline, dir      string
	plan               string
	list               bool
	given              gauntlet.Config // what needs no reading
}

func (f *gauntletFlags) add(flags *pflag.FlagSet) {
	c := &f.given
	f.stageFlags.add(flags)
	flags.StringSliceVar(&f.allowHosts, "allow-host", nil, "allow a --url on this `host`, which is not loopback (repeats)")
	flags.StringVar(&f.side, "judge", "client", "the `side` that is tested: client or server")
	flags.BoolVar(&c.OAuth, "oauth", false, "put the practice authorization server in front, and test how the client signs in")
	flags.StringVar(&f.plan, "plan", "", "`which` plan to run: full or short (default: short for a --host, unless --only or --at is given)")
	flags.StringSliceVar(&c.Filter.Only, "only", nil, "try only these `faults`, such as timeout,respell:crlf")
	flags.StringSliceVar(&c.Filter.Skip, "skip", nil, "leave out these `faults`")
	flags.StringSliceVar(&c.Filter.At, "at", nil, "try faults only at these `methods or tools`, or at the handshake")
	flags.IntVar(&c.Depth, "depth", 1, "the `number` of faults in a run: 2 adds a second where the client recovers from the first")
	flags.StringVar(&f.shard, "shard", "", "run only part `I/N` of the plan")
	flags.BoolVar(&f.list, "list", false, "print the plan after the clean runs, and stop")
	flags.StringVar(&f.scenario, "scenario", "", "make one run with the faults of this `file`, instead of the plan")
	flags.StringArrayVar(&f.faults, "fault", nil, "make one run with this `fault`, instead of the plan (repeats)")
	flags.Uint64Var(&c.Proxy.Seed, "seed", 1, "the `number` that all chance follows from")
	flags.IntVar(&c.Jobs, "jobs", 0,
		"the most `runs` at once (default: one for each core, or up to 32 while the others only wait)")
	flags.Var(durationFlag(&c.Deadline, 70*time.Second), "deadline",
		"a client that takes this much longer than usual has hung")
	flags.Var(durationFlag(&c.Grace, proxy.DefaultGrace), "grace",
		"a client that takes this much longer than usual after its connection ended has stalled")
	flags.StringVar(&f.compare, "compare", "output", "`what` must match the runs with no fault: output, or exit for only the exit status")
	flags.StringVar(&f.baseline, "baseline", "", "fail only on problems that this earlier JSON `report` lacks")
	flags.StringVar(&f.dir, "save", "",
		"keep recordings and scenarios in a new folder inside this `folder` (default: in the state directory)")
	flags.StringArrayVar(&c.Proxy.Redact, "redact", nil, "keep a JSON `path or pattern` out of the recordings (repeats)")
	flags.StringSliceVar(&c.Proxy.Allow, "allow", nil, "silence the checks that match this `glob` (repeats)")
	f.judge.add(flags)
}

// config checks all that can be checked before the client is run, and makes the folder for the runs.
func (f *gauntletFlags) config(a *app, cmd *cobra.Command) (gauntlet.Config, error) {
	c := &f.given
	if err := f.readClient(cmd); err != nil {
		return *c, err
	}
	c.Client = f.client
	c.Env = os.Environ()
	a.secrets.AddEnvironment(c.Env)
	c.Proxy.Secrets = a.secrets
	c.Judge = wire.Side(strings.ToLower(f.side))
	c.ExitOnly = strings.EqualFold(f.compare, "exit")
	c.Proxy.Version = programVersion()
	c.Proxy.Name = "gauntlet"
	c.Again = commandAgain(cmd, f.client).
		Without("fault", "plan", "only", "skip", "at", "depth", "shard", "list", "jobs", "baseline", "save", "fail-on")
	for _, step := range []func() error{
		f.checkWords,
		f.judge.validate,
		func() error { return invariant.ValidateAllow(c.Proxy.Allow) },
		f.readPlan,
		f.readShard,
		func() error { return f.readScenario(cmd.Flags()) },
		f.readBaseline,
		func() error { return f.chooseServer(a, cmd) },
		func() (err error) {
			c.Agent, err = f.chooseAgent(cmd.Context(), a, c.OAuth || c.Proxy.Target.URL != "")
			c.Host = f.hostVersion
			return err
		},
		f.makeDir,
	} {
		if err := step(); err != nil {
			return *c, err
		}
	}
	for _, spec := range c.Scenario {
		a.secrets.AddFault(spec)
	}
	a.warnIfMasked("a fault", c.Scenario...)
	a.warnIfMasked("the server's command", f.server)
	a.warnIfMasked("the server's URL", f.target.url)
	a.warnIfMasked("the client's command", c.Client...)
	self, err := os.Executable()
	c.Self = self
	return *c, err
}

func (f *gauntletFlags) checkWords() error {
	switch c := &f.given; {
	case c.Judge != wire.Client && c.Judge != wire.Server:
		return flagerr.Errorf("judge", "unknown --judge %q; use client or server", f.side)
	case !c.ExitOnly && !strings.EqualFold(f.compare, "output"):
		return flagerr.Errorf("compare", "unknown --compare %q; use output or exit", f.compare)
	case c.OAuth && c.Judge == wire.Server:
		return flagerr.Errorf("oauth", "--oauth tests how a client signs in; leave --judge server out")
	case c.Depth != 1 && c.Depth != 2:
		return flagerr.Errorf("depth", "--depth is 1 or 2; for more faults in one run, write a --scenario")
	case c.Depth == 2 && c.Judge == wire.Server:
		return flagerr.Errorf("depth", "--depth 2 follows what a client does after a fault; leave --judge server out")
	case c.Jobs < 0:
		return flagerr.Errorf("jobs", "--jobs cannot be negative; give 1 or more, or leave it out")
	case c.Deadline == 0:
		return flagerr.Errorf("deadline", "--deadline 0 would call every run hung; give more than the client's own timeout")
	}
	return nil
}

func (f *gauntletFlags) readPlan() error {
	c := &f.given
	hasShortPlan := c.Judge == wire.Client && !c.OAuth
	switch strings.ToLower(f.plan) {
	case "":
		c.Short = hasShortPlan && f.host != "" && len(c.Filter.Only) == 0 && len(c.Filter.At) == 0
	case "short":
		c.Short = true
	case "full":
	default:
		return flagerr.Errorf("plan", "unknown --plan %q; use full or short", f.plan)
	}
	if c.Short && !hasShortPlan {
		return flagerr.Errorf("plan", "--oauth and --judge server have no short plan; narrow theirs with --only or --at")
	}
	return nil
}

func (f *gauntletFlags) readShard() error {
	if f.shard == "" {
		return nil
	}
	filter := &f.given.Filter
	i, n, _ := strings.Cut(f.shard, "/")
	filter.Shard, _ = strconv.Atoi(i) // zero, and so refused, if it is no number
	filter.Shards, _ = strconv.Atoi(n)
	if filter.Shard < 1 || filter.Shard > filter.Shards {
		return flagerr.Errorf("shard", "--shard %q is not I/N with I from 1 to N; write it like 2/4", f.shard)
	}
	return nil
}

func (f *gauntletFlags) readScenario(flags *pflag.FlagSet) (err error) {
	var s scenario.Scenario
	if f.scenario != "" {
		s, err = scenario.Load(f.scenario)
		if err != nil {
			return err
		}
	}
	c := &f.given
	c.Scenario = append(s.Faults, f.faults...)
	if s.Seed != nil && !flags.Changed("seed") {
		c.Proxy.Seed = *s.Seed
	}
	switch {
	case f.scenario != "" && len(c.Scenario) == 0:
		return fmt.Errorf("%s has no faults; add one, or leave --scenario out to try them all", f.scenario)
	case len(c.Scenario) > 0 && slices.ContainsFunc([]string{"plan", "only", "skip", "at", "shard"}, flags.Changed):
		return flagerr.Errorf("only",
			"--plan, --only, --skip, --at and --shard narrow the plan, which --scenario and --fault replace; give one or the other")
	}
	return nil
}

func (f *gauntletFlags) readBaseline() error {
	if f.baseline == "" {
		return nil
	}
	file, err := os.Open(f.baseline)
	if err != nil {
		return flagerr.Errorf("baseline", "--baseline: %w; make one with gauntlet --output FILE.json", err)
	}
	defer file.Close()
	text, err := textfile.NewReader(file)
	if err != nil {
		return fmt.Errorf("cannot read --baseline %s: %w", f.baseline, err)
	}
	r, err := report.Read(text, f.baseline)
	if err != nil {
		return err
	}
	f.given.Baseline = *r
	if r.Runs == nil {
		return flagerr.Errorf("baseline", `--baseline %s has no "runs"; make one with gauntlet --output FILE.json`, f.baseline)
	}
	return nil
}

func (f *gauntletFlags) chooseServer(a *app, cmd *cobra.Command) (err error) {
	c := &f.given
	if len(f.replays) > 0 && c.Judge == wire.Server {
		return errors.New("a recording cannot be judged as a server; give --judge server a --server or a --url")
	}
	c.Proxy.Target, err = f.chooseTarget(a)
	if _, notStarted := errors.AsType[*procgroup.StartError](err); notStarted {
		runFlags{redact: c.Proxy.Redact}.recordFailedStart(a, cmd, c.Proxy.Target)
	}
	if err != nil {
		return err
	}
	return requireLoopback(c.Proxy.Target.URL, f.allowHosts)
}

func (f *gauntletFlags) makeDir() (err error) {
	parent := f.dir
	if parent == "" {
		parent, err = stateDir()
		if err != nil {
			return err
		}
		parent = filepath.Join(parent, "gauntlet")
		gauntlet.Prune(parent, time.Now())
	}
	f.given.Dir, err = gauntlet.NewDir(parent, time.Now())
	return err
}
