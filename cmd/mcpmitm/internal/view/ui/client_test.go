package ui

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

const initialize = `"id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},` +
	`"clientInfo":{"name":"test","version":"1"}}`

// client is a desktop client's part, played by hand so that it can have a bug.
type client struct {
	t     *testing.T
	proxy *exec.Cmd
	in    io.WriteCloser
	out   *bufio.Scanner
}

// startProxy runs the practice server behind a proxy, and returns a client that has shaken hands with it.
func startProxy(t *testing.T, stateDir, name string, flags ...string) client {
	t.Helper()
	binary := testkit.Binary(t)
	return startClient(t, stateDir, slices.Concat([]string{binary, "--name", name}, flags, []string{"--", binary, "demo", "server"}))
}

// startClient runs a server's command, and shakes hands with it.
func startClient(t *testing.T, stateDir string, argv []string) client {
	t.Helper()
	proxy := testkit.Command(t, argv...)
	proxy.Env = append(proxy.Env, "MCPMITM_DIR="+stateDir)
	in, _ := proxy.StdinPipe()
	out, _ := proxy.StdoutPipe()
	if err := proxy.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = proxy.Wait() }) // the end of the test kills it
	c := client{t, proxy, in, bufio.NewScanner(out)}
	c.out.Buffer(nil, 1<<24)
	c.send(initialize)
	c.expect("serverInfo")
	c.send(`"method":"notifications/initialized"`)
	return c
}

// send takes the members of a message, apart from jsonrpc.
func (c client) send(members string) { fmt.Fprintln(c.in, `{"jsonrpc":"2.0",`+members+`}`) }

func (c client) echo(id int, text string) {
	c.send(fmt.Sprintf(`"id":%d,"method":"tools/call","params":{"name":"echo","arguments":{"text":%q}}`, id, text))
}

// expect reads the next message, which must hold some text.
func (c client) expect(text string) {
	c.t.Helper()
	if !c.out.Scan() || !strings.Contains(c.out.Text(), text) {
		c.t.Fatalf("the client got %q, want %q in it", c.out.Text(), text)
	}
}

// signal sends the proxy a signal.
func (c client) signal(sig os.Signal) {
	c.t.Helper()
	if err := c.proxy.Process.Signal(sig); err != nil {
		c.t.Fatal(err)
	}
}

// quit ends the session in good order, and waits for the proxy to end.
func (c client) quit() {
	c.t.Helper()
	c.in.Close()
	if err := c.proxy.Wait(); err != nil {
		c.t.Fatal(err)
	}
}
