package audit

import (
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Deeper is the flag that makes every part do all that it can.
const Deeper = "--for 5m"

// depthFlags are those with which a part's own command goes deeper.
var depthFlags = []string{"--quick", "--runs", "--for"}

// notTested joins what the parts did not test. Each thing is said once, with a flag that audit has.
func notTested(outcomes []Outcome) []wire.NotTested {
	var all []wire.NotTested
	fuzzed := fuzzedWithSuccess(outcomes)
	for i, o := range outcomes {
		for _, n := range o.notTested() {
			tool, isTool := strings.CutPrefix(n.What, "tool ")
			switch {
			case i > 0 && strings.Contains(n.Why, notReadOnly): // the basics list them all
				continue
			case isTool && slices.ContainsFunc(all, func(earlier wire.NotTested) bool { return earlier.What == n.What }):
				continue
			case isTool && i == 0 && slices.Contains(fuzzed, tool):
				continue
			case isTool && i > 0:
				n.What += " in " + o.Name
			}
			if !slices.Contains(all, n) {
				all = append(all, n)
			}
		}
	}
	return all
}

func (o Outcome) notTested() []wire.NotTested {
	switch {
	case o.LeftOut:
		return []wire.NotTested{{What: o.Name, Why: "it was not chosen", Enable: "--only " + Kind(o.Name)}}
	case o.Report == nil && o.Err == nil:
		return []wire.NotTested{{What: o.Name, Why: "the audit had ended"}}
	case o.Report == nil:
		return []wire.NotTested{{What: o.Name, Why: o.cause()}}
	}
	r := *o.Report
	r.NotTested = slices.Clone(r.NotTested)
	if o.CutShort() { // one line covers what came after
		r.Probes, r.Runs = nil, nil
	}
	r.ListSkipped()
	var all []wire.NotTested
	for _, n := range r.NotTested {
		if slices.ContainsFunc(depthFlags, func(flag string) bool { return strings.Contains(n.Enable, flag) }) {
			n.Enable = Deeper
		}
		if !strings.HasPrefix(n.What, "the remaining ") && n.What != "the rest of the run" {
			all = append(all, n)
		}
	}
	switch {
	case o.Err == nil:
	case o.CutShort():
		all = append(all, wire.NotTested{What: "the rest of " + o.Name, Why: o.cause()})
	default:
		all = append(all, wire.NotTested{What: "most of " + o.Name, Why: o.cause()})
	}
	return all
}
