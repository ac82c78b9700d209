//go:build unix

package e2e

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

// host is a client that has started a proxy, in a process group of its own.
type host struct {
	t         *testing.T
	cmd       *exec.Cmd
	in        io.Closer
	out       *bufio.Reader
	recording string
	pid       string // the first line that the server printed
}

// catchHangups keeps the programs that a test starts from inheriting an ignored SIGHUP, as they would under nohup.
func catchHangups() { signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP) }

func startHost(t *testing.T, script, grace string) *host {
	t.Helper()
	catchHangups()
	h := &host{t: t, recording: newRecording(t)}
	h.cmd = proxied(t, script, "--record", h.recording, "--grace", grace)
	h.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	h.in, h.out = started(t, h.cmd)
	h.pid = line(t, h.out)
	h.awaitWitness()
	return h
}

// awaitWitness waits until the proxy can tell a signal to its group from one to itself.
func (h *host) awaitWitness() {
	testkit.Eventually(h.t, "the witness", func() bool {
		children, _ := (&process.Process{Pid: int32(h.cmd.Process.Pid)}).Children()
		return slices.ContainsFunc(children, func(child *process.Process) bool {
			command, _ := child.Cmdline()
			return strings.HasSuffix(command, "mcpmitm-witness")
		})
	})
}

func (h *host) kill(pid int, sig syscall.Signal) {
	if err := syscall.Kill(pid, sig); err != nil {
		h.t.Logf("%v: %v", sig, err) // the proxy may have ended already
	}
}

func (h *host) signal(sig syscall.Signal)      { h.kill(h.cmd.Process.Pid, sig) }
func (h *host) signalGroup(sig syscall.Signal) { h.kill(-h.cmd.Process.Pid, sig) }

// finish waits for the end of the proxy and the server, and reports whether a leak was found.
func (h *host) finish() (leaked bool) {
	h.t.Helper()
	_ = h.cmd.Wait() // its status is the server's
	waitUntilGone(h.t, h.pid)
	wantFinished(h.t, h.recording)
	findings, _ := judged(h.t, h.recording)
	return strings.Contains(findings, "leak.process")
}

func wantFinished(t *testing.T, recording string) {
	t.Helper()
	if text := testkit.ReadFile(t, recording); !gjson.Get(text, `..#(type=="end")`).Exists() {
		t.Errorf("the recording is not finished:\n%s", text)
	}
}

// behindLauncher runs a script as the child of a shell that passes on no signal. The script first prints its process id.
func behindLauncher(script string) string {
	return `exec 3<&0; sh -c 'echo $$; ` + script + `' <&3 & wait`
}

// hostEndings are the ways in which hosts end a server, up to the KILL that they keep for one that ignores all else.
var hostEndings = map[string]struct {
	end          func(*host)
	reachesGroup bool
	hasty        bool // it allows less time than any grace period
}{
	"Claude Code": {hasty: true, end: func(h *host) {
		h.signal(syscall.SIGINT)
		time.Sleep(100 * time.Millisecond)
		h.signal(syscall.SIGTERM)
	}},
	"Codex":                   {reachesGroup: true, end: func(h *host) { h.signalGroup(syscall.SIGTERM) }},
	"Gemini CLI":              {end: func(h *host) { h.signal(syscall.SIGTERM) }},
	"VS Code and the Go SDK":  {end: func(h *host) { h.in.Close() }}, // their TERM comes after the grace period
	"a hangup":                {end: func(h *host) { h.signal(syscall.SIGHUP) }},
	"a terminal that is shut": {reachesGroup: true, end: func(h *host) { h.signalGroup(syscall.SIGHUP) }},
	"the TypeScript SDK": {end: func(h *host) {
		h.in.Close()
		h.signal(syscall.SIGTERM)
	}},
	"the Python SDK": {reachesGroup: true, end: func(h *host) {
		h.in.Close()
		h.signalGroup(syscall.SIGTERM)
	}},
}

func TestAServerThatIgnoresItsInputLeaksWhereItWouldWithoutTheProxy(t *testing.T) {
	t.Parallel()
	for name, ending := range hostEndings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			grace := "300ms"
			if ending.reachesGroup {
				grace = "1h" // which must not be waited for
			} else if ending.hasty {
				grace = "2s"
			}
			h := startHost(t, behindLauncher("exec sleep 600"), grace)
			pid, _ := strconv.Atoi(h.pid)
			testkit.Eventually(t, "the server to be idle", func() bool {
				server := process.Process{Pid: int32(pid)}
				name, _ := server.Name()
				status, _ := server.Status()
				return name == "sleep" && slices.Contains(status, process.Sleep)
			})
			ending.end(h)
			if leaked := h.finish(); leaked == ending.reachesGroup {
				t.Errorf("leak reported: %v\n%s", leaked, testkit.ReadFile(t, h.recording))
			}
		})
	}
}

