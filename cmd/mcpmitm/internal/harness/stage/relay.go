package stage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/mcpmitm/mcpmitm/internal/procgroup"
)

// {server} is a relay between its own stdio and the run's proxy, so that a client may start it any number of times and
// still meet one set of counters and leave one recording. Each write travels as one frame, because where a message is
// split is part of some faults. To its client a relay is the server: it passes signals on, lives as long as the server does,
// and takes the server with it if it is killed.
type channel byte

const (
	dataChannel channel = iota // stdin or stdout; an empty frame is the end
	stderrChannel
	exitChannel
	signalChannel  // the signal's number, and 1 if it was sent to the relay's whole group
	unheardChannel // the client has closed the relay's stdout
)

// frameConn is one end of a relay's socket. Frames may be sent from several goroutines.
type frameConn struct {
	net.Conn
	mu sync.Mutex
}

func (l *frameConn) send(c channel, payload []byte) error {
	frame := binary.BigEndian.AppendUint32([]byte{byte(c)}, uint32(len(payload)))
	l.mu.Lock()
	defer l.mu.Unlock()
	_, err := l.Write(append(frame, payload...))
	return err
}

func (l *frameConn) receive() (channel, []byte, error) {
	var head [5]byte
	if _, err := io.ReadFull(l.Conn, head[:]); err != nil {
		return 0, nil, err
	}
	payload := make([]byte, binary.BigEndian.Uint32(head[1:]))
	_, err := io.ReadFull(l.Conn, payload)
	return channel(head[0]), payload, err
}

// channelWriter writes to one channel of the other end.
type channelWriter struct {
	conn    *frameConn
	channel channel
}

func (o channelWriter) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	if err := o.conn.send(o.channel, p); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (o channelWriter) Close() error { return o.conn.send(o.channel, nil) }

// dialStage connects to the stage whose address and token are in a file.
func dialStage(ticket string) (net.Conn, error) {
	text, err := os.ReadFile(ticket)
	if err != nil {
		return nil, err
	}
	address, token, _ := strings.Cut(string(text), " ")
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	_, _ = io.WriteString(conn, token) // if it fails, so does the first read
	return conn, nil
}

// passSignals sends each signal to the stage.
func (l *frameConn) passSignals(signals <-chan os.Signal, witness *procgroup.Witness) {
	for sig := range signals {
		number, _ := sig.(syscall.Signal)
		payload := []byte{byte(number), 0}
		if witness.GroupWasSignalled() {
			payload[1] = 1
		}
		_ = l.send(signalChannel, payload) // if the stage is gone, so is the server
	}
}

// Relay is the whole life of {server}, and returns its exit status. A read of stdin cannot be interrupted, so the process
// must end when it returns.
func Relay(ticket string, stdin io.Reader, stdout io.WriteCloser, stderr io.Writer, signals <-chan os.Signal) (int, error) {
	conn, err := dialStage(ticket)
	if err != nil {
		return 0, fmt.Errorf("this server only works during the run that made it: %w", err)
	}
	defer conn.Close()
	l := &frameConn{Conn: conn}
	go l.passSignals(signals, procgroup.StartWitness()) // the witness ends with this process
	go func() {
		input := channelWriter{l, dataChannel}
		_, _ = io.Copy(input, stdin) // however it ends, there is no more input
		input.Close()
	}()
	for {
		c, payload, err := l.receive()
		switch {
		case err != nil:
			return 1, nil
		case c == exitChannel:
			return int(payload[0]), nil
		case c == stderrChannel:
			_, _ = stderr.Write(payload) // a server does not stop for its log
		case len(payload) == 0:
			err = stdout.Close()
		default:
			_, err = stdout.Write(payload)
		}
		if err != nil && !errors.Is(err, os.ErrClosed) {
			_ = l.send(unheardChannel, nil) // if it fails, so does the next receive
		}
	}
}
