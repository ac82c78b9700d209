package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

// headroom is how far, in bytes, a small heap may grow between collections.
var headroom atomic.Int64

// growth is how far, in percent, a large heap may grow between collections.
var growth atomic.Int64

const (
	usualHeadroom = 18 << 20
	// stdioHeadroom is less, because a desktop client keeps a proxy running for each of its servers.
	stdioHeadroom = 7 << 20

	usualGrowth = 100
	// diagramGrowth is less, because the heap is then mostly the rows of a recording, which stay.
	diagramGrowth = 15
)

// paceCollector applies headroom. At the runtime's own pace one collection falls inside start-up, and another after every
// few hundred messages.
func paceCollector() {
	const most = 300
	if os.Getenv("GOGC") != "" {
		return
	}
	headroom.Store(usualHeadroom)
	growth.Store(usualGrowth)
	debug.SetGCPercent(most)
	var afterNext func(current int64)
	afterNext = func(current int64) {
		runtime.AddCleanup(new([32]byte), func(struct{}) {
			live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
			metrics.Read(live)
			percent := min(max(10*headroom.Load()/int64(live[0].Value.Uint64()+1)*10, growth.Load()), most)
			if percent != current {
				debug.SetGCPercent(int(percent))
			}
			afterNext(percent)
		}, struct{}{})
	}
	afterNext(most)
}
