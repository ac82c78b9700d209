package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/clientconfig"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/wrap"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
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
	addClientFlag(flags, &e.client)
}

func addClientFlag(flags *pflag.FlagSet, id *string) {
	flags.StringVar(id, "as-client", "",
		"the `client` that reads the file, if its path does not tell: "+strings.Join(clientconfig.ClientIDs(), ", "))
}

// clientNamed returns the client of --as-client, or nil if the flag was not given.
func clientNamed(id string) (*clientconfig.Client, error) {
	client := clientconfig.ClientNamed(id)
	if client == nil && id != "" {
		return nil, flagerr.Errorf("as-client", "unknown --as-client %q; use one of %s", id, strings.Join(clientconfig.ClientIDs(), ", "))
	}
	return client, nil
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
	client, err := clientNamed(e.client)
	if err != nil {
		return err
	}
	file, err := readUnwrapped(e.path)
	if err != nil {
		return flagerr.Wrap("from-config", e.path, err)
	}
	entry, err := file.Choose(e.name, clientFolders().Project)
	if err != nil {
		return err
	}
	e.launch, err = file.launch(entry, client, a.machine())
	if err != nil {
		return err
	}
	if len(file.wrapping(entry).Faults) > 0 {
		a.log.Info().Msgf("%s: the faults that the entry is wrapped with are left out; give them with --fault", e.path)
	}
	for _, warning := range e.launch.Warnings {
		a.log.Warn().Msgf("%s: %s", e.path, warning)
	}
	a.entry = e.launch
	return nil
}

// clientFile is a client's configuration as it was before wrap, so that no server is started behind two proxies.
type clientFile struct {
	*clientconfig.File
	unwrapping *wrap.Change
	asWritten  func() (*clientconfig.File, error) // with its entries still wrapped; parsed when first asked for
}

func readUnwrapped(path string) (*clientFile, error) {
	program, _ := ownPath() // without it, a wrapped entry is still known by its program's name
	change, err := plan(path, wrap.Unwrap, wrap.Options{Program: program})
	if err != nil {
		return nil, err
	}
	file, err := parseAsClient(path, change.New)
	asWritten := sync.OnceValues(func() (*clientconfig.File, error) { return parseAsClient(path, change.Old) })
	return &clientFile{file, change, asWritten}, err
}

func parseAsClient(path, text string) (*clientconfig.File, error) {
	file, err := clientconfig.Parse(path, text)
	if err == nil {
		file.Inherit(clientFolders())
	}
	return file, err
}

// wrapping tells what wrap had done to an entry.
func (f *clientFile) wrapping(entry *clientconfig.Entry) wrap.Server {
	return f.unwrapping.Servers[slices.Index(f.Entries, entry)]
}

// launch works out how a client would start an entry. If client is nil, it is the file's own.
func (f *clientFile) launch(entry *clientconfig.Entry, client *clientconfig.Client, m clientconfig.Machine) (*clientconfig.Launch, error) {
	launch, err := f.Launch(entry, client, m)
	if err != nil {
		return nil, err
	}
	if slices.Contains(launch.Command, "--from-config") { // it might name itself, and start itself for ever
		return nil, flagerr.Errorf("entry", "the entry %q uses --from-config itself; name the entry that it points to", entry.Name)
	}
	if obstacle := f.wrapping(entry).Obstacle; obstacle != "" {
		launch.Warnings = append(launch.Warnings, "the entry runs mcpmitm, and is started as it stands, because "+obstacle)
	}
	return launch, nil
}

// checkAsWritten returns why the client would not get as far as the server: it refuses the entry, or cannot start the mcpmitm
// that the entry is wrapped in.
func (f *clientFile) checkAsWritten(entry *clientconfig.Entry, client *clientconfig.Client, m clientconfig.Machine) error {
	written, err := f.asWritten()
	if err != nil {
		return err
	}
	writtenEntry := written.Entries[slices.Index(f.Entries, entry)]
	if err := written.Refusal(writtenEntry, client); err != nil || !f.wrapping(entry).Wrapped {
		return err
	}
	launch, err := written.Launch(writtenEntry, client, m)
	if err != nil || launch.URL != "" { // the client takes the entry's URL, and not its command
		return err
	}
	if _, err := programOf(launch); err != nil {
		return fmt.Errorf("it is wrapped in %s, which cannot be started; run %s again", launch.Command[0], human.ShellPaste("mcpmitm", "wrap", f.Path))
	}
	return nil
}

func (a *app) machine() clientconfig.Machine {
	return clientconfig.Machine{Folders: clientFolders(), Environ: os.Environ(), Secrets: a.secrets}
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
		program, err := programOf(l)
		t.Command[0] = program
		if errors.Is(err, errNotOnOwnPath) {
			return proxy.Target{}, err // the proxy would look on our PATH, and might find it there
		}
		return t, err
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

var errNotOnOwnPath = errors.New("is not on the PATH that the entry sets")

// programOf finds an entry's command on the entry's own PATH.
func programOf(l *clientconfig.Launch) (string, error) {
	name := l.Command[0]
	if l.Path() == os.Getenv("PATH") {
		return name, procgroup.CheckStartIn(name, l.Dir)
	}
	program, err := procgroup.LookPathIn(name, l.Path(), l.Dir)
	if err != nil {
		return name, fmt.Errorf("the command %q %w, %s; give its full path", name, errNotOnOwnPath, l.Path())
	}
	return program, procgroup.CheckStartIn(program, l.Dir)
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
