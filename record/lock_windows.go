package record

import (
	"errors"
	"os"
	"syscall"
)

// lock has nothing to do: Windows knows who has a file open for writing.
func lock(*os.File) {}

// Live reports whether a running process is still writing the recording at path.
func Live(path string) bool {
	const sharingViolation = syscall.Errno(32)
	name, err := syscall.UTF16PtrFromString(path)
	if err != nil {
		return false
	}
	const shareAllButWriting = syscall.FILE_SHARE_READ | syscall.FILE_SHARE_DELETE
	handle, err := syscall.CreateFile(name, syscall.GENERIC_READ, shareAllButWriting, nil, syscall.OPEN_EXISTING, 0, 0)
	if err == nil {
		_ = syscall.CloseHandle(handle)
	}
	return errors.Is(err, sharingViolation)
}
