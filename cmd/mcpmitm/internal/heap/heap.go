// Package heap paces the garbage collector, unless GOGC is set. At the runtime's own pace one collection falls inside
// start-up, and another after every few hundred messages.
//
// It imports only the standard library, so that it is initialised before the libraries that would bring on that first one.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

var (
	headroom atomic.Int64 // how far, in bytes, a small heap may grow between collections
	growth   atomic.Int64 // how far, in percent, a large heap may grow between collections
)

const mostGrowth = 300 // percent

// KeepSmall is for a proxy on stdio, because a desktop client keeps one running for each of its servers.
func KeepSmall() { headroom.Store(7 << 20) }

// KeepTight is for drawing a recording, when the heap is mostly its rows, which stay.
func KeepTight() { growth.Store(15) }

func init() {
	if os.Getenv("GOGC") != "" {
		return
	}
	headroom.Store(18 << 20)
	growth.Store(100)
	debug.SetGCPercent(mostGrowth)
	paceAfterNextCollection(mostGrowth)
}

func paceAfterNextCollection(current int64) {
	runtime.AddCleanup(new([32]byte), func(struct{}) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		tenths := 10 * headroom.Load() / int64(live[0].Value.Uint64()+1) // rounded, since each change stops the program briefly
		percent := min(max(10*tenths, growth.Load()), mostGrowth)
		if percent != current {
			debug.SetGCPercent(int(percent))
		}
		paceAfterNextCollection(percent)
	}, struct{}{})
}
