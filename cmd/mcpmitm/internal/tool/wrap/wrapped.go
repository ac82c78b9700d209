package wrap

import (
	"slices"
	"strings"
)

// WasFlag is the proxy's flag in which wrap notes what an entry's new form cannot show. The proxy ignores it.
const WasFlag = "was"

// hadNoArgs is WasFlag's value for a command that had no args setting. For a bridged server the value is an earlierForm,
// such as "serverUrl", "url:sse" or "url::headers".
const hadNoArgs = "no-args"

// wrapped is an entry that runs the proxy.
type wrapped struct {
	command, args *member
	target        int // the index in args of the server's command or URL, or else of WasFlag
	targetFlag    int // of the flag that introduces target; the same for --flag=value
	bridged       bool
	urlInEnv      bool
	was           string
	faults        []string
	faultItems    []int // in args, the flags and their values
}

// asWrapped reads an entry that wrap, or a user, has made run the proxy. It returns nil for any other, including one whose
// server is another command of mcpmitm's, such as replay.
func asWrapped(e *entry, program string) *wrapped {
	w := &wrapped{command: e.Get("command"), args: e.Get("args")}
	if w.command == nil || w.args == nil || len(w.args.Items) == 0 || !allStrings(w.args.Items) {
		return nil
	}
	items := w.args.Items
	file := strings.ToLower(w.command.Text[strings.LastIndexAny(w.command.Text, `/\`)+1:])
	runsMcpmitm := w.command.Text == program || strings.HasPrefix(file, "mcpmitm")
	asProxy := items[0].Text == "proxy" || strings.HasPrefix(items[0].Text, "-")
	if !runsMcpmitm || !asProxy {
		return nil
	}
	for i := 0; i < len(items); i++ {
		flag, text, joined := strings.Cut(items[i].Text, "=")
		start := i
		if !joined && slices.Contains([]string{"--", "--url", "--name", "--fault", "--" + WasFlag}, flag) {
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

func (c *config) unwrap(e *entry, w *wrapped) (edits []edit, obstacle string) {
	if w.bridged {
		return c.unbridge(e, w)
	}
	edits = []edit{{w.command.Span, c.Raw(w.args.Items[w.target].Span)}}
	if w.was == hadNoArgs && w.target == len(w.args.Items)-1 {
		return append(edits, c.removeSetting(w.command, w.args)...), ""
	}
	for _, item := range w.args.Items[:w.target+1] {
		edits = append(edits, c.remove(item.Span)...)
	}
	return edits, ""
}

// rewrap brings a wrapped entry up to date, and leaves alone the flags that the user has added.
func (c *config) rewrap(w *wrapped, o Options) []edit {
	var edits []edit
	if w.command.Text != o.Program {
		edits = append(edits, edit{w.command.Span, quote(o.Program)})
	}
	if len(o.Faults) == 0 || slices.Equal(o.Faults, w.faults) {
		return edits
	}
	for _, i := range w.faultItems {
		if items := w.args.Items; i > w.target { // the last item has no comma after it, and must leave none
			edits = append(edits, edit{Span: span{Start: items[i-1].End, End: items[i].End}})
		} else {
			edits = append(edits, c.remove(items[i].Span)...)
		}
	}
	flag := w.args.Items[w.targetFlag]
	separator := "," + c.gap(flag.Start)
	return append(edits, insert(flag.Start, strings.Join(faultFlags(o.Faults), separator)+separator))
}

func faultFlags(faults []string) []string {
	var raws []string
	for _, fault := range faults {
		raws = append(raws, quote("--fault"), quote(fault))
	}
	return raws
}
