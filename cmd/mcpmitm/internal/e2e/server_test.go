//go:build unix

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

const (
	pingRequest = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	helloReply  = `{"jsonrpc":"2.0","id":0,"result":{"protocolVersion":"2025-11-25","capabilities":{},` +
		`"serverInfo":{"name":"s","version":"1"}}}`
	helloRequest = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},` +
		`"clientInfo":{"name":"c","version":"1"}}}`
)

// wantOneFinding checks a recording, and looks for some words in its only finding.
func wantOneFinding(t *testing.T, recording, id string, words ...string) {
	t.Helper()
	out := testkit.Run(t, "", "check", "--format=json", recording)
	findings := gjson.Get(out.Stdout, "findings").Array()
	if out.Code != 1 || len(findings) != 1 || findings[0].Get("id").Str != id {
		t.Fatalf("want only %s: %+v", id, out)
	}
	told := findings[0].Get("message").Str + findings[0].Get("said").Str + findings[0].Get("hint").Str
	for _, word := range words {
		if !strings.Contains(told, word) {
			t.Errorf("%q is not in %q", word, told)
		}
	}
}

func TestAServerThatCannotStartLeavesARecording(t *testing.T) {
	// Not parallel: a process forked meanwhile could hold one of these files open, which would make it busy.
	dir := t.TempDir()
	file := func(name, content string, mode os.FileMode) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(content), mode); err != nil {
			t.Fatal(err)
		}
		return path
	}
	config := file("config.yaml", "targets:\n  lost:\n    command: [sh]\n    dir: "+dir+"/gone\n", 0o600)
	for says, args := range map[string][]string{
		"not found on PATH":            {"--", "no-such-server"},
		"as separate arguments":        {"--", "sh server.sh"},
		"not found from the folder":    {"--", "bin/server"},
		"no shell expands":             {"--", "~/server"},
		"is a folder":                  {"--", dir},
		"is not an executable file":    {"--", file("plain", "#!/bin/sh\n", 0o600)},
		`interpreter "/no/python"`:     {"--", file("venv", "#!/no/python -u\n", 0o700)},
		"Windows line endings":         {"--", file("crlf", "#!/bin/sh\r\n", 0o700)},
		"for this kind of machine":     {"--", file("foreign", "MZ\x00\x00", 0o700)},
		"working directory":            {"--config", config, "--target", "lost"},
		`"no-listener" was not found`:  {"--listen", "0", "--fault", "status code=503", "--", "no-listener"},
		`"not-tortured" was not found`: {"torture", "--", "not-tortured"},
	} {
		t.Run(says, func(t *testing.T) {
			state := t.TempDir()
			cmd := testkit.Command(t, append([]string{testkit.Binary(t)}, args...)...)
			cmd.Env = append(cmd.Env, "MCPMITM_DIR="+state)
			out := testkit.Finish(t, cmd)
			left, _ := filepath.Glob(filepath.Join(state, "*", "*.jsonl"))
			if out.Code != 2 || out.Stdout != "" || strings.Count(out.Stderr, "\n") != 1 || len(left) != 1 {
				t.Fatalf("%+v, and the recordings %v", out, left)
			}
			wantOneFinding(t, left[0], "server.not-started", says)
		})
	}
}

func TestAServerThatEndsOnStdio(t *testing.T) {
	t.Parallel()
	recording := newRecording(t)
	script := "read _; echo '" + helloReply + "'; read _; echo working >&2; ulimit -c 0; kill -SEGV $$"
	cmd := proxied(t, script, "--record", recording)
	var live strings.Builder
	cmd.Stderr = &live
	in, out := started(t, cmd)
	fmt.Fprintln(in, helloRequest)
	line(t, out)
	fmt.Fprintln(in, pingRequest)
	_ = cmd.Wait() // its status is looked at below
	const message = "killed by SIGSEGV during request 1 (ping)"
	if cmd.ProcessState.ExitCode() != 139 || !strings.Contains(live.String(), message) {
		t.Errorf("%v: %s", cmd.ProcessState, &live)
	}
	wantOneFinding(t, recording, "server.exited", message, "working")
}

func TestAServerThatEndsBehindAListener(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ script, finding string }{
		"by itself":      {"read _; no-such-program", "the program no-such-program was not found"},
		"with its input": {"read _; echo 'KeyError: x' >&2; echo '" + helloReply + "'; cat >/dev/null; exit 1", ""},
	} {
		t.Run(name, func(t *testing.T) {
			recording := newRecording(t)
			listener := testkit.Listen(t, "--listen", "0", "--record", recording, "--", "sh", "-c", c.script)
			request, _ := http.NewRequest(http.MethodPost, listener.URL, strings.NewReader(helloRequest))
			request.Header.Set("Content-Type", "application/json")
			request.Header.Set("Accept", "application/json, text/event-stream")
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			_, _ = io.Copy(io.Discard, response.Body) // only its end matters
			response.Body.Close()
			listener.Stop()
			if c.finding != "" {
				wantOneFinding(t, recording, "server.exited", "status 127 before the handshake", c.finding)
			} else if findings, _ := judged(t, recording); findings != "" {
				t.Errorf("findings: %s", findings)
			}
		})
	}
}
