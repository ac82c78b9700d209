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

func TestHelpListsACommandsOwnFlagsFirst(t *testing.T) {
	for line, own := range map[string]string{"torture": "--probe", "fuzz": "--mode", "demo server": "--listen"} {
		_, flags, _ := strings.Cut(testkit.Run(t, "", strings.Fields(line+" --help")...).Stdout, "Flags:")
		if !strings.HasPrefix(strings.TrimSpace(flags), own) {
			t.Errorf("the flags of %s do not begin with %s:%s", line, own, flags)
		}
	}
}
