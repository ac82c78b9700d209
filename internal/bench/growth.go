package main

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
)

// growth compares the proxy's CPU time at a usual size and at ten times that.
func (b *bench) growth() (rows []row) {
	// One way through the proxy, to a server that never answers.
	feed := func(input []byte) float64 {
		cmd := b.command(b.mcpmitm, "--fail-on", "never", "--", b.self, "sink")
		cmd.Stdin = bytes.NewReader(input)
		check(cmd.Run())
		return cpu(cmd)
	}
	calls := func(n int, text string) (input []byte) {
		for id := range n {
			input = append(appendCall(input, id, text), '\n')
		}
		return input
	}
	server := b.listen(b.self, "http-server")
	defer server.stop()
	for _, c := range []struct {
		what  string
		usual int
		cost  func(n int) float64
	}{
		{"bytes in a message", 5_000_000, func(n int) float64 { return feed(calls(1, filler(n))) }},
		{"pending requests", 10_000, func(n int) float64 { return feed(calls(n, "")) }},
		{"levels of nesting", 90, func(n int) float64 {
			return feed(calls(5000, `","deep":`+strings.Repeat("[", n)+strings.Repeat("]", n)+`,"end":"`))
		}},
		{"HTTP sessions", 1000, func(n int) float64 {
			proxy := b.listen(b.mcpmitm, "--listen", "0", "--url", server.url)
			for range n {
				openSession(proxy.url)
			}
			proxy.stop()
			return cpu(proxy.cmd)
		}},
	} {
		large, usual := alternate(3, func() float64 { return c.cost(10 * c.usual) }, func() float64 { return c.cost(c.usual) })
		rows = append(rows, row{
			fmt.Sprintf("CPU for %d %s, beside %d", 10*c.usual, c.what, c.usual), fmt.Sprintf("%.0f ms", large), fmt.Sprintf("%.0f ms", usual),
			fmt.Sprintf("%.1f×", large/usual), "linear: under 15×", large/usual < 15,
		})
	}
	return rows
}

func cpu(cmd *exec.Cmd) float64 {
	return float64(cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()) / 1e6
}
