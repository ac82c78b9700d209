package platforms

import (
	"encoding/json"
	"encoding/pem"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

const (
	tourEnding = "In 5 scenes, the naive client went wrong in 4 and the hardened one in 0."
	lastSum    = "100 + 200 = 300"
)

func TestTheTourOnArm64(t *testing.T) {
	qemu := testkit.Tool(t, "qemu-aarch64")
	program := testkit.CrossBuild(t, "./cmd/mcpmitm", "linux", "arm64")
	expect(t, testkit.Command(t, qemu, program, "demo"), 0, tourEnding)
}

func TestOnWindows(t *testing.T) {
	w := startWine(t)
	t.Run("tour", func(t *testing.T) { desk{w, t, t.TempDir()}.expect(0, tourEnding, "demo") }) // alone, since it keeps time
	for name, test := range map[string]func(*testing.T, desk){
		"wrap": testWrap, "replay": testReplay, "call": testCall, "run": testRun, "audit": testAudit,
		"gauntlet": testGauntlet, "fuzz": testFuzz, "ctl": testCtl, "roots": testRoots,
		"batch arguments": testBatchArguments, "batch paths": testBatchPaths, "shell line": testShellLine,
		"refusals": testRefusals, "leftovers": testLeftovers, "PowerShell": testPowerShell,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, desk{w, t, t.TempDir()})
		})
	}
}

// onPractice puts the practice server at the end of a command.
func onPractice(args ...string) []string { return append(args, "--", "mcpmitm", "demo", "server") }

// patientClient has the practice client use a server that may be slow to start.
func patientClient(server ...string) []string {
	return append([]string{"demo", "client", "--timeout", "30s", "--"}, server...)
}

func testWrap(t *testing.T, d desk) {
	script := strconv.Quote(windowsPath(d.path("my tools/sums.cmd")))
	original := `{"mcpServers": {"sums": {"command": ` + script + `, "args": ["demo", "server"]}}}` + "\r\n"
	write(t, d.path(".mcp.json"), original)
	write(t, d.path("my tools/sums.cmd"), "@mcpmitm %*\r\n")
	d.expect(0, "To undo: mcpmitm unwrap", "wrap", ".mcp.json")

	var wrapped struct {
		MCPServers map[string]struct {
			Command string
			Args    []string
		}
	}
	decode(t, testkit.ReadFile(t, d.path(".mcp.json")), &wrapped)
	entry := wrapped.MCPServers["sums"]
	d.expect(0, lastSum, patientClient(append([]string{entry.Command}, entry.Args...)...)...)
	d.expect(0, "worked: 3 calls succeeded", "show")

	d.expect(0, "", "unwrap", ".mcp.json")
	if got := testkit.ReadFile(t, d.path(".mcp.json")); got != original {
		t.Errorf("unwrap left %q", got)
	}
}

func testReplay(_ *testing.T, d desk) {
	d.expect(0, lastSum, patientClient(onPractice("mcpmitm", "--record", "run.jsonl")...)...)
	d.expect(0, "no findings", "check", "run.jsonl")
	d.expect(0, lastSum, patientClient("mcpmitm", "replay", "run.jsonl")...)
}

func testCall(_ *testing.T, d desk) {
	d.expect(0, "5555", onPractice("call", "add_numbers", "a=1234", "b=4321")...)
}

func testRun(_ *testing.T, d desk) {
	line := `"` + windowsPath(d.bin) + `\mcpmitm.exe" demo server`
	d.expect(0, lastSum, append([]string{"run", "--server", line, "--", "mcpmitm"}, patientClient("{server}")...)...)
}

func testAudit(_ *testing.T, d desk) {
	d.expect(0, "The server passed.", onPractice("audit", "--only", "basics")...)
}

func testGauntlet(_ *testing.T, d desk) {
	d.expect(1, "gauntlet.deceived", "gauntlet", "--only", "orphan", "--at", "add_numbers", "--server", "mcpmitm demo server",
		"--", "mcpmitm", "demo", "client", "naive", "{server}")
}

func testFuzz(_ *testing.T, d desk) {
	d.expect(0, "no findings", onPractice("fuzz", "--mode", "tools", "--seed", "1", "--runs", "30", "--tool", "echo")...)
	d.expect(1, "fuzz.command-ran", "fuzz", "--mode", "tools", "--seed", "1", "--runs", "100", "--", "peer", "serve")
}

func testRoots(t *testing.T, d desk) {
	testkit.Start(t, d.mcpmitm("--listen", "0", "--intercept", "localhost"))
	bundle := testkit.ReadFile(t, d.path("state/ca-bundle.pem"))
	roots, hasOwn := strings.CutPrefix(bundle, testkit.ReadFile(t, d.path("state/ca.pem")))
	if !hasOwn {
		t.Error("the bundle lacks the proxy's own certificate")
	}
	// Wine fills its store from this file.
	machine := certificatesIn(testkit.ReadFile(t, "/etc/ssl/certs/ca-certificates.crt"))
	kept := certificatesIn(roots)
	lost := slices.DeleteFunc(slices.Clone(machine), func(cert string) bool { return slices.Contains(kept, cert) })
	if len(lost) >= len(machine)/4 { // some have expired, and Wine cannot verify some
		t.Errorf("the bundle lacks %d of the machine's %d roots", len(lost), len(machine))
	}
}

func certificatesIn(text string) (certs []string) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		certs = append(certs, string(block.Bytes))
	}
	return certs
}

func decode(t *testing.T, text string, value any) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
}
