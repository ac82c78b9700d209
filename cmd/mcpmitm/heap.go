package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// paceCollector lets a small heap grow fourfold between collections, and a large one twofold, as usual. At the
// runtime's own pace one collection falls inside start-up, and another after every few hundred messages.
func paceCollector() {
	const small, relaxed, usual = 6 << 20, 300, 100
	if os.Getenv("GOGC") != "" {
		return
	}
	var pace func(current int)
	pace = func(current int) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		percent := relaxed
		if current != 0 {
			if metrics.Read(live); live[0].Value.Uint64() > small {
				percent = max(usual, int(relaxed*small/live[0].Value.Uint64()))
			}
		}
		if percent != current {
			debug.SetGCPercent(percent)
		}
		runtime.AddCleanup(new([32]byte), pace, percent) // runs after the next collection
	}
	pace(0)
}
