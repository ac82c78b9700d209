package control

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"net"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

// OpenSocket serves on a loopback port behind a token, and names both in a file in the state directory, where Find looks.
func (s *Server) OpenSocket(stateDir string) error {
	path, err := newSocketName(stateDir)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	file, err := createPrivate(path + portSuffix)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	s.socket = file.Name()
	s.stopKeeping = func() { file.Close() }
	port := portFile{Address: listener.Addr().String(), Token: rand.Text()}
	s.ServeGuarded(listener, port.Token)
	s.running.Go(func() { _, _ = liveSockets(stateDir) }) // only to remove the files of dead proxies
	return json.NewEncoder(file).Encode(port)
}

// createPrivate makes a file that only this user can open, whatever its folder allows. Windows ignores a Unix mode.
func createPrivate(path string) (*os.File, error) {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return nil, err
	}
	// The list inherits nothing (P), and allows (A) the user all access (FA).
	descriptor, err := windows.SecurityDescriptorFromString("D:P(A;;FA;;;" + user.User.Sid.String() + ")")
	if err != nil {
		return nil, err
	}
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	security := &windows.SecurityAttributes{SecurityDescriptor: descriptor}
	security.Length = uint32(unsafe.Sizeof(*security))
	handle, err := windows.CreateFile(name, windows.GENERIC_WRITE, windows.FILE_SHARE_READ, security,
		windows.CREATE_NEW, windows.FILE_ATTRIBUTE_NORMAL, 0)
	if err != nil {
		return nil, &os.PathError{Op: "create", Path: path, Err: err}
	}
	return os.NewFile(uintptr(handle), path), nil
}
