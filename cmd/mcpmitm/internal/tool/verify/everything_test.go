package verify_test

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

// The TypeScript SDK's client is recorded with the reference server on each transport. It must then get the same from replay
// on each transport, and verify must find the same server unchanged.
func TestReplayAndVerifyTheReferenceServer(t *testing.T) {
	t.Parallel()
	binary, dir := testkit.Binary(t), t.TempDir()
	stdio := func(args ...string) string {
		text, _ := json.Marshal(append([]string{binary}, args...))
		return string(text)
	}
	client := func(targets []string) []string {
		r := testkit.Finish(t, testkit.Command(t, testkit.Node(t, "replay-client.mjs", targets...)...))
		lines := strings.Split(strings.TrimSpace(r.Stdout), "\n")
		if r.Code != 0 || len(lines) != len(targets) || strings.Contains(r.Stderr, "no answer") {
			t.Fatalf("the client exited %d after %d runs:\n%s", r.Code, len(lines), r.Stderr)
		}
		return lines
	}

	var files, targets []string
	var servers [][]string
	var listeners []*testkit.Listener
	for _, mode := range [][2]string{{"stdio"}, {"streamableHttp", "/mcp"}, {"sse", "/sse"}} {
		file, command := filepath.Join(dir, mode[0]+".jsonl"), testkit.Everything(t, mode[0])
		server := append([]string{"--"}, command...)
		target := stdio(append([]string{"--record", file}, server...)...)
		if mode[1] != "" {
			cmd := testkit.Command(t, slices.Insert(command, 1, "--import", "./loopback.mjs")...)
			cmd.Dir = filepath.Join(testkit.Root(), "testdata", "node")
			server = []string{"--url", testkit.Start(t, cmd).URL + mode[1]}
			proxy := testkit.Listen(t, append([]string{"--listen", "0", "--record", file}, server...)...)
			target, listeners = proxy.URL, append(listeners, proxy)
		}
		files, targets, servers = append(files, file), append(targets, target), append(servers, server)
	}
	live := client(targets)
	for _, proxy := range listeners {
		proxy.Stop()
	}

	targets, listeners = nil, nil
	for _, file := range files {
		replay := testkit.Listen(t, "replay", "--listen", "0", file)
		listeners = append(listeners, replay)
		targets = append(targets, stdio("replay", file), replay.URL, strings.TrimSuffix(replay.URL, "/mcp")+"/sse")
	}
	for i, got := range client(targets) {
		if got != live[i/3] || !strings.Contains(got, "The sum of 2 and 3 is 5") || gjson.Get(got, "asked.#").Int() != 3 {
			t.Errorf("%s from %s:\ngot  %s\nwant %s", files[i/3], targets[i], got, live[i/3])
		}
	}
	for i, file := range files {
		if code := listeners[i].Stop(); code != 0 {
			t.Errorf("replay of %s exited %d:\n%s", file, code, listeners[i].Stderr)
		}
		r := testkit.Run(t, "", append([]string{"verify", file, "--format", "json"}, servers[i]...)...)
		if r.Code != 0 || gjson.Get(r.Stdout, "differences").Raw != "[]" || gjson.Get(r.Stdout, "requests.#").Int() != 16 {
			t.Errorf("verify of %s: %+v", file, r)
		}
	}
}
