package control

import (
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

func serving(t *testing.T) (stateDir string) {
	stateDir = t.TempDir()
	server := NewServer(nil, Info{PID: os.Getpid()}, nil)
	if err := server.OpenSocket(stateDir); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return stateDir
}

// listenBeside makes a socket as another proxy would. It gets its name once it listens, or it could be removed as a dead one.
func listenBeside(t *testing.T, stateDir, name string) net.Listener {
	path := filepath.Join(socketDir(stateDir), name)
	listener, err := withShortPath(path+".new", func(short string) (net.Listener, error) { return net.Listen("unix", short) })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	if err := os.Rename(path+".new", path); err != nil {
		t.Fatal(err)
	}
	return listener
}

func TestARemovedSocketIsMadeAgain(t *testing.T) {
	stateDir := serving(t)
	if err := os.RemoveAll(stateDir); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(testkit.Patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if clients, _ := Find(t.Context(), stateDir); len(clients) == 1 {
			return
		}
	}
	t.Error("the proxy cannot be found")
}

func TestNamingAProcessAsksNoOther(t *testing.T) {
	stateDir := serving(t)
	suspended := listenBeside(t, stateDir, "0-other"+socketSuffix)
	asked := make(chan bool, 1)
	go func() {
		defer close(asked)
		for {
			conn, err := suspended.Accept()
			if err != nil {
				return
			}
			n, _ := conn.Read(make([]byte, 1))
			if n > 0 {
				asked <- true
			}
			conn.Close()
		}
	}()
	clients, _, err := find(t.Context(), []string{stateDir}, strconv.Itoa(os.Getpid()))
	suspended.Close()
	if wasAsked := <-asked; err != nil || len(clients) != 1 || wasAsked {
		t.Errorf("found %v, %v; the other was asked: %v", clients, err, wasAsked)
	}
}
