//go:build unix

package run_test

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

// These frameworks start a stdio server twice, the first time only to discover it.
func TestAFrameworksRecordingReplays(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"openai-agents.ts", "langchain.ts"} {
		t.Run(program, func(t *testing.T) {
			recording := filepath.Join(t.TempDir(), "agent.jsonl")
			for _, server := range []string{"--record", "--replay"} {
				got := testkit.RunIsolated(t, "node", "run", "--scripted", server, recording, "--format", "json",
					"--", "node", testkit.AgentFile(program), "{server}")
				outcomes := gjson.Get(got.Stdout, "clients.0.model_calls.#.outcome|@ugly").Raw
				starts := gjson.Get(got.Stdout, "accounts.#").Int()
				if got.Code != 0 || outcomes != `["succeeded","succeeded","succeeded"]` || starts != 2 {
					t.Fatalf("with %s: %+v", server, got)
				}
			}
		})
	}
}

func TestScripts(t *testing.T) {
	t.Parallel()
	agent := testkit.Build(t, "./testdata/agents/sound")
	testkit.RunScripts(t, func(env *testscript.Env) error {
		env.Setenv("AGENT", agent)
		env.Setenv("DEMO", env.Getenv("BINARY")+" demo server")
		return nil
	})
}