func TestAServerThatEndsWithItsInputIsNoLeak(t *testing.T) {
	t.Parallel()
	for name, ending := range hostEndings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			script := "cat; sleep 0.4"
			if ending.hasty {
				script = "exec cat"
			}
			h := startHost(t, behindLauncher(script), "1h")
			ending.end(h)
			if h.finish() {
				t.Errorf("a leak was reported:\n%s", testkit.ReadFile(t, h.recording))
			}
		})
	}
}

func TestAServerThatIgnoresEverySignalEndsWithTheKilledProxy(t *testing.T) {
	t.Parallel()
	for name, ending := range hostEndings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := startHost(t, "trap '' INT TERM HUP; "+behindLauncher("exec sleep 600"), "1h")
			testkit.Eventually(t, "a recorded line", func() bool { return strings.Contains(testkit.ReadFile(t, h.recording), "stdio.noise") })
			ending.end(h)
			if ending.reachesGroup {
				h.signalGroup(syscall.SIGKILL)
			} else {
				h.signal(syscall.SIGKILL)
			}
			_ = h.cmd.Wait() // it was killed
			waitUntilGone(t, h.pid)
			if findings, _ := judged(t, h.recording); findings != "stdio.noise server" {
				t.Errorf("findings: %s", findings)
			}
		})
	}
}

func TestAKilledProxyLeavesARecordingThatIsCalledUnfinished(t *testing.T) {
	t.Parallel()
	for _, killed := range []bool{false, true} {
		state := "MCPMITM_DIR=" + t.TempDir()
		run := func(args ...string) string {
			cmd := testkit.Command(t, append([]string{testkit.Binary(t)}, args...)...)
			cmd.Env = append(cmd.Env, state)
			return testkit.Finish(t, cmd).Stdout
		}
		cmd := proxied(t, "cat >/dev/null")
		cmd.Env = append(cmd.Env, state)
		in, _ := started(t, cmd)
		_, _ = io.WriteString(in, `{"jsonrpc":"2.0","id":1,"method":"ping"}`+"\n")
		var path string
		testkit.Eventually(t, "the request to be recorded", func() bool {
			path = gjson.Get(run("ls", "--format", "json"), "0.path").Str
			return path != "" && strings.Contains(testkit.ReadFile(t, path), `"ping"`)
		})
		if killed {
			_ = cmd.Process.Kill()
		}
		in.Close()
		_ = cmd.Wait() // the recording tells how it ended
		list, report := run("ls"), run("check", path)
		accused := strings.Contains(run("check", path, "--format", "json"), `"side": "server"`)
		if strings.Contains(list, " unfinished ") != killed || strings.Contains(report, "has no end") != killed || accused == killed {
			t.Errorf("killed: %v\n%s%s", killed, list, report)
		}
	}
}

func TestAClientThatStopsAllItsDescendantsDoesNotMakeTheServerCrash(t *testing.T) {
	t.Parallel()
	h := startHost(t, "echo $$; exec cat", "1h")
	children, err := (&process.Process{Pid: int32(h.cmd.Process.Pid)}).Children()
	if err != nil {
		t.Fatal(err)
	}
	for _, child := range children {
		if strconv.Itoa(int(child.Pid)) != h.pid {
			h.kill(int(child.Pid), syscall.SIGTERM)
		}
	}
	server, _ := strconv.Atoi(h.pid)
	h.kill(server, syscall.SIGTERM)
	h.finish()
	if findings, _ := judged(t, h.recording); findings != "stdio.noise server" {
		t.Errorf("findings: %s", findings)
	}
}

func TestASignalGoesToTheProcessOrTheGroupAsItWasSent(t *testing.T) {
	t.Parallel()
	const child = `trap "echo child" USR1; trap : USR2; echo $$; while :; do sleep 0.05 & wait; done`
	h := startHost(t, `trap : USR1; trap 'echo launcher' USR2; trap 'exit 9' TERM; sh -c '`+child+`' & while :; do wait; done`, "1h")
	for range 2 {
		h.signal(syscall.SIGUSR1) // which the child would answer
		h.signal(syscall.SIGUSR2)
		if got := line(t, h.out); got != "launcher" {
			t.Fatalf("a signal to the process reached the %s", got)
		}
		h.signalGroup(syscall.SIGUSR1)
		if got := line(t, h.out); got != "child" {
			t.Fatalf("after a signal to the group: %s", got)
		}
	}
	h.signalGroup(syscall.SIGTERM)
	if h.finish() || h.cmd.ProcessState.ExitCode() != 9 {
		t.Errorf("a leak, or the wrong status: %v", h.cmd.ProcessState)
	}
}

func TestALeakIsRecordedBeforeItIsStopped(t *testing.T) {
	t.Parallel()
	h := startHost(t, behindLauncher(`trap "echo stopped; exit" TERM; echo; sleep 600 & wait`), "1s")
	line(t, h.out)
	h.signal(syscall.SIGTERM)
	if got := line(t, h.out); got != "stopped" || !strings.Contains(testkit.ReadFile(t, h.recording), "leak.process") {
		t.Errorf("got %q, with this recorded:\n%s", got, testkit.ReadFile(t, h.recording))
	}
	h.finish()
}

