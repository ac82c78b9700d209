package sandbox

import (
	"fmt"
	"runtime"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
	kernel "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/procgroup"
)

// The versions of Landlock that first restrict TCP, and signals and abstract sockets.
const (
	withTCP    = 4
	withScopes = 6
)

// Available returns why this system cannot confine a server, or nil.
func Available() error {
	version, _ := kernel.LandlockGetABIVersion() // an error means none
	return sufficient(version)
}

func sufficient(version int) error {
	if version < withTCP {
		return flagerr.Errorf("sandbox",
			"--sandbox needs Landlock %d (Linux 6.7), and this kernel offers %d; run the server in a container instead",
			withTCP, max(version, 0))
	}
	return nil
}

// Exec confines this process and replaces it with a program. The program can read all that it could before, but write only
// under root and to the given files, and use only the given TCP ports. It returns only if it fails.
func Exec(argv, env []string, root string, files []string, ports []uint16) error {
	version, _ := kernel.LandlockGetABIVersion()
	if err := sufficient(version); err != nil {
		return err
	}
	program, err := procgroup.LookPath(argv[0])
	if err != nil {
		return err
	}
	config := landlock.V4
	if version >= withScopes {
		config.Scoped = landlock.V6.Scoped
	}
	rules := []landlock.Rule{
		landlock.RODirs("/"),
		landlock.RWDirs(root).WithRefer(),
		landlock.RWFiles(append([]string{"/dev/null"}, files...)...),
	}
	for _, port := range ports {
		rules = append(rules, landlock.ConnectTCP(port), landlock.BindTCP(port))
	}
	runtime.LockOSThread()
	if err := config.Restrict(rules...); err != nil {
		return fmt.Errorf("cannot confine the server: %w", err)
	}
	return syscall.Exec(program, argv, env)
}
