package gauntlet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// mark is appended to the text of every stray. It has only letters, so that no client escapes it or splits it.
const mark = "GAUNTLETSTRAY"

// fault is a spec, with what verdicts ask about it.
type fault struct {
	spec           string // with its mark
	name, as, mark string
	legal          bool
}

func newFault(spec mutate.Spec) fault {
	f := fault{spec: spec.String(), name: spec.Fault().Name, as: spec.Value("as"), mark: spec.Value("mark"), legal: spec.Fault().Legal}
	// An id of the other type still names its request, so that response is no stray.
	if spec.Fault().Marks && f.mark == "" && f.as != "type" {
		f.spec, f.mark = f.spec+" mark="+mark, mark
	}
	return f
}

func (f fault) endsConnection() bool {
	return slices.Contains([]string{"cut", "kill", "status", "expire-session"}, f.name)
}

// Trial is one planned run.
type Trial struct {
	Fault string // the spec, or several joined by "; "
	Form  string // the fault without its selectors
	Place string

	faults []fault
}

// A recipe is a fault that the gauntlet tries, in each of its forms, with the options that it gives it. Faults that need
// a value from the user or a second client are left to --scenario.
type recipe struct {
	name, options string
	// onRequest is set for a fault that the client meets in place of a response, because it acts on the request.
	onRequest bool
}

var recipes = map[wire.Side][]recipe{
	wire.Client: {
		{name: "timeout"}, {name: "drop"}, {name: "delay", options: "by=250ms"}, {name: "throttle"},
		{name: "orphan"}, {name: "duplicate"}, {name: "wrong-id"}, {name: "forge"}, {name: "reorder"}, {name: "swap-ids"},
		{name: "cut"}, {name: "kill"},
		{"status", "code=429", true}, {"status", "code=500", true}, {"status", "code=503", true},
		{name: "status", options: "code=504"}, {name: "expire-session", onRequest: true},
		{name: "error"}, {name: "tool-error"}, {name: "corrupt"}, {name: "malformed"}, {name: "noise"},
		{name: "oversize", options: "size=4MiB"}, {name: "cancel"}, {name: "rename-id"}, {name: "respell"},
	},
	wire.Server: {{name: "duplicate"}, {name: "rename-id"}, {name: "respell"}, {name: "cut"}, {name: "cancel"}},
}

// plan lists a trial for every form of every recipe at every place where it can apply.
func (ref *reference) plan(judged wire.Side) []Trial {
	var trials []Trial
	for _, r := range recipes[judged] {
		known, _ := mutate.Lookup(r.name)
		forms := []string{strings.TrimSpace(r.name + " " + r.options)}
		if len(known.Forms) > 0 {
			forms = nil
			for _, form := range known.Forms {
				forms = append(forms, r.name+" as="+form.Name)
			}
		}
		for _, form := range forms {
			for _, p := range ref.places {
				if spec, ok := ref.aim(r, form, p); ok {
					trials = append(trials, Trial{spec.String(), form, p.String(), []fault{newFault(spec)}})
				}
			}
		}
	}
	return trials
}

// aim returns the spec that tries a form once at a place, with no selector that the others imply.
func (ref *reference) aim(r recipe, form string, p place) (mutate.Spec, bool) {
	on, from := p.on, p.first.From
	switch {
	case r.onRequest && on == wire.Response:
		on, from = wire.Request, from.Other()
	case r.onRequest,
		r.name == "cancel" && p.method == "initialize", // which nobody may cancel
		r.name == "error" && on != wire.Response:
		return mutate.Spec{}, false
	case r.name == "throttle":
		// In steps, so that the spec stays the same while the message takes at most a second.
		rate := 1
		for rate<<10 < len(p.first.Message.Raw) {
			rate *= 16
		}
		form += fmt.Sprintf(" rate=%dKiB", rate)
	}
	where, nth := " "+human.ShellJoin("method="+p.method), 1
	if p.tool != "" && p.overlapped && (r.name == "reorder" || r.name == "swap-ids") {
		nth = p.nth // the partner may be a call of another tool
	} else if p.tool != "" {
		where += " " + human.ShellJoin("tool="+p.tool)
	}
	where += fmt.Sprintf(" nth=%d", nth)
	for _, said := range []string{"", " on=" + on.String(), " on=" + on.String() + " from=" + string(from)} {
		spec, err := mutate.Parse(form + said + where)
		if err == nil && spec.Value("on") == on.String() && spec.Value("from") == string(from) {
			return spec, spec.Check(ref.clean[0].client, ref.clean[0].server) == nil
		}
	}
	return mutate.Spec{}, false
}

