package audit

import (
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestTheFlagsForLostWritesAreSpelledOut(t *testing.T) {
	const notes = `{"type":"object","required":["notes"],"properties":{"notes":{"type":"array","items":{"type":"string"}},"tag":{}}}`
	for _, c := range []struct{ name, schema, want string }{
		{"add_notes", notes, `--set 'add_notes {"notes":["{marker}"]}' --get 'read_all {}', on scratch data`},
		{"delete_notes", notes, ""},
		{"add_notes", `{"type":"object"}`, ""},
		{"add_notes", `{"type":"object","required":["count"],"properties":{"count":{"type":"number"}}}`, ""},
		{"create_directory", `{"type":"object","required":["path"],"properties":{"path":{"type":"string"}}}`, ""},
	} {
		b := Basics{
			Options: Options{Scratch: t.TempDir()},
			Tools:   []driver.Tool{{Name: c.name, InputSchema: c.schema}},
			calls:   []*call{{tool: driver.Tool{Name: "read_all", ReadOnly: true}, succeeded: true}},
		}
		all := []wire.NotTested{{What: "probe writes", Why: noDefaultStore}}
		b.suggestStore(all)
		if all[0].Enable != c.want {
			t.Errorf("%s with %s: got %q", c.name, c.schema, all[0].Enable)
		}
	}
}
