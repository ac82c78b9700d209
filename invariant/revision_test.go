package invariant

import (
	"testing"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestAChecksRevisionsFollowFromItsFeatures(t *testing.T) {
	for want, c := range map[string]Check{
		"all":                      {},
		"2025-03-26":               {needs: wire.Batches},
		"from 2025-03-26":          {needs: wire.Batches, orNeeds: wire.BatchesBanned},
		"2025-06-18 to 2025-11-25": {needs: wire.Sessions | wire.VersionHeaders},
		"2025-03-26, 2025-11-25":   {needs: wire.Batches, orNeeds: wire.CoreTasks},

		"from 2025-03-26 (a warning before 2025-06-18)": {
			Severity: wire.Error, needs: wire.StreamableHTTP, errorNeeds: wire.StrictCapabilities,
		},
	} {
		if got := c.Revisions(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
