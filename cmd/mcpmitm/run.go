package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/display"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/scenario"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// runFlags belong to every command that sends traffic through a proxy.
type runFlags struct {
	faults        []string
	scenario      string
	seed          uint64
	record        string
	noRecord      bool
	redact, allow []string
	isolated      bool
	grace         time.Duration
	maxMessage    size
	signIn        signInFlags

	name string // of the proxy; left empty, it follows from the target
	// client is the transport of the clients, by which faults are vetted. Left empty, it is a driver in this process.
	client     wire.Transport
	mayBeHTTP  bool // the clients may speak HTTP instead
	behindHTTP bool // the faults meet the server over HTTP, whatever it speaks
}

func (f *runFlags) add(flags *pflag.FlagSet) {
	f.maxMessage = proxy.DefaultMaxMessage
	flags.StringArrayVar(&f.faults, "fault", nil, "inject the fault in this `spec`, such as 'timeout tool=search nth=3' (repeats; mcpmitm explain lists them)")
	flags.StringVar(&f.scenario, "scenario", "", "take faults from a YAML or JSON `file`, or from a scenario that ships with mcpmitm")
	flags.Uint64Var(&f.seed, "seed", 0, "a `number` that fixes every random choice, to repeat a run (default: random, and recorded)")
	flags.StringVar(&f.record, "record", "", "record to this `file`, or to a numbered one beside it if it exists")
	flags.BoolVar(&f.noRecord, "no-record", false, "do not record")
	flags.StringArrayVar(&f.redact, "redact", nil, "keep what this `rule` matches out of the recording: a JSON path or a regular expression (repeats)")
	flags.StringSliceVar(&f.allow, "allow", nil, "silence the checks that match this `glob` (repeats)")
	flags.BoolVar(&f.isolated, "isolated", false, "expect sessions to share nothing, and report data that crosses between them as an error")
	flags.Var(durationFlag(&f.grace, proxy.DefaultGrace), "grace", "how long a server may take to stop")
	flags.Var(&f.maxMessage, "max-message", "pass on messages above this size without parsing them")
	if takesURL := flags.Lookup("url") != nil; takesURL {
		f.signIn.add(flags)
	}
}

// proxyRun is a proxy that a command has started.
type proxyRun struct {
	*proxy.Proxy
	Recording string // empty if nothing is being recorded
	Seed      uint64

	a     *app
	file  *record.Output
	prune func() // removes old default recordings, once
}

// proxyMaker is proxy.New, after a command has added its own options.
type proxyMaker func(proxy.Options) (*proxy.Proxy, error)

// start checks the flags, opens the recording and makes the proxy. Nothing is left behind if it fails.
func (f *runFlags) start(a *app, cmd *cobra.Command, target proxy.Target, newProxy proxyMaker) (*proxyRun, error) {
	// Writing to a reader that has gone must be an error to handle, not the end of the process. The signal is caught rather
	// than ignored, because servers would inherit the ignoring.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if err := f.signIn.attach(a, cmd, &target, f.client); err != nil {
		return nil, err
	}
	opts := proxy.Options{
		Target: target, Redact: f.redact, Allow: f.allow, Isolated: f.isolated, MaxMessage: int64(f.maxMessage),
		Grace: max(f.grace, time.Millisecond), Name: cmp.Or(f.name, nameOf(target)),
		Command: cmd.Name(), Version: programVersion(), Log: a.log, Secrets: a.secrets,
	}
	if !cmd.HasParent() {
		opts.Command = "proxy"
	}
	drawn, err := f.chooseFaults(cmd, &opts)
	if err != nil {
		return nil, err
	}
	a.warnIfMasked("a fault", opts.Faults...)
	a.warnIfMasked("the server's command", target.Command...)
	a.warnIfMasked("the server's URL", target.URL)
	r := &proxyRun{Seed: opts.Seed, a: a, prune: func() {}}
	if err := r.openRecording(f, opts.Name); err != nil {
		return nil, err
	}
	if r.file != nil {
		opts.Record, r.Recording = r.file, r.file.Name()
	}
	r.Proxy, err = newProxy(opts)
	if err != nil {
		r.discard()
		return nil, err
	}
	if drawn && len(opts.Faults) > 0 {
		a.log.Info().Uint64("seed", r.Seed).Msgf("seed %d; add --seed %[1]d to get the same faults again", r.Seed)
	}
	return r, nil
}

// chooseFaults sets the faults and the seed, and reports whether the seed was drawn.
func (f *runFlags) chooseFaults(cmd *cobra.Command, opts *proxy.Options) (drawn bool, err error) {
	var s scenario.Scenario
	if f.scenario != "" {
		s, err = scenario.Load(f.scenario)
		if err != nil {
			return false, err
		}
	}
	opts.Faults = append(s.Faults, f.faults...)
	for _, text := range opts.Faults {
		if err := f.vetFault(text, opts.Target.Transport()); err != nil {
			return false, flagerr.Wrap("fault", text, err)
		}
	}
	switch {
	case cmd.Flags().Changed("seed"):
		opts.Seed = f.seed
	case s.Seed != nil:
		opts.Seed = *s.Seed
	default:
		opts.Seed, drawn = rand.Uint64N(1e9), true
	}
	return drawn, nil
}

