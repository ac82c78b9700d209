package driver

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestDiscoverTakesTheNewestRevisionThatBothKnow(t *testing.T) {
	const old, newer, newest = wire.Jul26, wire.Revision("2027-01-01"), wire.Revision("2028-01-01")
	const supported = `["2025-11-25","2026-07-28","2027-01-01","2029-01-01"]`
	for name, refuse := range map[string]func(wire.ID) string{
		"an error": func(id wire.ID) string {
			return wire.BuildError(id, wire.CodeUnsupportedVersion, "no", `{"supported":`+supported+`}`)
		},
		"a result": func(id wire.ID) string { return wire.BuildResult(id, `{"supportedVersions":`+supported+`}`) },
	} {
		near, far := proxy.Pipe()
		var asked []wire.Revision
		go func() {
			for {
				raw, err := far.Read()
				if err != nil {
					return
				}
				m := wire.Parse(string(raw))
				asked = append(asked, m.Revision())
				answer := wire.BuildResult(m.ID, `{"supportedVersions":`+supported+`,"capabilities":{"tools":{}}}`)
				if m.Revision() == newest {
					answer = refuse(m.ID)
				}
				_ = far.Write([]byte(answer))
			}
		}()
		c := New(near, Options{Timeout: time.Hour})
		err := c.discover(t.Context(), []wire.Revision{old, newer, newest})
		if err != nil || c.Revision != newer || !c.Offers("tools") || !slices.Equal(asked, []wire.Revision{newest, newer}) {
			t.Errorf("after %s: asked in %v, and settled on %s: %v", name, asked, c.Revision, err)
		}
		if err := c.discover(t.Context(), []wire.Revision{newest}); !errors.Is(err, ErrRefused) {
			t.Errorf("after %s, with no other revision: %v", name, err)
		}
		c.Close()
	}
}
