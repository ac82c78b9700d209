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
	w := &wrapped{command: e.get("command"), args: e.get("args")}
	if w.command == nil || w.args == nil || len(w.args.items) == 0 || !allStrings(w.args.items) {
		return nil
	}
	items := w.args.items
	file := strings.ToLower(w.command.text[strings.LastIndexAny(w.command.text, `/\`)+1:])
	runsMcpmitm := w.command.text == program || strings.HasPrefix(file, "mcpmitm")
	asProxy := items[0].text == "proxy" || strings.HasPrefix(items[0].text, "-")
	if !runsMcpmitm || !asProxy {
		return nil
	}
	for i := 0; i < len(items); i++ {
		flag, text, joined := strings.Cut(items[i].text, "=")
		start := i
		if !joined && slices.Contains([]string{"--", "--url", "--name", "--fault", "--" + WasFlag}, flag) {
			i++
			if i == len(items) {
				return nil
			}
			text = items[i].text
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
	return !slices.ContainsFunc(items, func(v value) bool { return !v.isString })
}

func (c *config) unwrap(e *entry, w *wrapped) (edits []edit, obstacle string) {
	if w.bridged {
		return c.unbridge(e, w)
	}
	edits = []edit{{w.command.span, c.raw(w.args.items[w.target].span)}}
	if w.was == hadNoArgs && w.target == len(w.args.items)-1 {
		return append(edits, c.removeSetting(w.command, w.args)...), ""
	}
	for _, item := range w.args.items[:w.target+1] {
		edits = append(edits, c.remove(item.span)...)
	}
	return edits, ""
}

// rewrap brings a wrapped entry up to date, and leaves alone the flags that the user has added.
func (c *config) rewrap(w *wrapped, o Options) []edit {
	var edits []edit
	if w.command.text != o.Program {
		edits = append(edits, edit{w.command.span, quote(o.Program)})
	}
	if len(o.Faults) == 0 || slices.Equal(o.Faults, w.faults) {
		return edits
	}
	for _, i := range w.faultItems {
		if items := w.args.items; i > w.target { // the last item has no comma after it, and must leave none
			edits = append(edits, edit{span: span{items[i-1].end, items[i].end}})
		} else {
			edits = append(edits, c.remove(items[i].span)...)
		}
	}
	flag := w.args.items[w.targetFlag]
	separator := "," + c.gap(flag.start)
	return append(edits, insert(flag.start, strings.Join(faultFlags(o.Faults), separator)+separator))
}

func faultFlags(faults []string) []string {
	var raws []string
	for _, fault := range faults {
		raws = append(raws, quote("--fault"), quote(fault))
	}
	return raws
}
