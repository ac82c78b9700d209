package demo_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/demo"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestEveryShapeIsLegalInItsRevisions(t *testing.T) {
	for revision, want := range map[wire.Revision]int{wire.Nov24: 14, wire.Mar25: 15, wire.Jun25: 19, wire.Nov25: 19, wire.Jul26: 20} {
		server := &demo.Server{Shapes: true}
		p, err := proxy.New(proxy.Options{Target: proxy.Target{Open: server.Open}, CheckEverything: true})
		if err != nil {
			t.Fatal(err)
		}
		dial := func() (driver.Conn, error) { return p.Dial(nil) }
		c, err := driver.Connect(t.Context(), dial, driver.Options{Revision: revision, Timeout: time.Hour})
		if err != nil {
			t.Fatal(err)
		}
		results := map[string]bool{}
		for _, name := range gjson.Get(c.Call(t.Context(), "tools/list", "{}").Message.Result, "tools.#.name").Array() {
			if !strings.HasPrefix(name.Str, "shape_") {
				continue
			}
			reply := c.CallTool(t.Context(), name.Str, "{}")
			results[reply.Message.Result] = true
			if reply.OK() == (name.Str == "shape_error") {
				t.Errorf("%s in %s: %.200s", name.Str, revision, reply.Message.Raw)
			}
		}
		c.Close()
		if findings := p.Close().Findings; len(findings) > 0 || len(results) != want {
			t.Errorf("%s has %d different results, want %d; findings: %+v", revision, len(results), want, findings)
		}
	}
}
