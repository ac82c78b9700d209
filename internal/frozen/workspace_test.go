package frozen

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

var (
	practiceServer = []string{"mcpmitm", "demo", "server"}
	// crashingServer is the practice server, except that it dies when echo is called.
	crashingServer = []string{"mcpmitm", "--no-record", "--log-level", "off", "--fault", "kill tool=echo", "--", "mcpmitm", "demo", "server"}
	// naiveClient prints three sums. Its timeout is long so that a busy machine does not change them.
	naiveClient = []string{"demo", "client", "naive", "--timeout", "1m"}
)

// workspace runs commands that share a working and state directory, and that find mcpmitm on their PATH.
type workspace struct {
	t   *testing.T
	dir string
}

func newWorkspace(t *testing.T) workspace {
	return workspace{t: t, dir: t.TempDir()}
}

func (w workspace) command(args ...string) *exec.Cmd {
	w.t.Helper()
	binary := testkit.Binary(w.t)
	cmd := testkit.Command(w.t, append([]string{binary}, args...)...)
	cmd.Dir = w.dir
	path := filepath.Dir(binary) + string(os.PathListSeparator) + os.Getenv("PATH")
	cmd.Env = append(cmd.Env, "PATH="+path, "MCPMITM_DIR="+w.dir)
	return cmd
}

// run runs mcpmitm, requires an exit status of it, and returns its standard output.
func (w workspace) run(status int, args ...string) string {
	w.t.Helper()
	return w.finish(status, w.command(args...)).Stdout
}

// runAgainst is run with a command line after "--".
func (w workspace) runAgainst(peer []string, status int, args ...string) string {
	w.t.Helper()
	return w.run(status, slices.Concat(args, []string{"--"}, peer)...)
}

func (w workspace) finish(status int, cmd *exec.Cmd) testkit.Result {
	w.t.Helper()
	result := testkit.Finish(w.t, cmd)
	if result.Code != status {
		w.t.Fatalf("%q exited %d, want %d:\n%s%s", cmd.Args[1:], result.Code, status, result.Stdout, result.Stderr)
	}
	return result
}

// requireValue compares the compact JSON at a gjson path.
func requireValue(t *testing.T, text, path, want string) {
	t.Helper()
	got := gjson.Get(text, path+"|@ugly").Raw
	if got != want {
		t.Errorf("%s is %s, want %s, in:\n%s", path, got, want, text)
	}
}

func requireText(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}
