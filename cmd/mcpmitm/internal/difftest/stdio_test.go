//go:build unix

package difftest

import (
	"slices"
	"syscall"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

type stdioStep = step[*stdioPair]

func TestStdio(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed uint64) {
		closing := stdioClosings[seed%uint64(len(stdioClosings))]
		last := stdioEndings[seed%uint64(len(stdioEndings))]
		steps := slices.Concat(shuffled(seed, stdioTraffic, stdioSignals), shuffled(seed, stdioTraffic, closing), []stdioStep{last})
		playStdio(t, seed, steps)
	})
}

// playStdio gives the proxy a grace period that cannot run out, since what it does then is meant to differ.
func playStdio(t *testing.T, seed uint64, steps []stdioStep) {
	proxied := startStdio(newWitness(t, seed), testkit.Binary(t), "--log-level", "off", "--grace", "1h", "--")
	compare(t, steps, startStdio(newWitness(t, seed)), proxied)
}

var stdioTraffic = []stdioStep{
	{"a call", func(p *stdioPair) {
		p.clientWrites(p.request() + "\n")
		p.serverWrites(p.response() + "\n")
	}},
	{"a call from the server", func(p *stdioPair) {
		p.serverWrites(p.request() + "\r\n")
		p.clientWrites(p.response() + "\r\n")
	}},
	{"a call that stays open", func(p *stdioPair) { p.clientWrites(p.request() + "\n") }},
	{"several lines at once", func(p *stdioPair) {
		p.clientWrites(p.notification() + "\n\n" + p.request() + "\n")
		p.serverWrites(p.notification() + "\n" + p.response() + "\n")
	}},
	{"lines in pieces", func(p *stdioPair) {
		request, response := p.request()+"\n", p.response()+"\n"
		cut := 1 + p.random.IntN(30)
		p.clientWrites(request[:cut])
		p.serverWrites(response[:cut])
		p.clientWrites(request[cut:])
		p.serverWrites(response[cut:])
	}},
	{"bytes that are no message", func(p *stdioPair) {
		p.clientWrites(p.oneOf("hello\n", "\xff\x00\n", "[]\n", `{"unfinished":`))
		p.serverWrites(p.oneOf("ready\n", "\xef\xbb\xbf{}\n", " \r\n", `{"unfinished":`))
	}},
	{"a line on stderr", func(p *stdioPair) {
		line := p.oneOf("starting\n", "\x1b[31mred\x1b[0m\r\n", "\xff\n")
		p.server.do(order{Verb: "log", Data: []byte(line)})
		p.saw("client, stderr: %s", read(p.stderr, len(line)))
	}},
}

// INT comes once in a conversation, because the proxy stops a server that ignores a second Ctrl-C.
var stdioSignals = []stdioStep{
	caught(syscall.SIGINT), caught(syscall.SIGTERM), caught(syscall.SIGHUP), caught(syscall.SIGQUIT), caught(syscall.SIGUSR1),
	{"a signal to the process, which the server's child does not get", func(p *stdioPair) {
		p.withChild(func(child *puppet) {
			p.check(p.cmd.Process.Signal(syscall.SIGUSR2))
			p.server.do(order{Verb: "next signal"})
			child.do(order{Verb: "mark"})
			child.do(order{Verb: "next signal"})
		})
	}},
	{"a signal to the group, which the server's child gets", func(p *stdioPair) {
		p.withChild(func(child *puppet) {
			p.check(syscall.Kill(-p.cmd.Process.Pid, syscall.SIGHUP))
			p.server.do(order{Verb: "next signal"})
			child.do(order{Verb: "next signal"})
		})
	}},
}

func caught(signal syscall.Signal) stdioStep {
	return stdioStep{"the server catches " + signal.String(), func(p *stdioPair) {
		p.check(p.cmd.Process.Signal(signal))
		p.server.do(order{Verb: "next signal"})
	}}
}

var (
	clientClosesStdin = stdioStep{"the client closes stdin", func(p *stdioPair) {
		p.check(p.stdin.Close())
		p.stdin = nil
		p.server.do(order{Verb: "read", Number: toTheEnd})
	}}
	serverClosesStdout = stdioStep{"the server closes stdout", func(p *stdioPair) {
		p.server.do(order{Verb: "close stdout"})
		p.saw("client, read: %s", read(p.stdout, toTheEnd))
		p.stdout = nil
	}}
	clientClosesStdout = stdioStep{"the client stops reading", func(p *stdioPair) {
		p.check(p.stdout.Close())
		p.stdout = nil
		p.server.do(order{Verb: "write until it fails", Data: []byte(p.notification() + "\n")})
	}}
	serverClosesStdin = stdioStep{"the server stops reading", func(p *stdioPair) {
		p.server.do(order{Verb: "close stdin"})
		p.saw("client, write until it fails: %s", writeUntilItFails(p.stdin, p.notification()+"\n"))
		p.stdin = nil
	}}
)

// The lengths of these two lists have no common factor, so that enough seeds give every combination.
var (
	stdioClosings = [][]stdioStep{
		{}, {clientClosesStdin}, {serverClosesStdout}, {clientClosesStdin, serverClosesStdout},
		{clientClosesStdout}, {serverClosesStdin}, {clientClosesStdout, serverClosesStdin},
	}
	stdioEndings = []stdioStep{exits(0), exits(3), diesOf(syscall.SIGTERM), diesOf(syscall.SIGHUP), diesOf(syscall.SIGKILL)}
)

func exits(code int) stdioStep {
	return stdioStep{"the server exits straight after a write", func(p *stdioPair) {
		p.server.tell(order{Verb: "write and exit", Data: []byte(p.response() + p.oneOf("\n", "")), Number: code})
		p.finish()
	}}
}

func diesOf(signal syscall.Signal) stdioStep {
	return stdioStep{"the server dies of " + signal.String(), func(p *stdioPair) {
		p.server.do(order{Verb: "stop catching", Number: int(signal)})
		p.check(p.cmd.Process.Signal(signal))
		p.finish()
	}}
}
