package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

const mebibyte = 1 << 20

// pipe is a session with the stdio server, through the proxy or the copier.
type pipe struct {
	cmd   *exec.Cmd
	in    io.WriteCloser
	out   *bufio.Reader
	calls int
	line  []byte
}

// connect returns once the first response has come.
func (b *bench) connect(through ...string) *pipe {
	p := &pipe{cmd: b.command(append(through, "--", b.self, "stdio-server")...)}
	p.in, p.out, p.cmd.Stderr = must(p.cmd.StdinPipe()), bufio.NewReaderSize(must(p.cmd.StdoutPipe()), 2<<20), os.Stderr
	check(p.cmd.Start())
	p.ask([]byte(initialize + "\n"))
	return p
}

func (p *pipe) ready() *pipe {
	p.ask([]byte(initialized + "\n" + listTools + "\n"))
	return p
}

func (p *pipe) ask(line []byte) {
	must(p.in.Write(line))
	must(p.out.ReadSlice('\n'))
}

func (p *pipe) nextCall(text string) []byte {
	p.calls++
	p.line = append(appendCall(p.line[:0], p.calls, text), '\n')
	return p.line
}

// stream makes calls without waiting for each answer.
func (p *pipe) stream(n int, text string) {
	go func() {
		for range n {
			must(p.in.Write(p.nextCall(text)))
		}
	}()
	for range n {
		must(p.out.ReadSlice('\n'))
	}
}

// close fails if the proxy had a finding.
func (p *pipe) close() {
	check(p.in.Close())
	check(p.cmd.Wait())
}

func (b *bench) roundTrips(name string, size, calls int, target float64) []row {
	text := filler(size)
	round := func(through string) func() float64 {
		return func() float64 {
			p := b.connect(through).ready()
			defer p.close()
			times := make([]float64, calls)
			for i := range times {
				line, began := p.nextCall(text), time.Now()
				p.ask(line)
				times[i] = float64(time.Since(began)) / 1e3
			}
			return median(times)
		}
	}
	ours, theirs := alternate(21, round(b.mcpmitm), round(b.copier))
	return []row{{
		"stdio round trip, " + name + " calls", fmt.Sprintf("%.1f µs", ours), fmt.Sprintf("%.1f µs", theirs),
		fmt.Sprintf("%.2f×", ours/theirs), fmt.Sprintf("at most %v×", target), ours/theirs <= target,
	}}
}

func (b *bench) start() []row {
	round := func(through string) func() float64 {
		return func() float64 {
			began := time.Now()
			p := b.connect(through)
			took := time.Since(began)
			p.ready().close()
			return float64(took) / 1e6
		}
	}
	ours, theirs := alternate(101, round(b.mcpmitm), round(b.copier))
	return []row{{
		"start to first response", fmt.Sprintf("%.1f ms", ours), fmt.Sprintf("%.1f ms", theirs),
		fmt.Sprintf("+%.1f ms", ours-theirs), "at most +6 ms", ours-theirs <= 6,
	}}
}

// burst sends calls as fast as they are taken, each in a write of its own.
func (b *bench) burst() []row {
	const calls = 200_000
	text := filler(100)
	peaks, mapped := map[string][]float64{}, map[string][]float64{}
	round := func(through string) func() float64 {
		return func() float64 {
			p := b.connect(through).ready()
			defer p.close()
			began := time.Now()
			p.stream(calls, text)
			took := time.Since(began)
			peaks[through] = append(peaks[through], memoryStatus(p.cmd, "VmHWM"))
			mapped[through] = append(mapped[through], memoryStatus(p.cmd, "RssFile"))
			return calls / took.Seconds()
		}
	}
	ours, theirs := alternate(11, round(b.mcpmitm), round(b.copier))
	peak := median(peaks[b.mcpmitm])
	return []row{{
		"peak memory in a pipelined burst of 100-byte calls", fmt.Sprintf("%.1f MiB", peak), fmt.Sprintf("%.1f MiB", median(peaks[b.copier])),
		fmt.Sprintf("%.1f MiB beside the program's file", peak-median(mapped[b.mcpmitm])), "at most 25 MiB", peak <= 25,
	}, {
		"pipelined calls a second", fmt.Sprintf("%.0f", ours), fmt.Sprintf("%.0f", theirs),
		fmt.Sprintf("%.2f×", ours/theirs), "at least 0.6×", ours/theirs >= 0.6,
	}}
}

// memoryStatus returns, in MiB, one of the figures that Linux keeps of a running process.
func memoryStatus(cmd *exec.Cmd, name string) float64 {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)))
	_, figure, _ := strings.Cut(string(status), name+":")
	var kibibytes float64
	must(fmt.Sscan(figure, &kibibytes))
	return kibibytes / 1024
}

// resident returns a process's resident memory in MiB, or 0 once it has ended.
func resident(cmd *exec.Cmd) float64 {
	info, err := (&process.Process{Pid: int32(cmd.Process.Pid)}).MemoryInfo()
	if err != nil {
		return 0
	}
	return float64(info.RSS) / mebibyte
}

func (b *bench) memory() []row {
	p, text := b.connect(b.mcpmitm).ready(), filler(100)
	defer p.close()
	after := func(calls int) float64 {
		for p.calls < calls {
			p.ask(p.nextCall(text))
		}
		return resident(p.cmd)
	}
	early, late := after(100_000), after(1_000_000)
	return []row{{
		"memory after a million calls", fmt.Sprintf("%.1f MiB", late), fmt.Sprintf("%.1f MiB", early),
		fmt.Sprintf("%.2f×", late/early), "at most 1.2×, under 40 MiB", late/early <= 1.2 && late < 40,
	}}
}

func (b *bench) check() (rows []row) {
	for _, size := range []int{1000, 100} {
		file := filepath.Join(b.dir, "large.jsonl")
		p := b.connect(b.mcpmitm, "--record", file).ready()
		for must(os.Stat(file)).Size() < 1e9 {
			p.stream(20_000, filler(size))
		}
		p.close()

		cmd := b.command(b.mcpmitm, "check", file)
		peak := 0.0
		began := time.Now()
		check(cmd.Start())
		done := make(chan error)
		go func() { done <- cmd.Wait() }()
		for running := true; running; {
			select {
			case err := <-done:
				check(err)
				running = false
			case <-time.After(20 * time.Millisecond):
				peak = max(peak, resident(cmd))
			}
		}
		speed := float64(must(os.Stat(file)).Size()) / 1e6 / time.Since(began).Seconds()
		check(os.Remove(file))
		rows = append(rows, row{
			fmt.Sprintf("check of 1 GB of %d-byte calls", size), fmt.Sprintf("%.0f MB/s", speed), "",
			fmt.Sprintf("%.0f MiB", peak), "150 MB/s, under 100 MiB", speed >= 150 && peak < 100,
		})
	}
	return rows
}
