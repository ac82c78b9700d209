//go:build unix

package run_test

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

func TestScripts(t *testing.T) {
	t.Parallel()
	agent := testkit.Build(t, "./testdata/agents/sound")
	testkit.RunScripts(t, func(env *testscript.Env) error {
		env.Setenv("AGENT", agent)
		env.Setenv("DEMO", env.Getenv("BINARY")+" demo server")
		return nil
	})
}
