package main

import (
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

func TestTheRootsHelpHasTheCommandsAndPointsToTheFlags(t *testing.T) {
	for _, line := range []string{"", "--help", "-h", "help"} {
		got := testkit.Run(t, "", strings.Fields(line)...)
		_, afterCommands, _ := strings.Cut(got.Stdout, "Audit a server:")
		if got.Code != 0 || strings.Contains(got.Stdout, "Flags:") || !strings.Contains(afterCommands, "mcpmitm proxy --help") {
			t.Errorf("mcpmitm %s: %+v", line, got)
		}
	}
}

func TestTheProxysHelpHasItsFlags(t *testing.T) {
	for _, line := range []string{"proxy --help", "help proxy", "--no-record --help"} {
		help := testkit.Run(t, "", strings.Fields(line)...).Stdout
		if !strings.Contains(help, "--max-sessions") || !strings.Contains(help, "--log-level") {
			t.Errorf("mcpmitm %s:\n%s", line, help)
		}
	}
	if got := testkit.Run(t, "", "--lisen"); !strings.Contains(got.Stderr, "see mcpmitm proxy --help") {
		t.Errorf("an unknown flag: %+v", got)
	}
}
