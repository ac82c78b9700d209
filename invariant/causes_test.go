package invariant

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestEveryCauseUsesOnlyItsOwnGroups(t *testing.T) {
	group := regexp.MustCompile(`\$\{(\d+)\}`)
	for i, pattern := range causePatterns() {
		for _, use := range group.FindAllStringSubmatch(causes[i].means+causes[i].try, -1) {
			if n, _ := strconv.Atoi(use[1]); n > pattern.NumSubexp() {
				t.Errorf("%s has no group %d", pattern, n)
			}
		}
	}
}

func TestWhatStderrSaysOfASilentServer(t *testing.T) {
	for stderr, want := range map[string]string{
		"INFO:     Uvicorn running on http://127.0.0.1:8000 (Press CTRL+C to quit)\nready": "it listens for HTTP (http://127.0.0.1:8000) instead of reading stdin",
		"MCP Streamable HTTP Server listening on port 3001":                                "it listens for HTTP (port 3001) instead of reading stdin",

		"Need to install the following packages:\nx@1\nOk to proceed? (y) ": "it is waiting at a prompt",
		"Downloading numpy (16.1MiB)":                                       "it is still being downloaded",
		"Downloading numpy (16.1MiB)\nInstalled 31 packages in 40ms":        "",
		"Server running on stdio":                                           "",
		"Server started at 10:30:15":                                        "",
	} {
		s := &session{}
		for line := range strings.Lines(stderr) {
			s.stderr.add(line, 0, 0)
		}
		if got := s.stderrExplainsSilence(); got.means != want || got.said == "" {
			t.Errorf("%q gives %+v", stderr, got)
		}
	}
}
