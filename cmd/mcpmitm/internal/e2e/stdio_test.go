//go:build unix

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

const notification = `{"jsonrpc":"2.0","method":"x"}` + "\n"

func proxied(t *testing.T, script string, flags ...string) *exec.Cmd {
	return testkit.Command(t, slices.Concat([]string{testkit.Binary(t)}, flags, []string{"--", "sh", "-c", script})...)
}

// started starts a command, and returns its stdin and stdout.
func started(t *testing.T, cmd *exec.Cmd) (io.WriteCloser, *bufio.Reader) {
	t.Helper()
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return in, bufio.NewReader(out)
}

func line(t *testing.T, r *bufio.Reader) string {
	t.Helper()
	text, err := r.ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(text)
}

func waitUntilGone(t *testing.T, pids string) {
	t.Helper()
	for word := range strings.FieldsSeq(pids) {
		pid, _ := strconv.Atoi(word)
		testkit.Eventually(t, "the end of process "+word, func() bool {
			status, err := (&process.Process{Pid: int32(pid)}).Status()
			return err != nil || slices.Contains(status, process.Zombie)
		})
	}
}

func TestTheServersSurroundingsPassThrough(t *testing.T) {
	t.Parallel()
	recording := newRecording(t)
	cmd := proxied(t, `echo "$COLOUR $(basename "$(pwd)")"; printf 'warn\377ing\n' >&2; exit 7`, "--record", recording)
	cmd.Env, cmd.Dir = append(cmd.Env, "COLOUR=teal"), t.TempDir()
	out := testkit.Finish(t, cmd)
	if out.Stdout != "teal "+filepath.Base(cmd.Dir)+"\n" || out.Code != 7 || !strings.Contains(out.Stderr, "warn\xffing\n") {
		t.Errorf("got %+v", out)
	}
	if !strings.Contains(out.Stderr, "error stdio.noise (server") || !strings.Contains(testkit.ReadFile(t, recording), `"type":"stderr"`) {
		t.Errorf("no live finding, or stderr was not recorded:\n%s", out.Stderr)
	}
	if out := testkit.Finish(t, proxied(t, "echo banner", "--fail-on", "error")); out.Code != 1 {
		t.Errorf("with --fail-on: %+v", out)
	}
}

func TestAKilledProxyLeavesARecordingAndNoServer(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 4 {
		after := time.Duration(random.IntN(100)) * time.Millisecond
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			recording := newRecording(t)
			cmd := proxied(t, `trap '' TERM; sleep 600 & echo $$ $!; cat >/dev/null; wait`, "--record", recording)
			in, out := started(t, cmd)
			pids := line(t, out)
			testkit.Eventually(t, "the first line's finding", func() bool { return strings.Contains(testkit.ReadFile(t, recording), "stdio.noise") })
			time.AfterFunc(after, func() { _ = cmd.Process.Kill() })
			for err := error(nil); err == nil; time.Sleep(100 * time.Microsecond) {
				_, err = io.WriteString(in, notification)
			}
			if cmd.Wait() == nil {
				t.Error("the proxy was not killed")
			}
			waitUntilGone(t, pids)
			if findings, _ := judged(t, recording); findings != "stdio.noise server" {
				t.Errorf("findings: %s", findings)
			}
		})
	}
}

func TestMistakesAreOneLineAndStartNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server := []string{"--", "touch", filepath.Join(dir, "started")}
	for says, args := range map[string][]string{
		"there is no server":       {"proxy"},
		"there are two servers":    append([]string{"--url", "http://localhost:1"}, server...),
		"not a server's URL":       {"--url", "localhost:3000"},
		`did you mean "show"?`:     {"shwo"},
		"put -- before":            {"python3", "server.py"},
		"unknown flag: --nonsense": append([]string{"--nonsense"}, server...),
		"not a duration":           append([]string{"--grace", "soon"}, server...),
		`did you mean "delay"?`:    append([]string{"--fault", "dealy by=1s"}, server...),
		"cannot apply":             append([]string{"--fault", "status code=503"}, server...),
		"cannot record":            append([]string{"--record", "/dev/null/x.jsonl"}, server...),
		"HOST:PORT":                append([]string{"--listen", "here"}, server...),
		"'Name: value'":            {"--url", "http://localhost:1", "--header", "hush"},
	} {
		cmd := testkit.Command(t, append([]string{testkit.Binary(t)}, args...)...)
		cmd.Env = append(cmd.Env, "MCPMITM_DIR="+dir)
		if out := testkit.Finish(t, cmd); out.Code != 2 || out.Stdout != "" || strings.Count(out.Stderr, "\n") != 1 || !strings.Contains(out.Stderr, says) {
			t.Errorf("%v: %+v; want %q", args, out, says)
		}
	}
	if left, _ := filepath.Glob(filepath.Join(dir, "*", "*.jsonl")); len(left) > 0 || fileExists(filepath.Join(dir, "started")) {
		t.Errorf("the server was started, or %v was left", left)
	}
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestARecordingIsNeverOverwritten(t *testing.T) {
	t.Parallel()
	recording := newRecording(t)
	for _, word := range []string{"first", "second"} {
		testkit.Run(t, word+"\n", "--record", recording, "--", "cat")
	}
	all, _ := filepath.Glob(filepath.Join(filepath.Dir(recording), "*"))
	if len(all) != 2 || !strings.Contains(testkit.ReadFile(t, recording), "first") {
		t.Errorf("recordings: %v", all)
	}
}

func TestTrafficFlowsWithNowhereToRecord(t *testing.T) {
	t.Parallel()
	cases := map[string]func(*exec.Cmd){
		"no home":        func(cmd *exec.Cmd) { cmd.Env = append(cmd.Env, "MCPMITM_DIR=", "HOME=", "XDG_STATE_HOME=") },
		"unwritable dir": func(cmd *exec.Cmd) { cmd.Env = append(cmd.Env, "MCPMITM_DIR=/dev/null/state") },
	}
	if fileExists("/dev/full") {
		cases["full disk"] = func(cmd *exec.Cmd) { cmd.Env = append(cmd.Env, "MCPMITM_RECORD=/dev/full") }
	}
	for name, change := range cases {
		cmd := proxied(t, "cat")
		change(cmd)
		cmd.Stdin = strings.NewReader(notification)
		if out := testkit.Finish(t, cmd); out.Stdout != notification || out.Code != 0 || !strings.Contains(out.Stderr, "recording stopped") {
			t.Errorf("%s: %+v", name, out)
		}
	}
}

func TestTrafficFlowsWhileNobodyReadsStderr(t *testing.T) {
	t.Parallel()
	for _, closed := range []bool{false, true} {
		unread, stderr, _ := os.Pipe()
		if closed {
			unread.Close()
		}
		cmd := proxied(t, `head -c 8000000 /dev/zero >&2; echo noise; cat`, "--no-record", "--grace", "60")
		cmd.Stdin, cmd.Stderr = strings.NewReader(notification), stderr
		if out, err := cmd.Output(); string(out) != "noise\n"+notification || err != nil {
			t.Errorf("stderr closed=%v: got %q, %v", closed, out, err)
		}
		unread.Close()
		stderr.Close()
	}
}

func TestFiftyProxiesShareAStateDirectory(t *testing.T) {
	t.Parallel()
	dir, n := t.TempDir(), 50
	if testing.Short() {
		n = 8
	}
	var all sync.WaitGroup
	for range n {
		cmd := proxied(t, "cat", "--grace", "60")
		cmd.Env, cmd.Stdin = append(cmd.Env, "MCPMITM_DIR="+dir), strings.NewReader(notification)
		all.Go(func() {
			if out, err := cmd.Output(); string(out) != notification || err != nil {
				t.Errorf("got %q, %v", out, err)
			}
		})
	}
	all.Wait()
	recordings, _ := filepath.Glob(filepath.Join(dir, "*", "*.jsonl"))
	for _, path := range recordings {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 || strings.Count(testkit.ReadFile(t, path), `"type":"message"`) != 2 {
			t.Errorf("%s is not private and whole", path)
		}
	}
	if len(recordings) != n {
		t.Errorf("%d recordings", len(recordings))
	}
}
