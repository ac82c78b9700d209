package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/clientconfig"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/wrap"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/procgroup"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// entryFlags name a server in a client's configuration. The value is that of --from-config.
type entryFlags struct {
	path, name, client string
	launch             *clientconfig.Launch // nil unless there is such a server
}

func (e *entryFlags) String() string { return e.path }
func (e *entryFlags) Type() string   { return "string" }
func (e *entryFlags) Set(path string) error {
	e.path = path
	return nil
}

func (e *entryFlags) add(flags *pflag.FlagSet) {
	flags.Var(e, "from-config", "take the server from this configuration `file` of a client, and start it as that client would")
	flags.StringVar(&e.name, "entry", "", "the server's `name` in the --from-config file")
	flags.StringVar(&e.client, "as-client", "",
		"the `client` whose file that is, if its path does not tell: "+strings.Join(clientconfig.ClientIDs(), ", "))
}

// readEntry reads the server that --from-config names, if the command has one.
func (a *app) readEntry(cmd *cobra.Command) error {
	flag := cmd.Flags().Lookup("from-config")
	if flag == nil {
		return nil
	}
	e := flag.Value.(*entryFlags)
	if e.path == "" {
		for _, name := range []string{"entry", "as-client"} {
			if cmd.Flags().Changed(name) && !settingsOf(cmd).Gave(name) {
				return flagerr.Errorf(name, "--%s needs --from-config FILE; mcpmitm wrap, alone, lists the clients' files", name)
			}
		}
		return nil
	}
	client := clientconfig.ClientNamed(e.client)
	if client == nil && e.client != "" {
		return flagerr.Errorf("as-client", "unknown --as-client %q; use one of %s", e.client, strings.Join(clientconfig.ClientIDs(), ", "))
	}
	machine := clientconfig.Machine{Folders: clientFolders(), Environ: os.Environ(), Secrets: a.secrets}
	file, entry, err := e.unwrapped(a, machine.Folders.Project)
	if err != nil {
		return err
	}
	e.launch, err = file.Launch(entry, client, machine)
	if err != nil {
		return err
	}
	if slices.Contains(e.launch.Command, "--from-config") { // it might name itself, and start itself for ever
		return flagerr.Errorf("entry", "the entry %q uses --from-config itself; name the entry that it points to", e.name)
	}
	for _, warning := range e.launch.Warnings {
		a.log.Warn().Msgf("%s: %s", e.path, warning)
	}
	a.entry = e.launch
	return nil
}

// unwrapped returns the entry as it was before wrap, so that the server is not behind two proxies.
func (e *entryFlags) unwrapped(a *app, currentProject string) (*clientconfig.File, *clientconfig.Entry, error) {
	text, err := readClientFile(e.path)
	if err != nil {
		return nil, nil, flagerr.Wrap("from-config", e.path, err)
	}
	program, _ := ownPath() // without it, a wrapped entry is still known by its program's name
	change, err := wrap.Unwrap(e.path, text, wrap.Options{Program: program})
	if err != nil {
		return nil, nil, err
	}
	file, err := clientconfig.Parse(e.path, change.New)
	if err != nil {
		return nil, nil, err
	}
	entry, err := file.Choose(e.name, currentProject)
	if err != nil {
		return nil, nil, err
	}
	switch server := change.Servers[slices.Index(file.Entries, entry)]; {
	case server.Obstacle != "":
		a.log.Warn().Msgf("%s: the entry runs mcpmitm, and is started as it stands, because %s", e.path, server.Obstacle)
	case len(server.Faults) > 0:
		a.log.Info().Msgf("%s: the faults that the entry is wrapped with are left out; give them with --fault", e.path)
	}
	return file, entry, nil
}

func readClientFile(path string) (string, error) {
	text, err := os.ReadFile(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return "", fmt.Errorf("cannot read %s: %w; mcpmitm wrap, alone, lists the configuration files", path, pathErr.Err)
	}
	return string(text), err
}

// clientFolders leaves empty the folders that are not known.
func clientFolders() clientconfig.Folders {
	folders := clientconfig.Folders{Environ: os.Environ()}
	folders.Home, _ = os.UserHomeDir()
	folders.Config, _ = os.UserConfigDir()
	folders.Project, _ = os.Getwd()
	return folders
}

// entryTarget returns the server of --from-config. Headers and credentials from flags replace the entry's own.
func (f *targetFlags) entryTarget() (proxy.Target, error) {
	l := f.entry.launch
	if l.URL == "" {
		t := proxy.Target{Command: slices.Clone(l.Command), Env: l.Env, Dir: l.Dir, PTY: f.pty}
		if l.Path() == os.Getenv("PATH") {
			return t, procgroup.CheckStartIn(t.Command[0], t.Dir)
		}
		program, err := procgroup.LookPathIn(t.Command[0], l.Path(), t.Dir)
		if err != nil {
			return proxy.Target{}, fmt.Errorf("%s: the command %q is not on the PATH that the entry %q sets, %s; give its full path",
				f.entry.path, t.Command[0], l.Name, l.Path())
		}
		t.Command[0] = program
		return t, nil
	}
	t, err := f.remoteAt(l.URL)
	if err != nil {
		return t, err
	}
	for name, values := range l.Header {
		if t.Header[name] == nil {
			t.Header[name] = values
		}
	}
	return t, nil
}

// explainEntry says, if a session with the server of --from-config failed, how its start differed from one in a shell.
func (a *app) explainEntry(accounts []wire.Account) {
	i := slices.IndexFunc(accounts, func(account wire.Account) bool { return account.Outcome == wire.OutcomeFailed })
	if i >= 0 {
		a.explainEntryAfter(accounts[i].Said)
	}
}

// explainEntryAfter is explainEntry for a known failure, given what the server said.
func (a *app) explainEntryAfter(said string) {
	if a.entry == nil {
		return
	}
	for _, line := range a.entry.Differences(said) {
		a.log.Warn().Msg(line)
	}
}
