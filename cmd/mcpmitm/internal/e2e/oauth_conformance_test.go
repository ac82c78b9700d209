package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// conformanceClient is what the suite starts for each scenario. It has mcpmitm make one call, recorded in dir.
func conformanceClient(binary, dir, url string) int {
	scenario, isAuth := strings.CutPrefix(os.Getenv("MCP_CONFORMANCE_SCENARIO"), "auth/")
	if !isAuth {
		return 0
	}
	cmd := exec.Command(binary, "call", "test-tool", "--sign-in", "headless", "--url", url,
		"--revision", os.Getenv("MCP_CONFORMANCE_PROTOCOL_VERSION"), "--record", filepath.Join(dir, scenario+".jsonl"))
	given := gjson.Parse(os.Getenv("MCP_CONFORMANCE_CONTEXT"))
	if scenario == "basic-cimd" {
		cmd.Args = append(cmd.Args, "--client-id", "https://conformance-test.local/client-metadata.json")
	} else if id := given.Get("client_id").Str; id != "" {
		cmd.Args = append(cmd.Args, "--client-id", id, "--client-secret", given.Get("client_secret").Str)
	}
	cmd.Env, cmd.Stderr = append(os.Environ(), "MCPMITM_DIR="+filepath.Join(dir, scenario)), os.Stderr
	_ = cmd.Run() // the exit status tells
	return cmd.ProcessState.ExitCode()
}

// misbehaviours has the finding of each scenario whose server misbehaves on purpose.
var misbehaviours = map[string]string{
	"scope-retry-limit": "auth.token-refused", "resource-mismatch": "auth.wrong-resource", "metadata-issuer-mismatch": "auth.wrong-issuer",
	"iss-supported-missing": "auth.wrong-issuer", "iss-wrong-issuer": "auth.wrong-issuer", "iss-unexpected": "auth.wrong-issuer",
	"iss-normalized": "auth.wrong-issuer",
}

// authFindings returns the ids of the auth findings that were made while a recording was.
func authFindings(t *testing.T, recording string) string {
	t.Helper()
	var ids []string
	for _, id := range gjson.Get(testkit.ReadFile(t, recording), `..#(finding.id%"auth.*")#.finding.id`).Array() {
		ids = append(ids, id.Str)
	}
	return strings.Join(ids, " ")
}

func TestSigningInPassesTheConformanceSuite(t *testing.T) {
	t.Parallel()
	suite := conformanceSuite(t, "client")
	for revision, required := range map[wire.Revision]int{wire.Nov25: 14, wire.Jul26: 25} {
		requirements := testkit.ReadFile(t, filepath.Join(filepath.Dir(suite[1]), "..", "requirements", string(revision)+".yaml"))
		scored, _, _ := strings.Cut(requirements, "\nnot_scored:")
		scenarios := regexp.MustCompile(`(?m)^\s*- (auth/\S+)`).FindAllStringSubmatch(scored, -1)
		if len(scenarios) != required {
			t.Fatalf("%s requires %d scenarios, not %d", revision, len(scenarios), required)
		}
		dir := t.TempDir()
		client := human.ShellJoin(os.Args[0], "conformance-client", testkit.Binary(t), dir)
		args := []string{"--command", client, "--requirements", string(revision), "--timeout", "80000"}
		out := testkit.Finish(t, testkit.Command(t, append(suite, args...)...))
		for _, scenario := range scenarios {
			passed := regexp.MustCompile(`(?m)^✓ ` + scenario[1] + `: [1-9]\d* passed, 0 failed$`)
			if !passed.MatchString(out.Stdout) {
				t.Errorf("in %s: %s", revision, regexp.MustCompile(`(?m)^. `+scenario[1]+`: .*`).FindString(out.Stdout))
			}
			name := strings.TrimPrefix(scenario[1], "auth/")
			if got := authFindings(t, filepath.Join(dir, name+".jsonl")); got != misbehaviours[name] {
				t.Errorf("in %s, %s drew %q, want %q", revision, name, got, misbehaviours[name])
			}
		}
	}
}
