package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

const (
	callInterval    = 50 * time.Millisecond // on each route
	callsPerSession = 120
)

// The faults that take an answer away come first, so that the recording names them on the message itself.
var (
	httpFaults = []string{"status tool=echo every=53", "cut tool=echo as=reset every=59"}
	soakFaults = []string{
		"timeout tool=echo every=47", "drop on=request tool=echo chance=0.01", "error tool=echo every=31",
		"rename-id tool=echo every=7", "duplicate tool=echo every=11", "delay tool=echo by=50ms jitter=200ms chance=0.1",
		"reorder tool=echo window=3 every=17", "oversize tool=echo size=256KiB every=101",
	}
)

// route is one pairing of transports under the soak.
type route struct {
	name   string
	target []string // the proxy's arguments that name the server
	drive  func(r *route, until time.Time)

	bench       *bench
	tally       tally
	earlyAt     time.Time
	early, late usage
}

// usage is what a proxy holds at one moment.
type usage struct {
	memory      float64 // MiB
	descriptors int32
}

// soak runs every route at once, at a steady rate, and then compares what the clients got with the recordings.
func (b *bench) soak() (rows []row) {
	server := b.listen(b.self, "http-server")
	defer server.stop()
	child, remote := []string{"--", b.self, "stdio-server"}, []string{"--url", server.url}
	routes := []*route{
		{name: "stdio", target: child, drive: (*route).oneProcess},
		{name: "stdio, restarted", target: child, drive: (*route).manyProcesses},
		{name: "stdio to HTTP", target: remote, drive: (*route).oneProcess},
		{name: "reverse proxy", target: remote, drive: (*route).httpSessions},
		{name: "HTTP to stdio", target: child, drive: (*route).httpSessions},
	}
	began := time.Now()
	var all sync.WaitGroup
	for _, r := range routes {
		r.bench, r.earlyAt = b, began.Add(*soakTime/4)
		all.Go(func() { r.drive(r, began.Add(*soakTime)) })
	}
	all.Wait()
	for _, r := range routes {
		rows = append(rows, r.rows()...)
	}
	return rows
}

func (r *route) state() string { return filepath.Join(r.bench.state(), r.name) }

// proxy prepares the route's proxy. Its findings are ignored, because the clients abandon calls and sessions on purpose.
func (r *route) proxy(faults []string, flags ...string) *exec.Cmd {
	argv := append([]string{r.bench.mcpmitm, "--seed", "1", "--fail-on", "never"}, flags...)
	for _, fault := range slices.Concat(faults, soakFaults) {
		argv = append(argv, "--fault", fault)
	}
	cmd := r.bench.command(append(argv, r.target...)...)
	cmd.Env = append(cmd.Env, "MCPMITM_DIR="+r.state())
	return cmd
}

// pace makes one session's worth of calls at the soak's rate, and then measures the proxy.
func (r *route) pace(proxy *exec.Cmd, send func(call []byte)) {
	ticker := time.NewTicker(callInterval)
	defer ticker.Stop()
	for range callsPerSession {
		<-ticker.C
		send(r.tally.nextCall())
	}
	descriptors := must((&process.Process{Pid: int32(proxy.Process.Pid)}).NumFDs())
	r.late = usage{resident(proxy), descriptors}
	if r.early == (usage{}) && time.Now().After(r.earlyAt) {
		r.early = r.late
	}
}

func (r *route) rows() []row {
	count := r.tally.compare(r.state())
	growth, opened := r.late.memory/r.early.memory, r.late.descriptors-r.early.descriptors
	return []row{{
		r.name + ": memory, late and early", fmt.Sprintf("%.1f MiB", r.late.memory), fmt.Sprintf("%.1f MiB", r.early.memory),
		fmt.Sprintf("%.2f×", growth), "at most 1.5×", growth <= 1.5,
	}, {
		r.name + ": descriptors, late and early", fmt.Sprint(r.late.descriptors), fmt.Sprint(r.early.descriptors),
		fmt.Sprintf("%+d", opened), "at most +20", opened <= 20,
	}, {
		fmt.Sprintf("%s: %d calls; recordings: %d", r.name, count.sent, count.recordings),
		fmt.Sprintf("%d answered, %d taken by faults", count.answered, count.taken), "",
		fmt.Sprintf("%d lost, %d unrecorded", count.lost, count.unrecorded), "none of either", count.lost+count.unrecorded == 0,
	}}
}
