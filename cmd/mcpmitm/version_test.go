package main

import (
	"runtime/debug"
	"testing"
)

func TestTheVersionNamesItsCommitOnce(t *testing.T) {
	info := &debug.BuildInfo{Settings: []debug.BuildSetting{{Key: "vcs.revision", Value: "0123456789abcdef0123"}}}
	for version, want := range map[string]string{
		"v1.2.3":                             "v1.2.3 (commit 0123456789ab)",
		"devel":                              "devel (commit 0123456789ab)",
		"v0.0.0-20260102030405-0123456789ab": "v0.0.0-20260102030405-0123456789ab",
	} {
		if got := withCommit(version, info); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
