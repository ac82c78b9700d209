package gauntlet

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Filter narrows a plan. An item of Only or Skip is a fault's name, or NAME:FORM; one of At is a method, a tool or "handshake".
type Filter struct {
	Only, Skip, At []string
	Shard, Shards  int // counted from 1; both zero for the whole plan

	signIn bool // the plan is that of a sign-in
}

// check finds mistakes before any client has been run.
func (f Filter) check(judged wire.Side) error {
	var items []string
	faults, against := plannedFaults(judged), string(judged)
	if f.signIn {
		faults, against = signInFaults(), "sign-in"
	}
	for _, planned := range faults {
		items = append(items, planned.Name)
		for _, form := range planned.Forms {
			items = append(items, planned.Name+":"+form.Name)
		}
	}
	for _, item := range slices.Concat(f.Only, f.Skip) {
		if slices.Contains(items, canonical(item)) {
			continue
		}
		if _, exists := mutate.Lookup(item); !exists {
			flag := "skip"
			if slices.Contains(f.Only, item) {
				flag = "only"
			}
			hint := cmp.Or(human.DidYouMean(item, items), "; --list shows the plan")
			return flagerr.ValueErrorf(flag, item, "unknown fault %q%s", item, hint)
		}
		if known, _ := mutate.Lookup(item); known.Effects.Has(mutate.RefusesToken) && slices.Contains(f.Only, item) {
			return flagerr.ValueErrorf("only", item, "%s needs a client that signs in; add --oauth", item)
		}
		if slices.Contains(f.Only, item) {
			return flagerr.ValueErrorf("only", item,
				"the gauntlet plans no %s against a %s; try it with --scenario", item, against)
		}
	}
	return nil
}

// canonical gives the one spelling of an item of Only or Skip.
func canonical(item string) string {
	return strings.NewReplacer("_", "-", " as=", ":").Replace(strings.ToLower(strings.TrimSpace(item)))
}

func (f Filter) apply(trials []Trial) ([]Trial, error) {
	var places []string
	for _, t := range trials {
		places = append(places, t.place.choosers()...)
	}
	slices.Sort(places)
	places = slices.Compact(places)
	for _, at := range f.At {
		if !slices.Contains(places, at) {
			return nil, flagerr.ValueErrorf("at", at,
				"--at %s was not seen in the clean runs; use one of %s", at, strings.Join(places, ", "))
		}
	}
	trials = slices.DeleteFunc(trials, func(t Trial) bool { return !f.keeps(t) })
	if len(trials) == 0 {
		return nil, errors.New("none of those faults applies to this client's transport and messages; --list alone shows those that do")
	}
	if f.Shards == 0 {
		return trials, nil
	}
	// Concurrent calls may come in another order on another machine, so shards are dealt from a sorted list.
	var sorted []string
	for _, t := range trials {
		sorted = append(sorted, t.Form+t.Place)
	}
	slices.Sort(sorted)
	return slices.DeleteFunc(trials, func(t Trial) bool { return slices.Index(sorted, t.Form+t.Place)%f.Shards != f.Shard-1 }), nil
}

func (f Filter) keeps(t Trial) bool {
	here := func(at string) bool { return slices.Contains(t.place.choosers(), at) }
	return f.keepsFault(t) && (len(f.At) == 0 || slices.ContainsFunc(f.At, here))
}

func (f Filter) keepsFault(t Trial) bool {
	names := func(item string) bool {
		return canonical(item) == t.faults[0].name || canonical(item) == canonical(t.Form)
	}
	chosen := len(f.Only) == 0 || slices.ContainsFunc(f.Only, names)
	return chosen && !slices.ContainsFunc(f.Skip, names)
}
