package platforms

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// forwarder hands its arguments on, as npx.cmd does.
const forwarder = "@echo off\r\npeer arguments %*\r\n"

// checkArguments demands that a command, started as a server, hands some arguments to peer.
func checkArguments(t *testing.T, d desk, command string, args ...string) {
	t.Helper()
	out := d.expect(0, "", append([]string{"--no-record", "--grace", "1m", "--", command}, args...)...)
	var got []string
	decode(t, out.Stdout, &got)
	if !slices.Equal(got, args) {
		t.Errorf("%s got\n%q, want\n%q", command, got, args)
	}
}

func testBatchArguments(t *testing.T, d desk) {
	write(t, d.path("npx.cmd"), forwarder)
	checkArguments(t, d, "npx", "-y", "@scope/server@1.2", "", `C:\My Files\`, "a&b", "a & echo b", "x|y>z<w", "(^)", "^^", "!PATH!",
		"%PATH%", "100%", "%1", "%*", "%%", "postgres://u:p%40ss@db/x?a=1&b=%20", "a,b;c=d", "tab\there", "José 日本",
		`{"name": "a & b", "path": "C:\\x y\\"}`, `"`, `" & echo no`, `\"`, "after & an odd quote", "", `""`)

	pieces := []string{`"`, `"`, `\`, " ", "&", "|", "^", "%", "(", ")", ">", "!", "a", "PATH"}
	random := rand.New(rand.NewPCG(1, 2))
	args := make([]string, 150)
	for i := range args {
		for range random.IntN(8) {
			args[i] += pieces[random.IntN(len(pieces))]
		}
	}
	checkArguments(t, d, "npx", args...)
}

func testBatchPaths(t *testing.T, d desk) {
	for file, command := range map[string]string{
		"Program Files (x86)/nodejs/npx.cmd": windowsPath(d.dir) + `\Program Files (x86)\nodejs\npx.cmd`,
		"R&D ^ José's/server.BAT":            "R&D ^ José's/server",
		"50% %PATH%/server.cmd":              `.\50% %PATH%\server.cmd`,
	} {
		write(t, d.path(file), forwarder)
		checkArguments(t, d, command, "a b", "c&d")
	}
	write(t, d.path("fails.cmd"), "@exit /b 7\r\n")
	d.expect(7, "", "--", "fails")
}

func testBatchRefusals(t *testing.T, d desk) {
	write(t, d.path("npx.cmd"), forwarder)
	d.expect(2, "cannot pass on the line break in argument 2", "--", "npx", "a", "b\necho c")
	d.expect(2, "cannot pass on a line of over 8191 characters", "--", "npx", strings.Repeat("a", 8191))
}

func testLeftovers(t *testing.T, d desk) {
	write(t, d.path("launcher.cmd"), "@peer leave\r\n")
	d.expect(0, "the server left running: peer.exe (pid", "--grace", "3s", "--", "launcher")

	out := d.expect(0, "", "--grace", "1m", "--", "peer", "nothing")
	if strings.Contains(out.Stderr, "left running") {
		t.Errorf("a server without children is blamed: %s", out.Stderr)
	}
}
