//go:build unix

package wrap_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/wrap"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAUserWrapsAndUnwrapsALinkedFile(t *testing.T) {
	home, binary := t.TempDir(), testkit.Binary(t)
	run := func(code int, want string, args ...string) string {
		t.Helper()
		cmd := testkit.Command(t, append([]string{binary}, args...)...)
		cmd.Dir, cmd.Env = home, []string{"HOME=" + home}
		r := testkit.Finish(t, cmd)
		if r.Code != code || !strings.Contains(r.Stdout+r.Stderr, want) {
			t.Fatalf("%q: got %+v, want status %d and %q", args, r, code, want)
		}
		return r.Stdout
	}
	real, link := filepath.Join(home, "dotfile.json"), filepath.Join(home, ".cursor", "mcp.json")
	original := `{"mcpServers": {"demo": {
  "command": "` + binary + `",
  "args": ["demo", "server"],
  "env": {"KEY": "hush"}
}}}`
	must(t, os.WriteFile(real, []byte(original), 0o600))
	must(t, os.Chmod(real, 0o640))
	must(t, os.Mkdir(filepath.Dir(link), 0o700))
	must(t, os.Symlink(real, link))

	run(0, "Cursor: "+link+"\n  demo  not wrapped", "wrap")
	run(0, "would be wrapped", "wrap", link, "--dry-run")
	run(2, `did you mean "delay"`, "wrap", link, "--fault", "dealy")
	same(t, "so far", testkit.ReadFile(t, real), original)
	if out := run(0, `"--fault", "error method=ping", "--"`, "wrap", link, "--fault", "error method=ping"); strings.Contains(out, "hush") {
		t.Errorf("the diff shows a secret:\n%s", out)
	}
	run(0, "demo  wrapped, with faults: error method=ping", "wrap")

	var config struct {
		MCPServers map[string]struct {
			Command string
			Args    []string
		}
	}
	must(t, json.Unmarshal([]byte(testkit.ReadFile(t, real)), &config))
	server := config.MCPServers["demo"]
	cmd := testkit.Command(t, append([]string{server.Command, "--was=no-args"}, server.Args...)...)
	cmd.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}` + "\n")
	if r := testkit.Finish(t, cmd); !strings.Contains(r.Stdout, `"error"`) || !strings.Contains(r.Stderr, "1 fault fired") {
		t.Errorf("the wrapped server gave %+v", r)
	}

	run(0, "demo: unwrapped", "unwrap", link)
	same(t, "unwrapped", testkit.ReadFile(t, real), original)
	info, err := os.Stat(real)
	must(t, err)
	left, _ := filepath.Glob(filepath.Join(home, ".mcpmitm*"))
	if target, _ := os.Readlink(link); target != real || info.Mode() != 0o640 || left != nil {
		t.Errorf("the link leads to %q, the mode is %v, and %q is left", target, info.Mode(), left)
	}
}

func TestSaveKeepsWhatAClientHasJustWritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	change, err := wrap.Wrap(path, files[0].before, plain)
	must(t, err)
	must(t, os.WriteFile(path, []byte("{}"), 0o600))
	if err := change.Save(); err == nil || testkit.ReadFile(t, path) != "{}" {
		t.Errorf("got %v and %s", err, testkit.ReadFile(t, path))
	}
}
