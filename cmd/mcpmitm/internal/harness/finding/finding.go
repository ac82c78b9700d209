// Package finding makes the findings that a tool decides itself, so that they carry what those of the checks do.
package finding

import (
	"cmp"
	"slices"

	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Make completes a draft, which has an ID, a message, a place and perhaps a command. The rule and the link are those of the
// check. So are the severity, side and hint, unless the draft has its own. It panics if no check has the ID.
func Make(draft wire.Finding) wire.Finding {
	check, declared := invariant.Lookup(draft.ID)
	if !declared {
		panic("package invariant declares no check " + draft.ID)
	}
	f := check.Finding(cmp.Or(draft.Side, check.Side), draft.Session, draft.Seq, draft.Message)
	f.Severity = cmp.Or(draft.Severity, f.Severity)
	f.Basis = cmp.Or(draft.Basis, f.Basis)
	f.Said = draft.Said
	f.Hint = cmp.Or(draft.Hint, f.Hint)
	f.Count = cmp.Or(draft.Count, f.Count)
	f.Excerpt, f.Origin = draft.Excerpt, draft.Origin
	f.Recording, f.Command = draft.Recording, draft.Command
	return f
}

// Same reports whether two values stand for one finding: that of one check, against one side, first seen at one event.
// Their wording and counts may differ.
func Same(a, b wire.Finding) bool {
	return a.ID == b.ID && a.Side == b.Side && a.Session == b.Session && a.Seq == b.Seq
}

// CopyCommands gives each finding the command that the same finding has among the saved ones.
func CopyCommands(findings, saved []wire.Finding) {
	for i, f := range findings {
		if j := slices.IndexFunc(saved, func(s wire.Finding) bool { return Same(s, f) }); j >= 0 {
			findings[i].Command = saved[j].Command
		}
	}
}
