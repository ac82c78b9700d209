package wrap

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// WasFlag is the proxy's flag in which wrap notes what an entry's new form cannot show. The proxy ignores it.
const WasFlag = "was"

// StateFlag is the proxy's flag that names its state folder. Clients hold back the variables that would, and ls, ctl and ui
// would then look in another place.
const StateFlag = "state-dir"

// hadNoArgs is WasFlag's value for a command that had no args setting. For a bridged server the value is an earlierForm,
// such as "serverUrl", "url:sse" or "url::headers".
const hadNoArgs = "no-args"

// wrapped is an entry that runs the proxy.
type wrapped struct {
	command, args *member // the same, where the command is one list
	program       value
	items         []value // the program's arguments
	first, kept   int     // see behindRunner; both are 0 if the program is mcpmitm
	target        int     // the index in items of the server's command or URL, or else of WasFlag
	targetFlag    int     // of the flag that introduces target; the same for --flag=value
	bridged       bool
	urlInEnv      bool
	was           string
	faults        []string
	stateDir      string
	stateItem     int   // the index of the item that holds it
	faultItems    []int // in items, the flags and their values
}

// asWrapped reads an entry that wrap, or a user, has made run the proxy. It returns nil for any other, including one whose
// server is another command of mcpmitm's, such as replay.
func asWrapped(e *entry, program string) *wrapped {
	w := &wrapped{command: e.Get(e.Dialect.Command), args: e.Get(cmp.Or(e.Dialect.Args, e.Dialect.Command))}
	if w.command == nil || w.args == nil || !allStrings(w.args.Items) {
		return nil
	}
	w.program, w.items = w.command.Value, w.args.Items
	if w.args == w.command && len(w.items) > 0 {
		w.program, w.items = w.items[0], w.items[1:]
	}
	items := w.items
	if len(items) == 0 {
		return nil
	}
	w.first, w.kept = behindRunner(w.program.Text, items)
	runsMcpmitm := w.first > 0 || w.program.Text == program || strings.HasPrefix(fileName(w.program.Text), "mcpmitm")
	if !runsMcpmitm || !startsProxy(items[w.first]) {
		return nil
	}
	for i := w.first; i < len(items); i++ {
		flag, text, joined := strings.Cut(items[i].Text, "=")
		start := i
		if !joined && slices.Contains([]string{"--", "--url", "--name", "--fault", "--" + WasFlag, "--" + StateFlag}, flag) {
			i++
			if i == len(items) {
				return nil
			}
			text = items[i].Text
		}
		switch flag {
		case "--":
			if joined {
				return nil // the proxy would refuse it, so nothing can be said of the rest
			}
			w.target, w.targetFlag = i, start
			w.bridged = false
			return w
		case "--url":
			w.target, w.targetFlag = i, start
			w.bridged = true
		case "--fault":
			w.faults = append(w.faults, text)
			w.faultItems = slices.Compact(append(w.faultItems, start, i))
		case "--" + StateFlag:
			w.stateDir, w.stateItem = text, i
		case "--" + WasFlag:
			w.was = text
			if !w.bridged {
				w.target, w.targetFlag = i, start
			}
		}
	}
	if !w.bridged {
		if w.was == "" || w.was == hadNoArgs {
			return nil
		}
		w.bridged, w.urlInEnv = true, true
	}
	return w
}

func allStrings(items []value) bool {
	return !slices.ContainsFunc(items, func(v value) bool { return !v.IsString })
}

func (c *config) unwrap(e *entry, w *wrapped) plan {
	switch {
	case w == nil:
		return plan{}
	case w.bridged:
		return c.unbridge(e, w)
	}
	return c.unwrapCommand(w)
}

// outdated returns why the entry needs rewrap, or "".
func (w *wrapped) outdated(o Options) string {
	if _, err := os.Stat(w.program.Text); w.first == 0 && filepath.IsAbs(w.program.Text) && errors.Is(err, fs.ErrNotExist) {
		return w.program.Text + " is gone"
	}
	if dir := cmp.Or(w.stateDir, o.UnseenDir); dir != "" && dir != o.StateDir {
		return "it may record in " + dir + ", where ls, ctl and ui would not look"
	}
	return ""
}

// rewrap brings a wrapped entry up to date, and leaves alone the flags that the user has added. A runner stays, and gets no
// path that it can do without, since such an entry may be meant for other machines too.
func (c *config) rewrap(w *wrapped, o Options) plan {
	var edits []edit
	var flags []string
	if w.program.Text != o.Program && w.first == 0 {
		edits = append(edits, edit{w.program.Span, quote(o.Program)})
	}
	switch item := w.items[w.stateItem]; {
	case o.StateDir == "", o.StateDir == w.stateDir, w.first > 0 && w.outdated(o) == "":
	case w.stateDir == "":
		flags = stateFlag(o)
	default:
		edits = append(edits, edit{item.Span, quote(strings.TrimSuffix(item.Text, w.stateDir) + o.StateDir)})
	}
	if len(o.Faults) > 0 && !slices.Equal(o.Faults, w.faults) {
		edits = append(edits, c.removeFaults(w)...)
		flags = append(flags, faultFlags(o.Faults)...)
	}
	if len(flags) > 0 {
		edits = append(edits, c.insertBefore(w.items[w.targetFlag], flags))
	}
	return plan{edits: edits}
}

func (c *config) removeFaults(w *wrapped) []edit {
	var edits []edit
	for _, i := range w.faultItems {
		if i > w.target { // the last item has no comma after it, and must leave none
			edits = append(edits, edit{Span: span{Start: w.items[i-1].End, End: w.items[i].End}})
		} else {
			edits = append(edits, c.removeItem(w.items[i])...)
		}
	}
	return edits
}

func stateFlag(o Options) []string {
	if o.StateDir == "" {
		return nil
	}
	return []string{quote("--" + StateFlag + "=" + o.StateDir)}
}

func faultFlags(faults []string) []string {
	var raws []string
	for _, fault := range faults {
		raws = append(raws, quote("--fault"), quote(fault))
	}
	return raws
}
