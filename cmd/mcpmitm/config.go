package main

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/config"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/procgroup"
	"github.com/mcpmitm/mcpmitm/proxy"
)

type settingsKey struct{}

// settingsOf returns what the configuration file gave a command beside its flags.
func settingsOf(cmd *cobra.Command) *config.Settings {
	if s, ok := cmd.Context().Value(settingsKey{}).(*config.Settings); ok {
		return s
	}
	return &config.Settings{}
}

// findConfig returns the file in the working directory, or "". A desktop client may start a server in any folder, so that
// file is never read by what a client starts (proxy, replay, demo server), nor by wrap and unwrap. Nor does doctor read it,
// which must be safe to run in a stranger's project.
func findConfig(cmd *cobra.Command) string {
	if !cmd.HasParent() || slices.Contains([]string{"proxy", "replay", "server", "wrap", "unwrap", "doctor", "help", "__complete"}, cmd.Name()) {
		return ""
	}
	for _, name := range []string{"mcpmitm.yaml", "mcpmitm.yml"} {
		if _, err := os.Stat(name); err == nil {
			return name
		}
	}
	return ""
}

// flagsFromFile gives each flag that is still unset its value from the configuration file, if there is one.
func (a *app) flagsFromFile(cmd *cobra.Command, args []string) error {
	flags := cmd.Flags()
	// Where --server names the server, the words after -- are a client.
	serverNamed := flags.Changed("url") || flags.Changed("server") || flags.Changed("intercept") ||
		flags.Lookup("server") == nil && cmd.ArgsLenAtDash() >= 0 && len(args) > cmd.ArgsLenAtDash()
	named, fromClient := flags.Changed("target"), flags.Changed("from-config")
	if serverNamed && (named || fromClient) || named && fromClient {
		return errTwoServers
	}
	serverNamed = serverNamed || fromClient
	a.config = cmp.Or(a.config, findConfig(cmd))
	if a.config == "" && named {
		return flagerr.Errorf("target", "--target needs the file that defines it; name that with --config")
	}
	if a.config == "" {
		return nil
	}
	file, err := config.Load(a.config, cmd.Root())
	if err != nil {
		return err
	}
	settings, err := file.Apply(cmd, serverNamed, os.LookupEnv)
	if err != nil {
		return err
	}
	if flag := flags.Lookup("target"); flag != nil {
		flag.Value.(*namedTarget).Settings = *settings
	}
	cmd.SetContext(context.WithValue(cmd.Context(), settingsKey{}, settings))
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error { return settings.Explain(run(cmd, args)) }
	}
	return nil
}

// namedTarget is the --target flag, with what the configuration file says of that target.
type namedTarget struct {
	name string
	config.Settings
}

func (s *namedTarget) String() string { return s.name }
func (s *namedTarget) Type() string   { return "string" }
func (s *namedTarget) Set(name string) error {
	s.name = name
	return nil
}

func (s *namedTarget) target(pty bool) (proxy.Target, error) {
	t := proxy.Target{Command: s.Command, Env: append(os.Environ(), s.Env...), Dir: s.Dir, PTY: pty}
	if s.Dir == "" {
		return t, flagerr.Wrap("command", s.Command[0], procgroup.CheckStart(s.Command[0]))
	}
	if info, err := os.Stat(s.Dir); err != nil || !info.IsDir() {
		return t, flagerr.Errorf("dir",
			"the dir of target %s, %q, is not a folder; correct it in the configuration", s.name, s.Dir)
	}
	return t, nil
}
