package invariant

import (
	"slices"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const maxNotTested = 32

// NotTested returns what the checks could not judge, each thing once.
func (c *Checker) NotTested() []wire.NotTested { return slices.Clone(c.untested) }

// noteNotTested says that something could not be judged. Its What and Why may quote traffic.
func (c *Checker) noteNotTested(n wire.NotTested) {
	n.What = human.Printable(human.Clip(n.What, maxMessage))
	n.Why = human.Printable(human.Clip(n.Why, maxMessage))
	if len(c.untested) < maxNotTested && !slices.Contains(c.untested, n) {
		c.untested = append(c.untested, n)
	}
}
