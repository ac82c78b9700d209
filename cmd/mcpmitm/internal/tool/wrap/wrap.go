package wrap

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/clientconfig"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/secret"
)

// Options says what to wrap, and with what.
type Options struct {
	Program string      // the absolute path of mcpmitm
	Servers []string    // all, if empty
	Faults  []string    // if empty, a wrapped server keeps those that it has
	Secrets *secret.Set // is given those of the file; may be nil

	SignedIn func(url string) bool // reports whether a token is stored for a server; may be nil
}

// Server is one server of a configuration, and what has been or would be done to it.
type Server struct {
	Name     string
	Project  string // in Claude Code's file, the project that it belongs to
	Wrapped  bool   // before the change
	Faults   []string
	Changed  bool
	Obstacle string // why it cannot be changed, and what to do instead
	Login    string // the command that signs in to it, if it is being bridged and may need that
}

// Title names the server.
func (s Server) Title() string {
	if s.Project != "" {
		return s.Name + " (in " + s.Project + ")"
	}
	return s.Name
}

// State says whether the server was wrapped before the change, and with which faults.
func (s Server) State() string {
	switch {
	case !s.Wrapped:
		return "not wrapped"
	case len(s.Faults) > 0:
		return "wrapped, with faults: " + strings.Join(s.Faults, "; ")
	}
	return "wrapped"
}

// Change is an edit of one file.
type Change struct {
	Path     string
	Old, New string
	Servers  []Server

	secrets *secret.Set
}

// Wrap works out how to put the proxy in front of the servers in a file's text.
func Wrap(path, text string, o Options) (*Change, error) {
	return change(path, text, o, func(c *config, e *entry, w *wrapped) ([]edit, string) {
		switch {
		case w != nil:
			return c.rewrap(w, o), ""
		case e.Get("command") != nil:
			return c.wrapCommand(e, o)
		}
		return c.bridge(e, o)
	})
}

// Unwrap works out how to take the proxy out again.
func Unwrap(path, text string, o Options) (*Change, error) {
	return change(path, text, o, func(c *config, e *entry, w *wrapped) ([]edit, string) {
		if w == nil {
			return nil, ""
		}
		return c.unwrap(e, w)
	})
}

func change(path, text string, o Options, plan func(*config, *entry, *wrapped) ([]edit, string)) (*Change, error) {
	file, err := clientconfig.Parse(path, text)
	if err != nil {
		return nil, err
	}
	c := &config{file}
	result := &Change{Path: path, Old: text, secrets: cmp.Or(o.Secrets, secret.NewSet())}
	c.learnSecrets(result.secrets, o.Program)
	var names []string
	var all []edit
	for _, e := range c.Entries {
		names = append(names, e.Name)
		if len(o.Servers) > 0 && !slices.Contains(o.Servers, e.Name) {
			continue
		}
		w := asWrapped(e, o.Program)
		edits, obstacle := plan(c, e, w)
		s := Server{Name: e.Name, Project: e.Project, Wrapped: w != nil, Changed: len(edits) > 0, Obstacle: obstacle}
		if w != nil {
			s.Faults = secret.Masked(result.secrets, w.faults)
		}
		if w == nil && s.Changed {
			s.Login = loginFor(e, o)
		}
		all = append(all, edits...)
		result.Servers = append(result.Servers, s)
	}
	for _, name := range o.Servers {
		if len(names) > 0 && !slices.Contains(names, name) {
			return nil, flagerr.ValueErrorf("server", name, "%s has no server %q, only %s%s",
				path, name, strings.Join(names, ", "), human.DidYouMean(name, names))
		}
	}
	result.New, err = c.apply(all)
	return result, err
}

// proxyArgs returns the proxy's arguments as raw strings. The target, if there is one, keeps its own spelling, for unwrap
// to move back.
func (c *config) proxyArgs(e *entry, o Options, was, flag string, target *member) []string {
	raws := append([]string{quote("--name"), quote(e.Name)}, faultFlags(o.Faults)...)
	if was != "" {
		raws = append(raws, quote("--"+WasFlag+"="+was))
	}
	if target != nil {
		raws = append(raws, quote(flag), c.Raw(target.Span))
	}
	return raws
}

func (c *config) wrapCommand(e *entry, o Options) (edits []edit, obstacle string) {
	command, args := e.Get("command"), e.Get("args")
	switch {
	case !command.IsString || command.Text == "":
		return nil, `its "command" is not the name of a program; put the program there and its arguments in "args"`
	case args != nil && (!strings.HasPrefix(c.Raw(args.Span), "[") || !allStrings(args.Items)):
		return nil, `its "args" is not a list of strings; make it one`
	case isCommandLine(command.Text):
		return nil, `its "command" is a whole command line, which the proxy would not split; move the arguments to "args"`
	case args == nil:
		newArgs := list(c.proxyArgs(e, o, hadNoArgs, "--", command))
		return []edit{{command.Span, quote(o.Program)}, c.addSetting(command, "args", newArgs)}, ""
	}
	return []edit{{command.Span, quote(o.Program)}, c.prepend(args.Value, c.proxyArgs(e, o, "", "--", command))}, ""
}

// isCommandLine tells "npx -y server", which some clients split, from a path with spaces in it.
func isCommandLine(command string) bool {
	first, rest, spaced := strings.Cut(command, " ")
	isOption := func(word string) bool { return len(word) > 1 && (word[0] == '-' || word[0] == '/') }
	isFile := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && !info.IsDir()
	}
	return spaced && !isFile(command) &&
		(!strings.ContainsAny(first, `/\`) || isFile(first) || slices.ContainsFunc(strings.Fields(rest), isOption))
}