func TestADescendantThatLeftTheGroupIsReportedAndLeftAlone(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux lists descendants")
	}
	// It never lets the server's stderr fall silent, which must not keep the proxy from exiting.
	proof := filepath.Join(t.TempDir(), "proof")
	daemon := `trap "" PIPE; trap "echo alive >` + proof + `; exit" USR1; echo $$; while :; do echo busy >&2; sleep 0.1; done`
	h := startHost(t, `setsid sh -c '`+daemon+`' & read _`, "300ms")
	pid, _ := strconv.Atoi(h.pid)
	h.in.Close()
	_ = h.cmd.Wait() // its status is the server's
	h.kill(pid, syscall.SIGUSR1)
	if !h.finish() || testkit.ReadFile(t, proof) != "alive\n" {
		t.Errorf("no leak was reported, or it was stopped:\n%s", testkit.ReadFile(t, h.recording))
	}
}

func TestAHastyClientLeavesASlowServerItsTimeToEnd(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells who is at work")
	}
	// Each server ends in good order on USR1, which comes only once the proxy is gone.
	for name, c := range map[string]struct{ ending, recorded string }{
		"at work": {"while :; do :; done", "no time to tell"},
		"asleep":  {"sleep 600 & wait", "the client"}, // either verdict names the client's haste
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proof := filepath.Join(t.TempDir(), "proof")
			script := `trap "echo saved >$0; kill 0" USR1; echo $$; read _; ` + c.ending
			h := startHost(t, `exec 3<&0; sh -c '`+script+`' `+proof+` <&3 & wait`, "1m")
			pid, _ := strconv.Atoi(h.pid)
			hostEndings["Claude Code"].end(h)
			_ = h.cmd.Wait() // its status is the server's
			h.kill(pid, syscall.SIGUSR1)
			leaked := h.finish()
			if leaked && name == "at work" || !strings.Contains(testkit.ReadFile(t, h.recording), c.recorded) || testkit.ReadFile(t, proof) != "saved\n" {
				t.Errorf("leak reported: %v\n%s", leaked, testkit.ReadFile(t, h.recording))
			}
		})
	}
}

func TestAServerThatIsKeptFromRunningIsNoLeak(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells who is kept from running")
	}
	for _, script := range []string{"echo $$; exec cat", `exec 3<&0; setsid sh -c 'echo $$; exec cat' <&3 & read _`} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			h := startHost(t, script, "1s")
			pid, _ := strconv.Atoi(h.pid)
			h.kill(pid, syscall.SIGSTOP)
			h.in.Close()
			time.Sleep(1500 * time.Millisecond)
			h.kill(pid, syscall.SIGCONT)
			if h.finish() {
				t.Errorf("a leak was reported:\n%s", testkit.ReadFile(t, h.recording))
			}
		})
	}
}

func TestAHangupFinishesAListeningProxy(t *testing.T) {
	t.Parallel()
	catchHangups()
	recording := newRecording(t)
	l := testkit.Listen(t, "--listen", "0", "--record", recording, "--", "cat")
	if err := l.Cmd.Process.Signal(syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	waitUntilGone(t, strconv.Itoa(l.Cmd.Process.Pid))
	wantFinished(t, recording)
}

func TestAnIgnoredHangupStaysIgnored(t *testing.T) {
	t.Parallel()
	script := `trap '' HUP; exec "$0" --no-record -- sh -c 'kill -HUP $$ $PPID; echo alive'`
	if out := testkit.Finish(t, testkit.Command(t, "sh", "-c", script, testkit.Binary(t))); out.Stdout != "alive\n" {
		t.Errorf("got %+v", out)
	}
}

func TestACommandThatAShellCanStartIsStarted(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for name, c := range map[string]struct {
		content, says string
		code          int
	}{
		"with-first-line":    {content: "#!/bin/sh\necho \"$1\"\n", says: "started\n"},
		"without-first-line": {content: "echo \"$1\"\n", says: "started\n"},
		"foreign-program":    {content: "\x00\x01\x02", code: 2},
	} {
		// A shell writes the file, since one that this process holds open while it forks cannot be run.
		write := testkit.Command(t, "sh", "-c", `mkdir -p bin; cat >"$0"; chmod +x "$0"`, filepath.Join("bin", name))
		write.Dir, write.Stdin = dir, strings.NewReader(c.content)
		testkit.Finish(t, write)
		cmd := testkit.Command(t, testkit.Binary(t), "--no-record", "--", name, "started")
		cmd.Dir, cmd.Env = dir, append(cmd.Env, "PATH=bin")
		if out := testkit.Finish(t, cmd); out.Stdout != c.says || out.Code != c.code {
			t.Errorf("%s: %+v", name, out)
		}
	}
}
