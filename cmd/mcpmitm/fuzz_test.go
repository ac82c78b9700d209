package main

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
)

// Preparing contacts nothing, whatever it decides.
func TestFuzzNeedsPermissionForAnotherHost(t *testing.T) {
	for allowed, wantRefusal := range map[string]bool{"": true, "other.invalid": true, "far.invalid": false} {
		f := &fuzzFlags{mode: "all", phase: "both", allowHosts: []string{allowed}}
		f.Runs, f.Concurrency, f.Timeout, f.Corpus, f.Scratch = 1, 1, time.Second, t.TempDir(), t.TempDir()
		f.target.url, f.judge.failOn = "https://far.invalid/mcp", "error"
		cmd := &cobra.Command{}
		cmd.SetContext(t.Context())
		_, err := f.prepare(nil, cmd, nil)
		if (err != nil) != wantRefusal || err != nil && !strings.Contains(err.Error(), "--allow-host far.invalid") {
			t.Errorf("--allow-host %q: %v", allowed, err)
		}
	}
}
