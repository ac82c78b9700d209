//go:build unix

package difftest

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"
)

// order tells a puppet what to do next.
type order struct {
	Verb   string
	Data   []byte
	Number int
}

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "puppet" {
		obey(os.Args[2])
		return
	}
	// Children inherit a signal that is ignored, as under nohup, but not one that is caught.
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGHUP} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	os.Exit(m.Run())
}

// obey makes this program a stdio server that does only what the test orders, on a connection that the proxy does not see.
// It answers each order with what it saw.
func obey(address string) {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, marker)
	conn, err := net.Dial("tcp", address)
	if err != nil {
		panic(err)
	}
	orders := make(chan order)
	go func() {
		decoder := json.NewDecoder(conn)
		for {
			var o order
			if decoder.Decode(&o) != nil {
				os.Exit(0) // also in the middle of an order, so that no puppet outlives its test
			}
			orders <- o
		}
	}()
	self := &performer{address: address, signals: signals}
	for o := range orders {
		fmt.Fprintln(conn, self.carryOut(o))
	}
}

// marker is a signal that a puppet sends to itself. If it is the next that the puppet sees, no other came before.
const marker = syscall.SIGWINCH

// performer is a puppet as its own process sees it.
type performer struct {
	address string // of the test
	signals chan os.Signal
	child   *exec.Cmd
}

func (p *performer) carryOut(o order) string {
	switch o.Verb {
	case "read":
		return read(os.Stdin, o.Number)
	case "write":
		_, err := os.Stdout.Write(o.Data)
		return ending(err)
	case "log":
		_, err := os.Stderr.Write(o.Data)
		return ending(err)
	case "close stdout":
		return ending(os.Stdout.Close())
	case "close stdin":
		return ending(os.Stdin.Close())
	case "write until it fails":
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		return writeUntilItFails(os.Stdout, string(o.Data))
	case "next signal":
		return (<-p.signals).String()
	case "mark":
		return ending(syscall.Kill(os.Getpid(), marker))
	case "start a child":
		p.child = exec.Command(os.Args[0], "puppet", p.address)
		return ending(p.child.Start())
	case "wait for the child":
		return ending(p.child.Wait())
	case "stop catching":
		signal.Reset(syscall.Signal(o.Number))
		return "ok"
	case "write and exit":
		fmt.Print(string(o.Data))
		os.Exit(o.Number)
	}
	panic("unknown order " + o.Verb)
}
