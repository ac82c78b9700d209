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
	return conn.LocalAddr().String()
}

// OnFreePort runs a server that must be told its loopback address, and returns that address once it accepts connections.
// If another process takes the port first, the server is tried on another.
func OnFreePort(t testing.TB, argv func(address string) []string) string {
	t.Helper()
	for attempt := 0; ; attempt++ {
		probe, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		address := probe.Addr().String()
		probe.Close()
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
			conn, err := net.Dial("tcp", address)
			if err == nil {
				conn.Close()
			}
			return err == nil || ended.Err() != nil
		})
		if ended.Err() == nil {
			return address
		}
		if attempt == 2 {
			t.Fatalf("%v ended:\n%s", cmd.Args, &output)
		}
	}
}
