package procgroup

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/windows"
)

// maxShellLine is the longest command line that cmd.exe takes, in characters.
const maxShellLine = 8191

// Shell returns the command with which the system's shell runs a line.
func Shell(line string) []string { return []string{"cmd", "/d", "/s", "/c", line} }

// ShellLine returns the line with which Shell runs a command.
func ShellLine(argv []string) string { return cmdLine(argv[0], argv[1:]) }

// fitToSystem writes the command line itself wherever cmd.exe will read it, since package os quotes by other rules.
func fitToSystem(cmd *exec.Cmd) error {
	if line := cmd.Args[len(cmd.Args)-1]; slices.Equal(cmd.Args, Shell(line)) {
		return runInShell(cmd, line)
	}
	script, isBatch := batchFileOf(cmd)
	if !isBatch {
		return nil
	}
	args := cmd.Args[1:]
	for i, arg := range args {
		if strings.ContainsAny(arg, "\r\n") {
			return shellRefusal(cmd, fmt.Sprint("the line break in argument ", i+1))
		}
	}
	return runInShell(cmd, cmdLine(script, args))
}

// batchFileOf returns the full path of a command's program, with the extension that the command may leave out.
func batchFileOf(cmd *exec.Cmd) (path string, isBatch bool) {
	path = cmd.Path
	if filepath.VolumeName(path) == "" && !os.IsPathSeparator(path[0]) {
		path = filepath.Join(cmd.Dir, path)
	}
	path, err := filepath.Abs(path) // which drops the last dots and spaces of a name, as Windows does
	if err == nil {
		path, err = exec.LookPath(path)
	}
	extension := strings.ToLower(filepath.Ext(path))
	return path, err == nil && (extension == ".cmd" || extension == ".bat")
}

func runInShell(cmd *exec.Cmd, line string) error {
	system, err := windows.GetSystemDirectory()
	if err != nil {
		return err
	}
	cmd.Path = filepath.Join(system, "cmd.exe")
	// The flags overrule the registry: no AutoRun command, %cd:~,% works, and ! is text.
	cmd.SysProcAttr.CmdLine = `cmd.exe /d /e:on /v:off /s /c "` + line + `"`
	if len([]rune(cmd.SysProcAttr.CmdLine)) > maxShellLine {
		return shellRefusal(cmd, fmt.Sprintf("a line of over %d characters", maxShellLine))
	}
	return nil
}

func shellRefusal(cmd *exec.Cmd, what string) error {
	cause := fmt.Sprintf("the command %q runs through cmd.exe, which cannot pass on %s", cmd.Args[0], what)
	return &StartError{cause: cause, remedy: "start the program behind it, such as node.exe, directly"}
}
