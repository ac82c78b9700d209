package control

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	socketSuffix  = ".sock"
	maxSocketPath = 100 // the least that systems allow is 104 bytes
	// windowsRefused is WSAECONNREFUSED, which package syscall does not equate with ECONNREFUSED.
	windowsRefused = syscall.Errno(10061)
)

func socketDir(stateDir string) string { return filepath.Join(stateDir, "control") }

// newSocketName makes the private folder of sockets, and returns a new path in it that has no suffix yet.
func newSocketName(stateDir string) (string, error) {
	dir := socketDir(stateDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	if err := os.Chmod(dir, 0o700); err != nil {
		return "", err
	}
	return filepath.Join(dir, fmt.Sprintf("%d-%s", os.Getpid(), strings.ToLower(rand.Text()[:5]))), nil
}

// withShortPath calls use with a name for path that fits in a socket address: if need be, one through a temporary link.
func withShortPath[T any](path string, use func(short string) (T, error)) (none T, err error) {
	if len(path) <= maxSocketPath {
		return use(path)
	}
	temp, err := os.MkdirTemp("/tmp", "mcpmitm") // TMPDIR may itself be long
	if err != nil {
		temp, err = os.MkdirTemp("", "mcpmitm")
		if err != nil {
			return none, err
		}
	}
	defer os.RemoveAll(temp)
	dir, err := filepath.Abs(filepath.Dir(path))
	if err == nil {
		err = os.Symlink(dir, filepath.Join(temp, "d"))
	}
	if err != nil {
		return none, err
	}
	return use(filepath.Join(temp, "d", filepath.Base(path)))
}

func dial(ctx context.Context, path string) (net.Conn, error) {
	return withShortPath(path, func(short string) (net.Conn, error) {
		return (&net.Dialer{Timeout: 2 * time.Second}).DialContext(ctx, "unix", short)
	})
}

// send makes a request, on a connection of its own, of the proxy that has a socket or a port file.
func send(path string, request *http.Request) (*http.Response, error) {
	if strings.HasSuffix(path, portSuffix) {
		return sendToPort(path, request)
	}
	transport := &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, path) },
	}
	return transport.RoundTrip(request)
}

// liveSockets lists the sockets and port files of running proxies, and removes those of dead ones.
func liveSockets(stateDir string) ([]string, error) {
	entries, err := os.ReadDir(socketDir(stateDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var live []string
	for _, entry := range entries {
		path := filepath.Join(socketDir(stateDir), entry.Name())
		if isLiveSocket(path) || isLivePort(path) {
			live = append(live, path)
		}
	}
	return live, nil
}

func isLiveSocket(path string) bool {
	if !strings.HasSuffix(path, socketSuffix) {
		return false
	}
	conn, err := dial(context.Background(), path)
	if err == nil {
		_ = conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, windowsRefused) {
		_ = os.Remove(path) // another process may have removed it first
	}
	return err == nil
}
