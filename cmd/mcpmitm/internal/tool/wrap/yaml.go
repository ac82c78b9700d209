package wrap

import (
	"slices"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/clientconfig"
)

// checkYAML turns a plan to wrap an entry into an obstacle if the entry has one of YAML's forms that splicing would harm.
// There are too many of those to list, so the plan is tried: it must give the same server, and unwrap the same bytes.
func (c *config) checkYAML(e *entry, p plan, o Options) plan {
	if len(p.edits) == 0 {
		return p
	}
	edited := slices.Concat([]string{e.Dialect.Command, e.Dialect.Args}, clientconfig.URLKeys, clientconfig.HeaderKeys, clientconfig.TransportKeys)
	if e.Shared || slices.ContainsFunc(e.Members, func(m *member) bool { return m.Shared && slices.Contains(edited, m.Key) }) {
		return plan{obstacle: "it shares settings through a YAML anchor, so an edit might change other entries; write them out"}
	}
	if !c.comesBack(e, p, o) {
		return plan{obstacle: "its command or URL would not be read the same in another place; put it on one line, in double quotes"}
	}
	return p
}

func (c *config) comesBack(e *entry, p plan, o Options) bool {
	after, err := c.apply(p.edits)
	if err != nil || len(after.Entries) != len(c.Entries) {
		return false
	}
	its := after.Entries[slices.Index(c.Entries, e)]
	w := asWrapped(its, o.Program)
	if w == nil {
		return false
	}
	if command := e.Get(e.Dialect.Command); command != nil && command.IsString && w.items[w.target].Text != command.Text {
		return false
	}
	back, err := after.apply(after.unwrap(its, w).edits)
	return err == nil && back.Text == c.Text
}
