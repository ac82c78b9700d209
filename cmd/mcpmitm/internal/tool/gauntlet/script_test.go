//go:build unix

package gauntlet_test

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
		return nil
	})
}
