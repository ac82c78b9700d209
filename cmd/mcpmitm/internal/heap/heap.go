// Package heap paces the garbage collector, unless GOGC has changed its pace. At the runtime's own, one collection falls
// inside start-up, and another after every few hundred messages.
//
// It imports only the standard library, so that it is initialised before the libraries that would bring on that first one.
package heap

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

var (
	headroom atomic.Int64 // how far, in bytes, a small heap may grow between collections
	growth   atomic.Int64 // how far, in percent, a large heap may grow between collections
)

// These are in percent.
const (
	usualGrowth = 100 // the runtime's own
	firstGrowth = 200 // puts the first collection at 8 MiB, which start-up does not reach
	mostGrowth  = 300
)

// KeepSmall is for a proxy on stdio, because a desktop client keeps one running for each of its servers.
func KeepSmall() {
	headroom.Store(4 << 20)
	growth.Store(60)
}

// KeepTight is for drawing a recording, when the heap is mostly its rows, which stay.
func KeepTight() { growth.Store(15) }

func init() {
	if before := debug.SetGCPercent(firstGrowth); before != usualGrowth {
		debug.SetGCPercent(before)
		return
	}
	headroom.Store(18 << 20)
	growth.Store(usualGrowth)
	paceAfterNextCollection(firstGrowth)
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
