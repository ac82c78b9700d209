package torture_test

import (
	"net"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

// onFreePort starts a server that must be told its port, and returns it as a target. Torture itself waits for it.
func onFreePort(t *testing.T, argv func(port string) []string) []string {
	_, port, _ := net.SplitHostPort(testkit.ReservedAddress(t))
	cmd := testkit.Command(t, argv(port)...)
	cmd.Env = []string{"PORT=" + port}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // it is killed when the test ends
	return words("--url", "http://127.0.0.1:"+port+"/mcp")
}

// docs/torture.md gives the breach behind each finding. The probes that show one only by waiting out --timeout are left out.
func TestTheReferenceServers(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the reference servers")
	}
	few := words("--concurrency", "4", "--timeout", "60")
	goServer := func(t *testing.T) string {
		return testkit.Build(t, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server")
	}
	goTools := words("--tool", "test_simple_text,test_tool_with_progress")
	together(t, map[string]func(*testing.T){
		"go/stdio": func(t *testing.T) {
			torture(t, few, goTools, words("--probe", "parallel,cancel,batch,shutdown", "--", goServer(t))).expect(t, "schema.message")
		},
		"go/http": func(t *testing.T) {
			server := goServer(t)
			target := onFreePort(t, func(port string) []string { return words(server, "-http", "127.0.0.1:"+port, "-stateless=false") })
			torture(t, few, goTools, target).expect(t, "http.origin-accepted", "schema.message")
		},
		"typescript/http": func(t *testing.T) {
			target := onFreePort(t, func(string) []string { return testkit.Everything(t, "streamableHttp") })
			torture(t, few, words("--probe", "parallel,crosstalk,sessions,origin,cancel,batch"), target).expect(t, "http.origin-accepted", "session.ended-not-404")
		},
	})
}