// scenarioTrial is the one trial of a scenario's faults together.
func (ref *reference) scenarioTrial(texts []string) (Trial, error) {
	t := Trial{Place: "scenario"}
	var specs, names []string
	for _, text := range texts {
		spec, err := mutate.Parse(text)
		if err == nil {
			err = spec.Check(ref.clean[0].client, ref.clean[0].server)
		}
		if err != nil {
			return t, err
		}
		f := newFault(spec)
		t.faults, names = append(t.faults, f), append(names, f.name)
		specs = append(specs, strings.Replace(spec.String(), " mark="+mark, "", 1))
	}
	t.Fault, t.Form = strings.Join(specs, "; "), strings.Join(names, " + ")
	return t, nil
}

// Filter narrows a plan. An item of Only or Skip is a fault's name, or NAME:FORM; one of At is a method or a tool.
type Filter struct {
	Only, Skip, At []string
	Shard, Shards  int // counted from 1; both zero for the whole plan
}

// check finds mistakes before any client has been run.
func (f Filter) check(judged wire.Side) error {
	var items []string
	for _, r := range recipes[judged] {
		known, _ := mutate.Lookup(r.name)
		items = append(items, r.name)
		for _, form := range known.Forms {
			items = append(items, r.name+":"+form.Name)
		}
	}
	for _, item := range slices.Concat(f.Only, f.Skip) {
		if slices.Contains(items, normal(item)) {
			continue
		}
		if _, exists := mutate.Lookup(item); exists && slices.Contains(f.Only, item) {
			return fmt.Errorf("the gauntlet plans no %s against a %s; try it with --scenario", item, judged)
		} else if !exists {
			return fmt.Errorf("unknown fault %q%s", item, cmp.Or(human.DidYouMean(item, items), "; --list shows the plan"))
		}
	}
	return nil
}

func normal(item string) string {
	return strings.NewReplacer("_", "-", " as=", ":").Replace(strings.ToLower(strings.TrimSpace(item)))
}

func (f Filter) apply(trials []Trial) ([]Trial, error) {
	var places []string
	for _, t := range trials {
		places = append(places, strings.SplitN(t.Place, " ", 2)...)
	}
	slices.Sort(places)
	places = slices.Compact(places)
	for _, at := range f.At {
		if !slices.Contains(places, at) {
			return nil, fmt.Errorf("--at %s was not seen in the clean runs; use one of %s", at, strings.Join(places, ", "))
		}
	}
	trials = slices.DeleteFunc(trials, func(t Trial) bool {
		named := func(item string) bool { return normal(item) == t.faults[0].name || normal(item) == normal(t.Form) }
		here := func(at string) bool { return slices.Contains(strings.SplitN(t.Place, " ", 2), at) }
		return len(f.Only) > 0 && !slices.ContainsFunc(f.Only, named) || slices.ContainsFunc(f.Skip, named) ||
			len(f.At) > 0 && !slices.ContainsFunc(f.At, here)
	})
	if len(trials) == 0 {
		return nil, fmt.Errorf("none of those faults applies to this client's transport and messages; --list alone shows those that do")
	}
	if f.Shards == 0 {
		return trials, nil
	}
	// Concurrent calls may come in another order on another machine, so shards are dealt from a sorted list.
	sorted := slices.SortedFunc(slices.Values(trials), func(a, b Trial) int { return cmp.Compare(a.Form+a.Place, b.Form+b.Place) })
	return slices.DeleteFunc(trials, func(t Trial) bool {
		return slices.IndexFunc(sorted, func(s Trial) bool { return s.Form+s.Place == t.Form+t.Place })%f.Shards != f.Shard-1
	}), nil
}
