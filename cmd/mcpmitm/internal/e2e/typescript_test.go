package e2e

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestTheTypeScriptPeersSeeNoDifference(t *testing.T) {
	t.Parallel()
	recording, server := newRecording(t), testkit.Everything(t, "stdio")
	survey := func(command ...string) string {
		out := testkit.Finish(t, testkit.Command(t, testkit.Node(t, "survey.mjs", command...)...))
		if out.Code != 0 {
			t.Fatal(out.Stderr)
		}
		return out.Stdout
	}
	direct := survey(server...)
	through := survey(slices.Concat([]string{testkit.Binary(t), "--record", recording, "--grace", "60", "--"}, server)...)
	if direct != through || !strings.Contains(direct, "42") {
		t.Errorf("directly:\n%.2000s\nthrough the proxy:\n%.2000s", direct, through)
	}
	if findings, _ := judged(t, recording); findings != "" {
		t.Errorf("findings: %s", findings)
	}
}

// conformanceSuite returns the command that tests one side, client or server.
func conformanceSuite(t *testing.T, side string) []string {
	t.Helper()
	suite := testkit.Node(t, "node_modules/@modelcontextprotocol/conformance/dist/index.js", side)
	version := testkit.Finish(t, testkit.Command(t, suite[0], "--version")).Stdout
	if major, _ := strconv.Atoi(regexp.MustCompile(`\d+`).FindString(version)); major < 22 {
		testkit.Missing(t, "the conformance suite needs Node 22 or later")
	}
	return slices.Clip(suite)
}

func TestTheConformanceSuiteSeesNoDifference(t *testing.T) {
	t.Parallel()
	suite := conformanceSuite(t, "server")
	program := testkit.Build(t, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server")
	for revision, passes := range map[wire.Revision]int{wire.Nov25: 82, wire.Jul26: 165} {
		t.Run(string(revision), func(t *testing.T) {
			t.Parallel()
			// Each run has a server of its own, because some scenarios change the server's lists.
			server := func() string {
				return "http://" + testkit.OnFreePort(t, func(address string) []string {
					return []string{program, "-http", address, fmt.Sprint("-stateless=", revision == wire.Jul26)}
				}) + "/mcp"
			}
			run := func(url string) map[string]string {
				dir := t.TempDir()
				testkit.Finish(t, testkit.Command(t, append(slices.Clone(suite), "--url", url, "--requirements", string(revision), "-o", dir)...))
				return verdicts(t, dir)
			}
			direct, through := run(server()), run(testkit.Listen(t, "--listen", "0", "--url", server()).URL)
			for _, scenario := range slices.Sorted(maps.Keys(direct)) {
				if direct[scenario] != through[scenario] {
					t.Errorf("%s\ndirectly: %s\nthrough the proxy: %s", scenario, direct[scenario], through[scenario])
				}
			}
			if n := strings.Count(fmt.Sprint(through), "SUCCESS"); n < passes || len(direct) != len(through) {
				t.Errorf("%d checks passed in %d scenarios; directly there are %d", n, len(through), len(direct))
			}
		})
	}
}

// verdicts reads the suite's results: for each scenario, its checks and their outcomes.
func verdicts(t *testing.T, dir string) map[string]string {
	files, _ := filepath.Glob(filepath.Join(dir, "*", "checks.json"))
	byScenario := map[string]string{}
	for _, file := range files {
		scenario := regexp.MustCompile(`-\d{4}-\d\d-\d\dT.*`).ReplaceAllString(filepath.Base(filepath.Dir(file)), "")
		byScenario[scenario] = gjson.Get(testkit.ReadFile(t, file), `#(status!="INFO")#.[id,status]`).Raw
	}
	return byScenario
}
