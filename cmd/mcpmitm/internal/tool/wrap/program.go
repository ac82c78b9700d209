package wrap

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/atomicfile"
	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

// cacheFolder matches the folders from which tools remove a program without being asked, wherever the user keeps them.
var cacheFolder = lazy.Regexp(`/(\.cache|Caches` +
	`|_npx|dlx|dlx-\d+|bunx-[^/]+` + // npx, pnpm, Yarn, Bun
	`|\.pnpm|\.yarn/unplugged` + // the path has the version in it, and so goes with an upgrade
	`|(archive|environments|builds)-v\d+|pipx/(Cache|[0-9a-f]{15})` + // uvx, pipx run
	`|go-build\d*|[0-9a-f]{64}-d)/`) // go run

// IsInCache reports whether a program may be removed at any time, so that an entry must name a copy of it.
func IsInCache(program string) bool { return cacheFolder().MatchString(filepath.ToSlash(program)) }

// CopyPath returns where that copy is kept.
func CopyPath(stateDir string) string {
	if runtime.GOOS == "windows" {
		return filepath.Join(stateDir, "bin", "mcpmitm.exe")
	}
	return filepath.Join(stateDir, "bin", "mcpmitm")
}

// CopyProgram copies a program in one step, over an earlier copy that may be running.
func CopyProgram(from, to string) error {
	if err := copyProgram(from, to); err != nil {
		return fmt.Errorf("this mcpmitm is in a cache and cannot be copied to %s: %w; install it, or set MCPMITM_DIR", to, err)
	}
	return nil
}

func copyProgram(from, to string) error {
	program, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if earlier, err := os.ReadFile(to); err == nil && bytes.Equal(earlier, program) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	f, err := atomicfile.Create(to)
	if err != nil {
		return err
	}
	defer f.Discard()
	_, err = f.Write(program)
	if err := errors.Join(err, f.Chmod(0o700)); err != nil {
		return err
	}
	if runtime.GOOS == "windows" {
		_ = os.Rename(to, to+".old") // a running program can be renamed there, but not replaced; Commit reports what matters
	}
	return f.Commit()
}
