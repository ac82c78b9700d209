package platforms

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

// testPowerShell pastes the command of a finding into PowerShell, where mcpmitm is a script that prints its arguments.
func testPowerShell(t *testing.T, d desk) {
	powerShell := testkit.Tool(t, "pwsh")
	server := []string{"--", "peer", "serve", "", `C:\My Files\`, `{"a": "$b"}`, "it's", "‘curly’ “ones”", "{server}", "a,b", "@c", "-x.y", "-z:1",
		"007", "~", "*", "#", "a;b|c&d", "tab\t$and `line\"\n”", "\x1b[2J"}
	fuzz := []string{"fuzz", "--mode", "tools", "--seed", "1", "--runs", "10", "--fail-on", "never", "--api-key", "very-secret-key"}
	out := d.expect(0, "again: ", append(fuzz, server...)...)
	line := regexp.MustCompile(`again: (.*)`).FindStringSubmatch(out.Stdout)[1]

	write(t, d.path("bin/mcpmitm"), "#!/bin/sh\nprintf '%s\\0' \"$@\"\n")
	paste := func(code int, text, key string) []string {
		cmd := testkit.Command(t, powerShell, "-NoProfile", "-Command", line)
		cmd.Env = append(cmd.Env, "PATH="+d.path("bin")+":"+os.Getenv("PATH"), "HOME="+d.dir, "MCPMITM_API_KEY="+key,
			"POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off")
		return strings.Split(strings.TrimSuffix(expect(t, cmd, code, text).Stdout, "\x00"), "\x00")
	}
	got := paste(0, "--api-key\x00the key\x00", "the key")
	if !slices.Equal(got[max(slices.Index(got, "--"), 0):], server) {
		t.Errorf("%s\ngives %q", line, got)
	}
	paste(1, "MCPMITM_API_KEY is not set", "")
}
