package wrap

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/clientconfig"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/secret"
)

// Options says what to wrap, and with what.
type Options struct {
	Program  string      // the absolute path of mcpmitm
	StateDir string      // where the proxy is to keep its state, which a client would not tell it; may be empty
	Servers  []string    // all, if empty
	Faults   []string    // if empty, a wrapped server keeps those that it has
	Secrets  *secret.Set // is given those of the file; may be nil

	UnseenDir string                // where a proxy keeps its state if it is told nothing, unless ls looks there too
	SignedIn  func(url string) bool // reports whether a token is stored for a server; may be nil
	// AsksForSignIn asks a server on this machine whether it wants a token. It may be nil.
	AsksForSignIn func(url string) (asks, answered bool)
}

// Server is one server of a configuration, and what has been or would be done to it.
type Server struct {
	Name     string
	Project  string // in Claude Code's file, the project that it belongs to
	Wrapped  bool   // before the change
	Faults   []string
	Changed  bool
	Obstacle string   // why it cannot be changed, and what to do instead
	Bridged  bool     // it is being made a bridge
	Notes    []string // on what the change means for it
	Outdated string   // if it is wrapped, why it should be wrapped again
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

	before, after *config
	secrets       *secret.Set
}

// Starts reports whether the changed file has an entry that starts a program as its proxy.
func (c *Change) Starts(program string) bool {
	return slices.ContainsFunc(c.after.Entries, func(e *entry) bool {
		w := asWrapped(e, program)
		return w != nil && w.program.Text == program
	})
}

// plan is what is to be done to one entry.
type plan struct {
	edits    []edit
	obstacle string
	bridged  bool
	notes    []string
}

// Wrap works out how to put the proxy in front of the servers in a file's text.
func Wrap(path, text string, o Options) (*Change, error) {
	return change(path, text, o, func(c *config, e *entry, w *wrapped) plan {
		if w != nil {
			return c.rewrap(w, o)
		}
		wrap := c.bridge
		if e.Get(e.Dialect.Command) != nil {
			wrap = c.wrapCommand
		}
		if c.Format == clientconfig.YAML {
			return c.checkYAML(e, wrap(e, o), o)
		}
		return wrap(e, o)
	})
}

// Unwrap works out how to take the proxy out again.
func Unwrap(path, text string, o Options) (*Change, error) {
	return change(path, text, o, (*config).unwrap)
}

func change(path, text string, o Options, planFor func(*config, *entry, *wrapped) plan) (*Change, error) {
	file, err := clientconfig.Parse(path, text)
	if err != nil {
		return nil, err
	}
	c := &config{file}
	result := &Change{Path: path, Old: text, before: c, secrets: cmp.Or(o.Secrets, secret.NewSet())}
	c.learnSecrets(result.secrets, o.Program)
	var names []string
	var all []edit
	for _, e := range c.Entries {
		names = append(names, e.Name)
		if len(o.Servers) > 0 && !slices.Contains(o.Servers, e.Name) {
			continue
		}
		w := asWrapped(e, o.Program)
		p := planFor(c, e, w)
		s := Server{
			Name: e.Name, Project: e.Project, Wrapped: w != nil, Changed: len(p.edits) > 0,
			Obstacle: p.obstacle, Bridged: p.bridged, Notes: p.notes,
		}
		if w != nil {
			s.Faults, s.Outdated = secret.Masked(result.secrets, w.faults), w.outdated(o)
		}
		all = append(all, p.edits...)
		result.Servers = append(result.Servers, s)
	}
	for _, name := range o.Servers {
		if len(names) > 0 && !slices.Contains(names, name) {
			return nil, flagerr.ValueErrorf("server", name, "%s has no server %q, only %s%s",
				path, name, strings.Join(names, ", "), human.DidYouMean(name, names))
		}
	}
	after, err := c.apply(all)
	if err != nil {
		return nil, err
	}
	result.after = after
	result.New = after.BOM + after.Text
	return result, nil
}

// proxyArgs returns the proxy's arguments up to its target, as raw strings.
func proxyArgs(e *entry, o Options, was string) []string {
	raws := slices.Concat([]string{quote("--name"), quote(e.Name)}, stateFlag(o), faultFlags(o.Faults))
	if was != "" {
		raws = append(raws, quote("--"+WasFlag+"="+was))
	}
	return raws
}
