package testkit

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// RunScripts runs the scripts in testdata. In them mcpmitm is $BINARY, and "exits N ARGS" runs it and demands that exit status.
func RunScripts(t *testing.T, setUp func(*testscript.Env) error) {
	t.Helper()
	binary := Binary(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("MCPMITM_DIR", filepath.Join(env.WorkDir, "state"))
			env.Setenv("BINARY", binary)
			env.Setenv("TZ", "UTC")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return setUp(env)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				got := "exit status 0"
				if err := ts.Exec(binary, args[1:]...); err != nil {
					got = err.Error()
				}
				if got != "exit status "+args[0] {
					ts.Fatalf("%s", got)
				}
			},
		},
	})
}
