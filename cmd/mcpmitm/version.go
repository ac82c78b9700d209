package main

import (
	"cmp"
	"runtime/debug"
	"strings"
)

// version is set when a release is built.
var version string

func programVersion() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok && info.Main.Version != "(devel)" && info.Main.Version != "" {
		return info.Main.Version
	}
	return cmp.Or(version, "devel")
}

// withCommit adds the commit that Go noted in the build, unless the version names it already, as that of go install does.
func withCommit(version string, info *debug.BuildInfo) string {
	if info == nil {
		return version
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" && len(setting.Value) >= 12 && !strings.Contains(version, setting.Value[:7]) {
			return version + " (commit " + setting.Value[:12] + ")"
		}
	}
	return version
}
