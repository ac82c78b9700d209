package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestEveryClientTransportAgainstEveryServerTransport(t *testing.T) {
	t.Parallel()
	transports := []string{"stdio", "http", "sse"}
	for _, revision := range []wire.Revision{wire.Nov25, wire.Jul26} {
		for _, client := range transports {
			for _, server := range transports {
				t.Run(fmt.Sprint(revision, " ", client, " to ", server), func(t *testing.T) {
					t.Parallel()
					testCell(t, revision, client, server)
				})
			}
		}
	}
}

func testCell(t *testing.T, revision wire.Revision, client, server string) {
	recording := newRecording(t)
	args := []string{"--record", recording, "--fault", `set tool=add nth=2 path=result.content.0.text value='"changed"'`}
	if client != "stdio" {
		args = append(args, "--listen", "0")
	}
	if client != server && client != "stdio" && server != "stdio" {
		args = append(args, "--bridge")
	}
	if server == "stdio" {
		args = slices.Concat(args, []string{"--"}, sdkServerCommand())
	} else {
		args = append(args, "--url", serve(t, sdkHandler(server, revision)).URL+"/mcp")
	}

	var transport mcp.Transport
	stop := func() {}
	if client == "stdio" {
		transport = &mcp.CommandTransport{Command: testkit.Command(t, append([]string{testkit.Binary(t)}, args...)...), TerminateDuration: testkit.Patience}
	} else {
		proxy := testkit.Listen(t, args...)
		stop = func() { proxy.Stop() }
		switch {
		case client == "http":
			transport = &mcp.StreamableClientTransport{Endpoint: proxy.URL}
		case server == "sse":
			transport = &mcp.SSEClientTransport{Endpoint: proxy.URL}
		default:
			transport = &mcp.SSEClientTransport{Endpoint: strings.TrimSuffix(proxy.URL, "/mcp") + "/sse"}
		}
	}
	session := connect(t, transport, revision)
	// HTTP+SSE has no place in the modern revision, so there a client of both eras falls back to the handshake.
	if got := session.InitializeResult().ProtocolVersion; got != string(revision) && (server != "sse" || got != string(wire.Nov25)) {
		t.Errorf("the peers agreed on %s", got)
	}
	got := []string{call(t, session, "add", addends{1, 2}), call(t, session, "add", addends{3, 4}), call(t, session, "add", addends{5, 6})}
	if !slices.Equal(got, []string{"3", "changed", "11"}) {
		t.Errorf("the client got %q", got)
	}
	if list, err := session.ListTools(t.Context(), nil); err != nil || len(list.Tools) != 2 {
		t.Errorf("tools: %v, %v", list, err)
	}
	session.Close()
	stop()
	if findings, faults := judged(t, recording); findings != "tool.bad-name server" || faults != "set" {
		t.Errorf("findings: %s; faults: %s\n%s", findings, faults, testkit.Run(t, "", "show", recording).Stdout)
	}
}
