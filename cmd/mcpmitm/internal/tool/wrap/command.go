package wrap

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/clientconfig"
	"github.com/mcpmitm/mcpmitm/internal/human"
)

// cautions are the settings that do not go with a proxy in front of the command. Such a server is wrapped only if it is named.
var cautions = []struct {
	setting []string
	effect  string
}{
	{[]string{"dev", "debug"}, "VS Code debugs only a server whose own command is node or python"},
	{[]string{"sandboxEnabled"}, "the proxy would be in the sandbox too, where it may not record or be reached by ctl and ui"},
	{[]string{"remote"}, "Zed may start it on another machine, which lacks this mcpmitm"},
}

// wrapCommand puts the proxy before a server's command.
func (c *config) wrapCommand(e *entry, o Options) plan {
	var p plan
	if e.Dialect.Args == "" {
		p = c.wrapCommandList(e, o)
	} else {
		p = c.wrapCommandAndArgs(e, o)
	}
	for _, caution := range cautions {
		if setting := e.Setting(caution.setting...); setting == nil || setting == false || p.obstacle != "" {
			continue
		}
		note := fmt.Sprintf("it has %q, and %s", strings.Join(caution.setting, "."), caution.effect)
		if len(o.Servers) == 0 {
			return plan{obstacle: note + "; to wrap it even so, add " + human.ShellPaste("--server", e.Name)}
		}
		p.notes = append(p.notes, note)
	}
	hasURL := func(key string) bool { return e.Get(key) != nil && e.Get(key).Text != "" }
	if p.obstacle == "" && slices.ContainsFunc(clientconfig.URLKeys, hasURL) {
		p.notes = append(p.notes, "it has a URL too, and a client that takes that goes past the proxy; keep only one of the two")
	}
	return p
}

func (c *config) wrapCommandList(e *entry, o Options) plan {
	command := e.Get(e.Dialect.Command)
	if len(command.Items) == 0 || !allStrings(command.Items) {
		return plan{obstacle: fmt.Sprintf("its %q is not a list of a program and its arguments; make it one", command.Key)}
	}
	words := slices.Concat([]string{quote(o.Program)}, proxyArgs(e, o, ""), []string{quote("--")})
	return plan{edits: []edit{c.prepend(command.Value, words)}}
}

func (c *config) wrapCommandAndArgs(e *entry, o Options) plan {
	d := e.Dialect
	command, args := e.Get(d.Command), e.Get(d.Args)
	switch {
	case !command.IsString || command.Text == "":
		return plan{obstacle: fmt.Sprintf("its %q is not the name of a program; put the program there and its arguments in %q", d.Command, d.Args)}
	case args != nil && (!args.IsList || !allStrings(args.Items)):
		return plan{obstacle: fmt.Sprintf("its %q is not a list of strings; make it one", d.Args)}
	case isCommandLine(command.Text):
		return plan{obstacle: fmt.Sprintf("its %q is a whole command line, which the proxy would not split; move the arguments to %q", d.Command, d.Args)}
	}
	program := edit{command.Span, quote(o.Program)}
	target := []string{quote("--"), c.Raw(command.Span)} // it keeps its own spelling, for unwrap to move back
	if args == nil {
		return plan{edits: []edit{program, c.addList(command, d.Args, append(proxyArgs(e, o, hadNoArgs), target...))}}
	}
	return plan{edits: []edit{program, c.prepend(args.Value, append(proxyArgs(e, o, ""), target...))}}
}

// unwrapCommand undoes wrapCommand.
func (c *config) unwrapCommand(w *wrapped) plan {
	if w.kept > 0 {
		var edits []edit
		for _, item := range w.items[w.kept-1 : w.target] {
			edits = append(edits, c.removeItem(item)...)
		}
		return plan{edits: edits}
	}
	if w.args == w.command {
		return plan{edits: c.removeFirst(w.command, 1+w.target)}
	}
	program := edit{w.command.Span, c.Raw(w.items[w.target].Span)}
	if w.was == hadNoArgs && w.target == len(w.items)-1 {
		return plan{edits: append(c.removeSetting(w.command, w.args), program)}
	}
	return plan{edits: append(c.removeFirst(w.args, w.target+1), program)}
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
