package generate

import (
	"bufio"
	"fmt"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestRealisticValuesFitTheReferenceServers(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts other programs")
	}
	t.Run("TypeScript", func(t *testing.T) { wantValidForTools(t, testkit.Everything(t, "stdio")...) })
	t.Run("Go", func(t *testing.T) {
		wantValidForTools(t, testkit.Build(t, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server"))
	})
}

// wantValidForTools only lists a server's tools, and calls none.
func wantValidForTools(t *testing.T, server ...string) {
	cmd := testkit.Command(t, server...)
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	fmt.Fprintln(in, driver.Request(wire.Nov25, "1", "initialize", driver.InitializeParams(wire.Nov25)))
	var tools []gjson.Result
	for lines := bufio.NewReader(out); len(tools) == 0; {
		line, err := lines.ReadString('\n')
		if err != nil {
			t.Fatal("no tools were listed: ", err)
		}
		tools = gjson.Get(line, "result.tools").Array()
		if gjson.Get(line, "id").Raw == "1" {
			fmt.Fprintln(in, driver.Initialized+"\n"+driver.Request(wire.Nov25, "2", "tools/list", ""))
		}
	}
	for _, tool := range tools {
		wantValid(t, tool.Get("name").Str, tool.Get("inputSchema").Raw, 200)
	}
}
