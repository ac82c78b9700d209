package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpmitm/mcpmitm/mutate"
)

// quietTime is how long the proxy may answer nothing before the calls that are left count as kept by the fault.
const quietTime = 2 * time.Second

// load is a number of calls that one session makes at once.
type load struct{ calls, size int }

var (
	usualCalls, manyCalls = load{100, 1000}, load{1000, 1000}
	usualSize, largeSize  = load{4, 500_000}, load{4, 5_000_000}
)

// faults measures each fault at a usual load and at ten times that, and what another session notices of the latter.
func (b *bench) faults() (rows []row) {
	server := b.listen(b.self, "http-server")
	defer server.stop()
	idle, _ := b.underLoad(server.url, "", load{})
	growth := func(spec string, usual, tenfold load) (float64, time.Duration) {
		before, _ := b.underLoad(server.url, spec, usual)
		after, waited := b.underLoad(server.url, spec, tenfold)
		return (after - idle) / (before - idle), waited
	}
	for _, spec := range append([]string{""}, faultSpecs()...) {
		if !strings.HasPrefix(spec, *onlyFault) {
			continue
		}
		calls, waitByCalls := growth(spec, usualCalls, manyCalls)
		size, waitBySize := growth(spec, usualSize, largeSize)
		name, _, _ := strings.Cut(spec, " ")
		rows = append(rows, row{
			"fault " + cmp.Or(name, "none") + ": calls, size", fmt.Sprintf("CPU %.1f×, %.1f×", calls, size), "",
			fmt.Sprintf("another session waits %d ms, %d ms", waitByCalls.Milliseconds(), waitBySize.Milliseconds()),
			"under 15×, and 1 s", max(calls, size) < 15 && max(waitByCalls, waitBySize) < time.Second,
		})
	}
	return rows
}

// faultSpecs returns each fault's example without its selectors, and with short waits.
func faultSpecs() (specs []string) {
	selectors := []string{"tool", "method", "nth", "every", "times", "chance"}
	shorter := strings.NewReplacer(
		"by=2s jitter=500ms", "by=100ms jitter=50ms", "rate=200", "rate=50000000", "tools.0.inputSchema", "content.0.text",
	)
	for _, f := range mutate.Catalogue() {
		words := slices.DeleteFunc(strings.Fields(f.Example), func(word string) bool {
			key, _, _ := strings.Cut(word, "=")
			return slices.Contains(selectors, key)
		})
		specs = append(specs, shorter.Replace(strings.Join(words, " ")))
	}
	return specs
}

// underLoad returns the proxy's CPU time, and the longest round trip of a session that the fault does not select.
func (b *bench) underLoad(serverURL, spec string, l load) (cpuTime float64, longest time.Duration) {
	argv := []string{b.mcpmitm, "--listen", "0", "--url", serverURL, "--fail-on", "never", "--log-level", "error", "--allow", "*"}
	spec = strings.Replace(spec, "size=32MiB", "size="+strconv.Itoa(8*l.size), 1) // padding grows with the load
	if spec != "" {
		argv = append(argv, "--fault", spec+" tool=echo")
	}
	proxy := b.listen(argv...)
	loaded, other := openSession(proxy.url), openSession(proxy.url)
	var finished atomic.Bool
	var watching sync.WaitGroup
	watching.Go(func() {
		for id := 0; !finished.Load(); id++ {
			began := time.Now()
			other.post(fmt.Appendf(nil, "%s%d%s", beforeID, id, afterPingID))
			longest = max(longest, time.Since(began))
			time.Sleep(50 * time.Millisecond)
		}
	})
	loaded.callAtOnce(l)
	finished.Store(true)
	watching.Wait()
	proxy.stop()
	check(os.RemoveAll(b.state()))
	return cpu(proxy.cmd), longest
}

// callAtOnce returns when every call has ended, in any way, or none has for a while.
func (s *session) callAtOnce(l load) {
	ctx, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	text, ended := filler(l.size), make(chan struct{}, l.calls)
	for id := range l.calls {
		go func() {
			resp, err := pooled.RoundTrip(s.newRequest(http.MethodPost, appendCall(nil, id, text)).WithContext(ctx))
			if err == nil {
				_, _ = io.Copy(io.Discard, resp.Body) // a fault may break it off
				resp.Body.Close()
			}
			ended <- struct{}{}
		}()
	}
	patience := time.AfterFunc(quietTime, giveUp)
	defer patience.Stop()
	for range l.calls {
		<-ended
		patience.Reset(quietTime)
	}
}