func (f *runFlags) vetFault(text string, server wire.Transport) error {
	if f.behindHTTP {
		server = wire.HTTP
	}
	_, err := mutate.ParseFor(text, cmp.Or(f.client, wire.Custom), server)
	if err != nil && f.mayBeHTTP {
		_, err = mutate.ParseFor(text, wire.HTTP, server)
	}
	return err
}

// openRecording fails only if the user named the file. A default recording that cannot be made is a warning.
func (r *proxyRun) openRecording(f *runFlags, name string) error {
	switch {
	case f.noRecord && f.record != "":
		return flagerr.Errorf("record", "--record and --no-record contradict each other; give one of them")
	case f.noRecord:
	case f.record != "":
		file, err := record.Create(f.record)
		if err != nil {
			return err
		}
		r.file = record.NewOutput(file, false)
	default:
		var file *os.File
		dir, err := r.a.stateDirOfRun()
		if err == nil {
			file, err = record.CreateIn(dir, name, time.Now())
		}
		if err != nil {
			r.a.log.Warn().Msgf("recording stopped before it began: %v", err)
			return nil
		}
		r.file = record.NewOutput(file, true)
		r.prune = sync.OnceFunc(func() {
			if err := record.Prune(dir, time.Now()); err != nil {
				r.a.log.Debug().Msgf("old recordings were not pruned: %v", err)
			}
		})
		time.AfterFunc(200*time.Millisecond, r.prune) // out of the way of the first response
	}
	return nil
}

// discard ends a run that never got going.
func (r *proxyRun) discard() {
	if r.Proxy != nil {
		r.Close()
	}
	r.prune()
	if r.file != nil {
		r.file.Discard()
	}
}

// finish closes the proxy and its recording.
func (r *proxyRun) finish() proxy.Summary {
	summary := r.Close()
	r.prune()
	if r.file != nil {
		if err := r.file.Close(); err != nil {
			r.a.log.Warn().Msgf("recording stopped: %v", err)
		}
		r.file = nil
	}
	r.a.explainEntry(summary.Accounts)
	for _, sentence := range summary.Unfired {
		r.a.log.Warn().Msg(sentence)
	}
	for _, f := range r.Faults() {
		if f.Early > 0 {
			r.a.log.Warn().Msgf("fault %q let %s go early, because too much was held", f.Spec, human.Count(f.Early, "message"))
		}
	}
	return summary
}

// summarise tells what a run saw, on stderr.
func (r *proxyRun) summarise(s proxy.Summary) {
	log := r.a.log
	counts := map[wire.Severity]int{}
	for _, f := range s.Findings {
		counts[f.Severity]++
		log.Info().Str("id", f.ID).Int("count", f.Count).Msgf("  %s (%s) ×%d: %s", f.ID, f.Side, f.Count, f.Hint)
	}
	for _, n := range s.NotTested {
		log.Info().Str("not_tested", n.What).Msgf("  not tested: %s: %s", n.What, n.Why)
	}
	parts := []string{human.Count(s.Messages, "message")}
	if s.Fired > 0 {
		parts = append(parts, human.Count(s.Fired, "fault")+" fired")
	}
	withoutFindings := display.WithoutFindings(s.Accounts)
	switch {
	case len(s.Findings) > 0:
		parts = append(parts, human.Count(counts[wire.Error], "error"), human.Count(counts[wire.Warning], "warning"))
	case len(s.Unseen) > 0 && withoutFindings == display.NoFindings:
		parts = append(parts, "no findings in what was checked")
	default:
		parts = append(parts, withoutFindings)
	}
	if len(s.Advice) > 0 {
		parts = append(parts, "advice on "+human.Count(len(s.Advice), "point"))
	}
	if s.Silenced > 0 {
		parts = append(parts, fmt.Sprint(s.Silenced, " silenced"))
	}
	text := strings.Join(append([]string{strings.Join(parts, ", ")}, s.Unseen...), "; ")
	if r.Recording != "" {
		text += "; see mcpmitm show " + human.ShellPaste(r.Recording)
	}
	log.Info().Int64("messages", s.Messages).Int("errors", counts[wire.Error]).Int("warnings", counts[wire.Warning]).
		Str("recording", r.Recording).Msg(text)
	for _, line := range display.Accounts(s.Accounts) {
		log.Info().Str("outcome", string(line.Outcome)).Msg(human.Printable(line.Text))
	}
}

// launchers are the words of a command line that say nothing about which server it starts.
var launchers = []string{"node", "npx", "bunx", "deno", "python", "python3", "uv", "uvx", "go", "run", "java", "env"}

// nameOf suggests a name for a target: its host, or the word of its command line that says most.
func nameOf(t proxy.Target) string {
	if u, err := url.Parse(t.URL); err == nil && u.Host != "" {
		return u.Hostname()
	}
	name := "server"
	for _, word := range secret.MaskCommand(t.Command) {
		if !strings.HasPrefix(word, "-") {
			name = strings.TrimSuffix(filepath.Base(word), filepath.Ext(word))
			if !slices.Contains(launchers, name) {
				break
			}
		}
	}
	return human.Clip(name, 40)
}
