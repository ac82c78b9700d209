//go:build unix

package difftest

import (
	"bufio"
	"encoding/json"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

// stdioPair is a client, played by the test, and the server that it started.
type stdioPair struct {
	*witness
	cmd                   *exec.Cmd
	stdin, stdout, stderr *os.File // the client's ends; nil once that direction has ended
	puppets               *net.TCPListener
	server                *puppet
}

// puppet is the test's line to a process that obeys it.
type puppet struct {
	*witness
	conn    net.Conn
	answers *bufio.Reader
}

// startStdio starts the server, behind the words of a proxy's command if there are any.
func startStdio(w *witness, proxy ...string) *stdioPair {
	p := &stdioPair{witness: w, puppets: w.listen(0)}
	p.cmd = testkit.Command(w.t, append(proxy, os.Args[0], "puppet", p.puppets.Addr().String())...)
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	var stdin, stdout, stderr *os.File
	stdin, p.stdin = p.pipe()
	p.stdout, stdout = p.pipe()
	p.stderr, stderr = p.pipe()
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = stdin, stdout, stderr
	p.check(p.cmd.Start())
	w.t.Cleanup(func() { _ = p.cmd.Wait() }) // only a test that failed has yet to wait
	for _, end := range []*os.File{stdin, stdout, stderr} {
		p.check(end.Close())
	}
	p.server = p.accept()
	return p
}

func (p *stdioPair) pipe() (reader, writer *os.File) {
	reader, writer, err := os.Pipe()
	p.check(err)
	for _, end := range []*os.File{reader, writer} {
		p.check(end.SetDeadline(deadline()))
		p.t.Cleanup(func() { end.Close() })
	}
	return reader, writer
}

func (p *stdioPair) accept() *puppet {
	p.check(p.puppets.SetDeadline(deadline()))
	conn, err := p.puppets.Accept()
	p.check(err)
	p.t.Cleanup(func() { conn.Close() })
	p.check(conn.SetDeadline(deadline()))
	return &puppet{p.witness, conn, bufio.NewReader(conn)}
}

func (p *puppet) tell(o order) { p.check(json.NewEncoder(p.conn).Encode(o)) }

func (p *puppet) answer() string {
	line, err := p.answers.ReadString('\n')
	if err != nil {
		return ending(err)
	}
	return strings.TrimSpace(line)
}

func (p *puppet) do(o order) {
	p.tell(o)
	p.saw("server, %s: %s", o.Verb, p.answer())
}

// withChild gives the server a child process for the length of a step.
func (p *stdioPair) withChild(play func(child *puppet)) {
	p.server.do(order{Verb: "start a child"})
	child := p.accept()
	play(child)
	p.check(child.conn.Close())
	p.server.do(order{Verb: "wait for the child"})
}

func (p *stdioPair) clientWrites(data string) {
	if p.stdin == nil {
		return
	}
	p.server.tell(order{Verb: "read", Number: len(data)})
	_, err := io.WriteString(p.stdin, data)
	p.saw("client, write: %s", ending(err))
	p.saw("server, read: %s", p.server.answer())
}

func (p *stdioPair) serverWrites(data string) {
	if p.stdout == nil {
		return
	}
	p.server.tell(order{Verb: "write", Data: []byte(data)})
	p.saw("client, read: %s", read(p.stdout, len(data)))
	p.saw("server, write: %s", p.server.answer())
}

// finish notes all that the client sees of the server's end. Death by a signal counts as a shell counts it.
func (p *stdioPair) finish() {
	var stderr string
	var reader sync.WaitGroup
	reader.Go(func() { stderr = read(p.stderr, toTheEnd) })
	if p.stdout != nil {
		p.saw("client, rest of stdout: %s", read(p.stdout, toTheEnd))
	}
	reader.Wait()
	p.saw("client, rest of stderr: %s", stderr)
	_ = p.cmd.Wait() // the status is read below
	status := p.cmd.ProcessState.Sys().(syscall.WaitStatus)
	code := status.ExitStatus()
	if status.Signaled() {
		code = 128 + int(status.Signal())
	}
	p.saw("client, exit status: %d", code)
	p.saw("the server's process: %s", p.server.answer())
}
