package platforms

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

// forwarder hands its arguments on, as npx.cmd does.
const forwarder = "@echo off\r\npeer arguments %*\r\n"

// checkArguments demands that a command, started as a server, hands some arguments to peer.
func checkArguments(t *testing.T, d desk, command string, args ...string) {
	t.Helper()
	given := []string{"--no-record", "--grace", "1m", "--", command}
	for _, arg := range args {
		given = append(given, strings.ReplaceAll(arg, "%", d.percent))
	}
	checkPrinted(t, d.expect(0, "", given...).Stdout, args)
}

// percentForScripts returns what a script must be given for %* to hand on one percent sign. On Windows that is the sign itself,
// but the cmd.exe of Wine 8 expands the arguments once more. No spelling suits both.
func percentForScripts(d desk) string {
	write(d.t, d.path("outer.cmd"), "@inner.cmd %%%%\r\n")
	write(d.t, d.path("inner.cmd"), forwarder)
	if out := expect(d.t, d.command("cmd", "/c", "outer.cmd"), 0, "%"); strings.Contains(out.Stdout, "%%") {
		return "%"
	}
	return "%%"
}

func checkPrinted(t *testing.T, printed string, args []string) {
	t.Helper()
	var got []string
	decode(t, printed, &got)
	if !slices.Equal(got, args) {
		t.Errorf("the program got\n%q, want\n%q", got, args)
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

func testShellLine(t *testing.T, d desk) {
	args := []string{`C:\My Files\`, "a&b", "%PATH%", `{"a": "b | c"}`, ""}
	cmd := d.command(append([]string{"peer", "shell", windowsPath(d.bin) + `\peer.exe`, "arguments"}, args...)...)
	checkPrinted(t, expect(t, cmd, 0, "").Stdout, args)
}

func testRefusals(t *testing.T, d desk) {
	write(t, d.path("server.js"), "// a script\n")
	d.expect(2, "put its interpreter, such as node or python, before it", "--", `.\server.js`)
	d.expect(2, "--pty is not available on Windows; leave it out\n", "--pty", "--", "peer", "serve")

	write(t, d.path("npx.cmd"), forwarder)
	d.expect(2, "cannot pass on the line break in argument 2", "--", "npx", "a", "b\necho c")
	d.expect(2, "cannot pass on a line of over 8191 characters", "--", "npx", strings.Repeat("a", 8191))
}

func testLeftovers(t *testing.T, d desk) {
	write(t, d.path("launcher.cmd"), "@peer leave\r\n")
	// The input stays open, so the short grace period starts only once the server has ended.
	input, open, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer input.Close()
	defer open.Close()
	cmd := d.mcpmitm("--grace", "300ms", "--", "launcher")
	cmd.Stdin = input
	out := testkit.Finish(t, cmd)
	if !strings.Contains(out.Stderr, "the server left running: peer.exe (pid") {
		t.Errorf("the child is not reported: %s", out.Stderr)
	}

	d.expect(0, "", "--grace", "1m", "--", "peer", "detach")

	out = d.expect(0, "", "--grace", "1m", "--", "peer", "nothing")
	if strings.Contains(out.Stderr, "left running") {
		t.Errorf("a server without children is blamed: %s", out.Stderr)
	}
}
