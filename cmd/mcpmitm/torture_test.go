package main

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
)

// Only prepare is called, which sends nothing whatever it decides.
func TestTortureNeedsAllowHost(t *testing.T) {
	t.Setenv("MCPMITM_DIR", t.TempDir())
	f := &tortureFlags{}
	f.target.url, f.judge.failOn = "http://server.invalid/mcp", "error"
	f.Concurrency, f.Timeout = 1, time.Second
	if _, err := f.prepare(nil, &cobra.Command{}, nil); err == nil || !strings.Contains(err.Error(), "--allow-host server.invalid") {
		t.Errorf("without --allow-host: %v", err)
	}
	f.allowHosts = []string{"server.invalid"}
	if _, err := f.prepare(nil, &cobra.Command{}, nil); err != nil {
		t.Errorf("with --allow-host: %v", err)
	}
}
