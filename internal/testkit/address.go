package testkit

import (
	"context"
	"net"
	"testing"
)

// DeadAddress returns a loopback address that refuses connections. It is the near end of a connection that stays open
// for the length of the test, so nothing else can come to listen there.
func DeadAddress(t testing.TB) string {
	t.Helper()
	_, conn := connectOnLoopback(t)
	return conn.LocalAddr().String()
}

// connectOnLoopback returns a listener and a connection to it, which are closed when the test ends.
func connectOnLoopback(t testing.TB) (net.Listener, net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}).Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return listener, conn
}

// ReservedAddress returns a loopback address for a server that must be told where to listen. A connection that was accepted
// there stays open for the length of the test, so the system gives the port only to a program that asks for it by number.
func ReservedAddress(t testing.TB) string {
	t.Helper()
	listener, _ := connectOnLoopback(t)
	defer listener.Close()
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { accepted.Close() })
	return listener.Addr().String()
}

// OnFreePort runs a server that must be told its loopback address, and returns that address once it accepts connections.
func OnFreePort(t testing.TB, argv func(address string) []string) string {
	t.Helper()
	address := ReservedAddress(t)
	_, port, _ := net.SplitHostPort(address)
	var output Buffer
	cmd := Command(t, argv(address)...)
	cmd.Env = append(cmd.Env, "PORT="+port)
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	ended, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		_ = cmd.Wait() // it is killed when the test ends
	}()
	t.Cleanup(func() { <-ended.Done() })
	Eventually(t, "a server at "+address, func() bool {
		if ended.Err() != nil {
			t.Fatalf("%v ended:\n%s", cmd.Args, &output)
		}
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
		}
		return err == nil
	})
	return address
}
