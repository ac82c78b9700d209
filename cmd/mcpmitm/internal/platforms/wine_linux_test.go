package platforms

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/procgroup"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

// randomLibrary describes a DLL without code. Go's runtime needs ProcessPrng, which Wine 8 has only under an older name.
const randomLibrary = "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"

// wine is a Windows of the tests' own. Its PATH has mcpmitm.exe and peer.exe.
type wine struct {
	prefix string
	bin    string
	env    []string

	percent string // see percentForScripts
}

func startWine(t *testing.T) *wine {
	if runtime.GOARCH != "amd64" {
		t.Skip("Wine runs the amd64 build, and emulates no processor")
	}
	testkit.Tool(t, "wine")
	linker := testkit.Tool(t, "x86_64-w64-mingw32-ld")
	// The programs' folder has what a user's name may have, and cmd.exe would stumble over.
	w := &wine{prefix: t.TempDir(), bin: filepath.Join(t.TempDir(), "José & Co")}
	w.env = []string{
		"WINEPREFIX=" + w.prefix, "WINEPATH=" + windowsPath(w.bin), "WINEDEBUG=-all", "LC_ALL=C.UTF-8", "DISPLAY=",
		"WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe,winedbg.exe=", // no downloads, menus or debugger
	}
	w.startServer(t)
	var booting sync.WaitGroup
	var booted error
	booting.Go(func() { booted = w.tool("wine", "wineboot", "--init").Run() })
	defer booting.Wait()
	for _, pkg := range []string{"./cmd/mcpmitm", "./cmd/mcpmitm/internal/platforms/testdata/peer"} {
		program := testkit.CrossBuild(t, pkg, "windows", "amd64")
		write(t, filepath.Join(w.bin, filepath.Base(program)), testkit.ReadFile(t, program))
	}
	booting.Wait()
	definition := filepath.Join(t.TempDir(), "random.def")
	write(t, definition, randomLibrary)
	library := filepath.Join(w.prefix, "drive_c/windows/system32/bcryptprimitives.dll")
	said, linked := w.tool(linker, "--shared", "--entry=0", "-o", library, definition).CombinedOutput()
	if err := errors.Join(booted, linked); err != nil {
		t.Fatalf("preparing Wine: %v\n%s", err, said)
	}
	w.percent = percentForScripts(desk{w, t, t.TempDir()})
	return w
}

// startServer keeps the prefix running between commands. When it is interrupted, it ends all the prefix's processes.
func (w *wine) startServer(t *testing.T) {
	server := w.tool(testkit.Tool(t, "wineserver"), "--foreground", "--persistent")
	isRunning := func() bool { return w.tool("wineserver", "--kill=0").Run() == nil } // signal 0 only asks
	// Debian's Wine names a folder for its socket at the first command in a prefix, and two commands must not race to do that.
	if isRunning() {
		t.Fatal("a new prefix has a server already")
	}
	group, err := procgroup.Start(server)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		group.SignalLeader(os.Interrupt)
		_ = server.Wait()
		group.End()
	})
	testkit.Eventually(t, "Wine's server", isRunning)
}

func (w *wine) tool(argv ...string) *exec.Cmd {
	cmd := procgroup.Command(context.Background(), "", argv...)
	cmd.Env = append(os.Environ(), w.env...)
	return cmd
}

// desk is where one test works: a folder, which also holds its state directory.
type desk struct {
	*wine
	t   *testing.T
	dir string
}

func (d desk) path(name string) string { return filepath.Join(d.dir, name) }

// command prepares a command line of Windows.
func (d desk) command(argv ...string) *exec.Cmd {
	cmd := testkit.Command(d.t, append([]string{"wine"}, argv...)...)
	cmd.Dir = d.dir
	cmd.Env = append(cmd.Env, d.env...)
	cmd.Env = append(cmd.Env, "MCPMITM_DIR="+windowsPath(d.path("state")))
	return cmd
}

func (d desk) mcpmitm(args ...string) *exec.Cmd {
	return d.command(append([]string{filepath.Join(d.bin, "mcpmitm.exe")}, args...)...)
}

// expect runs mcpmitm, and demands an exit status and a text in its output.
func (d desk) expect(code int, text string, args ...string) testkit.Result {
	d.t.Helper()
	return expect(d.t, d.mcpmitm(args...), code, text)
}

func expect(t *testing.T, cmd *exec.Cmd, code int, text string) testkit.Result {
	t.Helper()
	out := testkit.Finish(t, cmd)
	if out.Code != code || !strings.Contains(out.Stdout+out.Stderr, text) {
		t.Fatalf("%q exited %d; want %d and %q\n%s%s", cmd.Args, out.Code, code, text, out.Stdout, out.Stderr)
	}
	return out
}

func windowsPath(path string) string { return "Z:" + strings.ReplaceAll(path, "/", `\`) }

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700)); err != nil {
		t.Fatal(err)
	}
}
