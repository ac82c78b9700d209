package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

// headroom is how far, in bytes, a small heap may grow between collections. A large one may double, as usual.
var headroom atomic.Int64

const (
	usualHeadroom = 18 << 20
	// stdioHeadroom is less, because a desktop client keeps a proxy running for each of its servers.
	stdioHeadroom = 7 << 20
)

// paceCollector applies headroom. At the runtime's own pace one collection falls inside start-up, and another after every
// few hundred messages.
func paceCollector() {
	const least, most = 100, 300
	if os.Getenv("GOGC") != "" {
		return
	}
	headroom.Store(usualHeadroom)
	debug.SetGCPercent(most)
	var afterNext func(current int64)
	afterNext = func(current int64) {
		runtime.AddCleanup(new([32]byte), func(struct{}) {
			live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
			metrics.Read(live)
			percent := min(max(10*headroom.Load()/int64(live[0].Value.Uint64()+1)*10, least), most)
			if percent != current {
				debug.SetGCPercent(int(percent))
			}
			afterNext(percent)
		}, struct{}{})
	}
	afterNext(most)
}
