package stage

import "syscall"

// ownGroup keeps the console's Ctrl-C from the client, whose end would be taken for a verdict.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
